package record

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/identity"
)

var full = Record{
	Flags: Disposable, Generation: "g", Digest: Sum("x"), Stamp: 7, Version: "2", Fields: []identity.Field{{Name: "Day", Hash: 9}}, Home: "/a/", Name: "s3://b/out",
	Inputs:   []Input{{Kind: Set, Place: "../", Members: []Input{{Kind: Dir, Traits: Made, Place: "d", Stamp: 1, Digest: Sum("d")}}}},
	Passed:   []Input{{Kind: Version, Digest: Sum("1")}},
	Needed:   []Input{{Kind: Named, Traits: Made | MayVanish, Place: "s3://b/k"}},
	Replaced: "T()",
}

func TestARecordComesBackWholeOrNotAtAll(t *testing.T) {
	encoded := full.Encode()
	var r Record
	require.NoError(t, r.Decode(encoded))
	require.Equal(t, full, r)
	for cut := range len(encoded) {
		require.ErrorIs(t, r.Decode(encoded[:cut]), ErrDamaged, cut)
	}
	require.ErrorIs(t, r.Decode("\x02"+encoded[1:]), ErrNewer)
}

func FuzzWhatDecodesEncodesAlike(f *testing.F) {
	f.Add(full.Encode())
	f.Fuzz(func(t *testing.T, encoded string) {
		var first, second Record
		if first.Decode(encoded) == nil {
			require.NoError(t, second.Decode(first.Encode()))
			require.Equal(t, first, second)
		}
	})
}

func TestPlacesLeadBack(t *testing.T) {
	for _, c := range []struct{ dir, path, place string }{
		{"/a/b/", "/a/b/x", "x"}, {"/a/b/", "/a/bc/x", "../bc/x"}, {"/a/b/", "/x", "../../x"}, {"/", "/a/x", "a/x"},
		{"/a/b/", "/a/", "../"}, {"C:/a/", "D:/x", "/D:/x"}, {"/a/", "", "/"},
	} {
		require.Equal(t, c.place, Relative(c.dir, c.path))
		require.Equal(t, c.path, Absolute(c.dir, c.place))
		require.True(t, Leads(c.dir, c.place, c.path))
		require.False(t, Leads(c.dir, c.place, c.path+"y"))
	}
}
