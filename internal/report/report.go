package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/graph"
)

// A Report is a Log of a run that has ended. The zero value is that of a graph that was refused.
type Report struct {
	*Log
	Nodes   *graph.Nodes
	counts  [len(StateNames)]int
	elapsed time.Duration
}

// New sums up a run that has just ended.
func New(log *Log, n *graph.Nodes) Report {
	r := Report{Log: log, Nodes: n, elapsed: time.Since(log.Began)}
	for i := range n.Len() {
		r.counts[log.State(n, i)]++
	}
	return r
}

// Tasks returns the tasks, requirements first.
func (r *Report) Tasks() []int32 {
	if r.Log == nil {
		return nil
	}
	return r.Order
}

// Len returns the number of tasks.
func (r *Report) Len() int { return len(r.Tasks()) }

// Count returns the number of tasks in a state.
func (r *Report) Count(state State) int {
	if int(state) >= len(r.counts) {
		return 0
	}
	return r.counts[state]
}

// Result returns what became of a task.
func (r *Report) Result(i int32) Result {
	s := r.Snapshot(r.Nodes, i, r.State(r.Nodes, i))
	return r.Log.Result(r.Nodes, i, r.Nodes.ID(i), &s)
}

// CriticalPath returns the chain of tasks that held workers for longest, and for how long.
func (r *Report) CriticalPath() (path []int32, length time.Duration) {
	if r.Len() == 0 || r.Decider.DryRun {
		return nil, 0
	}
	lengths, before := make([]time.Duration, r.Len()), make([]int32, r.Len())
	last := int32(-1)
	for _, i := range r.Sched.Settled {
		before[i] = -1
		for _, list := range [][]int32{r.Nodes.Edges.Of(i), r.needed(i)} {
			for _, upstream := range list {
				if before[i] < 0 || lengths[upstream] > lengths[i] {
					lengths[i], before[i] = lengths[upstream], upstream
				}
			}
		}
		if lengths[i] += r.worked(i); lengths[i] >= length {
			length, last = lengths[i], i
		}
	}
	for i := last; i >= 0; i = before[i] {
		if r.ran(i) {
			path = append(path, i)
		}
	}
	slices.Reverse(path)
	return path, length
}

func (r *Report) needed(i int32) []int32 {
	if d := r.details.At(i); d != nil {
		return d.Needed
	}
	return nil
}

func (r *Report) ran(i int32) bool {
	return r.didRun(r.times.At(i).attempts, r.State(r.Nodes, i))
}

// appendIntervals adds the times during which a task held a worker.
func (r *Report) appendIntervals(list []interval, i int32) []interval {
	if !r.ran(i) {
		return list
	} else if d := r.details.At(i); d != nil && d.intervals != nil {
		return append(list, d.intervals...)
	}
	return append(list, interval{r.times.At(i).start, r.times.At(i).end})
}

func (r *Report) worked(i int32) (total time.Duration) {
	var one [1]interval
	for _, s := range r.appendIntervals(one[:0], i) {
		total += s.end - s.start
	}
	return total
}

func (r *Report) failsRun(i int32) bool { return r.State(r.Nodes, i) == Failed && !r.allowed(i) }

// Err returns the error of the run.
func (r *Report) Err(caller context.Context) error {
	if r.Bug != nil {
		return r.Bug
	} else if r.Count(Canceled) == 0 && (r.Count(Failed) == 0 || !slices.ContainsFunc(r.Order, r.failsRun)) {
		return nil
	}
	var errs []error
	if err := caller.Err(); err != nil && r.Count(Canceled) > 0 {
		if cause := context.Cause(caller); !errors.Is(cause, err) {
			err = fmt.Errorf("%w: %w", err, cause)
		}
		errs = append(errs, err)
	}
	// Failures come first, so that errors.As finds the one that started it all.
	for _, state := range []State{Failed, Canceled} {
		for _, i := range r.Sched.Settled {
			if r.State(r.Nodes, i) != state || r.allowed(i) {
				continue
			}
			if d := r.details.At(i); d != nil && d.Err != nil && (state == Failed || !errors.Is(d.Err, r.Ctx.Err())) {
				errs = append(errs, r.TaskError(r.Nodes.ID(i), d.Err))
			}
		}
	}
	advice := "running again resumes"
	if r.Decider.DryRun {
		advice = "a run would too"
	}
	return &fault.List{Headline: fmt.Sprintf("%s of %s (%s):", r.tally(Failed, Blocked, Canceled), fault.Plural(r.Len(), "task"), advice), Errs: errs}
}
