package junban_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

func TestTwoRetriesAreThreeAttemptsAndFreeTheWorker(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		start := time.Now()
		flaky, other := newJob("flaky", fail).with(junban.Policy{Retries: 2}), newJob("other", nil)
		report, err := w.Run(t.Context(), flaky, other)
		require.ErrorIs(t, err, errBoom)
		require.Equal(t, []int{3, 3}, []int{flaky.runs(), resultOf(t, report, flaky).Attempts})
		require.Equal(t, start, resultOf(t, report, other).End)
		require.WithinRange(t, time.Now(), start.Add(3*time.Second), start.Add(3600*time.Millisecond))
	})
}

func TestBackoffDoublesToFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var starts []time.Time
		flaky := newJob("flaky", func(context.Context) error { starts = append(starts, time.Now()); return errBoom })
		require.Error(t, runInChild(junban.Workflow{Defaults: junban.Policy{Retries: 80, Backoff: time.Minute}}, flaky))
		require.Len(t, starts, 81)
		for i := range 80 {
			wait := min(time.Minute<<min(i, 3), 5*time.Minute)
			require.WithinRange(t, starts[i+1], starts[i].Add(wait), starts[i].Add(min(wait*6/5, 5*time.Minute)))
		}
	})
}

func TestPermanentErrorsAndOptOutsAreNotRetried(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		w.Defaults = junban.Policy{Retries: 3, Timeout: time.Second}
		permanent := newJob("permanent", func(context.Context) error { return fmt.Errorf("wrapped: %w", junban.Permanent(errBoom)) })
		optOut, patient := newJob("out", fail).with(junban.Policy{Retries: -1}), newJob("patient", sleep(time.Hour)).with(junban.Policy{Timeout: -1})
		report, err := w.Run(t.Context(), permanent, optOut, patient)
		require.ErrorIs(t, err, errBoom)
		require.Equal(t, []int{1, 1, 1}, []int{permanent.runs(), optOut.runs(), report.Count(succeeded)})
		require.NoError(t, junban.Permanent(nil))
	})
}

func TestARetryStartsCleanAndCountsAsASuccess(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		dir := t.TempDir()
		task := rows(filepath.Join(dir, "x"), func(ctx context.Context) error {
			if attempt, _ := junban.CurrentAttempt(ctx); attempt.Number == 1 {
				return errBoom
			}
			return nil
		}).with(junban.Policy{Retries: 1})
		result := resultOf(t, mustRun(t, w, task), task)
		require.Equal(t, []any{succeeded, 2, nil}, []any{result.State, result.Attempts, result.Err})
		require.Equal(t, map[string]string{"x": halfOfRows + halfOfRows}, testkit.Tree(t, dir))
	})
}

func TestACancelDuringBackoffReturnsAtOnceWithTheError(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		start, task := time.Now(), newJob("task", fail).with(junban.Policy{Retries: 1, Backoff: time.Hour})
		report, err := w.Run(ctx, task)
		require.Equal(t, time.Second, time.Since(start))
		for _, err := range []error{err, resultOf(t, report, task).Err} {
			require.ErrorIs(t, err, errBoom)
			require.ErrorIs(t, err, context.Canceled)
		}
		require.Equal(t, 1, report.Count(canceled))
	})
}

func TestATimeoutFailsOneAttemptEvenIfItReturnsNil(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		task := newJob("task", func(ctx context.Context) error { <-ctx.Done(); return nil }).with(junban.Policy{Timeout: time.Minute, Retries: 1})
		report, err := w.Run(t.Context(), task)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, []int{2, 1}, []int{task.runs(), report.Count(failed)})
	})
}

func TestASensorIsPolledWithoutAWorkerOrResources(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		w.Resources, w.Defaults.Resources = map[string]int{"db": 1}, map[string]int{"db": 1}
		start, asked := time.Now(), 0
		input, other := newJob("input", sleep(time.Minute)), newJob("other", nil)
		other.After = []junban.Task{input}
		waiter := sensing{newJob("waiter", nil, input).with(junban.Policy{Poll: time.Hour}), func(context.Context) (bool, error) {
			asked++
			return asked == 3, nil
		}}
		report := mustRun(t, w, waiter, other)
		require.Equal(t, start.Add(time.Minute), resultOf(t, report, other).End)
		require.Equal(t, start.Add(time.Minute+2*time.Hour), resultOf(t, report, waiter).Start)
		require.Equal(t, 1, resultOf(t, report, waiter).Attempts)
	})
}

