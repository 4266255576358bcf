package sched

import (
	"time"

	"github.com/junban/junban/internal/column"
)

// An entry is a node's place in line.
type entry struct {
	Rank
	arrival uint64
	node    int32
	urgent  bool // it finishes work that has begun
}

func (e *entry) before(other *entry) bool {
	switch {
	case e.Priority != other.Priority:
		return e.Priority > other.Priority
	case e.urgent != other.urgent:
		return e.urgent
	case e.Remaining != other.Remaining:
		return e.Remaining > other.Remaining
	}
	return e.arrival < other.arrival
}

// A Rank orders ready nodes: by priority, then by the time from the node's
// start to the end of the run.
type Rank struct {
	Priority  int
	Remaining time.Duration
}

// A queue holds the ready nodes. Those with no rank, which in most runs is all
// of them, stand in a plain line and never pay for the heap.
type queue struct {
	line     []int32
	served   int // how much of line has been popped
	ranked   heap
	arrivals uint64
}

func (q *queue) push(node int32, rank Rank, urgent bool) {
	if rank == (Rank{}) && !urgent {
		q.line = column.Append(q.line, node)
		return
	}
	q.arrivals++
	q.ranked.push(entry{rank, q.arrivals, node, urgent})
}

// rankedFirst reports whether the heap holds the best entry. An entry without
// rank is there only because it has stood in line once, so it goes first too.
func (q *queue) rankedFirst() bool {
	return len(q.ranked) > 0 && (q.ranked[0].Priority >= 0 || len(q.line) == 0)
}

func (q *queue) empty() bool { return len(q.line)+len(q.ranked) == 0 }

func (q *queue) urgentFirst() bool { return q.rankedFirst() && q.ranked[0].urgent }

func (q *queue) pop() (e entry) {
	if q.rankedFirst() {
		e = q.ranked[0]
		q.ranked.pop()
		return e
	}
	q.arrivals++
	e.node, e.arrival = q.line[q.served], q.arrivals
	if q.served++; q.served == len(q.line) {
		q.line, q.served = q.line[:0], 0
	}
	return e
}

// heap is a binary heap. container/heap would allocate for every entry.
type heap []entry

func (h *heap) push(e entry) {
	s := column.Append(*h, e)
	i := len(s) - 1
	for ; i > 0 && e.before(&s[(i-1)/2]); i = (i - 1) / 2 {
		s[i] = s[(i-1)/2]
	}
	s[i], *h = e, s
}

func (h *heap) pop() {
	s := *h
	last := len(s) - 1
	e, i := s[last], 0
	for child := 1; child < last; child = 2*i + 1 {
		if child+1 < last && s[child+1].before(&s[child]) {
			child++
		}
		if !s[child].before(&e) {
			break
		}
		s[i], i = s[child], child
	}
	s[i], *h = e, s[:last]
}
