//go:build unix

package soak

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
)

// Each package cuts its own stored formats. These tests cut what those leave out, or only sample.

// eachCut shortens a file a byte at a time, from its whole length down to nothing, and then restores it.
func eachCut(t *testing.T, path string, check func(kept, whole []byte)) {
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NotEmpty(t, whole)
	for size := len(whole); size >= 0; size-- {
		require.NoError(t, os.Truncate(path, int64(size)))
		check(whole[:size], whole)
	}
	require.NoError(t, os.WriteFile(path, whole, 0o666))
}

// finishedFlow runs three jobs whose names begin with one another, so that a name cut short is another job's.
func finishedFlow(t *testing.T, job string, runs ...flow.RunOptions) (*flow.Graph, project) {
	p := project{Dir: t.TempDir()}
	text := "name: cut\nconcurrency: 1\nedges: [[aaa, aa], [aa, a]]\njobs:\n"
	for _, name := range []string{"aaa", "aa", "a"} {
		text += "- {name: " + name + ", " + strings.ReplaceAll(job, "NAME", name) + "}\n"
	}
	require.NoError(t, os.WriteFile(p.path(flowFile), []byte(text), 0o666))
	graph, err := flow.Loader{AllowShell: true}.Load(p.path(flowFile))
	require.NoError(t, err)
	for _, options := range runs {
		execute(t, graph, options)
	}
	return graph, p
}

func execute(t *testing.T, graph *flow.Graph, options flow.RunOptions) *junban.Report {
	run, err := graph.Open(options)
	require.NoError(t, err)
	report, err := run.Execute(t.Context(), junban.Workflow{NoSync: true})
	require.NoError(t, err)
	return report
}

func TestAJournalCutInItsAddedLinesRedoesJustThoseJobs(t *testing.T) {
	const name = "runs/1/journal"
	for job, linesEach := range map[string]int{"sh: echo": 3, "sh: echo >NAME, outputs: [NAME]": 1} {
		graph, p := finishedFlow(t, job, flow.RunOptions{Force: true})
		resume := flow.RunOptions{Resume: flow.Latest}
		refused, lines := 0, map[int]bool{}
		eachCut(t, p.path(flowState, name), func(kept, whole []byte) {
			lost := (bytes.Count(whole[len(kept):], []byte("\n")) + linesEach - 1) / linesEach // jobs that have lost a line
			plan, err := graph.Plan(t.Context(), resume, junban.Workflow{})
			if lost > len(graph.Nodes) { // more than the run added
				require.ErrorContains(t, err, name+" is damaged", "%q", kept)
				refused++
				return
			}
			require.NoError(t, err, "%q", kept)
			lines[lost] = true
			for result := range plan.All() {
				job, _ := flow.NodeOf(result.Task)
				require.Equal(t, len(job.Name) <= lost, result.State == junban.Pending, "%s, after %q", job.Name, kept)
			}
		})
		assert.Positive(t, refused)
		assert.Len(t, lines, len(graph.Nodes)+1)
	}
}

func TestACommandsLockCutShortStopsNoRun(t *testing.T) {
	graph, p := finishedFlow(t, "sh: echo", flow.RunOptions{})
	eachCut(t, p.path(flowState, "commands", "1"), func(_, _ []byte) {
		report := execute(t, graph, flow.RunOptions{Resume: flow.Latest})
		require.Equal(t, len(graph.Nodes), report.Count(junban.Skipped))
	})
}

func TestAHistoryCutAtAnyByteIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store, err := history.Open(dir)
	require.NoError(t, err)
	_, err = store.Run(t.Context(), "one", junban.Workflow{}, &junban.Func{Name: "task"})
	require.NoError(t, err)
	require.NoError(t, store.Close())

	eachCut(t, filepath.Join(dir, ".junban", "history", "history.db"), func(kept, whole []byte) {
		store, err := history.Open(dir)
		if len(kept) > 0 && len(kept) < len(whole) {
			require.ErrorIs(t, err, history.ErrDamaged, len(kept))
			return
		}
		require.NoError(t, err)
		defer store.Close()
		runs, err := store.Runs(t.Context(), history.Filter{})
		require.NoError(t, err)
		require.Len(t, runs, len(kept)/len(whole), "a whole file keeps its run, and an empty one is a new history")
	})
}
