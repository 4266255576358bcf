package sched

import (
	"iter"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/toposort"
)

// dependents holds the graph's edges reversed: those known at the start in one
// array, and those found while running in lists.
type dependents struct {
	initial toposort.Edges
	later   column.Sparse[[]int32]
}

func (d *dependents) invert(edges *toposort.Edges) {
	both := column.Make[int32](len(edges.Ends) + len(edges.Targets))
	ends, targets := both[:len(edges.Ends)], both[len(edges.Ends):]
	for _, requirement := range edges.Targets {
		ends[requirement]++
	}
	var start int32
	for i, count := range ends {
		ends[i], start = start, start+count
	}
	for i := range edges.Len() {
		for _, requirement := range edges.Of(i) {
			targets[ends[requirement]] = i
			ends[requirement]++
		}
	}
	d.initial = toposort.Edges{Ends: ends, Targets: targets}
}

func (d *dependents) add(requirement, dependent int32) {
	d.later.Set(requirement, append(d.later.At(requirement), dependent))
}

func (d *dependents) of(i int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		if i < d.initial.Len() {
			for _, dependent := range d.initial.Of(i) {
				if !yield(dependent) {
					return
				}
			}
		}
		for _, dependent := range d.later.At(i) {
			if !yield(dependent) {
				return
			}
		}
	}
}

// Dependents yields the nodes that require a node which has not settled.
func (s *Scheduler) Dependents(i int32) iter.Seq[int32] { return s.dependents.of(i) }
