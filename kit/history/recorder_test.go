package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/junban/junban"
)

func TestTheRecordAgreesWithTheReport(t *testing.T) {
	s := open(t, t.TempDir())
	rapid.Check(t, func(rt *rapid.T) {
		var tasks []junban.Task
		for i := range rapid.IntRange(1, 25).Draw(rt, "tasks") {
			task := step(fmt.Sprint(i, rapid.SampledFrom([]string{"", "ジョブ", "'; --", "\x00"}).Draw(rt, "name")), nothing)
			if rapid.IntRange(0, 5).Draw(rt, "fails") == 0 {
				task.Do = func(context.Context) error { return errors.New("no luck") }
			}
			if i > 0 {
				task.After = rapid.SliceOfN(rapid.SampledFrom(tasks), 0, 3).Draw(rt, "after")
			}
			tasks = append(tasks, task)
		}
		report, runErr := s.Run(t.Context(), "random", junban.Workflow{Concurrency: 4}, tasks...)

		run := latest(t, s)
		assert.Equal(rt, runErr == nil, run.Status == Succeeded)
		assert.Equal(rt, len(tasks), run.Tasks)
		for state, n := range run.Counts {
			assert.Equal(rt, report.Count(state), n, state)
		}
		recorded := tasksByName(t, s, run.ID)
		for result := range report.All() {
			got := recorded[result.ID]
			assert.Equal(rt, []any{result.State, result.Reason, result.Attempts}, []any{got.State, got.Reason, got.Attempts})
			assert.Equal(rt, result.State == junban.Failed, got.Error == "no luck")
			assert.WithinDuration(rt, result.Start, got.Start, time.Microsecond)
			assert.WithinDuration(rt, result.End, got.End, time.Microsecond)
			var requires []int
			for _, required := range result.Task.Requires() {
				requires = append(requires, recorded[required.(*junban.Func).Name].Index)
			}
			assert.ElementsMatch(rt, distinct(requires), got.Requires)
		}
	})
}

func TestALargeRunLosesNothingAndIsGroupedByType(t *testing.T) {
	const size = 2*MaxGraphTasks + 1
	s := open(t, t.TempDir())
	_, err := s.Run(t.Context(), "tree", junban.Workflow{}, branch{Size: size})
	require.NoError(t, err)

	graph, err := s.Graph(t.Context(), 1, 0)
	require.NoError(t, err)
	assert.Nil(t, graph.Tasks)
	require.Len(t, graph.Groups, 2)
	branches, leaves := graph.Groups[0], graph.Groups[1]
	assert.Equal(t, []any{"history.branch", size / 2, []string{"history.leaf"}}, []any{branches.Type, branches.Tasks, branches.Requires})
	assert.Equal(t, size/2+1, leaves.Counts[junban.Succeeded])

	page, total, err := s.Tasks(t.Context(), 1, TaskFilter{State: new(junban.Succeeded), Order: ByStart, Offset: size - 1, Limit: 10})
	require.NoError(t, err)
	assert.Equal(t, size, total)
	require.Len(t, page, 1)
	_, total, err = s.Tasks(t.Context(), 1, TaskFilter{Type: "history.leaf", Contains: "LEAF(n=999"})
	require.NoError(t, err)
	assert.Equal(t, 10, total)
}

type flaky struct {
	junban.Base
	Failures int
}

func (flaky) Policy() junban.Policy { return junban.Policy{Retries: 5, Backoff: time.Minute} }

func (f flaky) Run(ctx context.Context) error {
	attempt, _ := junban.CurrentAttempt(ctx)
	junban.Log(ctx).Info("trying")
	if err := junban.Need(ctx, leaf{N: 0}, leaf{N: attempt.Number}); err != nil {
		return err
	}
	if time.Sleep(time.Second); attempt.Number <= f.Failures {
		return fmt.Errorf("failure %d", attempt.Number)
	}
	return nil
}

