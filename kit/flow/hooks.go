package flow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/tasklog"
)

const onFailure = "on_failure"

// afterFailure runs the on_failure command of each flow that has an event, innermost first.
func (r *Run) afterFailure(ctx context.Context, events map[*include]Event) error {
	// Only a person's cancel cuts it short: a process that is being stopped has to say so first.
	hookCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), ErrInterrupted) {
			cancel()
		}
	})()
	var errs []error
	run := func(in *include) {
		if e, ok := events[in]; ok {
			errs = append(errs, r.hook(hookCtx, onFailure, in, in.doc.OnFailure, e.variables()...))
		}
	}
	for _, s := range r.allSteps() {
		if s.own != nil {
			run(s.own)
		}
	}
	run(r.Graph.top)
	return errors.Join(errs...)
}

// hook runs a command of a flow as a task outside the graph, named by its key.
func (r *Run) hook(ctx context.Context, name string, in *include, command string, env ...string) error {
	if command == "" {
		return nil
	}
	id := name
	if in.job != nil {
		id += " of " + in.job.Name
	}
	timing := in.timing()
	timedOut := fmt.Errorf("it took longer than %v, the hook_timeout", timing.HookTimeout)
	ctx, cancel := context.WithTimeoutCause(junban.WithGrace(ctx, timing.Grace), timing.HookTimeout, timedOut)
	defer cancel()
	var log tasklog.Writer
	logger := slog.New(tasklog.NewRouter(r.workflow.Logger, func(string) *tasklog.Writer { return &log }))
	task := &junban.Func{Name: name, Do: func(ctx context.Context) error {
		if r.tracker != nil { // or no run is open
			r.tracker.EnterHook()
			log.Begin(ctx, r.logPath("hook-"+tasklog.Stem(id), 1))
			defer log.End(ctx)
		}
		c := r.hookCommand(in, command)
		c.unlocked = name == onFailure
		return r.runCommand(ctx, id, c, env...)
	}}
	_, err := junban.LocalExecutor{Logger: logger}.Execute(ctx, junban.Attempt{Task: task, Number: 1})
	switch {
	case err == nil:
		return nil
	case errors.Is(context.Cause(ctx), timedOut):
		err = timedOut
	}
	return &HookError{Hook: id, Err: r.reword(nil, err)}
}

// HookError is the failure of an on_success or on_failure command.
type HookError struct {
	Hook string
	Err  error
}

func (e *HookError) Error() string { return e.Hook + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *HookError) Unwrap() error { return e.Err }
