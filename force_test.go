package junban_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

func all(junban.Task) bool { return true }

func only(task junban.Task) func(junban.Task) bool {
	return func(t junban.Task) bool { return t == task }
}

func TestForceRedoesATaskAndWhatIsDownstream(t *testing.T) {
	atEachWidth(t, func(t *testing.T, w junban.Workflow) {
		dir := t.TempDir()
		file := func(name string, after ...junban.Task) *job { return writer(filepath.Join(dir, name), name, after...) }
		for _, build := range []func(string, ...junban.Task) *job{flagger, file} {
			a := build("a")
			b := build("b", a)
			c := build("c", b)
			w.Force = nil
			mustRun(t, w, c)

			w.Force = only(b)
			before := testkit.Tree(t, dir)
			plan, err := w.Plan(t.Context(), c)
			require.NoError(t, err)
			require.Equal(t, before, testkit.Tree(t, dir))
			require.Equal(t, "forced, being downstream of "+b.id(), resultOf(t, plan, c).Reason)

			require.Equal(t, "forced", resultOf(t, mustRun(t, w, c), b).Reason)
			require.Equal(t, []int{1, 2, 2}, []int{a.runs(), b.runs(), c.runs()})
		}
	})
}

func TestAFailedForcedRebuildKeepsTheOldBytes(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "x")
	testkit.Write(t, path, "old")
	require.Error(t, runInChild(junban.Workflow{Force: all}, rows(path, fail)))
	require.Equal(t, "old", testkit.Read(t, path))

	killAt(t, "rows", path)
	require.Error(t, runInChild(junban.Workflow{}, rows(path, fail)))
	require.Equal(t, "old", testkit.Read(t, path), "they outlive a kill too")

	mustRun(t, junban.Workflow{}, writer(path, "new"))
	require.Equal(t, map[string]string{"x": "new", ".x.junban-kept1": "old"}, testkit.Tree(t, dir))
}

func hundred(dir, content string) (tasks []junban.Task) {
	for i := range 100 {
		tasks = append(tasks, writer(filepath.Join(dir, fmt.Sprint(i)), content))
	}
	return tasks
}

func init() {
	roles["force"] = func(args []string) error {
		tasks := hundred(args[1], "forced")
		tasks[50].(*job).Do = func(context.Context) error { return hang(args[0]) }
		return runInChild(junban.Workflow{Force: all, Concurrency: 1, NoSync: true}, tasks...)
	}
}

func TestAForcedRunThatIsKilledIsFinishedByAPlainOne(t *testing.T) {
	dir := t.TempDir()
	mustRun(t, junban.Workflow{}, hundred(dir, "old")...)
	killAt(t, "force", dir)
	report := mustRun(t, junban.Workflow{}, hundred(dir, "resumed")...)
	require.Equal(t, []int{50, 50}, []int{report.Count(skipped), report.Count(succeeded)})
	require.Len(t, names(t, dir), 100)
	require.Equal(t, "resumed", testkit.Read(t, filepath.Join(dir, "99")))
}

func TestForceLeavesAnExternalAloneAndReachesNeededTasks(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "input"), []byte("kept"), 0o666))
	input, needed := junban.External(junban.File(dir, "input")), finished(flagger("needed"))
	report := mustRun(t, junban.Workflow{Force: all}, newJob("top", needs(needed), input))
	require.Equal(t, []junban.State{skipped, succeeded}, states(t, report, input, needed))
	require.Equal(t, map[string]string{"input": "kept"}, testkit.Tree(t, dir))
}

func TestAForcedTaskIsNotMadeFromInputsThatAnotherRunIsRedoing(t *testing.T) {
	dir := t.TempDir()
	input := writer(filepath.Join(dir, "input"), "old")
	mustRun(t, junban.Workflow{}, input)
	made := writer(filepath.Join(dir, "made"), "x", input)

	// Once this run has found the input finished, a forced run marks both and stops.
	late := sensing{made, func(context.Context) (bool, error) {
		assert.ErrorIs(t, runInChild(junban.Workflow{Force: all}, writer(made.Name, "x", rows(input.Name, fail))), errBoom)
		return true, nil
	}}
	require.ErrorContains(t, runInChild(junban.Workflow{}, late), "being redone by another run")
	require.Equal(t, 2, mustRun(t, junban.Workflow{}, made).Count(succeeded))
}

func TestAForcedTaskThatAnotherRunHasRedoneSinceIsSkipped(t *testing.T) {
	task := writer(filepath.Join(t.TempDir(), "x"), "x")
	mustRun(t, junban.Workflow{}, task)
	late := sensing{task, func(context.Context) (bool, error) { return true, runInChild(junban.Workflow{}, task) }}
	require.Equal(t, 1, mustRun(t, junban.Workflow{Force: all}, late).Count(skipped))
	require.Equal(t, 2, task.runs())
}

type unclaimable struct{ *flag }

func (unclaimable) Claim(context.Context) (junban.Claim, error) { return nil, errBoom }

func TestNothingIsRedoneUpstreamOfATaskThatCannotBeMarked(t *testing.T) {
	input, unrelated := finished(flagger("input")), finished(flagger("unrelated"))
	made := finished(flagger("made", newJob("group", nil, input)))
	made.making(unclaimable{made.Output().(*flag)})
	err := runInChild(junban.Workflow{Force: all, Defaults: junban.Policy{Retries: 1}}, made, unrelated)
	require.ErrorContains(t, err, made.id()+", downstream, could not be marked")
	require.Equal(t, []int{0, 0, 1}, []int{input.runs(), made.runs(), unrelated.runs()})
}
