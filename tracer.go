package junban

import (
	"context"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/graph"
)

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

func (r *run) traceAttempt(a *attempt.Attempt) (context.Context, func(error)) {
	n := r.Nodes()
	traced := TracedAttempt{r.describe(a), tracedName(taskAt(n, a.Node)), idsOf(n, n.Edges.Of(a.Node))}
	if recipe := n.Policy(a.Node).Recipe; recipe != nil && recipe.Name != "" {
		traced.Name = recipe.Name
	}
	ctx, end := r.Tracer.StartAttempt(a.Context, traced)
	return ctx, func(err error) { end(idsOf(r.Nodes(), a.NeededTasks()), err) }
}

func tracedName(t Task) string {
	if f, ok := t.(*Func); ok {
		return f.Name
	}
	return TypeName(t)
}

func idsOf(n *graph.Nodes, tasks []int32) (ids []string) {
	for _, i := range tasks {
		ids = append(ids, n.ID(i))
	}
	return ids
}
