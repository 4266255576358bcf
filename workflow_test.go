package junban_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

const (
	pending   = junban.Pending
	succeeded = junban.Succeeded
	skipped   = junban.Skipped
	failed    = junban.Failed
	blocked   = junban.Blocked
	canceled  = junban.Canceled
)

func TestNoTasksIsASuccess(t *testing.T) {
	require.Equal(t, "no tasks", mustRun(t, junban.Workflow{}).String())
}

func TestAWaitingTaskHoldsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := newJob("slow", sleep(time.Minute))
		roots := []junban.Task{newJob("after", sleep(time.Second), slow)}
		for i := range 60 {
			roots = append(roots, newJob(fmt.Sprint(i), sleep(time.Second)))
		}
		start := time.Now()
		mustRun(t, junban.Workflow{Concurrency: 2}, roots...)
		require.Equal(t, 61*time.Second, time.Since(start))
	})
}

func TestAFailureBlocksOnlyWhatWouldHaveRunDownstream(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		broken := newJob("broken", fail)
		done := finished(flagger("done", broken))
		behind, other := flagger("behind", done), flagger("other")
		report, err := w.Run(t.Context(), behind, other)

		require.Equal(t, []junban.State{failed, skipped, blocked, succeeded}, states(t, report, broken, done, behind, other))
		var cause *junban.TaskError
		require.ErrorAs(t, err, &cause)
		require.Equal(t, &junban.TaskError{ID: broken.id(), Err: errBoom}, cause)
		require.Equal(t, cause, resultOf(t, report, behind).Err)
	})
}

func TestASkipSaysWhenItsInputWasRebuilt(t *testing.T) {
	input := flagger("input")
	old := finished(flagger("old", &junban.Func{Name: "group", After: []junban.Task{input}}))
	report := mustRun(t, junban.Workflow{}, old)
	require.Contains(t, resultOf(t, report, old).Reason, input.id()+" was rebuilt")
	require.Contains(t, report.String(), input.id()+" was rebuilt")
	require.NotContains(t, mustRun(t, junban.Workflow{}, old).String(), "rebuilt")
}

func TestAnUnmadeOutputFailsItsTask(t *testing.T) {
	atEachWidth(t, func(t *testing.T, w junban.Workflow) {
		written, absent := junban.File(t.TempDir(), "written"), junban.File(t.TempDir(), "absent")
		half := writer(written.Path, "x").making(junban.Targets{written, absent})
		dependent := newJob("dependent", nil, half)
		report, err := w.Run(t.Context(), dependent)
		require.ErrorIs(t, err, junban.ErrMissingOutput)
		require.ErrorContains(t, err, absent.Path)
		require.Equal(t, []junban.State{failed, blocked}, states(t, report, half, dependent))
		require.False(t, exists(t, written))
		require.Zero(t, dependent.runs())
	})
}

func TestEachKindOfTroubleCanBeToldApart(t *testing.T) {
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	errOf := func(ctx context.Context, task junban.Task) error {
		report, err := junban.Run(ctx, task)
		require.NotNil(t, report)
		return err
	}
	input := filepath.Join(t.TempDir(), "in.csv")
	errs := []error{
		errOf(t.Context(), newJob("a", fail)), errOf(t.Context(), junban.External(junban.File(input))),
		errOf(stopped, idle{}), errOf(t.Context(), link{Ring: 2}),
	}
	for at, err := range errs {
		_, isCycle := errors.AsType[*junban.CycleError](err)
		for kind, is := range []bool{errors.Is(err, errBoom), errors.Is(err, junban.ErrMissingInput), errors.Is(err, context.Canceled), isCycle} {
			assert.Equal(t, kind == at, is, "%v", err)
		}
	}
	require.ErrorContains(t, errs[1], input)
}

type panicky struct {
	idle
	In string
}

func (p panicky) maybe(method string) {
	if p.In == method {
		panic("in " + method)
	}
}

