//go:build unix

package history

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

func TestEachLineIsStoredOnceWithItsTime(t *testing.T) {
	s := open(t, t.TempDir())
	const text = `{name: f, jobs: [{name: a, sh: "seq -f a-%g-said 3000"}, {name: b, sh: "seq -f b-%g-said 3000 >&2"}], on_success: seq -f hook-%g-said 1}`
	run := runFlow(t, s, text, flow.RunOptions{}, Launch{Trigger: Command})
	_, err := s.Run(t.Context(), "go", junban.Workflow{}, step("c", func(ctx context.Context) error {
		junban.Log(ctx).Info("go-1-said")
		return nil
	}))
	require.NoError(t, err)
	stored := 0
	for _, data := range filesOf(t, s.state.Path()) {
		stored += bytes.Count(data, []byte("-said"))
	}
	assert.Equal(t, 3000+3000+1+1, stored)

	for _, job := range []string{"a", "b"} {
		lines, _, err := s.Log(t.Context(), run.ID, LogFilter{Job: job})
		require.NoError(t, err)
		require.Len(t, lines, 3000)
		for i, line := range lines {
			require.Equal(t, fmt.Sprintf("%s-%d-said", job, i+1), line.Text)
			require.WithinRange(t, line.Time, run.Start.Truncate(1e6), run.End)
		}
	}
}

func TestALogMovesWithItsState(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	s, err := Open(from)
	require.NoError(t, err)
	runFlow(t, s, `{name: f, jobs: [{name: a, sh: echo one}]}`, flow.RunOptions{}, Launch{Trigger: Command})
	require.NoError(t, s.Close())
	require.NoError(t, os.Rename(filepath.Join(from, ".junban"), filepath.Join(to, ".junban")))
	assert.Equal(t, []string{"one"}, logOf(t, open(t, to), 1, LogFilter{}))
}

func TestLinesThatAreNoLongerInTheirFileAreSaidToBeMissing(t *testing.T) {
	const text = `{name: f, jobs: [{name: a, sh: echo first}, {name: b, sh: seq 5000}, {name: c, sh: echo last}], edges: [[a, b], [b, c]]}`
	for name, spoil := range map[string]func(path string) error{
		"deleted":       os.Remove,
		"emptied":       func(path string) error { return os.Truncate(path, 0) },
		"another run's": func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte("other\n"), 9000), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, t.TempDir())
			runFlow(t, s, text, flow.RunOptions{}, Launch{Trigger: Command})
			logs, err := flow.Logs(filepath.Join(s.state.Named, "f.yaml"), "1", []string{"b"})
			require.NoError(t, err)
			require.NoError(t, spoil(logs[0].File))
			want := []string{"first", lostText, "last"}
			assert.Equal(t, want, logOf(t, s, 1, LogFilter{}))
			assert.Equal(t, want, logOf(t, s, 1, LogFilter{Tail: true}))

			var paged []string
			for after := int64(0); len(paged) < len(want); {
				lines, _, err := s.Log(t.Context(), 1, LogFilter{After: after, Limit: 1})
				require.NoError(t, err)
				paged, after = append(paged, lines[0].Text), lines[0].N
			}
			assert.Equal(t, want, paged)
		})
	}
}
