package sched

import (
	"slices"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/graph"
)

// Demand sets what a node holds while it runs.
func (s *Scheduler) Demand(i int32, demands []graph.Demand) { s.resources.demands.Set(i, demands) }

// resources admits nodes that get all of their demands, or none.
//
// A node that cannot have a resource stands in that resource's line, and nobody
// passes the head of a line, so small requests cannot starve a large one. It
// stands only in the line that stopped it, so that it does not hold up a
// resource that it could not use yet. After maxMoves changes of line it keeps
// every place that it gets, so two busy resources cannot starve it in turn.
type resources struct {
	free    []int
	lines   []heap
	demands column.Sparse[[]graph.Demand]
	waiters column.Sparse[waiter]
}

const maxMoves = 2

// A waiter is a queued node's standing. Entries in lines that do not match it
// are out of date, and are dropped when they reach the head.
type waiter struct {
	entry  entry
	lines  []int
	moves  int
	called bool // its entry is in the ready queue
}

func (r *resources) init(capacities []int) {
	r.free = slices.Clone(capacities)
	r.lines = make([]heap, len(capacities))
}

func (r *resources) inUse() bool { return len(r.demands) > 0 }

// take gives a node its demands, or puts it in line.
func (r *resources) take(e entry, ready *queue) bool {
	demands := r.demands.At(e.node)
	if len(demands) == 0 {
		return true
	}
	if w := r.waiters.At(e.node); w.lines != nil {
		e = w.entry
		r.waiters[e.node].called = false
	}
	for _, d := range demands {
		head := r.head(d.Resource)
		if r.free[d.Resource] < d.Amount || head != nil && head.before(&e) {
			r.wait(e, d.Resource, ready)
			return false
		}
	}
	for _, d := range demands {
		r.free[d.Resource] -= d.Amount
	}
	return true
}

func (r *resources) wait(e entry, resource int, ready *queue) {
	w := r.waiters.At(e.node)
	if slices.Contains(w.lines, resource) {
		return
	}
	if w.lines != nil && w.moves < maxMoves {
		r.withdraw(e.node, ready)
		w = waiter{moves: w.moves + 1}
	}
	w.entry, w.lines = e, append(w.lines, resource)
	r.waiters.Set(e.node, w)
	r.lines[resource].push(e)
}

// withdraw takes a node out of every line.
func (r *resources) withdraw(i int32, ready *queue) {
	if int(i) >= len(r.waiters) {
		return
	}
	lines := r.waiters[i].lines
	r.waiters[i] = waiter{}
	for _, resource := range lines {
		r.call(resource, ready)
	}
}

func (r *resources) release(i int32, ready *queue) {
	for _, d := range r.demands.At(i) {
		r.free[d.Resource] += d.Amount
		r.call(d.Resource, ready)
	}
}

// call sends the head of a line back to the ready queue to try again.
func (r *resources) call(resource int, ready *queue) {
	if head := r.head(resource); head != nil && r.free[resource] > 0 && !r.waiters[head.node].called {
		r.waiters[head.node].called = true
		ready.ranked.push(*head)
	}
}

func (r *resources) head(resource int) *entry {
	for line := &r.lines[resource]; len(*line) > 0; line.pop() {
		head := &(*line)[0]
		if w := &r.waiters[head.node]; w.entry.arrival == head.arrival && slices.Contains(w.lines, resource) {
			return head
		}
	}
	return nil
}
