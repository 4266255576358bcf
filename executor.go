package junban

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// An Executor decides where a task's attempts happen. The engine stays the only
// scheduler: it calls Execute on one of its workers, and retries by the task's Policy.
//
// ctx is the task's, so an Executor can call [Need] and [Log] for a remote task.
// A wrapper, for tracing or metrics, passes the call on to [LocalExecutor] or
// another Executor. An [External], or a [Func] with no Do, never reaches one.
type Executor interface {
	Execute(ctx context.Context, a Attempt) (Outcome, error)
}

// ExecutorFunc makes an Executor of a function.
type ExecutorFunc func(ctx context.Context, a Attempt) (Outcome, error)

// Execute calls f.
func (f ExecutorFunc) Execute(ctx context.Context, a Attempt) (Outcome, error) { return f(ctx, a) }

// A TaskChecker is an Executor that cannot run every task. The engine asks it
// about each one while it checks the graph, before anything runs.
type TaskChecker interface {
	CheckTask(Task) error
}

// An Attempt is one try at a task.
type Attempt struct {
	Task    Task
	ID      string
	Number  int           // from 1
	Redo    bool          // run even if the outputs exist: the task is forced or stale
	Timeout time.Duration // zero means none; LocalExecutor applies it
	NoSync  bool

	within *attempt // nil unless a run in this process made it
}

// An Outcome is what an Executor says of an attempt, beside its error.
type Outcome struct {
	Skipped bool   // the outputs turned out to exist, so the task did not run
	Note    string // added to the task's Reason, even after an error
}

// LocalExecutor makes an attempt in this process: it claims the outputs, checks
// them again, runs the task, makes sure that it made them, and publishes them.
// A remote worker calls it with an Attempt of its own making, and so gives the
// same guarantees as a local one.
type LocalExecutor struct {
	// These serve Log and Need on a remote worker. An Attempt that comes from a
	// run in this process uses that run's.
	Logger *slog.Logger
	Need   func(ctx context.Context, tasks ...Task) error
}

// Execute makes the attempt. A panic in the task is returned as an error.
func (e LocalExecutor) Execute(ctx context.Context, spec Attempt) (outcome Outcome, err error) {
	defer catch("a method of the task or its target", &err)
	if a := spec.within; a != nil {
		if currentAttempt(ctx) != a {
			ctx = context.WithValue(ctx, attemptKey{}, a)
		}
		return a.perform(ctx, &spec) // the run publishes, away from its workers
	}
	if spec.ID, err = ID(spec.Task); err != nil {
		return outcome, err
	}
	a := &attempt{scope: &scope{ctx, &remoteHost{e, spec}}}
	a.making = newMaking(ctx, Outputs(spec.Task.Output()), spec.NoSync)
	if outcome, err = a.perform(a, &spec); err == nil && !outcome.Skipped {
		err = a.making.publish(ctx)
		outcome.Note = a.making.note
	}
	return outcome, err
}

// remoteHost stands in for the run, which is in another process.
type remoteHost struct {
	LocalExecutor
	spec Attempt
}

func (h *remoteHost) describe(*attempt) Attempt { return h.spec }
func (h *remoteHost) logger() *slog.Logger      { return h.Logger }

func (h *remoteHost) inputs(*attempt) []Target {
	var inputs []Target
	for _, requirement := range h.spec.Task.Requires() {
		inputs = append(inputs, requirement.Output())
	}
	return inputs
}

func (h *remoteHost) need(ctx context.Context, _ *attempt, tasks []Task) error {
	if h.Need == nil {
		return Permanent(errors.New("junban.Need is not available under this Executor; list the tasks in Requires"))
	}
	return h.Need(ctx, tasks...)
}

func (h *remoteHost) await(_ *attempt, _ string, wait func() error) error { return wait() }

func (h *remoteHost) proceed(_ context.Context, _ *attempt, finished bool) (bool, error) {
	return !finished || h.spec.Redo, nil
}
