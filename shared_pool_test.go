package junban_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

func manyJobs(n int, policy junban.Policy, do func(context.Context) error) (tasks []junban.Task) {
	for i := range n {
		tasks = append(tasks, newJob(fmt.Sprint(policy.Resources, i), do).with(policy))
	}
	return tasks
}

func demanding(resource string, amount int) junban.Policy {
	return junban.Policy{Resources: map[string]int{resource: amount}}
}

// background starts a run, lets it take what it can, and returns a wait for how long it took.
func background(t *testing.T, w junban.Workflow, tasks ...junban.Task) func() time.Duration {
	began, took := time.Now(), make(chan time.Duration, 1)
	go func() {
		_, err := w.Run(t.Context(), tasks...)
		assert.NoError(t, err)
		took <- time.Since(began)
	}()
	synctest.Wait()
	return func() time.Duration { return <-took }
}

func TestRunsShareAPoolsWorkersFairly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busy gauge
		w, minute := junban.Workflow{Pool: junban.NewPool(4, nil)}, busy.during(1, sleep(time.Minute))
		large, small := background(t, w, manyJobs(100, junban.Policy{}, minute)...), background(t, w, manyJobs(8, junban.Policy{}, minute)...)
		assert.Equal(t, []time.Duration{5 * time.Minute, 27 * time.Minute}, []time.Duration{small(), large()})
		assert.Equal(t, 4, busy.peak)

		for concurrency, want := range map[int]time.Duration{2: 4 * time.Minute, 100: 2 * time.Minute} {
			w.Concurrency = concurrency
			assert.Equal(t, want, background(t, w, manyJobs(8, junban.Policy{}, minute)...)())
		}
	})
}

func TestATaskThatWaitsForAPoolsResourceHoldsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := junban.Workflow{Pool: junban.NewPool(2, map[string]int{"db": 1}), Concurrency: 1}
		holder := background(t, w, manyJobs(1, demanding("db", 1), sleep(time.Hour))...)
		var began time.Time
		load, free := newJob("load", sleep(time.Minute)).with(demanding("db", 1)), newJob("free", func(context.Context) error {
			began = time.Now()
			return nil
		})
		start := time.Now()
		report := mustRun(t, w, load, free)
		assert.Equal(t, []time.Time{start, start.Add(time.Hour)}, []time.Time{began, resultOf(t, report, load).Start})
		holder()
	})
}

func TestSmallDemandsCannotStarveALargeOneInAPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := junban.Workflow{Pool: junban.NewPool(8, map[string]int{"memory": 4})}
		small := background(t, w, manyJobs(100, demanding("memory", 1), sleep(time.Minute))...)
		assert.Equal(t, 2*time.Minute, background(t, w, manyJobs(1, demanding("memory", 4), sleep(time.Minute))...)())
		small()
	})
}

func TestANestedRunGivesBackItsWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busy gauge
		w := junban.Workflow{Pool: junban.NewPool(1, map[string]int{"db": 1})}
		var nest func(depth int) junban.Task
		nest = func(depth int) junban.Task {
			return newJob("nest", func(ctx context.Context) error {
				var runs sync.WaitGroup
				for _, through := range []junban.Workflow{w, w, {}}[:min(3, 3*depth)] {
					runs.Go(func() {
						_, err := through.Run(ctx, newJob("between", func(ctx context.Context) error {
							_, err := w.Run(ctx, nest(depth-1))
							return err
						}))
						assert.NoError(t, err)
					})
				}
				runs.Wait()
				return busy.during(1, sleep(time.Minute))(ctx)
			}).with(demanding("db", 1))
		}
		assert.Equal(t, 13*time.Minute, background(t, w, nest(2))())
		assert.Equal(t, 1, busy.peak)
	})
}

func TestACanceledRunDoesNotWaitForAPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := junban.Workflow{Pool: junban.NewPool(1, nil)}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		parent, queued := newJob("parent", needs(newJob("child", sleep(time.Minute)))), newJob("queued", nil)
		long := make(chan func() time.Duration)
		time.AfterFunc(time.Second, func() { long <- background(t, w, newJob("long", sleep(24*time.Hour))) })
		began := time.Now()
		report, err := w.Run(ctx, parent, queued)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Hour, time.Since(began))
		assert.Equal(t, []junban.State{canceled, canceled}, states(t, report, parent, queued))
		_, err = w.Plan(t.Context(), queued)
		require.NoError(t, err)
		assert.Equal(t, time.Hour, time.Since(began), "a plan takes nothing of the pool")
		(<-long)()
		mustRun(t, w, queued)
	})
}