func (p panicky) Requires() []junban.Task             { p.maybe("Requires"); return nil }
func (p panicky) Output() junban.Target               { p.maybe("Output"); return nil }
func (p panicky) Policy() junban.Policy               { p.maybe("Policy"); return junban.Policy{} }
func (p panicky) Run(context.Context) error           { p.maybe("Run"); return nil }
func (p panicky) Ready(context.Context) (bool, error) { p.maybe("Ready"); return true, nil }

func TestAPanicNamesTheTaskAndSparesTheHost(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		for method, graphIsRefused := range map[string]bool{"Requires": true, "Output": true, "Policy": true, "Run": false, "Ready": false} {
			task, bystander := panicky{In: method}, newJob("bystander", nil)
			_, err := w.Run(t.Context(), task, bystander)
			require.ErrorContains(t, err, idOf(t, task)+": panic in "+method+" (")
			require.ErrorContains(t, err, "workflow_test.go:")
			require.Equal(t, graphIsRefused, bystander.runs() == 0)
		}
	})
}

func TestABrokenTaskOrTargetFailsAlone(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		var roots []junban.Task
		for i := range 70 { // more than there are workers or checks
			name := fmt.Sprint(i)
			roots = append(roots,
				newJob("exit"+name, func(context.Context) error { runtime.Goexit(); return nil }),
				newJob("e"+name, nil).making(probe{"e" + name, func(context.Context) (bool, error) { return true, errBoom }}),
				newJob("p"+name, nil).making(probe{"p" + name, func(context.Context) (bool, error) { panic(errBoom) }}),
				newJob("g"+name, nil).making(probe{"g" + name, func(context.Context) (bool, error) { runtime.Goexit(); return true, nil }}),
				flagger("fine"+name))
		}
		report, err := w.Run(t.Context(), roots...)
		require.Equal(t, []int{280, 70}, []int{report.Count(failed), report.Count(succeeded)})
		require.ErrorIs(t, resultOf(t, report, roots[2]).Err, errBoom)
		require.Less(t, len(err.Error()), 1500)
		require.Less(t, len(report.String()), 2500)
	})
}

func TestWhatACancelStopsIsCanceledEvenIfItReturnsNil(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stubborn := newJob("stubborn", func(context.Context) error { time.Sleep(time.Minute); return nil })
		after, done := newJob("after", nil, stubborn), finished(flagger("done", stubborn))
		start := time.Now()
		report, err := w.Run(ctx, after, done)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, time.Minute, time.Since(start), "Run returns only when its tasks have")
		require.Equal(t, []junban.State{canceled, canceled, skipped}, states(t, report, stubborn, after, done))
	})
}

func TestFailFastCancelsTheRest(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		w.FailFast = true
		broken, slow := newJob("broken", fail), newJob("slow", sleep(time.Hour))
		behind := newJob("behind", nil, broken)
		report, err := w.Run(t.Context(), behind, slow)
		require.ErrorIs(t, err, errBoom)
		require.NotErrorIs(t, err, context.Canceled, "the caller did not cancel")
		require.Equal(t, []junban.State{failed, blocked, canceled}, states(t, report, broken, behind, slow))
	})
}

func TestSlowChecksOverlapUnderABound(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		var checks gauge
		var roots []junban.Task
		for i := range 1000 {
			roots = append(roots, newJob(fmt.Sprint(i), nil).making(probe{fmt.Sprint(i), func(ctx context.Context) (bool, error) {
				return true, checks.during(1, sleep(50*time.Millisecond))(ctx)
			}}))
		}
		start := time.Now()
		require.Equal(t, 1000, mustRun(t, w, roots...).Count(skipped))
		require.Less(t, time.Since(start), 4*time.Second)
		require.LessOrEqual(t, checks.peak, 32)
	})
}

type shelved struct {
	*flag
	calls *atomic.Int32
}

func (s shelved) BulkKey() any { return s.calls }

func (s shelved) ExistAll(_ context.Context, targets []junban.Target) (exist []bool, _ error) {
	s.calls.Add(1)
	for _, target := range targets {
		exist = append(exist, target.(shelved).set.Load())
	}
	return exist, nil
}

