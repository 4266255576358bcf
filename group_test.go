package junban_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

func leads(g junban.Group, tasks ...junban.Task) func(context.Context) error {
	return func(ctx context.Context) error { return g.Need(ctx, tasks...) }
}

func TestAGroupsTasksInheritItsResourcesAndValues(t *testing.T) {
	type key struct{}
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		w.Resources = map[string]int{"group": 1}
		running := 0 // the race detector, too, sees two at once
		var parts []junban.Task
		for i := range 4 {
			parts = append(parts, newJob(fmt.Sprint(i), needs(newJob(fmt.Sprint("inner", i), func(ctx context.Context) error {
				running++
				time.Sleep(time.Second)
				assert.Equal(t, []any{1, "value"}, []any{running, ctx.Value(key{})})
				running--
				return nil
			}))))
		}
		report := mustRun(t, w, newJob("leader", func(ctx context.Context) error {
			return junban.Group{Resources: w.Resources}.Need(context.WithValue(ctx, key{}, "value"), parts...)
		}))
		assert.Equal(t, 9, report.Count(succeeded))
	})
}

func TestALeadersRetriesRunAgainOnlyWhatFailed(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		for failures, want := range map[int]junban.State{5: succeeded, 6: failed} {
			first, runs := newJob("first", nil), 0
			flaky := newJob("flaky", func(context.Context) error {
				if runs++; runs <= failures {
					return errBoom
				}
				return nil
			}, first).with(junban.Policy{Retries: 1})
			leader := newJob("leader", leads(junban.Group{}, newJob("last", nil, flaky))).with(junban.Policy{Retries: 2})
			report, _ := w.Run(t.Context(), leader)
			assert.Equal(t, []junban.State{want, want}, states(t, report, leader, flaky))
			assert.Equal(t, []int{1, 6, 3}, []int{first.runs(), runs, leader.runs()})
		}
	})
}

func TestAGroupEndsWithItsLeader(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		broken := newJob("broken", fail)
		after := newJob("after", nil, broken)
		leader := newJob("leader", func(ctx context.Context) error {
			return junban.Permanent(junban.Group{}.Need(ctx, after))
		}).with(junban.Policy{Retries: 2})
		report, err := w.Run(t.Context(), leader)
		require.ErrorIs(t, err, errBoom)
		assert.Equal(t, []junban.State{failed, failed, blocked}, states(t, report, leader, broken, after))
	})
}

func TestALeadersTimeoutCoversItsGroup(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		for retries, want := range map[int]error{0: context.DeadlineExceeded, 1: nil} {
			first := newJob("first", sleep(2*time.Minute))
			second := newJob("second", sleep(2*time.Minute), first)
			_, err := w.Run(t.Context(), newJob("leader", leads(junban.Group{}, second)).with(junban.Policy{Timeout: 3 * time.Minute, Retries: retries}))
			require.ErrorIs(t, err, want)
			assert.Equal(t, []int{1, 1 + retries}, []int{first.runs(), second.runs()})
		}
		never := sensing{newJob("never", nil), func(context.Context) (bool, error) { return false, nil }}
		_, err := w.Run(t.Context(), newJob("leader", leads(junban.Group{}, never)).with(junban.Policy{Timeout: time.Minute}))
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestAGroupIsPrunedByItself(t *testing.T) {
	behind, outside := flagger("behind"), flagger("outside")
	mustRun(t, junban.Workflow{}, finished(flagger("root", outside)), newJob("leader", leads(junban.Group{Prune: true}, finished(flagger("done", behind)))))
	assert.Equal(t, []int{0, 1}, []int{behind.runs(), outside.runs()})
}
