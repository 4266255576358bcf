package junban

import (
	"fmt"
	"sync"
	"time"

	"github.com/junban/junban/internal/column"
)

// An Observer gets the graph and every change of state, in order, none dropped.
// It is called from one goroutine beside the pool, so a slow one delays only
// the return of Run. A panic in it is added to Run's error.
type Observer interface {
	Observe(Event)
}

// ObserverFunc makes an Observer of a function.
type ObserverFunc func(Event)

// Observe calls f.
func (f ObserverFunc) Observe(e Event) { f(e) }

// Observers is an Observer that tells each member that is not nil.
type Observers []Observer

// Observe tells the members in order, even if one of them panics.
func (o Observers) Observe(e Event) {
	if len(o) > 1 {
		defer o[1:].Observe(e)
	}
	if len(o) > 0 && o[0] != nil {
		o[0].Observe(e)
	}
}

// An EventKind says what an Event is about.
type EventKind uint8

// The kinds of event. A run that passes its checks starts with RunStarted and a
// TaskAdded for each task, requirements first, and ends with RunEnded.
const (
	RunStarted EventKind = iota
	TaskAdded            // the task is in the graph, from the start or through Need
	TaskNeeded           // the task has called Need
	// TaskChanged gives a task's new state. A task that gives its worker back, for
	// a retry, for Need or for another run's claim, is Pending again.
	TaskChanged
	RunEnded // Err is the run's
)

// An Event is one thing that happened in a run.
type Event struct {
	Kind EventKind
	Time time.Time
	// Index is the task's number in this run: from 0, in no useful order.
	Index int
	// Requires numbers the task's requirements (TaskAdded), or the tasks that it
	// has just asked for (TaskNeeded). Each has been added before.
	Requires []int
	// Result is the task as it stood then.
	Result
}

// A notice is an event as it is queued under the run's lock; the words are
// found later, outside it.
type notice struct {
	kind  EventKind
	node  int32
	nodes []int32
	at    time.Duration
	standing
}

// A feed carries notices to the Observer. Its methods do nothing on nil.
type feed struct {
	queue   []notice // guarded by the run's lock
	arrived sync.Cond
	drained chan struct{}

	taken   []notice // the rest belongs to the delivering goroutine
	next    int      // in taken
	nextOne int      // in a TaskAdded notice's nodes
	ids     []string
	err     error
}

func newFeed(r *run) *feed {
	return &feed{queue: []notice{{kind: RunStarted}}, arrived: sync.Cond{L: &r.mu}, drained: make(chan struct{})}
}

func (f *feed) add(r *run, n notice) {
	if f == nil {
		return
	}
	if n.at = r.clock; n.kind == TaskNeeded {
		n.standing = r.standing(n.node, Running)
	}
	f.queue = append(f.queue, n)
	f.arrived.Signal()
}

func (f *feed) changed(r *run, i int32, state State) {
	if f != nil {
		f.add(r, notice{kind: TaskChanged, node: i, standing: r.standing(i, state)})
	}
}

// close sends the last event, and returns the first panic of the Observer.
func (f *feed) close(r *run, runErr error) error {
	r.mu.Lock()
	f.add(r, notice{kind: RunEnded, standing: standing{story: story{err: runErr}}})
	r.mu.Unlock()
	<-f.drained
	return f.err
}

// deliver calls the Observer until the run has ended. When the Observer takes
// the goroutine down, another carries on with the next event.
func (f *feed) deliver(r *run) {
	var e Event
	returned := false
	defer func() {
		if value := recover(); !returned && f.err == nil {
			if f.err = fmt.Errorf("in the Observer: %w", errGoexit); value != nil {
				f.err = newPanicError("the Observer", value)
			}
			if e.ID != "" {
				f.err = &TaskError{e.ID, f.err}
			}
		}
		if e.Kind == RunEnded {
			close(f.drained)
		} else {
			go f.deliver(r)
		}
	}()
	for e.Kind != RunEnded {
		e = f.take(r)
		r.Observer.Observe(e)
	}
	returned = true
}

func (f *feed) take(r *run) Event {
	for f.next == len(f.taken) || f.taken[f.next].kind == TaskAdded && f.nextOne == len(f.taken[f.next].nodes) {
		if f.next < len(f.taken) {
			f.next, f.nextOne = f.next+1, 0
			continue
		}
		r.mu.Lock()
		for len(f.queue) == 0 {
			f.arrived.Wait()
		}
		f.taken, f.queue, f.next = f.queue, f.taken[:0], 0
		r.mu.Unlock()
	}
	n, graph := &f.taken[f.next], r.nodes.Load()
	e := Event{Kind: n.kind, Time: r.began.Add(n.at)}
	node, requires := n.node, n.nodes
	if n.kind == TaskAdded {
		node = n.nodes[f.nextOne]
		requires = graph.edges.Of(node)
		f.nextOne++
		f.ids = column.Extend(f.ids, int(graph.edges.Len()))
		f.ids[node] = graph.id(node)
		e.Result = Result{Task: graph.task(node), ID: f.ids[node], Type: graph.tasks.TypeName(node)}
	} else if f.next++; n.kind == RunStarted || n.kind == RunEnded {
		e.Err = n.err
		return e
	} else {
		e.Result = r.result(graph, node, f.ids[node], &n.standing)
	}
	e.Index = int(node)
	if len(requires) > 0 {
		e.Requires = make([]int, len(requires))
		for at, i := range requires {
			e.Requires[at] = int(i)
		}
	}
	return e
}