func TestTargetsOfOneStoreAreCheckedInOneCall(t *testing.T) {
	calls := new(atomic.Int32)
	var roots []junban.Task
	for i := range 100 {
		j := flagger(fmt.Sprint(i))
		target := j.Output().(*flag)
		target.set.Store(i%10 != 0)
		roots = append(roots, j.making(shelved{target, calls}))
	}
	report := mustRun(t, junban.Workflow{}, roots...)
	require.Equal(t, []int{10, 90, 1}, []int{report.Count(succeeded), report.Count(skipped), int(calls.Load())})
}

func TestNothingIsCachedAcrossRuns(t *testing.T) {
	task := writer(filepath.Join(t.TempDir(), "x"), "x")
	mustRun(t, junban.Workflow{}, task)
	require.NoError(t, os.Remove(task.Name))
	mustRun(t, junban.Workflow{}, task)
	require.Equal(t, 2, task.runs())
}

func TestPruneDoesNotLookBehindACompletedTask(t *testing.T) {
	hidden, visible := flagger("hidden"), flagger("visible")
	top := flagger("top", finished(flagger("done", hidden, link{Ring: 1})), visible)
	report := mustRun(t, junban.Workflow{Prune: true}, top)
	require.Equal(t, []int{3, 0, 1}, []int{report.Len(), hidden.runs(), visible.runs()})
}

func TestBadSettingsAreRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	testkit.Write(t, file, "")
	for want, w := range map[string]junban.Workflow{
		"Concurrency":    {Concurrency: -1},
		"turn Prune off": {Prune: true, Fingerprints: t.TempDir()},
		"from Force":     {Prune: true, Force: func(junban.Task) bool { return false }},
		`"db"`:           {Resources: map[string]int{"db": -1}},
		"Backoff":        {Defaults: junban.Policy{Backoff: -1}},
		"Fingerprints":   {Fingerprints: file},
	} {
		report, err := w.Run(t.Context(), idle{})
		assert.ErrorContains(t, err, want)
		assert.Zero(t, report.Len())
	}
}

func TestAPlanChangesNothingAndTheRunAgrees(t *testing.T) {
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	testkit.Write(t, path("done"), "")
	_, err := junban.Run(t.Context(), newJob("try", fail).making(junban.File(path("begun"))))
	require.Error(t, err)
	done, begun, absent := writer(path("done"), ""), writer(path("begun"), ""), writer(path("new/absent"), "")
	top := newJob("top", nil, done, begun, absent)

	before := testkit.Tree(t, dir)
	var plan *junban.Report
	for range 2 {
		plan, err = junban.Workflow{Fingerprints: path("store")}.Plan(t.Context(), top)
		require.NoError(t, err)
		require.Equal(t, before, testkit.Tree(t, dir))
	}
	for task, want := range map[junban.Task]string{done: "exist", begun: "unfinished", absent: path("new/absent") + " is missing", top: "no outputs"} {
		require.Contains(t, resultOf(t, plan, task).Reason, want)
	}
	report := mustRun(t, junban.Workflow{}, top)
	for planned := range plan.All() {
		require.Equal(t, planned.State == pending, resultOf(t, report, planned.Task).State == succeeded)
	}
}

func TestAPlanForeseesAMissingInput(t *testing.T) {
	input := junban.External(junban.File(t.TempDir(), "absent"))
	top := newJob("top", nil, input)
	plan, err := junban.Workflow{}.Plan(t.Context(), top)
	require.ErrorIs(t, err, junban.ErrMissingInput)
	require.Equal(t, []junban.State{failed, blocked}, states(t, plan, input, top))
}

