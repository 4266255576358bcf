package junban

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"sync"
	"time"
)

// A Report says what became of each task of a run or plan. It is safe to use
// from many goroutines.
type Report struct {
	run     *run // nil if the graph was refused
	nodes   *nodes
	counts  [len(stateNames)]int
	elapsed time.Duration

	pointers func() map[Task]int32
}

func newReport(r *run) *Report {
	report := &Report{run: r, nodes: r.nodes.Load(), elapsed: time.Since(r.began)}
	for i := range report.nodes.edges.Len() {
		report.counts[r.state(i)]++
	}
	report.pointers = sync.OnceValue(report.indexPointers)
	return report
}

// Len returns the number of tasks.
func (r *Report) Len() int {
	if r.run == nil {
		return 0
	}
	return int(r.nodes.edges.Len())
}

// Count returns the number of tasks in a state.
func (r *Report) Count(state State) int {
	if int(state) >= len(r.counts) {
		return 0
	}
	return r.counts[state]
}

// Result returns the result of a task, which is looked up by its identity.
func (r *Report) Result(t Task) (Result, bool) {
	if r.run == nil || t == nil {
		return Result{}, false
	}
	// A task that is a pointer may have changed its own fields in Run.
	i, ok := int32(0), false
	if isPointer(t) {
		i, ok = r.pointers()[t]
	}
	if !ok {
		if i, ok = r.run.graph.table.Find(t); !ok {
			return Result{}, false
		}
	}
	return r.result(i), true
}

func isPointer(t Task) bool { return reflect.TypeOf(t).Kind() == reflect.Pointer }

func (r *Report) indexPointers() map[Task]int32 {
	index := map[Task]int32{}
	for i := range r.nodes.edges.Len() {
		if t := r.nodes.task(i); isPointer(t) {
			index[t] = i
		}
	}
	return index
}

// All yields every result, requirements first. The order is that of
// [DAG.Sorted], followed by the tasks that Need found.
func (r *Report) All() iter.Seq[Result] {
	return func(yield func(Result) bool) {
		for _, i := range r.order() {
			if !yield(r.result(i)) {
				return
			}
		}
	}
}

func (r *Report) order() []int32 {
	if r.run == nil {
		return nil
	}
	return r.run.order
}

func (r *Report) result(i int32) Result {
	s := r.run.standing(i, r.run.state(i))
	return r.run.result(r.nodes, i, r.nodes.id(i), &s)
}

// CriticalPath returns the chain of tasks, each waiting for the one before,
// that held workers for longest. More workers cannot make the run shorter than it.
func (r *Report) CriticalPath() []Result {
	path, _ := r.criticalPath()
	results := make([]Result, len(path))
	for at, i := range path {
		results[at] = r.result(i)
	}
	return results
}

func (r *Report) criticalPath() (path []int32, length time.Duration) {
	if r.run == nil || r.run.plan {
		return nil, 0
	}
	lengths, before := make([]time.Duration, r.Len()), make([]int32, r.Len())
	last := int32(-1)
	for _, i := range r.run.sched.Settled {
		before[i] = -1
		for _, list := range [][]int32{r.nodes.edges.Of(i), r.needed(i)} {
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
	if d := r.run.details.At(i); d != nil {
		return d.needed
	}
	return nil
}

func (r *Report) ran(i int32) bool {
	return r.run.records[i].attempts > 0 && !r.run.plan && r.run.state(i) != Skipped
}

// appendStretches adds the times during which a task held a worker.
func (r *Report) appendStretches(list []stretch, i int32) []stretch {
	if !r.ran(i) {
		return list
	} else if d := r.run.details.At(i); d != nil && d.stretches != nil {
		return append(list, d.stretches...)
	}
	return append(list, stretch{r.run.records[i].start, r.run.records[i].end})
}

func (r *Report) worked(i int32) (total time.Duration) {
	var one [1]stretch
	for _, s := range r.appendStretches(one[:0], i) {
		total += s.end - s.start
	}
	return total
}

// err returns the error of the run.
func (r *Report) err(caller context.Context) error {
	if r.run.bug != nil {
		return r.run.bug
	} else if r.Count(Failed)+r.Count(Canceled) == 0 {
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
		for _, i := range r.run.sched.Settled {
			if r.run.state(i) != state {
				continue
			}
			if d := r.run.details.At(i); d != nil && d.err != nil && (state == Failed || !errors.Is(d.err, r.run.ctx.Err())) {
				errs = append(errs, r.nodes.fail(i, d.err))
			}
		}
	}
	advice := "running again resumes"
	if r.run.plan {
		advice = "a run would too"
	}
	return &listError{fmt.Sprintf("%s of %s (%s):", r.tally(Failed, Blocked, Canceled), plural(r.Len(), "task"), advice), errs}
}
