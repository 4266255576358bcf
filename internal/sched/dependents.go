package sched

import (
	"iter"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/graph"
)

// dependents holds the graph's edges reversed: those known at the start in one
// array, and those found while running in lists.
type dependents struct {
	initial graph.Edges
	later   column.Sparse[[]int32]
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
