//go:build unix

package history

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/registry"
)

func TestAFlowIsRecordedByItsJobsAndAResumeContinuesIt(t *testing.T) {
	s := open(t, t.TempDir())
	require.NoError(t, os.WriteFile(filepath.Join(s.state.Named, "inner.yaml"), []byte(`{name: inner, jobs: [{name: up, sh: echo up}]}`), 0o666))
	const text = `
name: nightly
jobs:
  - {name: ジョブ１, sh: echo one, position: {x: 1.5, y: 2}}
  - {name: gate, sh: test -e open}
  - {name: publish, flow: inner.yaml}
edges: [[ジョブ１, gate], [gate, publish]]
on_failure: echo sorry
`
	at := time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)
	first := runFlow(t, s, text, flow.RunOptions{Scheduled: at}, Launch{Trigger: Schedule, Scheduled: at})
	assert.Equal(t, []any{"nightly", "f.yaml", Failed, true}, []any{first.Name, first.Flow, first.Status, first.CanResume})
	tasks := tasksByName(t, s, first.ID)
	assert.Equal(t, &flow.Position{X: 1.5, Y: 2}, tasks["ジョブ１"].Position)
	assert.Equal(t, []any{"publish", "sh", junban.Blocked}, []any{tasks["publish/up"].Job, tasks["publish/up"].Type, tasks["publish/up"].State})
	assert.Equal(t, "gate failed upstream", tasks["publish/up"].Reason)
	assert.Equal(t, []any{Cause{Kind: CauseBlocked, Subject: "gate"}, "publish"}, []any{tasks["publish/up"].Cause, tasks["publish/up"].Parent})
	assert.Equal(t, "flow", tasks["publish"].Type)
	assert.Equal(t, []string{"one"}, logOf(t, s, first.ID, LogFilter{Task: new(tasks["ジョブ１"].Index)}))
	assert.Equal(t, []string{"sorry"}, logOf(t, s, first.ID, LogFilter{Task: new(NoTask)}))

	require.NoError(t, os.WriteFile(filepath.Join(s.state.Named, "open"), nil, 0o666))
	second := runFlow(t, s, text, flow.RunOptions{Resume: flow.Latest}, Launch{Trigger: Command})
	assert.Equal(t, []any{Succeeded, first.ID, at, 1}, []any{second.Status, second.Resumes, second.Scheduled, second.Counts[junban.Skipped]})
	assert.Equal(t, []string{"up"}, logOf(t, s, second.ID, LogFilter{Task: new(tasksByName(t, s, second.ID)["publish"].Index)}))
	assert.Empty(t, logOf(t, s, second.ID, LogFilter{Job: "pub"}))
	assert.Equal(t, []bool{false, true}, []bool{second.CanResume, second.CanRerun})
	first, err := s.Get(t.Context(), first.ID)
	require.NoError(t, err)
	assert.False(t, first.CanRerun, "the second continues it")

	// Without its state the flow numbers its runs from 1 again, and the old record must not resume the new run.
	require.NoError(t, os.RemoveAll(filepath.Join(s.state.Named, ".junban", "flows")))
	third := runFlow(t, s, text, flow.RunOptions{}, Launch{Trigger: Command})
	second, err = s.Get(t.Context(), second.ID)
	require.NoError(t, err)
	assert.Equal(t, []any{second.FlowRun, int64(0), false}, []any{third.FlowRun, third.Resumes, second.CanRerun})
}

func TestAMissedTimeKnowsTheRunThatMadeItUp(t *testing.T) {
	s := open(t, t.TempDir())
	at := time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)
	require.NoError(t, s.RecordMissed(t.Context(), "f.yaml", "f", at, "down"))
	require.NoError(t, s.RecordMissed(t.Context(), "f.yaml", "f", at.Add(time.Hour), "down"))
	require.NoError(t, s.RecordMissed(t.Context(), "g.yaml", "g", at, "down"))
	run := runFlow(t, s, `{name: f, jobs: [{name: a, sh: "true"}]}`, flow.RunOptions{Scheduled: at}, Launch{Trigger: Console, Scheduled: at})
	missed, err := s.Runs(t.Context(), Filter{Status: Missed})
	require.NoError(t, err)
	assert.Equal(t, []int64{0, 0, run.ID}, []int64{missed[0].MadeUpBy, missed[1].MadeUpBy, missed[2].MadeUpBy})
}

