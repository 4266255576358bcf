// Package sched decides which task goes next. It is a pure state machine: no
// goroutine, clock, I/O or user code. A driver calls it under one lock.
//
// A node is waiting until its requirements have settled, then queued until a
// worker and its resources are free, then running. From there it settles, or
// gives its worker back and is away (the driver will call back), asleep (the
// same, but a cancel ends it), parked (it waits, mostly for other nodes) or dormant (it
// counts as done, unless another node turns out to want it).
//
// Start with sched.go, whose main loop for a driver is Start, Next and Finish. Each other
// file adds one thing: the order, resources, Need or dormant nodes.
package sched

import (
	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/graph"
)

// A Mode says what to do with a node once its requirements have settled.
type Mode uint8

// The modes.
const (
	Run   Mode = iota
	Ask        // take a worker, but no resources, to find out whether it may run
	Check      // Ask, but after a failure or a cancel upstream settle as Skipped
	Skip       // settle as Skipped, whatever happened upstream
)

// An Outcome is how a node settled.
type Outcome uint8

// The outcomes.
const (
	Unsettled Outcome = iota
	Succeeded
	Skipped
	Failed
	Blocked
	Canceled
)

type phase uint8

const (
	waiting phase = iota
	queued
	running
	away
	asleep
	parked
	dormant
	settled
)

type node struct {
	unmet   int32 // requirements that have not settled, plus one until Start
	cause   int32 // what stops it: 0, canceledCause, or a failed node plus one
	phase   phase
	mode    Mode
	outcome Outcome
	flags   flags
}

const canceledCause = -1

type flags uint8

const (
	suspended flags = 1 << iota // its attempt has begun, and waits to get a worker back
	needed                      // a parked node waits for it, or for something downstream
	wanted                      // it may not be dormant
	released                    // its dependents have gone ahead, as it has been dormant
)

// A Scheduler holds the state of one run.
type Scheduler struct {
	// Settled lists the settled nodes in order: each after all that it waited for.
	Settled []int32
	// Released, if set, is told of each node that gives its worker back.
	Released func(int32)

	told       int // how many of Settled have had their dependents told
	edges      graph.Edges
	nodes      []node
	dependents dependents
	ready      queue
	ranks      column.Sparse[Rank]
	resources  resources
	needs      needs

	workers                 int
	running                 int
	suspended, maxSuspended int
	expected                int // calls still to come from the driver: Start, EndWait after Suspend, or one for a node that is away or asleep
	dormant                 int
	canceled                bool
}

// Init prepares a scheduler for a number of workers, a bound on the attempts
// that are suspended, and resources numbered as in capacities.
func (s *Scheduler) Init(workers, maxSuspended int, capacities []int) {
	s.workers, s.maxSuspended = workers, maxSuspended
	s.resources.init(capacities)
}

// AddWorkers changes the number of workers. Nodes that have one keep it.
func (s *Scheduler) AddWorkers(n int) { s.workers += n }

// Add takes in the nodes by which edges has grown. None moves before its Start.
func (s *Scheduler) Add(edges graph.Edges) {
	first := s.edges.Len()
	s.edges = edges
	s.nodes = column.Extend(s.nodes, int(edges.Len()))
	s.expected += int(edges.Len() - first)
	s.Settled = column.Reserve(s.Settled, int(edges.Len()))
	if first == 0 {
		s.dependents.initial = edges.Invert()
	}
	for i := first; i < edges.Len(); i++ {
		n, requirements := &s.nodes[i], edges.Of(i)
		n.unmet = 1 + int32(len(requirements))
		if first == 0 {
			continue
		}
		for _, requirement := range requirements {
			if r := &s.nodes[requirement]; r.phase == settled || r.flags&released != 0 {
				n.unmet--
				n.cause = worse(n.cause, r.cause)
			} else {
				s.dependents.add(requirement, i)
			}
		}
	}
}

// Start lets a node go ahead when its requirements have settled. Nodes of
// equal rank that are ready at once go in the order of these calls.
func (s *Scheduler) Start(i int32, mode Mode) {
	s.expected--
	s.nodes[i].mode = mode
	s.satisfy(i, 0)
	s.cascade()
}

// A Step is a node that has been given a worker.
type Step struct {
	Node   int32
	Ask    bool // it holds no resources; answer with Admit, Await, MakeDormant, Sleep or Finish
	Wanted bool // it may not be made dormant
	Resume bool // its attempt is under way, and waits to be told
}

// Next gives a worker to the best node that can have one.
func (s *Scheduler) Next() (Step, bool) {
	for s.running < s.workers && !s.ready.empty() && !s.tooManySuspended() {
		e := s.ready.pop()
		n := &s.nodes[e.node]
		if n.phase != queued { // it was queued twice, or has been canceled
			continue
		}
		if s.resources.inUse() && n.mode == Run && !s.resources.take(e, &s.ready) {
			continue
		}
		step := Step{Node: e.node, Ask: n.mode != Run, Wanted: n.flags&wanted != 0, Resume: n.flags&suspended != 0}
		s.move(e.node, running)
		return step, true
	}
	return Step{}, false
}

// Admit queues a node that was asked, ahead of those that it had passed.
func (s *Scheduler) Admit(i int32) {
	s.abandonNeeds(i)
	s.move(i, waiting)
	s.nodes[i].mode = Run
	s.enqueue(i, true)
}

// Leave frees the worker and resources of a node whose attempt goes on without
// them. The driver must later call Sleep or Finish.
func (s *Scheduler) Leave(i int32) {
	s.abandonNeeds(i)
	s.move(i, away)
}

