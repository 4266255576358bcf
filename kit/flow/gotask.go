package flow

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/tasklog"
)

// JobInfo tells a Go task about the job that runs it.
type JobInfo struct {
	Node      *Node
	Run       string            // the run's ID
	Scheduled time.Time         // in the flow's time zone
	Params    map[string]string // with its for_each variables
	// Variables are all that a command would get over the process's environment: params, dates, captures, and what env
	// files set, secrets too.
	Variables map[string]string
}

type currentKey struct{}

// Current returns the job that the calling task runs in, if it runs in a flow and in this process. A task that several
// jobs require runs in the first to ask for it.
func Current(ctx context.Context) (JobInfo, bool) {
	info, ok := ctx.Value(currentKey{}).(JobInfo)
	return info, ok
}

type hasPolicy interface{ Policy() junban.Policy }

// groupLeaderPolicy keeps the Workflow's Defaults from applying twice, to a Go job and to its tasks.
func (s *step) groupLeaderPolicy(policy *junban.Policy) {
	policy.Retries, policy.Timeout = cmp.Or(policy.Retries, -1), cmp.Or(policy.Timeout, -1)
	if inner, ok := s.inner.(hasPolicy); ok {
		policy.Priority = inner.Policy().Priority
	}
}

// needTask adds a Go job's task to the run only now, so that all it requires waits for the job's edges.
func (s *step) needTask(ctx context.Context, variables map[string]string) error {
	id, err := junban.ID(s.inner)
	if err != nil {
		return junban.Permanent(err)
	}
	r := s.run
	group := junban.Group{
		Resources: s.slots(s.width()), OnChange: onChanges[s.OnChange], Prune: r.workflow.Prune,
		Logger: slog.New(tasklog.Parts{Job: junban.Log(ctx).Handler(), Run: r.logger.Handler(), File: &s.log, Main: id}),
	}
	group.Resources[s.resource] = 1
	current := JobInfo{Node: s.Node, Run: r.ID, Scheduled: r.Scheduled.In(r.Graph.zone), Params: s.resolved.Params(), Variables: variables}
	for name := range current.Params { // one may name a capture
		current.Params[name] = variables[name]
	}
	if r.masked != nil {
		ctx = junban.WithOutputFilter(ctx, r.masked.Writer)
	}
	err = group.Need(context.WithValue(ctx, currentKey{}, current), s.inner)
	if failure, ok := errors.AsType[*junban.TaskError](err); ok && failure.ID == id { // the job's name says which task
		if junban.IsPermanent(err) {
			return junban.Permanent(failure.Err)
		}
		return failure.Err
	}
	return err
}

// refuseHiddenConflicts compares the outputs of all the Go jobs. A resume leaves out the tasks of those that have
// finished, so the engine would let another job replace what they made.
func (r *Run) refuseHiddenConflicts(ctx context.Context, w junban.Workflow) error {
	var tasks []junban.Task
	someFinished := false
	for _, s := range r.allSteps() {
		if s.inner != nil {
			tasks, someFinished = append(tasks, unwrapped(s.inner)), someFinished || s.entry().Done()
		}
	}
	if !someFinished || len(tasks) < 2 {
		return nil
	}
	if _, err := w.Plan(ctx, tasks...); errors.Is(err, junban.ErrOutputConflict) {
		return err
	}
	return nil // any other fault is its job's, and the jobs before that may yet mend it
}

// repeatTaskLocked lets each job run the task that it names, if that has no outputs to show that it need not.
func (s *step) repeatTaskLocked() {
	if s.inner == nil || s.declaresOutputs() {
		return
	}
	id, _ := junban.ID(s.inner) // a task that has none fails when its job runs
	if owner, named := s.run.taskOwners[id]; !named {
		s.run.taskOwners[id] = s.Name
	} else if owner != s.Name {
		s.inner = again{s.inner, s.Name}
	}
}

// again is a task under another identity, since a run does each task once.
type again struct {
	junban.Task
	Job string
}

func (a again) Policy() (policy junban.Policy) {
	if own, ok := a.Task.(hasPolicy); ok {
		policy = own.Policy()
	}
	return policy
}

func (a again) Ready(ctx context.Context) (bool, error) {
	if sensor, ok := a.Task.(interface {
		Ready(context.Context) (bool, error)
	}); ok {
		return sensor.Ready(ctx)
	}
	return true, nil
}

func unwrapped(t junban.Task) junban.Task {
	if a, ok := t.(again); ok {
		return a.Task
	}
	return t
}

// taskExecutor gives the caller's Executor the Go tasks, and keeps the jobs here.
type taskExecutor struct{ junban.Executor }

func (e taskExecutor) Execute(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
	if stepOf(a.Task) != nil {
		return junban.LocalExecutor{}.Execute(ctx, a)
	}
	a.Task = unwrapped(a.Task)
	return e.Executor.Execute(ctx, a)
}

func (e taskExecutor) CheckTask(t junban.Task) error {
	checker, checks := e.Executor.(junban.TaskChecker)
	if stepOf(t) != nil || !checks {
		return nil
	}
	return checker.CheckTask(unwrapped(t))
}