func TestAHistoryThatIsDeletedInUseSaysSo(t *testing.T) {
	s := open(t, t.TempDir())
	require.NoError(t, os.RemoveAll(filepath.Join(s.state.Named, ".junban")))
	fresh := open(t, s.state.Named)
	runFlow(t, fresh, `{name: f, jobs: [{name: a, sh: "true"}]}`, flow.RunOptions{}, Launch{Trigger: Command})
	_, err := s.Record(t.Context(), "unseen")
	require.ErrorContains(t, err, "deleted while in use")
	require.NoError(t, s.Close())
	assert.Equal(t, Succeeded, latest(t, open(t, s.state.Named)).Status)
}

func runFlow(t *testing.T, s *Store, text string, options flow.RunOptions, l Launch) Run {
	t.Helper()
	file := filepath.Join(s.state.Named, "f.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o666))
	tasks, err := registry.New(Chain{})
	require.NoError(t, err)
	graph, err := flow.Loader{AllowShell: true, Tasks: tasks}.Load(file)
	require.NoError(t, err)
	run, err := graph.Open(options)
	require.NoError(t, err)
	r, err := s.RecordFlow(t.Context(), run, l)
	require.NoError(t, err)
	_, runErr := r.Run(t.Context(), junban.Workflow{}, run.Execute)
	recorded, err := s.Get(t.Context(), r.ID())
	require.NoError(t, err)
	require.Equal(t, runErr == nil, recorded.Status == Succeeded)
	return recorded
}

func TestEachKindOfJobIsRecordedWithItsCause(t *testing.T) {
	s := open(t, t.TempDir())
	run := runFlow(t, s, `
name: f
jobs:
  - {name: arrive, wait: {sh: "test -e asked || { touch asked; false; }", every: 10ms}}
  - {name: list, after: [arrive], sh: echo a; echo b, capture: NAMES}
  - {name: each, after: [list], for_each: {NAME: "${NAMES}"}, sh: echo x > $NAME.out, outputs: ["${NAME}.out"]}
  - {name: in/out, if: "false", sh: "true"}
  - {name: tidy, allow_failure: true, sh: "false"}
`, flow.RunOptions{}, Launch{Trigger: Command})
	tasks := tasksByName(t, s, run.ID)
	assert.Equal(t, []any{Succeeded, 1, true}, []any{run.Status, run.Allowed, tasks["tidy"].Allowed})
	assert.WithinRange(t, tasks["arrive"].WaitStart, run.Start, tasks["arrive"].Start)
	assert.Equal(t, TaskDetail{Joins: true}, tasks["each"].TaskDetail)
	assert.Equal(t, []int{7, 6, 4}, []int{len(tasks), run.Tasks, run.Counts[junban.Succeeded]}, "a fan-out is counted by its items")
	assert.Equal(t, TaskDetail{Parent: "each", Outputs: []string{"b.out"}}, tasks["each[b]"].TaskDetail)
	assert.Equal(t, Cause{Kind: "missing", Subject: "b.out"}, tasks["each[b]"].Cause)
	assert.Equal(t, []any{Cause{Kind: "excluded", Subject: `"in/out"`}, ""}, []any{tasks[`"in/out"`].Cause, tasks[`"in/out"`].Parent})

	whole, err := s.FlowRun(t.Context(), "f.yaml", "1", 0)
	require.NoError(t, err)
	assert.Len(t, whole.Jobs, 5)
	require.Len(t, whole.Jobs["each"].Parts, 1)
	assert.Equal(t, junban.Succeeded, whole.Jobs["each"].Parts[0].State)
}

// Chain requires so many more of itself.
type Chain struct {
	junban.Base
	More  int
	Fails bool
}

func (c Chain) Requires() []junban.Task {
	if c.More == 0 {
		return nil
	}
	return []junban.Task{Chain{More: c.More - 1}}
}

func (c Chain) Run(context.Context) error {
	if c.Fails {
		return errors.New("no route")
	}
	return nil
}

func TestAGoJobAndTheTaskThatItNamesCountAsOne(t *testing.T) {
	s := open(t, t.TempDir())
	run := runFlow(t, s, `{name: f, jobs: [{name: a, task: Chain, with: {More: 1}}, {name: b, task: Chain, with: {Fails: true}, allow_failure: true}]}`,
		flow.RunOptions{}, Launch{Trigger: Command})
	assert.Equal(t, []int{3, 2, 1, 1}, []int{run.Tasks, run.Counts[junban.Succeeded], run.Counts[junban.Failed], run.Allowed})
	graph, err := s.Graph(t.Context(), run.ID, 0)
	require.NoError(t, err)
	assert.Len(t, graph.Tasks, 5)
	grouped := 0
	for _, group := range graph.Groups {
		grouped += group.Tasks
	}
	assert.Equal(t, 3, grouped)
	failed, _, err := s.Tasks(t.Context(), run.ID, TaskFilter{State: new(junban.Failed)})
	require.NoError(t, err)
	require.Len(t, failed, 1)
	assert.Equal(t, "b", failed[0].Name)
}

func TestTypesAreCountedAsTheRunIs(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "inner.yaml"), []byte("{name: inner, jobs: [{name: a, sh: echo}]}"), 0o600))
	run := runFlow(t, s, `
name: f
jobs:
  - {name: inner, flow: inner.yaml}
  - {name: each, after: [inner], for_each: {N: [1, 2]}, sh: test $N = 1}
`, flow.RunOptions{}, Launch{Trigger: Command})
	graph, err := s.Graph(t.Context(), run.ID, 0)
	require.NoError(t, err)
	require.Len(t, graph.Groups, 1)
	sh := graph.Groups[0]
	assert.Equal(t, []any{"sh", 3, run.Counts, []string{}}, []any{sh.Type, sh.Tasks, sh.Counts, sh.Requires})
	for want, filter := range map[int]TaskFilter{5: {}, 3: {Type: "sh"}, 2: {State: new(junban.Succeeded)}} {
		_, total, err := s.Tasks(t.Context(), run.ID, filter)
		require.NoError(t, err)
		assert.Equal(t, want, total, filter)
	}

	bridged := withoutEmpty([]Group{{Type: "flow", Requires: []string{"sh"}}, {Type: "load", Tasks: 1, Requires: []string{"flow"}}})
	assert.Equal(t, []Group{{Type: "load", Tasks: 1, Requires: []string{"sh"}}}, bridged)
}

