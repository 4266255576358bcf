package blobtarget_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/junban/junban"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob/fileblob"
)

func TestAnEditedFileIsAChangeAndIsKept(t *testing.T) {
	for name, edit := range map[string]struct {
		size int
		at   time.Duration
	}{"small": {1, 0}, "large": {1 << 17, time.Minute}, "large, with an older time": {1 << 17, -time.Minute}} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			raw, err := fileblob.OpenBucket(dir, &fileblob.Options{NoTempDir: true})
			require.NoError(t, err)
			f, text := wrap(t, raw), func(letter string) string { return `"` + strings.Repeat(letter, edit.size) + `"` }
			all := &junban.Func{Name: "all", After: []junban.Task{chain(f.bucket)}}
			for _, key := range numbered("%d", 20, 1) { // enough to be checked by listing
				all.After = append(all.After, derive(f.bucket.Object(key), junban.External(f.bucket.Object("in")), strings.ToUpper))
			}
			f.put("in", text("a"))
			f.run(junban.Workflow{}, all)

			for letter, root := range map[string]junban.Task{"b": all, "c": chain(f.bucket)} {
				path, at := filepath.Join(dir, "mid"), time.Now().Add(edit.at)
				require.NoError(t, os.WriteFile(path, []byte(text(letter)), 0o666))
				require.NoError(t, os.Chtimes(path, at, at))
				f.run(junban.Workflow{}, root)
				assert.True(t, f.get("out") == text(letter))
			}
			edited := f.get("mid")
			f.run(forced, chain(f.bucket))
			assert.True(t, f.get(".mid.junban-kept1") == edited)
		})
	}
}

func TestACheckWaitsForAttributesThatAreBeingWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		raw, err := fileblob.OpenBucket(dir, &fileblob.Options{NoTempDir: true})
		require.NoError(t, err)
		f, path := wrap(t, raw), filepath.Join(dir, "a.attrs")
		f.put("a", "text")
		attrs, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(path, 0))
		_, err = f.bucket.Object("a").Exists(t.Context())
		require.ErrorIs(t, err, io.EOF)

		time.AfterFunc(100*time.Millisecond, func() { assert.NoError(t, os.WriteFile(path, attrs, 0o666)) })
		exists, err := f.bucket.Object("a").Exists(t.Context())
		require.NoError(t, err)
		assert.True(t, exists)
	})
}
