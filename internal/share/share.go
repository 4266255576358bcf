// Package share divides workers and resources among runs.
//
// A free worker goes to the run that has the fewest, and among those to the oldest
// request. Nobody takes a resource ahead of an older request that is short of any
// of its own, so small requests cannot starve a large one.
package share

import (
	"container/list"
	"slices"
	"sync"
)

// Limits holds the workers, and guards the resources and members that are used with it.
type Limits struct {
	mu    sync.Mutex
	free  int
	queue list.List // of *Request, oldest first
	scans int
}

// A Resource has the least of the capacities that it has been given.
type Resource struct {
	given          []int // in order
	capacity, used int
	wanted         int // by so many requests in the queue
	reservedIn     int // the scan that last met a request which must go first
}

// A Member is one run.
type Member struct {
	Limit   int
	workers int
}

// A Demand is an amount of one resource.
type Demand struct {
	*Resource
	Amount int
}

// A Request is for one worker, and all of its demands.
type Request struct {
	Member  *Member
	Demands []Demand
	// Granted is called in a goroutine of its own, unless Acquire could grant the request.
	Granted func()

	queued *list.Element
}

// NewLimits returns limits with a number of workers.
func NewLimits(workers int) *Limits { return &Limits{free: workers} }

// Limit gives a resource a capacity, until lift is called. That may be below what is held, which then stays held.
func (l *Limits) Limit(r *Resource, capacity int) (lift func()) {
	change := func(edit func(i int) []int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		i, _ := slices.BinarySearch(r.given, capacity)
		if r.given = edit(i); len(r.given) > 0 {
			r.capacity = r.given[0]
		}
		l.grantLocked(nil)
	}
	change(func(i int) []int { return slices.Insert(r.given, i, capacity) })
	return sync.OnceFunc(func() { change(func(i int) []int { return slices.Delete(r.given, i, i+1) }) })
}

// Greatest returns the greatest capacity that a resource has been given, if it has any.
func (l *Limits) Greatest(r *Resource) (capacity int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(r.given) == 0 {
		return 0, false
	}
	return r.given[len(r.given)-1], true
}

// Acquire grants a request or queues it, and then says whether it waits for more than a worker.
func (l *Limits) Acquire(r *Request) (granted, short bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	short = slices.ContainsFunc(r.Demands, func(d Demand) bool { return !d.fits() || d.wanted > 0 })
	r.queued = l.queue.PushBack(r)
	for _, d := range r.Demands {
		d.wanted++
	}
	l.grantLocked(r)
	return r.queued == nil, short
}

// Release gives back what a request holds, or withdraws it and reports that Granted will not be called.
func (l *Limits) Release(r *Request) (withdrawn bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if withdrawn = r.queued != nil; withdrawn {
		l.dequeueLocked(r)
	} else {
		l.holdLocked(r, -1)
	}
	l.grantLocked(nil)
	return withdrawn
}

// fits lets a demand that is above a capacity since lowered have the whole of it.
func (d Demand) fits() bool { return d.used+d.Amount <= d.capacity || d.used == 0 }

func (l *Limits) dequeueLocked(r *Request) {
	l.queue.Remove(r.queued)
	r.queued = nil
	for _, d := range r.Demands {
		d.wanted--
	}
}

func (l *Limits) holdLocked(r *Request, sign int) {
	l.free -= sign
	r.Member.workers += sign
	for _, d := range r.Demands {
		d.used += sign * d.Amount
	}
}

func (l *Limits) grantLocked(asking *Request) {
	for l.free > 0 {
		r := l.nextLocked()
		if r == nil {
			return
		}
		l.dequeueLocked(r)
		if l.holdLocked(r, 1); r != asking {
			go r.Granted()
		}
	}
}

func (l *Limits) nextLocked() (best *Request) {
	l.scans++
	for e := l.queue.Front(); e != nil && (best == nil || best.Member.workers > 0); e = e.Next() {
		switch r := e.Value.(*Request); {
		case r.Member.workers == r.Member.Limit:
		case slices.ContainsFunc(r.Demands, func(d Demand) bool { return !d.fits() || d.reservedIn == l.scans }):
			for _, d := range r.Demands {
				d.reservedIn = l.scans
			}
		case best == nil || r.Member.workers < best.Member.workers:
			best = r
		}
	}
	return best
}