func TestAFailedJobThatWasRenamedBeforeTheResumeIsNoLongerInTheRun(t *testing.T) {
	s := open(t, t.TempDir())
	runFlow(t, s, `{name: f, jobs: [{name: gone, sh: "true"}, {name: load, sh: "false"}]}`, flow.RunOptions{}, Launch{Trigger: Command})
	runFlow(t, s, `{name: f, jobs: [{name: upload, sh: "true"}]}`, flow.RunOptions{Resume: "1"}, Launch{Trigger: Command})
	whole, err := s.FlowRun(t.Context(), "f.yaml", "1", 0)
	require.NoError(t, err)
	assert.Equal(t, []string{"gone", "upload"}, slices.Sorted(maps.Keys(whole.Jobs)))
}

func TestADayIsFoundInEachFlowsZone(t *testing.T) {
	s := open(t, t.TempDir())
	evening := time.Date(2026, 3, 1, 18, 0, 0, 0, time.UTC) // the 2nd in Tokyo
	for _, file := range []string{"tokyo", "utc", "lost", "gone"} {
		require.NoError(t, s.RecordMissed(t.Context(), file, file, evening, "down"))
	}
	zones := map[string][]string{"Asia/Tokyo": {"tokyo"}, "": {"utc"}, "No/Where": {"lost"}}
	for day, want := range map[int][]string{1: {"gone", "lost", "utc"}, 2: {"tokyo"}} {
		from := time.Date(2026, 3, day, 0, 0, 0, 0, time.FixedZone("", 3600))
		runs, err := s.Runs(t.Context(), Filter{From: from, To: from.AddDate(0, 0, 1), Zones: zones})
		require.NoError(t, err)
		var found []string
		for _, run := range runs {
			found = append(found, run.Flow)
		}
		assert.Equal(t, want, found, day)
	}
}
