package junban

import (
	"context"
	"fmt"
	"time"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/parallel"
	"github.com/junban/junban/internal/report"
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

// A Tracer brackets a run and each attempt, and gives them their contexts.
// Package kit/otel has one. It is called from many goroutines, and never for a plan.
type Tracer interface {
	StartRun(ctx context.Context) (_ context.Context, end func(*Report, error))
	// StartAttempt gets a context that derives from its run's, except on a remote worker.
	// end is called once the outputs are published, with the IDs of the tasks that it needed.
	StartAttempt(ctx context.Context, a TracedAttempt) (_ context.Context, end func(needed []string, err error))
}

// A TracedAttempt is an Attempt with its place in the graph.
type TracedAttempt struct {
	Attempt
	Name     string   // the task's type, or the Name of its Func or Recipe
	Requires []string // IDs; none on a remote worker
}

// A TraceContext holds the two values of the W3C Trace Context. [Exec] gives them to a
// program as TRACEPARENT and TRACESTATE, and an [Executor] may take them to its workers.
type TraceContext struct{ Parent, State string }

type traceKey struct{}

// WithTraceContext returns a context that carries t.
func WithTraceContext(ctx context.Context, t TraceContext) context.Context {
	return context.WithValue(ctx, traceKey{}, t)
}

// TraceContextOf returns what ctx carries, or the zero value.
func TraceContextOf(ctx context.Context) TraceContext {
	t, _ := ctx.Value(traceKey{}).(TraceContext)
	return t
}

// A notifier calls the Observer with what the pool has queued.
type notifier struct {
	run     *run
	queue   report.Queue
	ids     []string
	err     error // the Observer's first panic
	drained chan struct{}
}

func startNotifier(r *run) *notifier {
	n := &notifier{run: r, drained: make(chan struct{})}
	n.queue.Push(report.Event{Kind: report.RunStarted})
	go n.deliver()
	return n
}

// close sends the last event, and returns the first panic of the Observer.
func (n *notifier) close(runErr error) error {
	last := report.Event{Kind: report.RunEnded, At: time.Since(n.run.log.Began)}
	last.Err = runErr
	n.queue.Push(last)
	<-n.drained
	return n.err
}

// deliver calls the Observer until the run has ended. When the Observer takes
// the goroutine down, another carries on with the next event.
func (n *notifier) deliver() {
	var e Event
	returned := false
	defer func() {
		if value := recover(); !returned && n.err == nil {
			if n.err = fmt.Errorf("in the Observer: %w", parallel.ErrGoexit); value != nil {
				n.err = newPanicError("the Observer", value)
			}
			if e.ID != "" {
				n.err = &TaskError{e.ID, n.err}
			}
		}
		if e.Kind == RunEnded {
			close(n.drained)
		} else {
			go n.deliver()
		}
	}()
	for e.Kind != RunEnded {
		e = n.next()
		n.run.Observer.Observe(e)
	}
	returned = true
}

func (n *notifier) next() Event {
	queued := n.queue.Pop()
	nodes, i, requires := n.run.Nodes(), queued.Node, queued.Nodes
	e := Event{Kind: EventKind(queued.Kind), Time: n.run.log.Began.Add(queued.At), Index: int(i)}
	switch e.Kind {
	case RunStarted, RunEnded:
		e.Err = queued.Err
	case TaskAdded:
		n.ids = column.Extend(n.ids, int(nodes.Len()))
		n.ids[i], requires = nodes.ID(i), nodes.Edges.Of(i)
		e.Result = Result{Task: taskAt(nodes, i), ID: n.ids[i], Type: nodes.Tasks.TypeName(i)}
	default:
		e.Result = newResult(nodes, n.run.log.Result(nodes, i, n.ids[i], &queued.Snapshot))
	}
	if len(requires) > 0 {
		e.Requires = make([]int, len(requires))
		for at, i := range requires {
			e.Requires[at] = int(i)
		}
	}
	return e
}