// Sleep frees the worker and resources of a node that is between attempts,
// until Wake. It reports false, and cancels the node, if the run is canceled.
func (s *Scheduler) Sleep(i int32) bool {
	if s.canceled {
		s.Finish(i, Canceled)
		return false
	}
	s.abandonNeeds(i)
	s.move(i, asleep)
	return true
}

// Wake queues a node that is asleep, unless it has been canceled.
func (s *Scheduler) Wake(i int32) {
	if s.nodes[i].phase == asleep {
		s.enqueue(i, false)
	}
}

// Finish settles a node, and whatever that decides downstream.
func (s *Scheduler) Finish(i int32, outcome Outcome) {
	s.abandonNeeds(i)
	s.settle(i, outcome)
	s.cascade()
}

// Cancel settles every node that is between attempts, now and from now on.
// Attempts under way still get workers, so that they can return.
func (s *Scheduler) Cancel() {
	if s.canceled {
		return
	}
	s.canceled = true
	for i, n := range s.nodes {
		if n.phase == asleep || n.phase == queued && n.flags&suspended == 0 {
			s.settle(int32(i), Canceled)
		}
	}
	s.cascade()
}

// AnyIdle reports whether a worker has no node.
func (s *Scheduler) AnyIdle() bool { return s.running < s.workers }

// Done reports whether every node has settled.
func (s *Scheduler) Done() bool { return len(s.Settled) == len(s.nodes) }

// Stuck reports, once Next has said no, that nothing can ever move again.
// That would be a bug, and the driver reports it rather than hang.
func (s *Scheduler) Stuck() bool {
	return s.running == 0 && s.expected == 0 && len(s.Settled)+s.dormant < len(s.nodes)
}

// Outcome returns how a node settled.
func (s *Scheduler) Outcome(i int32) Outcome { return s.nodes[i].outcome }

// Attempting reports whether a node holds a worker, and not just to be asked.
func (s *Scheduler) Attempting(i int32) bool {
	return s.nodes[i].phase == running && s.nodes[i].mode == Run
}

// Active reports whether a node holds a worker, or is in Need.
func (s *Scheduler) Active(i int32) bool {
	n := &s.nodes[i]
	return n.phase == running || n.phase == parked || n.phase == queued && n.flags&suspended != 0
}

// Cause returns the failed node at or upstream of a settled node, if any.
func (s *Scheduler) Cause(i int32) (int32, bool) { return s.nodes[i].cause - 1, s.nodes[i].cause > 0 }

// Interrupted reports whether a cancel has reached a settled node, or one upstream.
func (s *Scheduler) Interrupted(i int32) bool { return s.nodes[i].cause == canceledCause }

// move changes a node's phase, and keeps the books of the old and the new one.
func (s *Scheduler) move(i int32, to phase) {
	n := &s.nodes[i]
	switch n.phase {
	case running:
		s.running--
		if s.resources.inUse() && n.mode == Run {
			s.resources.release(i, &s.ready)
		}
		if s.Released != nil {
			s.Released(i)
		}
	case away, asleep:
		s.expected--
	case dormant:
		s.dormant--
	case queued:
		if s.resources.inUse() {
			s.resources.withdraw(i, &s.ready)
		}
	}
	switch to {
	case running:
		s.running++
	case away, asleep:
		s.expected++
	case dormant:
		s.dormant++
	}
	if n.flags&suspended != 0 && to != queued && to != parked {
		n.flags &^= suspended
		s.suspended--
	}
	n.phase = to
}

func (s *Scheduler) suspend(i int32) {
	if n := &s.nodes[i]; n.flags&suspended == 0 {
		n.flags |= suspended
		s.suspended++
	}
}

func (s *Scheduler) enqueue(i int32, urgent bool) {
	flags := s.nodes[i].flags
	if s.canceled && flags&suspended == 0 {
		s.Finish(i, Canceled)
		return
	}
	s.move(i, queued)
	s.ready.push(i, s.ranks.At(i), urgent || flags&(suspended|needed) != 0)
}

// satisfy counts off one thing that a node waits for. The caller cascades.
func (s *Scheduler) satisfy(i, cause int32) {
	n := &s.nodes[i]
	n.cause = worse(n.cause, cause)
	if n.unmet--; n.unmet > 0 {
		return
	}
	s.release(i)
}

// release lets a node that waits for nothing go on. The caller cascades.
func (s *Scheduler) release(i int32) {
	switch n := &s.nodes[i]; {
	case n.mode == Skip || n.mode == Check && n.cause != 0:
		s.settle(i, Skipped)
	case n.cause > 0:
		s.settle(i, Blocked)
	case s.canceled || n.cause == canceledCause:
		s.settle(i, Canceled)
	default:
		s.enqueue(i, false)
	}
}

func (s *Scheduler) settle(i int32, outcome Outcome) {
	s.move(i, settled)
	n := &s.nodes[i]
	n.outcome = outcome
	switch outcome {
	case Failed:
		n.cause = i + 1
	case Canceled:
		n.cause = canceledCause
	}
	s.Settled = append(s.Settled, i)
}

// cascade tells the dependents of the nodes that have settled since it was last
// called. Settled is its work queue, so a long chain of skips needs no stack.
func (s *Scheduler) cascade() {
	for s.told < len(s.Settled) {
		s.told++
		s.tellDependents(s.Settled[s.told-1])
	}
}

func (s *Scheduler) tellDependents(i int32) {
	n := &s.nodes[i]
	if n.flags&released == 0 {
		for dependent := range s.dependents.of(i) {
			s.satisfy(dependent, n.cause)
		}
	}
	if n.flags&needed != 0 {
		s.satisfyNeeds(i)
	}
}

// worse prefers the first failure to a later one, and a failure to a cancel.
func worse(old, cause int32) int32 {
	if old > 0 || cause == 0 {
		return old
	}
	return cause
}
