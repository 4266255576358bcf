package blobtarget_test

import (
	"cmp"
	"io/fs"
	"strings"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stage fills the prefix "out" with parts that hold their own names, and then calls last.
func (f fixture) stage(last func() error, names ...string) error {
	return f.bucket.Prefix("out").Stage(f.Context(), func(scratch blobtarget.Prefix) error {
		for _, name := range names {
			require.NoError(f, write(f.Context(), scratch.Part(name), name))
		}
		return last()
	})
}

func succeed() error { return nil }

func stageReplacesAllParts(f fixture) {
	f.put("out-neighbour", "mine")
	f.put("out/_junban-scratch/KILLED/9", "debris")
	require.NoError(f, f.stage(succeed, "1", "2", "3"))
	require.NoError(f, f.stage(succeed, "deep/4", "1"))
	assert.ElementsMatch(f, []string{"out-neighbour", "out/1", "out/_SUCCESS", "out/deep/4"}, f.keys())

	out := f.bucket.Prefix("out")
	parts, err := out.Parts(f.Context())
	require.NoError(f, err)
	assert.Equal(f, []blobtarget.Object{out.Part("1"), out.Part("deep", "4")}, parts)
}

func failedStageKeepsOldParts(f fixture) {
	require.NoError(f, f.stage(succeed, "1"))
	require.ErrorIs(f, f.stage(func() error { return errTest }, "2"), errTest)
	assert.ElementsMatch(f, []string{"out/1", "out/_SUCCESS"}, f.keys())
	assert.True(f, f.exists(f.bucket.Prefix("out")))
}

func overtakenStageDoesNotPublish(f fixture) {
	err := f.bucket.Prefix("out").Stage(f.Context(), func(scratch blobtarget.Prefix) error {
		return cmp.Or(write(f.Context(), scratch.Part("a"), "a"), f.stage(succeed, "1", "2"), write(f.Context(), scratch.Part("b"), "b"))
	})
	assert.ErrorContains(f, err, "another process made it")
	assert.ElementsMatch(f, []string{"out/1", "out/2", "out/_SUCCESS"}, f.keys())
	assert.True(f, f.exists(f.bucket.Prefix("out")))
}

func prefixIsFinishedOnlyByMarker(f fixture) {
	out := f.bucket.Prefix("out")
	f.put("out/part-0", "rows")
	assert.False(f, f.exists(out))
	_, err := out.Parts(f.Context())
	assert.ErrorIs(f, err, fs.ErrNotExist)

	for _, foreign := range []string{"", `{"committer": "magic"}`} {
		f.put("out/_SUCCESS", foreign)
		assert.True(f, f.exists(out))
	}
}

func prefixThatLostAPartIsNotDone(f fixture) {
	require.NoError(f, f.stage(succeed, "1", "2"))
	require.NoError(f, f.raw.Delete(f.Context(), "out/2"))
	assert.False(f, f.exists(f.bucket.Prefix("out")))
}

func TestDamagedMarkerIsNotTrusted(t *testing.T) {
	f := inMemory(t)
	require.NoError(t, f.stage(succeed, "1"))
	marker := f.get("out/_SUCCESS")
	for size := 1; size < len(marker); size++ {
		f.put("out/_SUCCESS", marker[:size])
		assert.False(t, f.exists(f.bucket.Prefix("out")), size)
	}
	f.put("out/_SUCCESS", strings.Replace(marker, " 1 ", " 2 ", 1))
	_, err := f.bucket.Prefix("out").Exists(t.Context())
	assert.ErrorContains(t, err, "newer version")
}

func TestOutputInsideAnotherTasksPrefixIsRefused(t *testing.T) {
	bucket := inMemory(t).bucket
	owner := &junban.Func{Name: "owner", Target: bucket.Prefix("out")}
	lodger := &junban.Func{Name: "lodger", Target: bucket.Object("out", "deep", "file")}
	neighbour := &junban.Func{Name: "neighbour", Target: bucket.Object("out-2", "file")}
	_, err := junban.NewDAG(owner, lodger)
	assert.ErrorIs(t, err, junban.ErrOutputConflict)
	_, err = junban.NewDAG(lodger, owner)
	assert.ErrorIs(t, err, junban.ErrOutputConflict)
	_, err = junban.NewDAG(owner, neighbour)
	assert.NoError(t, err)
}
