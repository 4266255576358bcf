package history

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func step(name string, do func(context.Context) error, after ...junban.Task) *junban.Func {
	return &junban.Func{Name: name, Do: do, After: after}
}

func nothing(context.Context) error { return nil }

// leaf and branch make a binary tree of Size tasks, numbered as a heap is.
type (
	leaf struct {
		junban.Base
		N int
	}
	branch struct {
		junban.Base
		N, Size int
	}
)

func (leaf) Run(context.Context) error   { return nil }
func (branch) Run(context.Context) error { return nil }

func (b branch) Requires() (children []junban.Task) {
	for n := 2*b.N + 1; n <= 2*b.N+2 && n < b.Size; n++ {
		if 2*n+1 < b.Size {
			children = append(children, branch{N: n, Size: b.Size})
		} else {
			children = append(children, leaf{N: n})
		}
	}
	return children
}

func latest(t testing.TB, s *Store) Run {
	t.Helper()
	runs, err := s.Runs(t.Context(), Filter{Limit: 1})
	require.NoError(t, err)
	require.Len(t, runs, 1)
	return runs[0]
}

func tasksByName(t testing.TB, s *Store, id int64) map[string]Task {
	t.Helper()
	tasks, _, err := s.Tasks(t.Context(), id, TaskFilter{})
	require.NoError(t, err)
	byName := map[string]Task{}
	for _, task := range tasks {
		byName[task.Name] = task
	}
	return byName
}

func logOf(t testing.TB, s *Store, id int64, f LogFilter) []string {
	t.Helper()
	lines, _, err := s.Log(t.Context(), id, f)
	require.NoError(t, err)
	texts := []string{}
	for _, line := range lines {
		texts = append(texts, line.Text)
	}
	return texts
}

// filesOf reads every file under dir.
func filesOf(t testing.TB, dir string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(path)
		}
		return err
	}))
	return files
}

// await waits for another goroutine or process, however slow the machine is.
func await(t testing.TB, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "it never happened")
	}
}
