package sched

import (
	"slices"

	"github.com/junban/junban/internal/column"
)

// A Wait is one call in which a running node waits for other nodes. A node can
// have several at once, and resumes when all are over: on one worker, resuming
// for the first would starve the others.
type Wait struct {
	parent  int32
	nodes   []int32
	unmet   int // zero once it is over
	outside bool
}

type needs struct {
	by column.Sparse[[]*Wait] // a parked node's waits
	of column.Sparse[[]*Wait] // the waits for a node

	// Kept between searches for a cycle, which would otherwise be mostly allocation.
	searches int
	visits   []visit
	frontier []int32
}

type visit struct {
	search   int
	cameFrom int32
}

// tooManySuspended holds back new work while too many attempts are suspended, for as long
// as something else is under way that may let some of them finish.
func (s *Scheduler) tooManySuspended() bool {
	return s.suspended >= s.maxSuspended && !s.ready.urgentFirst() && s.running+s.expected > 0
}

// Need parks a node until others have settled; Next then resumes it. It returns
// no Wait if they all have, or if waiting would close the cycle that it returns.
func (s *Scheduler) Need(parent int32, nodes []int32) (w *Wait, cycle []int32) {
	s.want(nodes)
	if w, cycle = s.park(parent, nodes); w != nil {
		s.suspend(parent)
	}
	return w, cycle
}

// WaitsFor reports whether one node cannot go on until another has settled.
func (s *Scheduler) WaitsFor(waiter, node int32) bool { return s.path([]int32{waiter}, node) != nil }

func (s *Scheduler) park(parent int32, nodes []int32) (w *Wait, cycle []int32) {
	w = &Wait{parent: parent}
	for _, i := range nodes {
		if phase := s.nodes[i].phase; phase != settled && phase != dormant {
			w.nodes = append(w.nodes, i)
		}
	}
	if w.unmet = len(w.nodes); w.unmet == 0 {
		return nil, nil
	}
	if path := s.path(w.nodes, parent); path != nil {
		return nil, append([]int32{parent}, path...)
	}
	s.begin(w)
	s.boost(w.nodes, s.ranks.At(parent).Priority)
	return w, nil
}

func (s *Scheduler) begin(w *Wait) {
	s.needs.by.Set(w.parent, append(s.needs.by.At(w.parent), w))
	s.nodes[w.parent].unmet++
	for _, i := range w.nodes {
		s.needs.of.Set(i, append(s.needs.of.At(i), w))
	}
	s.move(w.parent, parked)
}

// Suspend parks a node that waits for something outside the run, until EndWait.
func (s *Scheduler) Suspend(i int32) *Wait {
	w := &Wait{parent: i, unmet: 1, outside: true}
	s.expected++
	s.begin(w)
	s.suspend(i)
	return w
}

// EndWait ends a wait, early if its nodes have not settled. They run all the same.
func (s *Scheduler) EndWait(w *Wait) {
	if w.outside {
		w.outside = false
		s.expected--
	}
	if w.unmet > 0 {
		w.unmet = 1
		s.countDown(w)
	}
}

func (s *Scheduler) satisfyNeeds(i int32) {
	for _, w := range s.needs.of.At(i) {
		if w.unmet > 0 {
			s.countDown(w)
		}
	}
	s.needs.of.Set(i, nil)
}

func (s *Scheduler) countDown(w *Wait) {
	if w.unmet--; w.unmet > 0 {
		return
	}
	w.nodes = nil
	parent := &s.nodes[w.parent]
	if parent.unmet--; parent.unmet == 0 {
		s.needs.by.Set(w.parent, nil)
		s.enqueue(w.parent, true)
	}
}

// abandonNeeds ends the waits of an attempt that has returned without them.
func (s *Scheduler) abandonNeeds(i int32) {
	if s.nodes[i].phase != parked {
		return
	}
	for _, w := range s.needs.by.At(i) {
		w.unmet = 0
	}
	s.needs.by.Set(i, nil)
	s.nodes[i].unmet = 0
}

// path returns a chain of nodes, each waiting for the next, from one of from to
// goal. It searches from both ends with a growing budget: one side is nearly
// always small, but either may be the whole graph.
func (s *Scheduler) path(from []int32, goal int32) []int32 {
	if !slices.ContainsFunc(from, func(i int32) bool { return i == goal || s.nodes[i].phase == parked || len(s.edges.Of(i)) > 0 }) {
		return nil
	}
	starts := slices.Sorted(slices.Values(from))
	isStart := func(i int32) bool { _, found := slices.BinarySearch(starts, i); return found }
	for budget := 16 + 2*len(from); ; budget *= 4 {
		if path, sure := s.search(from, func(i int32) bool { return i == goal }, s.upstream, budget); sure {
			slices.Reverse(path)
			return path
		}
		if path, sure := s.search([]int32{goal}, isStart, s.downstream, budget); sure {
			return path
		}
	}
}

// search goes breadth first over unsettled nodes, and returns the path from
// what it found back to its start.
func (s *Scheduler) search(from []int32, found func(int32) bool, neighbours func(int32, func(int32) bool), budget int) (path []int32, sure bool) {
	const start = -1
	n := &s.needs
	n.searches++
	n.visits, n.frontier = column.Extend(n.visits, len(s.nodes)), n.frontier[:0]
	current := int32(start)
	reach := func(i int32) bool {
		if n.visits[i].search != n.searches && s.nodes[i].phase != settled {
			n.visits[i], n.frontier = visit{n.searches, current}, append(n.frontier, i)
		}
		budget--
		return budget > 0
	}
	visitAll(from, reach)
	for at := 0; at < len(n.frontier) && budget > 0; at++ {
		if current = n.frontier[at]; found(current) {
			for ; current != start; current = n.visits[current].cameFrom {
				path = append(path, current)
			}
			return path, true
		}
		neighbours(current, reach)
	}
	return nil, budget > 0
}

func (s *Scheduler) upstream(i int32, visit func(int32) bool) {
	visitAll(s.edges.Of(i), func(requirement int32) bool { return s.nodes[requirement].flags&released != 0 || visit(requirement) })
	for _, w := range s.needs.by.At(i) {
		visitAll(w.nodes, visit)
	}
}

func (s *Scheduler) downstream(i int32, visit func(int32) bool) {
	if s.nodes[i].flags&released == 0 {
		s.dependents.of(i)(visit)
	}
	for _, w := range s.needs.of.At(i) {
		if w.unmet > 0 && !visit(w.parent) {
			return
		}
	}
}

func visitAll(nodes []int32, visit func(int32) bool) {
	for _, i := range nodes {
		if !visit(i) {
			return
		}
	}
}
