package history

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

// released has the history that commit f36ed4c wrote of a flow's run and a Go workflow's, and the lines that it read back.
func released(t *testing.T) (dir string, lines map[int64][]string) {
	dir = t.TempDir()
	history := filepath.Join(dir, ".junban", historyDir)
	require.NoError(t, os.CopyFS(history, os.DirFS("testdata/released")))
	data, err := os.ReadFile(filepath.Join(history, "lines.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &lines))
	require.Len(t, lines, 2)
	return dir, lines
}

func TestAReleasedHistoryOpensWholeAndTakesNewRuns(t *testing.T) {
	dir, want := released(t)
	s := open(t, dir)
	_, err := s.Run(t.Context(), "etl", junban.Workflow{}, step("new", func(ctx context.Context) error {
		junban.Log(ctx).Info("today")
		return nil
	}))
	require.NoError(t, err)
	for id, want := range want {
		var got []string
		for l, err := range s.Lines(t.Context(), id, LogFilter{}) {
			require.NoError(t, err)
			got = append(got, fmt.Sprint(l.N, " ", l.Name, " ", l.Attempt, " ", l.Time.UnixMilli(), " ", l.Level, " ", l.Stream, " ", l.Text))
		}
		assert.Equal(t, want, got)
	}
	assert.Equal(t, []string{"line 1199"}, logOf(t, s, 2, LogFilter{Contains: "LINE 1199"}))
	assert.Equal(t, []string{"today"}, logOf(t, s, 3, LogFilter{}))
	task, attempts, err := s.Task(t.Context(), 1, 0)
	require.NoError(t, err)
	assert.Equal(t, []any{"a", junban.Failed, 2}, []any{task.Name, task.State, len(attempts)})
}

func TestAReleasedHistoryIsLookedAtUnchangedAndPruned(t *testing.T) {
	dir, _ := released(t)
	before := filesOf(t, dir)
	old, err := OldRuns(t.Context(), dir, "", Retention{OlderThan: -1 << 62})
	require.NoError(t, err)
	assert.Len(t, old, 2)
	assert.Equal(t, before, filesOf(t, dir))

	s := open(t, dir)
	pruned, err := s.Prune(t.Context(), Retention{OlderThan: -1 << 62})
	require.NoError(t, err)
	assert.Equal(t, 2, pruned)
	assert.NotContains(t, string(filesOf(t, dir)[s.path(databaseFile)]), "line 1199")
}
