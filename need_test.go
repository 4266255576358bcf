package junban_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

func needs(tasks ...junban.Task) func(context.Context) error {
	return func(ctx context.Context) error { return junban.Need(ctx, tasks...) }
}

func TestNeedDoesNotRestartItsTask(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		var d diary
		parent := newJob("parent", func(ctx context.Context) error {
			for i := range 5 {
				assert.NoError(t, d.note("before")(ctx))
				assert.NoError(t, junban.Need(ctx, newJob(fmt.Sprint(i), d.note("child"))))
			}
			return junban.Need(ctx)
		})
		require.Equal(t, 6, mustRun(t, w, parent).Count(succeeded))
		require.Equal(t, []string{"before", "child", "before", "child", "before", "child", "before", "child", "before", "child"}, d.entries)
	})
}

func TestNeedGivesBackTheWorkerAndResources(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		w.Resources, w.Defaults.Resources = map[string]int{"db": 1}, map[string]int{"db": 1}
		top := newJob("1", needs(newJob("2", needs(newJob("3", needs(newJob("4", nil)))))))
		require.Equal(t, 4, mustRun(t, w, top).Count(succeeded))
	})
}

func TestNeedReturnsTheFailureBehindANeededTask(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		broken := newJob("broken", fail)
		forgiving := newJob("forgiving", func(ctx context.Context) error {
			var cause *junban.TaskError
			assert.ErrorAs(t, junban.Need(ctx, newJob("middle", nil, broken)), &cause)
			assert.Equal(t, broken.id(), cause.ID)
			assert.ErrorIs(t, junban.Need(ctx, newJob("fine", nil, nil)), junban.ErrInvalidTask)
			return junban.Need(ctx, newJob("fine", nil))
		})
		report, err := w.Run(t.Context(), forgiving)
		require.ErrorIs(t, err, errBoom)
		require.Equal(t, []int{2, 1, 1}, []int{report.Count(succeeded), report.Count(failed), report.Count(blocked)})
	})
}

func TestNeedThatClosesALoopIsACycle(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		self, a, b, c := newJob("self", nil), newJob("a", nil), newJob("b", nil), newJob("c", nil)
		self.Do, a.Do, b.After, c.Do = needs(self), needs(b), []junban.Task{c}, needs(a)
		low := newJob("low", nil)
		top := newJob("top", nil, low)
		low.Do = needs(top)
		for root, want := range map[*job][]string{
			self: {self.id(), self.id()}, a: {c.id(), a.id(), b.id(), c.id()}, top: {low.id(), top.id(), low.id()},
		} {
			var cycle *junban.CycleError
			require.ErrorAs(t, runInChild(w, root), &cycle)
			require.Equal(t, want, cycle.Path)
		}
	})
}

func TestNeedFromManyGoroutinesOnOneWorker(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		parent := newJob("parent", func(ctx context.Context) error {
			var group sync.WaitGroup
			for i := range 20 {
				group.Go(func() { assert.NoError(t, junban.Need(ctx, newJob(fmt.Sprint(i), sleep(time.Second)), link{N: i})) })
			}
			group.Wait()
			return nil
		})
		require.Equal(t, 41, mustRun(t, w, parent).Count(succeeded))
	})
}

func TestNeedEndsWithItsContextAndTheNeededTaskGoesOn(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		slow := newJob("slow", sleep(time.Hour))
		parent := newJob("parent", needs(slow)).with(junban.Policy{Timeout: time.Second})
		report, err := w.Run(t.Context(), parent)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, []junban.State{failed, succeeded}, states(t, report, parent, slow))
	})
}

func TestNeedOutsideALiveTaskIsAnError(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		require.ErrorContains(t, junban.Need(t.Context(), idle{}), "outside a task")
		var kept context.Context
		stray := make(chan error, 1)
		mustRun(t, w, newJob("parent", func(ctx context.Context) error {
			kept = ctx
			go func() { stray <- junban.Need(ctx, newJob("slow", sleep(time.Hour))) }()
			time.Sleep(time.Second)
			return nil
		}))
		require.ErrorContains(t, <-stray, "after its task returned")
		require.ErrorContains(t, junban.Need(kept, idle{}), "after its task returned")
	})
}

func TestTasksThatWaitInNeedDoNotPileUp(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		var open gauge
		shared := newJob("shared", fail).with(junban.Policy{Retries: 1, Backoff: time.Hour})
		shared.Do = func(context.Context) error { shared.Do = nil; return errBoom }
		var roots []junban.Task
		for i := range 10_000 {
			roots = append(roots, newJob(fmt.Sprint(i), open.during(1, needs(shared, boxed(i)))))
		}
		mustRun(t, w, roots...)
		require.Less(t, open.peak, 8400)
	})
}

func TestNeededTasksInheritPriority(t *testing.T) {
	var d diary
	queued := newJob("queued", d.note("queued"))
	mustRun(t, junban.Workflow{Concurrency: 1}, newJob("other", d.note("other")).with(junban.Policy{Priority: 1}), queued,
		newJob("parent", needs(newJob("found", d.note("found"), queued))).with(junban.Policy{Priority: 2}))
	require.Equal(t, []string{"queued", "found", "other"}, d.entries)
}

func TestATaskThatAnotherRunMadeIsNotRedoneWhileWhatItNeededIsBeingChecked(t *testing.T) {
	t.Chdir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		tasks := func(delay time.Duration) (parent, child *job) {
			child = writer("child", "text", newJob("first", sleep(delay)))
			return newJob("parent", func(ctx context.Context) error {
				return errors.Join(junban.Need(ctx, child), sleep(time.Minute)(ctx), os.WriteFile("parent", []byte("text"), 0o666))
			}).making(junban.File("parent")), child
		}
		w := junban.Workflow{Concurrency: 2, NoSync: true}
		go func() {
			parent, _ := tasks(0)
			_, err := w.Run(t.Context(), parent)
			assert.NoError(t, err)
		}()
		synctest.Wait()
		parent, child := tasks(time.Hour)
		assert.Equal(t, junban.MadeElsewhere, resultOf(t, mustRun(t, w, parent, child), parent).Cause.Kind)
		assert.Zero(t, parent.runs())
	})
}

// Another run saves a record before it publishes, and may be killed in between.
func TestACurrentRecordDoesNotSkipAnOutputThatWasClaimedAfterTheScan(t *testing.T) {
	t.Chdir(t.TempDir())
	first := newJob("first", nil)
	child := writer("child", "text", first)
	parent := newJob("parent", func(ctx context.Context) error {
		return errors.Join(junban.Need(ctx, child), os.WriteFile("parent", []byte("text"), 0o666))
	}).making(junban.File("parent"))
	last := writer("last", "text", parent)
	mustRun(t, junban.Workflow{}, parent, child)

	first.Do = func(context.Context) error {
		claim, err := junban.File("parent").Claim(t.Context())
		if err != nil {
			return err
		}
		defer claim.Release()
		return claim.Owe(t.Context())
	}
	mustRun(t, junban.Workflow{}, last, child)
	assert.Equal(t, 2, parent.runs())
}
