package junban

import (
	"context"
	"errors"
	"log/slog"

	"github.com/junban/junban/internal/attempt"
)

// A host is the run that an attempt belongs to, or a worker that stands in for it.
type host interface {
	attempt.Host
	describe(*attempt.Attempt) Attempt
	need(context.Context, *attempt.Attempt, *Group, []Task) error
}

// CurrentAttempt describes the attempt that ctx belongs to.
func CurrentAttempt(ctx context.Context) (Attempt, bool) {
	if a := attempt.Of(ctx); a != nil {
		return a.Host.(host).describe(a), true
	}
	return Attempt{}, false
}

// Inputs returns the Output of each requirement of the running task, in the
// order of Requires. Outside a task it returns nil.
func Inputs(ctx context.Context) []Target {
	a := attempt.Of(ctx)
	if a == nil {
		return nil
	}
	n := a.Host.Nodes()
	inputs := make([]Target, len(n.Edges.Of(a.Node)))
	for at, i := range n.Edges.Of(a.Node) {
		inputs[at], _ = n.Target(i).(Target)
	}
	return inputs
}

// Need adds tasks to the run that ctx belongs to, and waits for them. The calling
// task is not restarted, and gives back its worker and resources while it waits.
//
// It returns the failure of a needed task as a [*TaskError], or a [*CycleError],
// or whatever else would refuse a graph. These are [Permanent], since a task
// fails only once in a run.
func Need(ctx context.Context, tasks ...Task) error { return need(ctx, nil, tasks) }

func need(ctx context.Context, g *Group, tasks []Task) error {
	a := attempt.Of(ctx)
	if a == nil {
		return errors.New("junban.Need was called outside a task; pass it the context that Run was given")
	}
	return a.Host.(host).need(ctx, a, g, tasks)
}

// Log returns the run's logger, with the running task's attributes "task" (its
// ID) and "attempt". It is never nil.
func Log(ctx context.Context) *slog.Logger {
	if a := attempt.Of(ctx); a != nil {
		return a.Log()
	}
	return attempt.Silent
}

// FromEngine tells a slog.Handler, by the context that it is given, whether a
// line is the engine's own, such as "task started", and not a task's.
func FromEngine(ctx context.Context) bool { return attempt.IsEngineLine(ctx) }
