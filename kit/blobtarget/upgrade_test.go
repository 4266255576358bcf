package blobtarget_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/junban/junban/kit/blobtarget/testdata/released/project"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var fingerprinted = junban.Workflow{Fingerprints: "fingerprints"}

// released fills the bucket and the working directory with what the first release has left.
func (f fixture) released(name string) fixture {
	dir := f.TempDir()
	require.NoError(f, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "released", "written"))))
	f.Chdir(dir)
	require.NoError(f, fs.WalkDir(os.DirFS("bucket"), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, readErr := os.ReadFile(filepath.Join("bucket", key))
			f.put(key, string(content))
			return readErr
		}
		return err
	}))
	f.bucket = blobtarget.New(f.raw, name)
	return f
}

func (f fixture) projectRuns(w junban.Workflow, want string) {
	f.Helper()
	var ran []string
	tasks := project.Tasks(f.bucket, func(name string) error { ran = append(ran, name); return nil })
	w.Concurrency = 1
	f.run(w, slices.Collect(maps.Values(tasks))...)
	require.ElementsMatch(f, strings.Fields(want), ran)
}

func (f fixture) editSource() { require.NoError(f, os.WriteFile("source", []byte("new"), 0o666)) }

func upgradeRedoesOnlyWhatWasUnfinished(f fixture) {
	f = f.released("azblob://lake")
	assert.False(f, f.exists(f.bucket.Object("failed-object")))
	assert.False(f, f.exists(f.bucket.Prefix("failed-prefix")))
	f.projectRuns(junban.Workflow{}, "failed-object failed-prefix")
	f.projectRuns(junban.Workflow{}, "")
	f.editSource()
	f.projectRuns(junban.Workflow{}, "object prefix local failed-object failed-prefix")
	assert.ElementsMatch(f, []string{
		"object", ".object.junban-kept1", "prefix/part", "prefix/_SUCCESS",
		"failed-object", ".failed-object.junban-kept1", "failed-prefix/part", "failed-prefix/_SUCCESS",
	}, f.keys(), "the flags are gone, and objects that had no record are kept")
}

func TestFingerprintsOfTheReleaseStillCount(t *testing.T) {
	for _, name := range []string{"azblob://lake", "azblob://lake@account"} {
		t.Run("after a change", func(t *testing.T) {
			f := inMemory(t).released(name)
			f.editSource()
			f.projectRuns(fingerprinted, "object prefix local failed-object failed-prefix")
		})
		t.Run("and then are not needed", func(t *testing.T) {
			f := inMemory(t).released(name)
			f.projectRuns(fingerprinted, "failed-object failed-prefix")
			f.projectRuns(junban.Workflow{}, "")
			f.put("object", "edited")
			f.projectRuns(junban.Workflow{}, "prefix")
		})
	}
}

func TestAcceptFinishesWhatTheReleaseHadFlagged(t *testing.T) {
	f := inMemory(t).released("azblob://lake")
	f.projectRuns(accepting, "")
	f.projectRuns(junban.Workflow{}, "")
	assert.NotContains(t, strings.Join(f.keys(), " "), "junban-owed")
}
