package flow

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/junban/junban"
)

const digestLength = 32

// job is the task that a Node becomes. Its ID is the same in every run.
type job struct {
	Flow, Name string
	step       *step `junban:"-"`
}

// step is a job in one run.
type step struct {
	*Node
	run    *Run
	task   junban.Task // its job
	inner  junban.Task // what a Go job runs
	digest string      // of its definition, and of all upstream
	edited bool        // its digest is not the one that it last finished with
	redo   bool        // run it even if it finished or its outputs exist
	done   atomic.Bool
	log    attemptLog
}

// NodeOf returns the job that a task in a run's events or report stands for.
func NodeOf(t junban.Task) (*Node, bool) {
	if j, ok := t.(job); ok {
		return j.step.Node, true
	}
	return nil, false
}

func (r *Run) newStep(n *Node) (s *step, err error) {
	s = &step{Node: n, run: r}
	s.task = job{r.Graph.Flow.Name, n.Name, s}
	if n.taskType != nil {
		if s.inner, err = n.build(r.variables(r.Graph, n.Params(r.Params))); err != nil {
			return nil, err
		}
	}
	// Retries, timeouts, descriptions and positions change nothing that a job makes, so they are left out.
	upstream := make([]string, len(n.After))
	for i, parent := range n.After {
		upstream[i] = r.steps[parent.index].digest
	}
	slices.Sort(upstream)
	dir, _ := filepath.Rel(filepath.Dir(r.Graph.File), n.Dir)
	definition, err := json.Marshal([]any{n.Name, n.Command, n.Job.Task, n.Job.With, n.Job.Outputs, n.Params(r.Params), filepath.ToSlash(dir), upstream})
	sum := sha256.Sum256(definition)
	s.digest = hex.EncodeToString(sum[:digestLength/2])
	finished, made := r.finished.digests[n.Name], r.made.digests[n.Name]
	differs := func(digest string) bool { return digest != "" && digest != owed && digest != s.digest }
	// A Go task's outputs follow its fields, so other fields in another run are no reason to redo it.
	s.edited = differs(finished) || len(n.Job.Outputs) > 0 && differs(made)
	s.redo = s.edited || finished == owed || made == owed
	return s, err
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
	for _, output := range j.step.Job.Outputs {
		if path := j.step.outputPath(output); strings.HasSuffix(output, "/") {
			targets = append(targets, junban.Dir(path))
		} else {
			targets = append(targets, junban.File(path))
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
	err := s.log.during(ctx, r.logPath(logStem(s.Name), attempt.Number), func() error {
		switch {
		case s.inner != nil:
			return s.runInner(ctx)
		case s.Command != "":
			variables := r.variables(r.Graph, s.Params(r.Params))
			return r.shell(ctx, s.Name, s.Command, s.Dir, variables, "JUNBAN_JOB="+s.Job.Name, fmt.Sprint("JUNBAN_ATTEMPT=", attempt.Number))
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
	err = r.finished.add(s.Name, s.digest)
	if made := r.made.digests[s.Name]; made == owed {
		err = errors.Join(err, r.made.add(s.Name, s.digest))
	}
	if err != nil {
		return junban.Permanent(fmt.Errorf("the job finished, but that cannot be recorded: %w", err))
	}
	s.done.Store(true)
	return nil
}

// runInner gives a Go task a workflow of its own. Its requirements then wait for the job's, as the edges promise,
// and two jobs that name one task each run it.
func (s *step) runInner(ctx context.Context) error {
	id, err := junban.ID(s.inner)
	if err != nil {
		return junban.Permanent(err)
	}
	w := s.run.workflow
	w.Concurrency, w.Observer, w.Estimate, w.Defaults = max(s.Job.Concurrency, 1), nil, nil, junban.Policy{}
	w.Logger = slog.New(innerHandler{Handler: junban.Log(ctx).Handler(), root: id})
	if force := w.Force; s.redo {
		w.Prune = false
		w.Force = func(t junban.Task) bool {
			other, _ := junban.ID(t)
			return other == id || force != nil && force(t)
		}
	}
	current := JobInfo{Node: s.Node, Run: s.run.ID, Scheduled: s.run.Scheduled.In(s.run.Graph.zone), Params: s.Params(s.run.Params)}
	report, err := w.Run(context.WithValue(ctx, currentKey{}, current), s.inner)
	if result, ok := report.Result(s.inner); ok && result.State == junban.Failed {
		return result.Err // without the summary of a run that the user never sees
	}
	return err
}

// JobInfo tells a Go task about the job that runs it.
type JobInfo struct {
	Node      *Node
	Run       string    // the run's ID
	Scheduled time.Time // in the flow's time zone
	Params    map[string]string
}

type currentKey struct{}

// Current returns the job that the calling task runs in, if it runs in a flow and in this process.
func Current(ctx context.Context) (JobInfo, bool) {
	info, ok := ctx.Value(currentKey{}).(JobInfo)
	return info, ok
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
