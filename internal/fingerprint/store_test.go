package fingerprint

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/testkit"
)

func FuzzARecordComesBackWholeOrNotAtAll(f *testing.F) {
	f.Add("v1", "a\xff\nb", uint(30), byte(1))
	f.Fuzz(func(t *testing.T, version, place string, at uint, flip byte) {
		store := Store{Dir: t.TempDir()}
		record := &Record{Version: version, Inputs: []Input{{Place: place, Kind: File}}, Needed: []Input{{Task: place}}}
		require.NoError(t, store.Save("key", &Record{Version: strings.Repeat("longer", 100)}))
		require.NoError(t, store.Save("key", record))
		loaded, err := store.Load("key")
		require.NoError(t, err)
		require.Equal(t, record, loaded)

		data := encode(record.strings())
		at %= uint(len(data))
		_, err = decode(data[:at])
		require.ErrorIs(t, err, ErrDamaged)
		data[at] ^= flip
		_, err = decode(data)
		require.Equal(t, flip == 0, err == nil)
	})
}

func TestAnUnchangedLargeFileIsNotReadAgain(t *testing.T) {
	store, path := Store{Dir: t.TempDir()}, filepath.Join(t.TempDir(), "large")
	testkit.Write(t, path, strings.Repeat("a", largeFile))
	digest := func() string {
		digest, err := store.Local(t.Context(), path)
		require.NoError(t, err)
		return digest
	}
	first := digest()

	// If the file were read, the planted digest would not come back.
	known, err := store.read(Key("file " + path))
	require.NoError(t, err)
	require.NoError(t, store.write(Key("file "+path), 0, encode([]string{known[0], "planted"})))
	require.Equal(t, "planted", digest())

	info, err := os.Stat(path)
	require.NoError(t, err)
	testkit.Write(t, path, strings.Repeat("b", largeFile))
	require.NoError(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
	require.NotContains(t, []string{first, "planted"}, digest())
}
