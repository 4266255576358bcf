package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/internal/tasklog"
)

// job is the task that a Node becomes. Its ID is the same in every run; what it is made from is in its Recipe.
type job struct {
	Flow, Name string
	step       *step `junban:"-"`
}

// step is a job in one run.
type step struct {
	*Node
	run       *Run
	resolved  *Resolved
	task      junban.Task // its job
	inner     junban.Task // what a Go job needs
	after     []*step     // those of its edges, its items, and those that declare its inputs as outputs
	captures  []capture
	dates     string // a digest of the dates that it names, or that reach it through jobs without outputs
	leftOut   bool   // by RunOptions.Only
	skippable bool   // an `if` may skip it
	resource  string // by which its concurrency is limited
	log       tasklog.Writer

	redo             redo
	editedOld        bool   // since the first release made its outputs
	forcedFor        string // why, if nobody asked for it
	marked           bool   // markForced has seen it
	forcesDownstream bool   // it is forced, or a late item of its is

	items      []*step
	batch      []*step           // a late parent's items, with the jobs that they include; nil until they are made
	itemsFrom  map[string]string // the captures that those were made from
	lateParent *step             // whose batch it is in

	// These are set as it runs. The steps after it read them once it has ended.
	answer    answer
	undecided bool   // in a plan, an `if` has yet to be asked
	skippedBy string // the job whose `if` said no
	waited    bool
	notYet    atomic.Pointer[error] // how its `wait` last failed
	failed    atomic.Bool           // an attempt has, or a check before one
	worked    bool                  // it has succeeded in this start, or passes on a job that has
}

func stepOf(t junban.Task) *step {
	switch j := t.(type) {
	case job:
		return j.step
	case waitingJob:
		return j.step
	case parentJob:
		return j.step
	}
	return nil
}

// NodeOf returns the job that a task in a run's events or report stands for. The other tasks there are those that
// `task` jobs need.
func NodeOf(t junban.Task) (*Node, bool) {
	if s := stepOf(t); s != nil {
		return s.Node, true
	}
	return nil, false
}

func (j job) Requires() []junban.Task {
	tasks := make([]junban.Task, len(j.step.after))
	for i, parent := range j.step.after {
		tasks[i] = parent.task
	}
	return tasks
}

func (j job) Output() junban.Target {
	if j.step.resolved.isLate() { // only its items can say whether they have finished
		return nil
	} else if len(j.step.resolved.Outputs) == 0 {
		return marker{j.step}
	}
	var targets junban.Targets
	for _, output := range j.step.resolved.Outputs {
		if output.IsDir {
			targets = append(targets, junban.Dir(output.Path))
		} else {
			targets = append(targets, junban.File(output.Path))
		}
	}
	if file := j.step.resolved.captureFile(); file != "" {
		targets = append(targets, junban.File(file))
	}
	return targets
}

// marker is the output of a job that declares none: its entry in the run's journal, which holds its record too.
type marker struct{ step *step }

var _ junban.Recorder = marker{}

func (m marker) String() string { return "the record that " + m.step.Name + " finished" }

func (m marker) Exists(context.Context) (bool, error) { return m.step.entry().Done(), nil }

func (m marker) Record(context.Context) ([]byte, error) { return []byte(m.step.entry().Record), nil }

func (m marker) SwapRecord(_ context.Context, old, record []byte) (bool, error) {
	entry := m.step.entry()
	if entry.Record != string(old) {
		return false, nil
	}
	if entry.Record = string(record); entry.Status == "" {
		entry.Status = flowstate.Begun
	}
	return true, m.step.run.state.Jobs.Set(m.step.Name, entry)
}

func (s *step) entry() flowstate.Entry { return s.run.state.Jobs.Get(s.Name) }

// setStatus keeps the entry's record.
func (s *step) setStatus(status flowstate.Status) error {
	return s.run.state.Jobs.Set(s.Name, flowstate.Entry{Status: status, Record: s.entry().Record})
}