func TestASensorGivesUpAtMaxWait(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		for _, sense := range []func(context.Context) (bool, error){
			func(context.Context) (bool, error) { return false, nil },
			func(ctx context.Context) (bool, error) { <-ctx.Done(); return false, ctx.Err() },
		} {
			start := time.Now()
			task := sensing{newJob("task", nil).with(junban.Policy{MaxWait: 2500 * time.Millisecond, Retries: 3}), sense}
			require.ErrorIs(t, runInChild(w, task), context.DeadlineExceeded)
			require.Equal(t, 2500*time.Millisecond, time.Since(start))
			require.Zero(t, task.runs())
		}
	})
}

func TestErrorsFromReadyAndExistsAreRetried(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		w.Defaults.Retries = 1
		errorOnce := func() func(context.Context) (bool, error) {
			err := errBoom
			return func(context.Context) (bool, error) {
				defer func() { err = nil }()
				return true, err
			}
		}
		sensor, checked := sensing{newJob("sensor", nil), errorOnce()}, newJob("checked", nil).making(probe{"p", errorOnce()})
		require.Equal(t, []junban.State{succeeded, skipped}, states(t, mustRun(t, w, sensor, checked), sensor, checked))
	})
}

func TestRequirementsInheritPriority(t *testing.T) {
	var d diary
	task := func(name string, priority int, after ...junban.Task) *job {
		return newJob(name, d.note(name), after...).with(junban.Policy{Priority: priority})
	}
	mustRun(t, junban.Workflow{Concurrency: 1}, task("low", -1), task("plain", 0), task("high", 5),
		task("top", 9, task("mid", 0, task("leaf", -3))), finished(flagger("done", task("unhurried", 0))).with(junban.Policy{Priority: 99}))
	require.Equal(t, []string{"leaf", "mid", "top", "high", "plain", "unhurried", "low"}, d.entries)
}

func TestEstimateStartsTheLongestPathFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lengths := map[junban.Task]time.Duration{}
		task := func(name string, length time.Duration, after ...junban.Task) *job {
			j := newJob(name, sleep(length), after...)
			lengths[j] = length
			return j
		}
		start := time.Now()
		mustRun(t, junban.Workflow{Concurrency: 2, Estimate: func(t junban.Task) time.Duration { return lengths[t] }},
			task("a", 5*time.Second), task("b", 5*time.Second), task("tail", 9*time.Second, task("head", time.Second)))
		require.Equal(t, 10*time.Second, time.Since(start))
	})
}

func TestAnImpossibleDemandIsRefused(t *testing.T) {
	w := junban.Workflow{Resources: map[string]int{"db": 1}}
	for want, demand := range map[string]map[string]int{`needs 2 of the resource "db", whose capacity is 1`: {"db": 2}, `unknown resource "bd"`: {"bd": 1}} {
		err := runInChild(w, newJob("greedy", nil).with(junban.Policy{Resources: demand}))
		require.ErrorIs(t, err, junban.ErrInvalidTask)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "greedy")
	}
}

func TestOverlappingDemandsKeepLimitsAndWorkersBusy(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		w.Resources = map[string]int{"write": 1, "query": 2}
		var writes, queries gauge
		var roots []junban.Task
		for i := range 40 {
			do, demand := queries.during(1, sleep(time.Second)), map[string]int{"query": 1}
			if i < 20 {
				do, demand["write"] = writes.during(1, do), 1
			}
			roots = append(roots, newJob(fmt.Sprint(i), do).with(junban.Policy{Resources: demand}))
		}
		start, width := time.Now(), min(2, w.Concurrency)
		mustRun(t, w, roots...)
		require.Equal(t, []int{1, width}, []int{writes.peak, queries.peak})
		require.Equal(t, 40*time.Second/time.Duration(width), time.Since(start))
	})
}

func TestALargeDemandIsNotStarved(t *testing.T) {
	for _, demand := range []map[string]int{{"a": 3}, {"a": 3, "b": 3}} {
		inBubbles(t, func(t *testing.T, w junban.Workflow) {
			w.Resources = map[string]int{"a": 3, "b": 3}
			large := newJob("large", nil).with(junban.Policy{Resources: demand})
			var roots []junban.Task
			for i := range 300 {
				if i == 6 {
					roots = append(roots, large)
				}
				small := newJob(fmt.Sprint(i), sleep(time.Second+time.Duration(i%7)*100*time.Millisecond))
				roots = append(roots, small.with(junban.Policy{Resources: map[string]int{string(rune('a' + i%2)): 1}}))
			}
			start := time.Now()
			assert.WithinDuration(t, start, resultOf(t, mustRun(t, w, roots...), large).Start, 10*time.Second)
		})
	}
}

func TestANilPointerAsAnErrorIsAFailureLikeAnyOther(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		task := newJob("task", func(context.Context) error { return (*os.PathError)(nil) }).with(junban.Policy{Retries: 1})
		report, _ := w.Run(t.Context(), task)
		require.Contains(t, report.String(), "broken error of type *fs.PathError")
	})
}