func TestEachAttemptIsKeptWithItsLogAndWhatItNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		_, err := s.Run(t.Context(), "retry", junban.Workflow{}, flaky{Failures: 2})
		require.NoError(t, err)

		tasks := tasksByName(t, s, 1)
		task, attempts, err := s.Task(t.Context(), 1, tasks["history.flaky(Failures=2)"].Index)
		require.NoError(t, err)
		assert.Len(t, task.Requires, 4)
		var told []string
		for _, a := range attempts {
			told = append(told, fmt.Sprint(a.Number, " ", a.State, " ", a.End.Sub(a.Start), " ", a.Error))
		}
		assert.Equal(t, []string{"1 failed 1s failure 1", "2 failed 1s failure 2", "3 succeeded 1s "}, told)

		lines, _, err := s.Log(t.Context(), 1, LogFilter{Task: &task.Index})
		require.NoError(t, err)
		require.Len(t, lines, 5)
		assert.Equal(t, []any{"WARN", 2, "trying", 3}, []any{lines[3].Level, lines[3].Attempt, lines[4].Text, lines[4].Attempt})

		_, attempts, err = s.Task(t.Context(), 1, tasks["history.leaf(N=1)"].Index)
		require.NoError(t, err)
		require.Len(t, attempts, 1)
		assert.Equal(t, junban.Succeeded, attempts[0].State)
	})
}

func TestAChangeIsReadableWithinOnePause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		release := make(chan struct{})
		first := step("first", func(context.Context) error { <-release; return nil })
		second := step("second", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, first)
		done := make(chan error)
		go func() {
			_, err := s.Run(t.Context(), "live", junban.Workflow{}, second, step("other", nothing))
			done <- err
		}()
		time.Sleep(time.Second)
		before, err := s.Graph(t.Context(), 1, 0)
		require.NoError(t, err)
		require.Len(t, before.Tasks, 3)

		close(release)
		time.Sleep(writePause)
		synctest.Wait()
		changes, err := s.Graph(t.Context(), 1, before.Run.Revision)
		require.NoError(t, err)
		require.Len(t, changes.Tasks, 2)
		assert.Equal(t, []junban.State{junban.Succeeded, junban.Running}, []junban.State{changes.Tasks[0].State, changes.Tasks[1].State})

		require.NoError(t, open(t, s.state.Named).Cancel(t.Context(), 1))
		require.ErrorIs(t, <-done, context.Canceled)
		assert.Equal(t, Canceled, latest(t, s).Status)
		assert.ErrorIs(t, s.Cancel(t.Context(), 1), ErrNotRunning)
		assert.ErrorIs(t, s.Cancel(t.Context(), 2), ErrNotFound)
	})
}

func TestABusyRunIsWrittenInFewBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		var tasks []junban.Task
		for i := range 1000 {
			tasks = append(tasks, step(strconv.Itoa(i), func(context.Context) error { time.Sleep(time.Millisecond); return nil }))
		}
		_, err := s.Run(t.Context(), "busy", junban.Workflow{Concurrency: 1}, tasks...)
		require.NoError(t, err)
		assert.Equal(t, 1000, latest(t, s).Counts[junban.Succeeded])
		writes, err := s.Revision(t.Context())
		require.NoError(t, err)
		assert.InDelta(t, int64(time.Second/busyPause), writes, 6)
	})
}

func TestPastDurationsGiveEstimatesAndTheTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		takes := func(name string, d time.Duration, after ...junban.Task) junban.Task {
			return step(name, func(context.Context) error { time.Sleep(d); return nil }, after...)
		}
		chain := takes("b", 30*time.Second, takes("a", 20*time.Second))
		roots, w := []junban.Task{chain, takes("c", 10*time.Second)}, junban.Workflow{Concurrency: 2}
		_, err := s.Run(t.Context(), "timed", w, roots...)
		require.NoError(t, err)

		other, err := s.Record(t.Context(), "another name")
		require.NoError(t, err)
		assert.Nil(t, other.Estimate())
		require.NoError(t, other.Close())

		r, err := s.Record(t.Context(), "timed")
		require.NoError(t, err)
		assert.Equal(t, 30*time.Second, r.Estimate()(chain))
		assert.Equal(t, 20*time.Second, r.Estimate()(step("new", nothing)), "the mean of its type")
		began := time.Now()
		time.AfterFunc(25*time.Second, func() { assert.WithinDuration(t, began.Add(50*time.Second), latest(t, s).ETA, time.Second) })
		_, err = r.Run(t.Context(), w, func(ctx context.Context, w junban.Workflow) (*junban.Report, error) { return w.Run(ctx, roots...) })
		require.NoError(t, err)
		assert.Zero(t, latest(t, s).ETA)
	})
}

