package flow

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/internal/tasklog"
)

// job is the task that a Node becomes. Its ID is the same in every run.
type job struct {
	Flow, Name string
	step       *step `junban:"-"`
}

// step is a job in one run.
type step struct {
	*Node
	run      *Run
	resolved *Resolved
	task     junban.Task // its job
	inner    junban.Task // what a Go job runs
	digest   string      // of its definition, and of all upstream
	makes    []string    // its keys in the journal of outputs
	edited   bool        // its digest is not the one that it last finished with
	redo     bool        // run it even if it finished or its outputs exist
	done     atomic.Bool
	log      tasklog.Writer
}

// NodeOf returns the job that a task in a run's events or report stands for.
func NodeOf(t junban.Task) (*Node, bool) {
	if j, ok := t.(job); ok {
		return j.step.Node, true
	}
	return nil, false
}

func (j job) Requires() []junban.Task {
	tasks := make([]junban.Task, len(j.step.After))
	for i, parent := range j.step.After {
		tasks[i] = j.step.run.steps[parent.index].task
	}
	return tasks
}

func (j job) Output() junban.Target {
	if len(j.step.Job.Outputs) == 0 {
		return finishedMark{j.step}
	}
	var targets junban.Targets
	for _, output := range j.step.resolved.Outputs {
		if output.IsDir {
			targets = append(targets, junban.Dir(output.Path))
		} else {
			targets = append(targets, junban.File(output.Path))
		}
	}
	return targets
}

// finishedMark is the output of a job that declares none. It exists once the job has finished in this run.
type finishedMark struct{ step *step }

func (m finishedMark) Exists(context.Context) (bool, error) { return m.step.done.Load(), nil }
func (m finishedMark) String() string                       { return "the record that " + m.step.Name + " finished" }

// Reason is result.Reason in a flow's terms, where the engine speaks of forcing, or of outputs that a job never declared.
// A run's Observer gets reasons in these terms already.
func Reason(result junban.Result) string {
	j, ok := result.Task.(job)
	if rest, forced := strings.CutPrefix(result.Reason, "forced"); ok && forced && j.step.edited {
		return "its definition or params, or those of a job upstream, have changed" + rest
	}
	if !ok || len(j.step.Job.Outputs) > 0 || result.Reason == "" {
		return result.Reason
	}
	if rest, skipped := strings.CutPrefix(result.Reason, "its outputs exist"); skipped {
		return "it finished earlier in this run" + rest
	}
	return strings.Replace(result.Reason, finishedMark{j.step}.String()+" is missing", "it had not finished in this run", 1)
}

func (j job) Policy() junban.Policy {
	s := j.step
	policy := junban.Policy{Retries: s.Retries, Backoff: s.Backoff, Timeout: s.Timeout}
	hold := func(resource string, amount int) {
		if policy.Resources == nil {
			policy.Resources = map[string]int{}
		}
		policy.Resources[resource] = amount
	}
	for in := s.within; in.parent != nil; in = in.parent {
		if in.doc.Concurrency > 0 {
			hold(in.resource(), 1)
		}
	}
	// A Go task runs in a workflow of its own, so its job competes with the others in its place.
	if inner, ok := s.inner.(interface{ Policy() junban.Policy }); ok {
		own := inner.Policy()
		policy.Priority = own.Priority
		for resource, amount := range own.Resources {
			hold(resource, amount)
		}
	}
	return policy
}

func (in *include) resource() string { return "the concurrency of " + in.job.Name }

func (j job) Run(ctx context.Context) error {
	s, r := j.step, j.step.run
	attempt, _ := junban.CurrentAttempt(ctx)
	unlock, err := s.awaitTurn(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if !s.redo { // or it is recorded as dirty, which says more
		if err := r.state.Jobs.Set(s.Name, flowstate.Entry{Status: flowstate.Begun}); err != nil {
			return junban.Permanent(fmt.Errorf("the job's start cannot be recorded: %w", err))
		}
	}
	err = s.log.During(ctx, r.logPath(tasklog.Stem(s.Name), attempt.Number), func() error {
		switch {
		case s.inner != nil:
			return s.runInner(ctx)
		case s.Command != "":
			return r.shell(ctx, s.Name, s.resolved.command(), "JUNBAN_JOB="+s.Job.Name, fmt.Sprint("JUNBAN_ATTEMPT=", attempt.Number))
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Work that was told to stop may be cut short, whatever it returned.
	if err := ctx.Err(); err != nil {
		return err
	}
	// The engine still has to check and publish declared outputs. Until it has, their claims say that they are unfinished.
	err = errors.Join(r.state.Restore(), r.state.Jobs.Set(s.Name, s.finished()))
	for _, key := range s.makes {
		err = errors.Join(err, r.state.Outputs.Set(key, s.finished()))
	}
	if err != nil {
		return junban.Permanent(fmt.Errorf("the job finished, but that cannot be recorded: %w", err))
	}
	s.done.Store(true)
	return nil
}

// Tasks makes an ordinary task of each job, with the job's name as its ID, for a program that has its own way to do
// a job. Nothing is stored, so every run does them all. The error is [Problems].
func (f *Flow) Tasks(do func(context.Context, Job) error) ([]junban.Task, error) {
	doc := unplaced(f, "")
	if err := doc.checked(); err != nil {
		return nil, err
	}
	tasks := make([]junban.Task, len(f.Jobs))
	for _, i := range doc.order {
		task := &junban.Func{Name: f.Jobs[i].Name, Do: func(ctx context.Context) error { return do(ctx, f.Jobs[i]) }}
		for _, parent := range doc.parents[i] {
			task.After = append(task.After, tasks[parent])
		}
		tasks[i] = task
	}
	return tasks, nil
}