func TestAPoolsResourcesCanBeAddedToAndChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := junban.NewPool(16, nil)
		own := func() junban.Workflow { return junban.Workflow{Pool: pool.With(map[string]int{"own": 1})} }
		a, b := background(t, own(), manyJobs(3, demanding("own", 1), sleep(time.Minute))...), background(t, own(), manyJobs(3, demanding("own", 1), sleep(time.Minute))...)
		assert.Equal(t, []time.Duration{3 * time.Minute, 3 * time.Minute}, []time.Duration{a(), b()})

		_, err := own().Run(t.Context(), manyJobs(1, demanding("db", 1), nil)...)
		require.ErrorContains(t, err, `unknown resource "db"`)
		pool.Limit("db", 4)
		lowered := background(t, own(), manyJobs(6, demanding("db", 2), sleep(time.Minute))...)
		lift := pool.With(nil).Limit("db", 1)
		pool.Limit("db", 8)
		assert.Equal(t, 5*time.Minute, lowered())

		raised := background(t, own(), manyJobs(5, demanding("db", 2), sleep(time.Minute))...)
		time.Sleep(time.Minute)
		lift()
		assert.Equal(t, 3*time.Minute, raised())
	})
}

func TestBadPoolSettingsAreRefused(t *testing.T) {
	for want, w := range map[string]junban.Workflow{
		"no Resources of its own": {Pool: junban.NewPool(1, nil), Resources: map[string]int{"db": 1}},
		"no workers":              {Pool: junban.NewPool(-1, nil)},
		"make it with NewPool":    {Pool: new(junban.Pool)},
		`"db" is negative`:        {Pool: junban.NewPool(0, map[string]int{"db": -1})},
	} {
		_, err := w.Run(t.Context(), newJob("a", nil))
		assert.ErrorContains(t, err, want)
	}
}

func TestAnyRunsKeepToAPoolAndLeaveItWhole(t *testing.T) {
	for seed := range uint64(150) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			workers := 1 + random.IntN(4)
			pool := junban.NewPool(workers, map[string]int{"a": 3, "b": 2})
			var busy, a, b gauge
			var runs sync.WaitGroup
			for range 1 + random.IntN(5) {
				w, own := junban.Workflow{Pool: pool, Concurrency: random.IntN(3), FailFast: random.IntN(4) == 0}, new(gauge)
				var tasks []junban.Task
				for i := range 1 + random.IntN(12) {
					policy := junban.Policy{Resources: map[string]int{"a": random.IntN(4), "b": random.IntN(3)}, Retries: random.IntN(2)}
					work := own.during(1, busy.during(1, a.during(policy.Resources["a"], b.during(policy.Resources["b"], sleep(time.Duration(random.IntN(5))*time.Second)))))
					first := []func(context.Context) error{work, work, fail, needs(tasks[:random.IntN(i+1)]...), func(ctx context.Context) error {
						_, err := junban.Workflow{Pool: pool}.Run(ctx, newJob("nested", busy.during(1, sleep(time.Second))))
						return err
					}}[random.IntN(5)]
					tasks = append(tasks, newJob(fmt.Sprint(i), func(ctx context.Context) error {
						if err := first(ctx); err != nil || ctx.Err() != nil {
							return err
						}
						return work(ctx)
					}, tasks[random.IntN(i+1):]...).with(policy))
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(200))*time.Second)
				runs.Go(func() {
					defer cancel()
					report, _ := w.Run(ctx, tasks...)
					assert.Zero(t, report.Count(junban.Pending)+report.Count(junban.Running), seed)
					assert.True(t, w.Concurrency == 0 || own.peak <= w.Concurrency, seed)
				})
			}
			runs.Wait()
			assert.True(t, busy.peak <= workers && a.peak <= 3 && b.peak <= 2, seed)
			w := junban.Workflow{Pool: pool}
			all := append(manyJobs(workers-1, junban.Policy{}, sleep(time.Minute)), manyJobs(1, junban.Policy{Resources: map[string]int{"a": 3, "b": 2}}, sleep(time.Minute))...)
			assert.Equal(t, time.Minute, background(t, w, all...)(), seed)
		})
	}
}
