package sched

import "slices"

// Rank gives ranks to nodes that were just added and have not been started.
// order lists them, requirements first; own returns a node's priority and its
// own duration. A node takes the highest priority downstream of it, and adds
// its duration to the longest path from there.
func (s *Scheduler) Rank(order []int32, own func(node int32) Rank) {
	for _, i := range slices.Backward(order) {
		rank := own(i)
		duration := rank.Remaining
		if s.nodes[i].flags&needed != 0 {
			rank.Priority = max(rank.Priority, s.ranks.At(i).Priority)
		}
		for dependent := range s.dependents.of(i) {
			downstream := s.ranks.At(dependent)
			rank.Priority = max(rank.Priority, downstream.Priority)
			rank.Remaining = max(rank.Remaining, duration+downstream.Remaining)
		}
		s.ranks.Set(i, rank)
	}
}

// boost puts the nodes that a parked node needs, and all upstream of them,
// ahead of unstarted work and at its priority or higher. Each node is visited
// again only when its priority rises.
func (s *Scheduler) boost(nodes []int32, priority int) {
	type lift struct {
		nodes    []int32
		priority int
	}
	for stack := []lift{{nodes, priority}}; len(stack) > 0; {
		v := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for _, i := range v.nodes {
			n, rank := &s.nodes[i], s.ranks.At(i)
			if n.phase == settled || n.flags&needed != 0 && rank.Priority >= v.priority {
				continue
			}
			n.flags |= needed
			if rank.Priority < v.priority {
				rank.Priority = v.priority
				s.ranks.Set(i, rank)
			}
			if n.phase == queued {
				s.enqueue(i, true) // Next passes over the entry that it had
			}
			stack = append(stack, lift{s.edges.Of(i), rank.Priority})
			for _, w := range s.needs.by.At(i) {
				stack = append(stack, lift{w.nodes, rank.Priority})
			}
		}
	}
}
