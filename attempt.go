package junban

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// An attempt is the context that a task is given.
type attempt struct {
	*scope
	node   int32
	number int32
	making *making // nil for a task with no outputs, unless an Executor has it
}

// A scope is what the attempts of one run share. Keeping it apart halves the
// memory that each of them takes.
type scope struct {
	context.Context
	host host
}

// A host is what an attempt needs of the run that it belongs to.
type host interface {
	describe(*attempt) Attempt
	inputs(*attempt) []Target
	logger() *slog.Logger
	need(context.Context, *attempt, []Task) error
	// await calls wait while the attempt holds no worker.
	await(a *attempt, why string, wait func() error) error
	// proceed decides, under the claims, whether the task is to run.
	proceed(ctx context.Context, a *attempt, finished bool) (bool, error)
}

type attemptKey struct{}

func (a *attempt) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

func currentAttempt(ctx context.Context) *attempt {
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	return a
}

// CurrentAttempt describes the attempt that ctx belongs to.
func CurrentAttempt(ctx context.Context) (Attempt, bool) {
	if a := currentAttempt(ctx); a != nil {
		return a.host.describe(a), true
	}
	return Attempt{}, false
}

// Inputs returns the Output of each requirement of the running task, in the
// order of Requires. Outside a task it returns nil.
func Inputs(ctx context.Context) []Target {
	if a := currentAttempt(ctx); a != nil {
		return a.host.inputs(a)
	}
	return nil
}

var silent = slog.New(slog.DiscardHandler)

// Log returns the run's logger, with the running task's attributes "task" (its
// ID) and "attempt". It is never nil.
func Log(ctx context.Context) *slog.Logger {
	a := currentAttempt(ctx)
	if a == nil || a.host.logger() == nil {
		return silent
	}
	spec := a.host.describe(a)
	return a.host.logger().With("task", spec.ID, "attempt", spec.Number)
}

type engineLineKey struct{}

func engineLine(ctx context.Context) context.Context {
	return context.WithValue(ctx, engineLineKey{}, true)
}

// FromEngine tells a slog.Handler, by the context that it is given, whether a
// line is the engine's own, such as "task started", and not a task's.
func FromEngine(ctx context.Context) bool { return ctx.Value(engineLineKey{}) != nil }

// perform claims, checks again, runs and verifies. After a success that was no
// skip, the claims are still held: the caller must publish or abort.
func (a *attempt) perform(ctx context.Context, spec *Attempt) (outcome Outcome, err error) {
	m := a.making
	m.abort(ctx) // a wrapper may try twice
	m.performed, m.note = true, ""
	defer func() {
		if !m.made {
			m.abort(ctx)
		}
		outcome.Note = m.note
	}()
	if err := m.claim(ctx, func(why string, wait func() error) error { return a.host.await(a, why, wait) }); err != nil {
		return outcome, err
	}
	finished, err := m.finished(ctx)
	if err != nil && !spec.Redo {
		return outcome, err
	}
	if proceed, err := a.host.proceed(ctx, a, finished); err != nil || !proceed {
		return Outcome{Skipped: err == nil}, err
	}
	if err := m.begin(ctx); err != nil {
		return outcome, err
	}
	if err := runTask(ctx, spec.Task, spec.Timeout); err != nil {
		return outcome, err
	}
	err = m.verify(ctx)
	m.made = err == nil
	return outcome, err
}

// runTask does not believe a task that returns nil once its context is done:
// its outputs may be cut short.
func runTask(ctx context.Context, t Task, timeout time.Duration) (err error) {
	defer catch("Run", &err)
	if timeout > 0 {
		return runTimed(ctx, t, timeout)
	}
	if err := t.Run(ctx); err != nil {
		return err
	}
	return ctx.Err()
}

func runTimed(ctx context.Context, t Task, timeout time.Duration) error {
	timed, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := runTask(timed, t, 0)
	if err == nil || timed.Err() == nil || ctx.Err() != nil {
		return err
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
	}
	return fmt.Errorf("the attempt took longer than its Timeout of %v: %w", timeout, err)
}
