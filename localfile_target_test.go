package junban_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

func TestAReaderNeverSeesHalfAWriteWhereverTMPDIRIs(t *testing.T) {
	file := junban.File(t.TempDir(), "new", "x")
	t.Setenv("TMPDIR", "/dev/shm") // another file system where it exists, and elsewhere unusable
	var reader sync.WaitGroup
	var done atomic.Bool
	reader.Go(func() {
		for !done.Load() {
			if content, err := os.ReadFile(file.Path); err == nil {
				assert.Equal(t, 1<<18, len(content))
			}
			if runtime.GOOS == "windows" { // where nothing can replace a file that os.Open has open
				time.Sleep(time.Millisecond)
			}
		}
	})
	for range 10 {
		assert.NoError(t, file.Write(t.Context(), func(w io.Writer) error {
			_, err := w.Write(bytes.Repeat([]byte("x"), 1<<18))
			return err
		}))
		assert.NoError(t, file.Stage(t.Context(), func(path string) error { return os.WriteFile(path, make([]byte, 1<<18), 0o666) }))
	}
	done.Store(true)
	reader.Wait()
	require.True(t, exists(t, file))
}

func TestAFileThatIsOpenCanBeMadeAgain(t *testing.T) {
	s, file := newShop(t), junban.File("x")
	remake := func(t *testing.T, how func()) {
		was := testkit.Read(t, "x")
		reader, err := file.Open(t.Context())
		require.NoError(t, err)
		defer reader.Close()
		how()
		content, err := io.ReadAll(reader)
		require.NoError(t, err)
		require.Equal(t, was, string(content))
		require.NotEqual(t, was, testkit.Read(t, "x"))
	}
	mustRun(t, s.Workflow, writer("x", "first"))
	s.Force = all
	remake(t, func() { mustRun(t, s.Workflow, writer("x", "second")) })
	require.Equal(t, []string{"x"}, names(t, "."))

	t.Run("outside a run", func(t *testing.T) {
		testkit.SkipUnderWine(t, "a rename over a file that is open")
		remake(t, func() { require.NoError(t, junban.SaveJSON(t.Context(), file, "third")) })
	})
}

func TestAWriteThatDoesNotFinishLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	file := junban.File(dir, "x")
	testkit.Write(t, file.Path, "old")
	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, file.Write(ctx, func(io.Writer) error { return errBoom }), errBoom)
	require.Panics(t, func() { _ = file.Write(ctx, func(io.Writer) error { panic("midway") }) })
	require.ErrorIs(t, file.Stage(ctx, func(string) error { return nil }), junban.ErrMissingOutput)
	require.ErrorIs(t, file.Write(ctx, func(io.Writer) error { cancel(); return nil }), context.Canceled)
	require.Equal(t, map[string]string{"x": "old"}, testkit.Tree(t, dir))
}

func TestStageKeepsTheNameAndReplacesADirectoryWhole(t *testing.T) {
	root := t.TempDir()
	dir := junban.Dir(root, "site.d")
	stage := func(name string, result error) error {
		return dir.Stage(t.Context(), func(path string) error {
			require.Equal(t, "site.d", filepath.Base(path))
			require.NoError(t, os.WriteFile(filepath.Join(path, name), nil, 0o666))
			return result
		})
	}
	require.NoError(t, stage("first", nil))
	require.NoError(t, stage("second", nil))
	require.ErrorIs(t, stage("third", errBoom), errBoom)
	require.Equal(t, []string{"site.d/", "site.d/second"}, names(t, root))
}

func TestTheWrongKindOfThingAtAPathIsAnError(t *testing.T) {
	dir := t.TempDir()
	testkit.Write(t, filepath.Join(dir, "sub", "file"), "kept")
	for want, target := range map[string]junban.Target{"declare it as a directory": junban.File(dir, "sub"), "declare it as a file": junban.Dir(dir, "sub", "file")} {
		task := newJob("task", nil).making(target)
		require.ErrorContains(t, runInChild(junban.Workflow{}, task), want)
		require.Zero(t, task.runs())
	}
	require.Equal(t, []string{"sub/", "sub/file"}, names(t, dir))

	sub := filepath.Join(dir, "sub")
	require.ErrorContains(t, runInChild(junban.Workflow{Force: all}, writer(sub, "")), "declare it as a directory")
	require.Equal(t, "kept", testkit.Read(t, filepath.Join(sub, "file")))
}

func TestTheWorkingDirectoryIsNeverReplaced(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	testkit.MustLink(t, dir, link)
	t.Chdir(link)
	require.ErrorContains(t, runInChild(junban.Workflow{Force: all}, newJob("task", nil).making(junban.Dir(dir))), "working directory")
	require.DirExists(t, dir)
}

func TestLoadJSONReadsFilesAsPeopleSaveThem(t *testing.T) {
	file := junban.File(t.TempDir(), "x.json")
	testkit.Write(t, file.Path, "\ufeff\r\n[1,\r\n2]\r\n\r\n")
	numbers, err := junban.LoadJSON[[]int](t.Context(), file)
	require.NoError(t, err)
	require.Equal(t, []int{1, 2}, numbers)

	testkit.Write(t, file.Path, "[1] [2]")
	_, err = junban.LoadJSON[[]int](t.Context(), file)
	require.ErrorContains(t, err, file.Path)
}
