package flow

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/tasklog"
)

// afterFailure runs the on_failure command of each flow in which a job failed, innermost first.
func (r *Run) afterFailure(ctx context.Context, report *junban.Report) error {
	const maxNamed = 100 // an environment variable holds only so much
	failed := map[*include][]string{}
	for result := range report.All() {
		if n, ok := NodeOf(result.Task); ok && result.State == junban.Failed {
			for in := n.within; in != nil && len(failed[in]) < maxNamed; in = in.parent {
				failed[in] = append(failed[in], n.Name)
			}
		}
	}
	var errs []error
	run := func(in *include) {
		if len(failed[in]) > 0 {
			errs = append(errs, r.hook(ctx, "on_failure", in, in.doc.OnFailure, "JUNBAN_FAILED_JOBS="+strings.Join(failed[in], "\n")))
		}
	}
	for _, s := range r.steps {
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
	var log tasklog.Writer
	logger := slog.New(tasklog.NewRouter(r.workflow.Logger, func(string) *tasklog.Writer { return &log }))
	task := &junban.Func{Name: name, Do: func(ctx context.Context) error {
		log.Begin(ctx, r.logPath("hook-"+tasklog.Stem(id), 1))
		defer log.End(ctx)
		return r.shell(ctx, id, r.resolution.hookCommand(in, command), env...)
	}}
	if _, err := (junban.LocalExecutor{Logger: logger}).Execute(ctx, junban.Attempt{Task: task, Number: 1}); err != nil {
		return &HookError{Hook: id, Err: err}
	}
	return nil
}

// HookError is the failure of an on_success or on_failure command.
type HookError struct {
	Hook string
	Err  error
}

func (e *HookError) Error() string { return e.Hook + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *HookError) Unwrap() error { return e.Err }
