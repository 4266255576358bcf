package junban

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"github.com/junban/junban/internal/attempt"
)

// CurrentAttempt describes the attempt that ctx belongs to.
func CurrentAttempt(ctx context.Context) (Attempt, bool) {
	if a := attempt.Of(ctx); a != nil {
		return a.Host.(host).describe(a), true
	}
	return Attempt{}, false
}

// Inputs returns the Output of each requirement of the running task, in the
// order of Requires; [OutputOf] gives one with its type. Outside a task it returns nil.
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

// OutputOf returns t's output as the type that it is: the whole, or the one member of its
// [Targets] that is a T. In Run, t is the running task, one of its requirements, or a task that it has needed.
//
// Anything else is a mistake in the program, as a failed type assertion is. It panics, which fails the task.
func OutputOf[T Target](ctx context.Context, t Task) T {
	output := t.Output()
	typed, ok := output.(T)
	if !ok {
		members := slices.DeleteFunc(Outputs(output), func(member Target) bool { _, is := member.(T); return !is })
		if len(members) != 1 {
			panic(Permanent(fmt.Errorf("%s has %d outputs that are a %s, not one; its Output is a %T", TypeName(t), len(members), reflect.TypeFor[T](), output)))
		}
		typed = members[0].(T)
	}
	if a := attempt.Of(ctx); a != nil && !mayUse(a, t, typed) {
		panic(Permanent(fmt.Errorf("nothing says that %s is finished, or has this task follow it; list its %s in Requires, or Need it first", typed, TypeName(t))))
	}
	return typed
}

// FileOf is [OutputOf] for a local file.
func FileOf(ctx context.Context, t Task) LocalFileTarget { return OutputOf[LocalFileTarget](ctx, t) }

// mayUse knows the running task by its outputs, since t may be only a part that it embeds.
func mayUse(a *attempt.Attempt, t Task, target Target) bool {
	if i, known := a.Host.(host).find(t); known && (i == a.Node || a.HasInput(i)) {
		return true
	}
	own, _ := a.Host.Nodes().Target(a.Node).(Target)
	return slices.ContainsFunc(append(Outputs(own), own), func(o Target) bool { return o != nil && o.String() == target.String() })
}

// Need adds tasks to the run that ctx belongs to, and waits for them. The calling
// task is not restarted, and gives back its worker and resources while it waits.
//
// It returns the failure of a needed task as a [*TaskError], or a [*CycleError],
// or whatever else would refuse a graph. These are [Permanent], since a task
// fails only once in a run.
func Need(ctx context.Context, tasks ...Task) error { return need(ctx, nil, tasks) }

// A Group holds settings for the tasks that a call of [Group.Need] adds to the run,
// and for those that these need in turn. A task that is in the run already stays as it is.
type Group struct {
	// Resources are held by each task while it runs, beside its own.
	Resources map[string]int
	// OnChange is for each task that has none of its own, and none from the Workflow's Defaults.
	OnChange OnChange
	// Prune is [Workflow.Prune] for these tasks. It has no effect in a run that has a Force.
	Prune bool
	// Logger, if set, takes the place of the Workflow's.
	Logger *slog.Logger
}

// Need is [Need] for tasks that are parts of the calling one. They get the values and
// the deadline of ctx, so the caller's Timeout covers them all. So do its Retries:
// while it has any left, a failure that is not [Permanent] is returned as it is, and the
// task that failed starts afresh when the caller's next attempt calls this again.
//
// The tasks named here are made from the caller's inputs as well as their own. A run in
// which they have another caller, or none, sees no change in that.
//
// On a remote worker it is plain Need.
func (g Group) Need(ctx context.Context, tasks ...Task) error { return need(ctx, &g, tasks) }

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
