// Package timeleft estimates how long a run has to go.
package timeleft

import "time"

// An Estimate adds up the work that remains.
type Estimate struct {
	ends        []time.Duration // by task: when it could end, with workers to spare
	chain, work time.Duration
}

// New starts an estimate for tasks that are numbered below the given count.
func New(tasks int) *Estimate { return &Estimate{ends: make([]time.Duration, tasks)} }

// Add counts a task that needs this much longer. Its requirements come first. One that is overdue needs no time.
func (e *Estimate) Add(task int, requires []int, left time.Duration) {
	left = max(left, 0)
	var wait time.Duration
	for _, required := range requires {
		wait = max(wait, e.ends[required])
	}
	e.ends[task] = wait + left
	e.chain, e.work = max(e.chain, wait+left), e.work+left
}

// With returns the longer of the longest chain and each worker's share of the work.
func (e *Estimate) With(workers int) time.Duration {
	return max(e.chain, e.work/time.Duration(workers))
}