func (j job) Policy() junban.Policy {
	s := j.step
	policy := junban.Policy{Retries: s.Retries, Backoff: s.Backoff, Timeout: s.Timeout, Resources: s.slots(1), Recipe: s.recipe()}
	if s.resolved.fansOut { // the settings are for its items
		return junban.Policy{Retries: -1, Timeout: -1, Resources: map[string]int{}, OnChange: junban.Rebuild, Recipe: policy.Recipe}
	}
	if policy.OnChange = onChanges[s.OnChange]; s.Job.Wait != nil {
		policy.Poll, policy.MaxWait = s.Job.Wait.Times()
	}
	if len(s.resolved.Outputs) == 0 {
		if policy.Version = s.version(); s.Job.OnChange == "" || s.inner != nil { // it is about outputs
			policy.OnChange = junban.Rebuild
		}
	}
	if policy.OnChange == 0 && s.run.workflow.Defaults.OnChange == 0 && s.resolved.captureFile() != "" && s.outputsAreEmpty() {
		policy.OnChange = junban.Refuse
	}
	if s.inner != nil {
		s.groupLeaderPolicy(&policy)
	}
	return policy
}

func (j job) Run(ctx context.Context) error {
	ctx = junban.WithGrace(ctx, j.step.within.timing().Grace)
	attempt, _ := junban.CurrentAttempt(ctx)
	return j.step.orTimeout(ctx, attempt.Timeout, j.step.work(ctx, attempt))
}

func (s *step) work(ctx context.Context, attempt junban.Attempt) (err error) {
	if s.resolved.isLate() {
		err = s.runItems(ctx)
	} else {
		err = s.perform(ctx, attempt)
	}
	// Work that was told to stop may be cut short, whatever it returned.
	if err = cmp.Or(err, ctx.Err()); err != nil || s.leftOut || slices.ContainsFunc(s.batch, func(item *step) bool { return item.leftOut }) {
		return err
	}
	if s.resolved.fansOut {
		err = s.gather(ctx)
	}
	if err = cmp.Or(err, s.checkMade()); err != nil {
		return err
	}
	s.worked = s.doesWork() || s.waited || slices.ContainsFunc(s.after, (*step).hasWorked) || slices.ContainsFunc(s.batch, (*step).hasWorked)
	// The engine has yet to publish the outputs. Until it has, their claims or the dirty record say that they are unfinished.
	if err := errors.Join(s.run.state.Restore(), s.setStatus(flowstate.Finished)); err != nil {
		return junban.Permanent(fmt.Errorf("the job finished, but that cannot be recorded: %w", err))
	}
	return nil
}

func (s *step) perform(ctx context.Context, attempt junban.Attempt) error {
	unlock, err := s.lockIncludedJob(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if s.redo == notForced { // or its status says that, and more
		if err := s.setStatus(flowstate.Begun); err != nil {
			return junban.Permanent(fmt.Errorf("the job's start cannot be recorded: %w", err))
		}
	}
	if !s.doesWork() {
		return nil
	}
	variables, err := s.variables()
	if err != nil {
		return err
	}
	c := command{text: s.Command, shell: s.Shell, dir: s.resolved.Dir, variables: variables}
	env := []string{"JUNBAN_JOB=" + s.Job.Name, fmt.Sprint("JUNBAN_ATTEMPT=", attempt.Number)}
	switch s.beginLog(ctx); {
	case s.inner != nil:
		err = s.needTask(ctx, variables)
	case s.Job.Capture != "":
		err = s.runAndCapture(ctx, c, env...)
	default:
		err = s.run.runCommand(ctx, s.Name, c, env...)
	}
	if err == nil || s.inner == nil { // or some of its tasks may still be at work
		s.log.End(ctx)
	}
	return err
}

func (s *step) hasWorked() bool { return s.worked }

func (s *step) beginLog(ctx context.Context) {
	attempt, _ := junban.CurrentAttempt(ctx)
	s.log.Begin(ctx, s.run.logPath(tasklog.Stem(s.Name), attempt.Number))
}

// checkMade says in a flow's terms what the engine would say in Go's.
func (s *step) checkMade() error {
	for _, output := range s.resolved.Outputs {
		name := s.run.Graph.short(output.Path)
		switch info, err := os.Lstat(output.Path); {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%w: the command did not make %s; make it there, or take it out of outputs", junban.ErrMissingOutput, name)
		case err != nil:
		case info.IsDir() && !output.IsDir:
			return fmt.Errorf("%s is a directory; end it with / in outputs", name)
		case info.Mode().IsRegular() && output.IsDir:
			return fmt.Errorf("%s is a file; write it with no / at the end in outputs", name)
		}
	}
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