func TestARefusedGraphAndAPanicAreRecordedAsFailures(t *testing.T) {
	s := open(t, t.TempDir())
	loop := step("loop", nothing)
	loop.After = []junban.Task{loop}
	_, err := s.Run(t.Context(), "cycle", junban.Workflow{}, loop)
	require.Error(t, err)
	assert.Equal(t, []any{Failed, err.Error()}, []any{latest(t, s).Status, latest(t, s).Error})

	_, err = s.Run(t.Context(), "panic", junban.Workflow{}, step("p", func(context.Context) error { panic("oh") }))
	require.Error(t, err)
	assert.Contains(t, tasksByName(t, s, 2)["p"].Error, "goroutine ")
}

func TestARecorderWorksAsAPlainObserverBesideTheCallers(t *testing.T) {
	s := open(t, t.TempDir())
	say := step("say", func(ctx context.Context) error { junban.Log(ctx).Info("hello"); return nil })
	r, err := s.Record(t.Context(), "plain")
	require.NoError(t, err)
	_, err = junban.Workflow{Observer: r, Logger: slog.New(r.Handler())}.Run(t.Context(), say)
	require.NoError(t, errors.Join(err, r.Close(), r.Close()))
	assert.Equal(t, Succeeded, latest(t, s).Status)
	assert.Equal(t, []string{"hello"}, logOf(t, s, r.ID(), LogFilter{}))

	var events int
	var own bytes.Buffer
	w := junban.Workflow{Observer: junban.ObserverFunc(func(junban.Event) { events++ }), Logger: slog.New(slog.NewTextHandler(&own, nil))}
	_, err = s.Run(t.Context(), "beside", w, say)
	require.NoError(t, err)
	assert.Equal(t, 5, events)
	assert.Contains(t, own.String(), "hello")
}

func TestAFullDiskDelaysTheRecordAndNeverTheWork(t *testing.T) {
	limit := func(t *testing.T, s *Store, pages int) {
		_, err := s.writer.Exec(fmt.Sprint(`PRAGMA max_page_count = `, pages))
		require.NoError(t, err)
	}
	shout := func(ctx context.Context, lines int) {
		for n := range lines { // each at another level than the last, so that it needs a row
			junban.Log(ctx).Log(ctx, slog.Level(n%2), string(bytes.Repeat([]byte("x"), 1000)))
		}
	}
	t.Run("room comes back", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := open(t, t.TempDir())
			_, err := s.Run(t.Context(), "full", junban.Workflow{}, step("a", func(ctx context.Context) error {
				limit(t, s, 1)
				shout(ctx, 1000)
				time.Sleep(5 * time.Second)
				assert.Empty(t, logOf(t, s, 1, LogFilter{After: 999}))
				limit(t, s, 1<<20)
				return nil
			}))
			require.NoError(t, err)
			assert.Len(t, logOf(t, s, 1, LogFilter{}), 1000)
		})
	})
	t.Run("it stays full", func(t *testing.T) {
		s := open(t, t.TempDir())
		var warnings bytes.Buffer
		w := junban.Workflow{Logger: slog.New(slog.NewTextHandler(&warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))}
		_, err := s.Run(t.Context(), "full", w, step("a", func(ctx context.Context) error {
			limit(t, s, 1)
			shout(ctx, 15_000)
			return nil
		}))
		require.NoError(t, err)
		assert.Regexp(t, `not fully recorded.*disk is full.*log records were lost`, warnings.String())
	})
}
