package blobtarget_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
)

// derive is a task that makes an object from the output of another.
func derive(to blobtarget.Object, from junban.Task, change func(string) string) *junban.Func {
	return &junban.Func{Name: to.Key(), Target: to, After: []junban.Task{from}, Do: func(ctx context.Context) error {
		text, err := junban.LoadJSON[string](ctx, from.Output().(junban.FileTarget))
		if err != nil {
			return err
		}
		return write(ctx, to, change(`"`+text+`"`))
	}}
}

// chain returns the task for "out", which is made from "mid", and that from "in".
func chain(bucket *blobtarget.Bucket) *junban.Func {
	return derive(bucket.Object("out"), derive(bucket.Object("mid"), junban.External(bucket.Object("in")), strings.ToUpper), strings.ToLower)
}

func (f fixture) rebuilds(w junban.Workflow, task junban.Task, want int) {
	f.Helper()
	report := f.run(w, task)
	require.Equal(f, want, report.Count(junban.Succeeded), report.String())
}

func objectsFollowTheContentOfObjects(f fixture) {
	for _, step := range []struct {
		in   string
		runs int
	}{{`"a"`, 2}, {`"a"`, 0}, {`"A"`, 1}, {`"b"`, 2}} {
		f.put("in", step.in)
		f.rebuilds(junban.Workflow{}, chain(f.bucket), step.runs)
	}
	assert.Equal(f, `"b"`, f.get("out"))
}

func TestARemoteWorkerLeavesARecordBeforeItsCoordinatorHears(t *testing.T) {
	f, lost := inMemory(t), errTest
	remote := junban.Workflow{Executor: junban.ExecutorFunc(func(_ context.Context, a junban.Attempt) (junban.Outcome, error) {
		task := junban.Task(chain(blobtarget.New(f.raw, "test://bucket")))
		if a.Task.Output().String() != task.Output().String() {
			task = task.Requires()[0]
		}
		outcome, err := junban.LocalExecutor{}.Execute(t.Context(), junban.Attempt{Task: task, Redo: a.Redo})
		return outcome, errors.Join(err, lost)
	})}
	f.put("in", `"a"`)
	f.fails(remote, chain(f.bucket), errTest.Error())
	lost = nil
	f.put("in", `"b"`)
	f.rebuilds(remote, chain(f.bucket), 2)
	f.rebuilds(remote, chain(f.bucket), 0)
	assert.Equal(t, `"b"`, f.get("out"))
}

func TestACopiedBucketIsUpToDateAndKnowsItsOwnBytes(t *testing.T) {
	f := inMemory(t)
	f.put("in", `"a"`)
	f.rebuilds(junban.Workflow{}, chain(f.bucket), 2)
	for _, key := range []string{"in", "mid", ".mid.junban-made", "out", ".out.junban-made"} {
		f.put("copy/"+key, f.get(key))
	}
	moved := blobtarget.New(blob.PrefixedBucket(f.raw, "copy/"), "other://store/copy")
	f.rebuilds(junban.Workflow{}, chain(moved), 0)
	require.NoError(t, write(t.Context(), moved.Object("in"), `"b"`))
	report := f.run(junban.Workflow{}, chain(moved))
	assert.Equal(t, 2, report.Count(junban.Succeeded))
	assert.NotContains(t, report.String(), "kept")
}

func TestAnEditWhileItsTaskRunsIsSeenThoughUndoneLater(t *testing.T) {
	f := inMemory(t)
	task := chain(f.bucket).After[0].(*junban.Func)
	do := task.Do
	task.Do = func(ctx context.Context) error { f.put("in", `"b"`); return do(ctx) }
	for range 2 {
		f.put("in", `"a"`)
		f.rebuilds(junban.Workflow{}, task, 1)
	}
	task.Do = do
	f.put("in", `"a"`)
	f.rebuilds(junban.Workflow{}, task, 1)
	assert.Equal(t, `"A"`, f.get("mid"))
}

func TestAnEmptyObjectIsNotRedoneUnasked(t *testing.T) {
	f := inMemory(t)
	sent := derive(f.bucket.Object("sent"), junban.External(f.bucket.Object("in")), func(string) string { return "" })
	f.put("in", `"a"`)
	f.rebuilds(junban.Workflow{}, sent, 1)
	f.put("in", `"b"`)
	_, err := junban.Run(t.Context(), sent)
	assert.ErrorIs(t, err, junban.ErrStale)
}

func TestADisposedObjectStandsForItsContent(t *testing.T) {
	f, disposing := inMemory(t), junban.Workflow{Defaults: junban.Policy{Disposable: true}}
	out := chain(f.bucket)
	f.put("in", `"a"`)
	f.rebuilds(disposing, out, 2)
	require.NoError(t, f.raw.Delete(t.Context(), "mid"))
	f.rebuilds(disposing, out, 0)

	f.put("in", `"b"`)
	f.rebuilds(disposing, out.After[0], 1)
	require.NoError(t, f.raw.Delete(t.Context(), "mid"))
	f.rebuilds(disposing, out, 2)
	assert.Equal(t, `"b"`, f.get("out"))
}

func TestADamagedOrNewerStateIsNamed(t *testing.T) {
	f := inMemory(t)
	task := writer(f.bucket, "content", pass, pass)
	f.run(junban.Workflow{}, task)
	const key = ".out.junban-made"
	state := strings.TrimSpace(f.get(key))
	for size := range len(state) {
		f.put(key, state[:size])
		f.fails(junban.Workflow{}, task, key+" is damaged; delete it")
	}
	f.put(key, `{"format": 2, "owed": "in some new way"}`)
	f.fails(junban.Workflow{}, task, "newer version")
	require.NoError(t, f.raw.Delete(t.Context(), key))
	f.rebuilds(junban.Workflow{}, task, 0)
}

// many returns tasks that each make an object from another, and one that requires them all.
func (f fixture) many(format string, n int) junban.Task {
	all := &junban.Func{Name: "all", Target: f.bucket.Object("all"), Do: func(ctx context.Context) error { return write(ctx, f.bucket.Object("all"), "done") }}
	for _, key := range numbered(format, n, 1) {
		all.After = append(all.After, derive(f.bucket.Object("out", key), junban.External(f.bucket.Object("in", key)), strings.ToUpper))
	}
	return all
}

func TestTheIndexIsOnlyACache(t *testing.T) {
	f := inMemory(t)
	for _, key := range numbered("in/%d", 20, 1) {
		f.put(key, `"a"`)
	}
	const index = ".junban-index2"
	all := f.many("%d", 20)
	f.rebuilds(junban.Workflow{}, all, 21)
	old := f.get(index)

	f.put("in/7", `"b"`)
	f.rebuilds(junban.Workflow{}, all, 2)
	f.put("in/7", `"a"`) // as the index has it
	f.put(index, old)
	f.rebuilds(junban.Workflow{}, all, 2)

	f.put(index, old[:len(old)-1])
	f.planned(junban.Workflow{}, all)
	require.Equal(t, old[:len(old)-1], f.get(index), "a plan writes nothing")
	f.rebuilds(junban.Workflow{}, all, 0)
	assert.NotEqual(t, old[:len(old)-1], f.get(index))
}