func TestCompletedAndReady(t *testing.T) {
	is := func(answer bool, err error) bool {
		require.NoError(t, err)
		return answer
	}
	input, ctx := flagger("input"), t.Context()
	task := newJob("task", nil, input, idle{})
	require.False(t, is(junban.Completed(ctx, task)) || is(junban.Completed(ctx, input)) || is(junban.Ready(ctx, task)))
	finished(input)
	require.True(t, is(junban.Completed(ctx, input)) && is(junban.Ready(ctx, task)))
	require.False(t, is(junban.Ready(ctx, sensing{task, func(context.Context) (bool, error) { return false, nil }})))
}

func init() {
	roles["server"] = func(args []string) error {
		wd, _ := os.Getwd()
		goroutines := runtime.NumGoroutine()
		var handlers sync.WaitGroup
		errs := make([]error, 2)
		for i := range errs {
			handlers.Go(func() {
				ctx, cancel := context.WithCancel(context.Background())
				defer cancel()
				_, errs[i] = junban.Workflow{Observer: junban.Observers{}}.Run(ctx, writer(filepath.Join(args[1], "shared"), "x"), newJob("broken", fail))
			})
		}
		handlers.Wait()
		for wait := 0; runtime.NumGoroutine() > goroutines; wait++ {
			if time.Sleep(time.Millisecond); wait > 10_000 {
				return errors.New("a goroutine was left behind")
			}
		}
		if now, _ := os.Getwd(); now != wd || !errors.Is(errs[0], errBoom) || !errors.Is(errs[1], errBoom) {
			return fmt.Errorf("in %s: %w", now, errors.Join(errs...))
		}
		return hang(args[0])
	}
}

func TestRunsInAServerLeaveNoTrace(t *testing.T) {
	signal := filepath.Join(t.TempDir(), "idle")
	child := testkit.Start(t, "server", signal, t.TempDir())
	testkit.AwaitFile(t, signal)
	require.NoError(t, child.Interrupt())
	output, err := child.Result()
	require.Error(t, err, "no signal handler caught the interrupt")
	require.Empty(t, output)
}

func TestAnObserverSeesEveryChangeInOrder(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		var seen []string
		w.Observer = junban.ObserverFunc(func(e junban.Event) {
			time.Sleep(time.Hour) // however slow it is
			name := strings.TrimSuffix(strings.TrimPrefix(e.ID, `junban_test.job(Name="`), `")`)
			seen = append(seen, fmt.Sprint(e.Kind, " ", name, " ", e.State, " ", e.Attempts, e.Requires, e.Err != nil))
		})
		flaky := newJob("flaky", nil, finished(flagger("done"))).with(junban.Policy{Retries: 1})
		flaky.Do = func(ctx context.Context) error {
			if flaky.runs() == 1 {
				return errBoom
			}
			return junban.Need(ctx, newJob("found", fail))
		}
		_, err := w.Run(t.Context(), newJob("top", nil, flaky))
		require.Error(t, err)
		require.Equal(t, []string{
			"0  pending 0 [] false",
			"1 done pending 0 [] false", "1 flaky pending 0 [2] false", "1 top pending 0 [1] false",
			"3 done skipped 0 [] false",
			"3 flaky running 1 [] false", "3 flaky pending 1 [] true", "3 flaky running 2 [] false",
			"1 found pending 0 [] false", "2 flaky running 2 [3] false", "3 flaky pending 2 [] false",
			"3 found running 1 [] false", "3 found failed 1 [] true",
			"3 flaky running 2 [] false", "3 flaky failed 2 [] true", "3 top blocked 0 [] true",
			"4  pending 0 [] true",
		}, seen)
	})
}

func TestAPanicInAnObserverNamesTheTaskAndDropsNothing(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		task, events := newJob("task", nil), 0
		w.Observer = junban.Observers{junban.ObserverFunc(func(e junban.Event) {
			if e.Kind != junban.RunStarted {
				panic("observer")
			}
		}), nil, junban.ObserverFunc(func(junban.Event) { events++ })}
		report, err := w.Run(t.Context(), task)
		require.ErrorContains(t, err, task.id()+": panic in the Observer")
		require.Equal(t, []int{1, 5}, []int{report.Count(succeeded), events})
	})
}
