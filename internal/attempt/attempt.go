// Package attempt does one job for one task: it asks whether the task may run,
// or claims its outputs, runs it, verifies, records and publishes them.
//
// Start at Do, in job.go. The steps of an attempt are in perform.go, and what they do to
// the outputs in hold.go. publisher.go finishes it beside the pool, and dry_run.go stands in for it in a plan.
package attempt

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/stale"
)

// A Runner is what the attempts of one run share. Keeping that apart halves the
// memory that each of them takes.
type Runner struct {
	context.Context
	Host    Host
	Decider *stale.Decider
	Logger  *slog.Logger
	// Execute makes an attempt somewhere, perhaps through Perform. Nil means Perform.
	Execute func(a *Attempt, redo bool) (Outcome, error)
	// WrapError is the Workflow's, or nil.
	WrapError func(task any, err error) error
	// Trace, if set, gives each attempt a context of its own, and a function to call at its end.
	Trace func(*Attempt) (context.Context, func(error))

	deadlines sync.Map     // a sensor's node to the end of its MaxWait
	endTrace  func(error)  // in a Runner that is one attempt's
	named     *slog.Logger // likewise: Logger, with its attributes
}

// With returns a Runner like r, on another context.
func (r *Runner) With(ctx context.Context) *Runner {
	return &Runner{Context: ctx, Host: r.Host, Decider: r.Decider, Logger: r.Logger, Execute: r.Execute, WrapError: r.WrapError, Trace: r.Trace}
}

func (a *Attempt) startTrace() {
	ctx, end := a.Trace(a)
	a.Runner = a.With(ctx)
	a.endTrace = end
}

// startLog names the attempt once for all its lines.
func (a *Attempt) startLog() {
	if a.endTrace == nil {
		a.Runner = a.With(a.Context)
	}
	a.named = a.Log()
}

func (a *Attempt) stopTrace(err error) {
	if end := a.endTrace; end != nil {
		a.endTrace = nil
		end(err)
	}
}

// A Host is the run around a Runner.
type Host interface {
	Nodes() *graph.Nodes
	// Panic makes an error of a value that a method has panicked with.
	Panic(method string, value any) error
	// Suspend calls wait while the attempt holds no worker.
	Suspend(a *Attempt, why string, wait func() error) error
	// WaitFor waits for tasks that are in the graph, as Need does.
	WaitFor(ctx context.Context, a *Attempt, tasks []int32) error
	// Awaits reports whether a task that has an output's claim is waiting for the attempt's task.
	Awaits(a *Attempt, o output.Output) bool
}

// An Outcome is what is known of an attempt, beside its error.
type Outcome struct {
	Skipped bool
	Note    string
}

// An Attempt is the context that a task is given.
type Attempt struct {
	*Runner
	Node   int32
	Number int32
	hold   *hold // nil for a task with no outputs, unless Execute has it
	inputs atomic.Pointer[inputs]
}

type key struct{}

// Value finds the attempt and its claims, and whatever the run's context holds.
func (a *Attempt) Value(k any) any {
	switch k {
	case key{}:
		return a
	case output.HolderKey{}:
		if a.hold != nil {
			return a.hold.Holder
		}
	}
	return a.Context.Value(k)
}

// Of returns the attempt that ctx belongs to, or nil.
func Of(ctx context.Context) *Attempt {
	a, _ := ctx.Value(key{}).(*Attempt)
	return a
}

// Within returns ctx, made to belong to the attempt if it does not.
func (a *Attempt) Within(ctx context.Context) context.Context {
	if Of(ctx) == a {
		return ctx
	}
	return within{ctx, a}
}

type within struct {
	context.Context
	a *Attempt
}

func (w within) Value(k any) any {
	if k == (key{}) || k == (output.HolderKey{}) {
		return w.a.Value(k)
	}
	return w.Context.Value(k)
}

// Needed takes note of how a call of Need has ended.
func (a *Attempt) Needed(tasks []int32, failure error) error {
	if failure == nil {
		a.addInputs(tasks)
		a.Decider.Needed(a.Host.Nodes(), a.Node, tasks)
	}
	if a.hold == nil || a.hold.recording == nil {
		return nil
	}
	return a.hold.recording.Needed(tasks, failure)
}

// Draft returns the record that the named output would get now, or "". The attempt may be nil.
func (a *Attempt) Draft(name string) string {
	if a == nil || a.hold == nil || a.hold.recording == nil {
		return ""
	}
	return a.hold.recording.Draft(name)
}

// Read takes note of the revision at which the task has read the named target. The attempt may be nil.
func (a *Attempt) Read(name string, edit uint64) {
	if a != nil && a.hold != nil && a.hold.recording != nil {
		a.hold.recording.Read(name, edit)
	}
}

// Silent is the logger of a run that has none.
var Silent = slog.New(slog.DiscardHandler)

// Log returns the run's logger, with the attempt's attributes.
func (a *Attempt) Log() *slog.Logger {
	if a.Logger == nil {
		return Silent
	} else if a.named != nil {
		return a.named
	}
	return a.Logger.With("task", a.Host.Nodes().ID(a.Node), "attempt", int(a.Number))
}

type engineLineKey struct{}

// EngineLine marks the context of one of the engine's own log lines.
func EngineLine(ctx context.Context) context.Context {
	return context.WithValue(ctx, engineLineKey{}, true)
}

// IsEngineLine reports whether EngineLine made ctx.
func IsEngineLine(ctx context.Context) bool { return ctx.Value(engineLineKey{}) != nil }

func (a *Attempt) log(level slog.Level, message, event string, more ...any) {
	if a.Logger != nil {
		a.write(level, message, event, more)
	}
}

func (a *Attempt) write(level slog.Level, message, event string, more []any) {
	a.Log().Log(EngineLine(a), level, message, append([]any{"event", event}, more...)...)
}

// Wrap returns what is reported for a task's error.
func (r *Runner) Wrap(n *graph.Nodes, i int32, err error) (wrapped error) {
	if r.WrapError == nil || err == nil {
		return err
	}
	defer r.catch("WrapError", &wrapped)
	return cmp.Or(r.WrapError(n.Tasks.Task(i), err), err)
}

// catch, when deferred, turns a panic in the named method into *err.
func (r *Runner) catch(method string, err *error) {
	if value := recover(); value != nil {
		*err = r.Host.Panic(method, value)
	}
}
