package report

import (
	"sync"
	"time"

	"github.com/junban/junban/internal/graph"
)

// An EventKind is numbered as in the root package, which documents it.
type EventKind uint8

// The kinds of event.
const (
	RunStarted EventKind = iota
	TaskAdded
	TaskNeeded
	TaskChanged
	RunEnded
)

// An Event is as it is queued under the run's lock.
type Event struct {
	Kind  EventKind
	Node  int32
	Nodes []int32 // those that were added, or needed
	At    time.Duration
	Snapshot
}

// A Queue carries events from the pool to one reader, and drops none.
type Queue struct {
	mu      sync.Mutex
	arrived sync.Cond
	waiting []Event

	taken []Event // the rest belongs to the reader
	next  int
}

// Push does not wait.
func (q *Queue) Push(e Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, e)
	q.arrived.Signal()
}

// Tell pushes an event with a task as it stands in the log.
func (q *Queue) Tell(l *Log, n *graph.Nodes, kind EventKind, i int32, state State, needed []int32) {
	q.Push(Event{Kind: kind, Node: i, Nodes: needed, At: l.Clock, Snapshot: l.Snapshot(n, i, state)})
}

// Pop waits for an event. It gives the tasks that were added together one at a time, in Node.
func (q *Queue) Pop() Event {
	for {
		if q.next == len(q.taken) {
			q.take()
		}
		e := &q.taken[q.next]
		if e.Kind != TaskAdded {
			q.next++
			return *e
		} else if len(e.Nodes) > 0 {
			e.Node, e.Nodes = e.Nodes[0], e.Nodes[1:]
			return Event{Kind: TaskAdded, Node: e.Node, At: e.At}
		}
		q.next++
	}
}

func (q *Queue) take() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.arrived.L = &q.mu; len(q.waiting) == 0; {
		q.arrived.Wait()
	}
	q.taken, q.waiting, q.next = q.waiting, q.taken[:0], 0
}
