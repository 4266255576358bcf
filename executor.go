package junban

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
)

// An Executor decides where a task's attempts happen. The engine stays the only
// scheduler: it calls Execute on one of its workers, and retries by the task's Policy.
//
// ctx is the task's, so an Executor can call [Need] and [Log] for a remote task.
// A wrapper passes the call on to [LocalExecutor] or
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
	Redo    bool          // run even if the outputs exist: the task is forced or out of date
	Timeout time.Duration // zero means none; LocalExecutor applies it
	NoSync  bool

	within *attempt.Attempt // nil unless a run in this process made it
}

// An Outcome is what an Executor says of an attempt, beside its error.
type Outcome struct {
	Skipped bool   // the outputs turned out to exist, so the task did not run
	Note    string // added to the task's Reason, even after an error
}

// LocalExecutor makes an attempt in this process: it claims the outputs, checks
// them again, runs the task, makes sure that it made them, and records and publishes them.
// A remote worker calls it with an Attempt of its own making, and so gives the
// same guarantees as a local one.
type LocalExecutor struct {
	// These serve Log, Need and tracing on a remote worker. An Attempt that comes from a
	// run in this process uses that run's.
	Logger *slog.Logger
	Need   func(ctx context.Context, tasks ...Task) error
	Tracer Tracer
}

// Execute makes the attempt. A panic in the task is returned as an error.
func (e LocalExecutor) Execute(ctx context.Context, spec Attempt) (outcome Outcome, err error) {
	if e.Tracer != nil && spec.within == nil {
		var end func([]string, error)
		spec.ID, _ = ID(spec.Task) // the attempt fails for a task that has none
		ctx, end = e.Tracer.StartAttempt(ctx, TracedAttempt{Attempt: spec, Name: tracedName(spec.Task)})
		defer func() { end(nil, err) }()
	}
	defer catch("a method of the task or its target", &err)
	var done attempt.Outcome
	if a := spec.within; a != nil { // the run publishes, away from its workers
		done, err = a.Perform(a.Within(ctx), spec.Task, spec.Timeout)
	} else {
		done, err = (&worker{executor: e, spec: spec}).work(ctx)
	}
	return Outcome(done), err
}

// A worker stands in for the run, which is in another process. Its graph is the
// task and as much of what that requires as its record has to name.
type worker struct {
	engine
	executor LocalExecutor
	spec     Attempt
}

func (w *worker) work(ctx context.Context) (attempt.Outcome, error) {
	w.remote = true
	if _, err := w.init(ctx, w, &Workflow{NoSync: w.spec.NoSync, Logger: w.executor.Logger}, false); err != nil {
		return attempt.Outcome{}, err
	}
	defer w.fs.Close()
	w.decider.Prune = true // the coordinator has judged the task, and says so by Redo
	w.prune = func(from, to int32) []bool {
		if from == 0 && w.spec.Redo {
			w.graph.Mark(0, graph.Selected)
		}
		pruned := make([]bool, to-from)
		for i := max(from, 1); i < to; i++ {
			pruned[i-from] = !w.graph.StandsForInputs(i) || !w.graph.Is(0, graph.HasOutputs)
		}
		return pruned
	}
	if _, err := w.grow([]Task{w.spec.Task}); err != nil {
		return attempt.Outcome{}, err
	}
	w.spec.ID = w.Nodes().ID(0)
	a := &attempt.Attempt{Runner: &w.runner, Number: int32(w.spec.Number)}
	return a.Work(a, w.spec.Task, w.spec.Timeout)
}

func (w *worker) grow(tasks []Task) (graph.Batch, error) {
	w.builderMu.Lock()
	defer w.builderMu.Unlock()
	added, err := w.add(tasks)
	if err == nil {
		w.decider.Add(&w.graph.Nodes, added.First, added.End())
		w.nodes.Store(w.graph.Snapshot())
	}
	return added, err
}

func (w *worker) describe(*attempt.Attempt) Attempt { return w.spec }

func (w *worker) need(ctx context.Context, a *attempt.Attempt, _ *Group, tasks []Task) error {
	if w.executor.Need == nil {
		return Permanent(errors.New("junban.Need is not available under this Executor; list the tasks in Requires"))
	}
	var added graph.Batch
	err := w.executor.Need(ctx, tasks...)
	if err == nil {
		added, err = w.grow(tasks)
	}
	return cmp.Or(err, a.Needed(added.Roots, err))
}

func (*worker) Suspend(_ *attempt.Attempt, _ string, wait func() error) error { return wait() }
func (*worker) Awaits(*attempt.Attempt, output.Output) bool                   { return false }
func (*worker) WaitFor(context.Context, *attempt.Attempt, []int32) error {
	return errors.ErrUnsupported
}
