package junban_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

// A specimen is a random task, and what a simple model expects of it.
type specimen struct {
	*job
	upstream []*specimen
	needed   []*specimen
	failures int // attempts that fail
	over     atomic.Bool

	forced, troubled bool // troubled: it, or something upstream, fails
	state            junban.State
	attempts         int
}

// predict is the model: the design's rules, applied in order with no scheduler.
func (s *specimen) predict(complete, selected bool) {
	s.forced = selected
	for _, up := range s.upstream {
		s.forced, s.troubled = s.forced || up.forced, s.troubled || up.troubled
	}
	switch retries := s.Rules.Retries; {
	case complete && !s.forced:
		s.state = skipped
	case s.troubled:
		s.state = blocked
	case s.failures > retries:
		s.state, s.attempts = failed, retries+1
	default:
		s.state, s.attempts = succeeded, s.failures+1
		for _, needed := range s.needed {
			if needed.troubled {
				s.state = failed
			}
		}
	}
	s.troubled = s.troubled || s.state == failed
}

func (s *specimen) assertUpstreamIsOver(t *testing.T, seen map[*specimen]bool) {
	for _, up := range s.upstream {
		if !seen[up] {
			seen[up] = true
			assert.True(t, up.state == skipped || up.over.Load(), "%s ran before %s", s.Name, up.Name)
			up.assertUpstreamIsOver(t, seen)
		}
	}
}

type experiment struct {
	junban.Workflow
	specimens     []*specimen
	tasks         []junban.Task
	workers, pool gauge
}

func newExperiment(t *testing.T, random *rand.Rand, control bool) *experiment {
	e := &experiment{Workflow: junban.Workflow{Concurrency: []int{1, 2, 64}[random.IntN(3)], Resources: map[string]int{"pool": 3}}}
	selected, dir := map[string]bool{}, t.TempDir()
	chance := func(percent int) bool { return random.IntN(100) < percent }
	for i := range 1 + random.IntN(40) {
		s, complete := &specimen{job: newJob(fmt.Sprint(i), nil)}, false
		if chance(10) {
			s.job = writer(filepath.Join(dir, fmt.Sprint(i)), "x")
		} else if chance(70) {
			if s.job, complete = flagger(fmt.Sprint(i)), chance(30); complete {
				finished(s.job)
			}
		}
		for range random.IntN(min(i, 3) + 1) {
			at := random.IntN(i)
			if control && chance(30) {
				s.needed = append(s.needed, e.specimens[at])
			} else {
				s.upstream, s.After = append(s.upstream, e.specimens[at]), append(s.After, e.tasks[at])
			}
		}
		if chance(15) {
			s.failures = 1 + random.IntN(2)
		}
		var task junban.Task = s.job
		if control {
			s.with(junban.Policy{Retries: random.IntN(3), Priority: random.IntN(3) - 1, Resources: map[string]int{"pool": random.IntN(4)}})
			if selected[s.Name] = chance(5); chance(20) {
				noes := random.IntN(3)
				task = sensing{s.job, func(context.Context) (bool, error) { noes--; return noes < 0, nil }}
			}
		}
		s.predict(complete, selected[s.Name])
		e.instrument(t, s, time.Duration(random.IntN(3))*time.Second)
		e.specimens, e.tasks = append(e.specimens, s), append(e.tasks, task)
	}
	if control {
		e.Force = func(task junban.Task) bool { return selected[e.specimens[e.index(task)].Name] }
		e.Executor = []junban.Executor{nil, wrapper, remote}[random.IntN(3)]
		if chance(50) {
			e.Estimate = func(task junban.Task) time.Duration { return time.Duration(e.index(task)%5) * time.Second }
		}
	}
	return e
}

func (e *experiment) index(task junban.Task) int {
	if s, ok := task.(sensing); ok {
		task = s.job
	}
	return slices.IndexFunc(e.specimens, func(s *specimen) bool { return junban.Task(s.job) == task })
}

func (e *experiment) instrument(t *testing.T, s *specimen, length time.Duration) {
	produce := s.Do
	work := e.workers.during(1, e.pool.during(s.Rules.Resources["pool"], sleep(length)))
	s.Do = func(ctx context.Context) error {
		s.assertUpstreamIsOver(t, map[*specimen]bool{})
		if err := work(ctx); err != nil || s.runs() <= s.failures {
			return errors.Join(err, errBoom)
		}
		for _, needed := range s.needed {
			if err := junban.Need(ctx, e.tasks[e.index(needed.job)]); err != nil {
				return err
			} else if err := work(ctx); err != nil {
				return err
			}
		}
		if s.over.Store(true); produce != nil {
			return produce(ctx)
		}
		return nil
	}
}

func TestRandomGraphsObeyTheModel(t *testing.T) {
	for seed := range uint64(testkit.Many(600)) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			e := newExperiment(t, random, seed%3 != 0)
			// Some tasks are reached only as requirements, or only by Need.
			roots := slices.DeleteFunc(slices.Clone(e.tasks), func(junban.Task) bool { return random.IntN(2) == 0 })
			ctx, stopped := t.Context(), seed%4 == 0
			if stopped {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(20_000))*time.Millisecond+time.Microsecond)
				defer cancel()
			}
			last := map[string]junban.State{}
			e.Observer = junban.ObserverFunc(func(e junban.Event) {
				if e.Kind == junban.TaskChanged {
					assert.LessOrEqual(t, last[e.ID], junban.Running, "a change after a final state")
					last[e.ID] = e.State
				}
			})
			report, err := e.Run(ctx, roots...)

			require.Equal(t, report.Count(succeeded)+report.Count(skipped) == report.Len(), err == nil, "seed %d: %v", seed, err)
			require.LessOrEqual(t, e.workers.peak, e.Concurrency, "seed %d", seed)
			require.LessOrEqual(t, e.pool.peak, 3, "seed %d", seed)
			for result := range report.All() {
				s := e.specimens[e.index(result.Task)]
				require.Equal(t, result.State, last[result.ID], "seed %d: the observer disagrees", seed)
				require.NotEmpty(t, result.Reason)
				if stopped && result.State == canceled {
					continue
				}
				require.Equal(t, []any{s.state, s.attempts, s.attempts}, []any{result.State, result.Attempts, s.runs()}, "seed %d: %s", seed, result.ID)
			}
		})
	}
}
