package junban

import (
	"cmp"
	"context"
	"log/slog"
	"time"
)

// A Workflow holds the settings of a run. The zero value works, and one value
// may be used from many goroutines at once.
type Workflow struct {
	// Concurrency is how many tasks run at once; 0 means GOMAXPROCS.
	Concurrency int
	// FailFast cancels the rest of the run at the first failure. Without it, all
	// that is not downstream of a failure goes on.
	FailFast bool
	// Prune takes a finished task as it is and does not look behind it, as in Luigi,
	// so neither a change nor a deleted intermediate rebuilds anything. It cannot be
	// used with Force or Fingerprints.
	Prune bool
	// MaxTasks stops a Requires that never ends; 0 means 5,000,000.
	MaxTasks int
	// NoSync does not flush outputs to disk: still safe when the process is
	// killed, but not in a power cut.
	NoSync bool
	// Logger gets the engine's lines and those of [Log] and [Exec]; nil means silent.
	Logger *slog.Logger
	// Observer gets the graph and every change of state.
	Observer Observer
	// Tracer brackets the run and each attempt.
	Tracer Tracer

	// Defaults fills the zero fields of each task's [Policy].
	Defaults Policy
	// Resources are the capacities that policies draw on. They hold for one run; see Pool.
	Resources map[string]int
	// Pool is workers and resources that this run shares with others. Concurrency then
	// only lowers its share, and Resources must be empty. A task that starts a run on
	// the same Pool gives back its worker and resources until that has ended.
	Pool *Pool
	// Estimate guesses how long a task takes. When it is set, the longest
	// remaining path goes first, after Priority.
	Estimate func(Task) time.Duration
	// Force selects tasks to redo, with all that is downstream of them. Their
	// claimable outputs stay unfinished until they succeed, even if this run is killed.
	Force func(Task) bool
	// Accept selects tasks whose existing outputs are taken as finished and up to
	// date, without running them. Force comes first.
	Accept func(Task) bool
	// Fingerprints is a directory for the records of outputs that have no place for
	// one: those that are neither local nor a [Recorder]. Setting it also has inputs
	// that are not local read and hashed, and makes the default OnChange always Rebuild.
	Fingerprints string
	// Executor is where tasks run; nil means here.
	Executor Executor
	// WrapError, if set, is given each error of a task, and returns what is logged and
	// reported in its place: one that wraps it in other words, or hides a secret. It may
	// be called from many goroutines, and with an error that holds one which it returned.
	WrapError func(Task, error) error
}

// Run runs roots with the default settings.
func Run(ctx context.Context, roots ...Task) (*Report, error) { return Workflow{}.Run(ctx, roots...) }

// Run checks the graph of roots, then runs each task whose outputs are missing or
// out of date, once everything upstream has succeeded or been skipped. It returns
// when every task that it started has returned. Running again resumes.
//
// The report is never nil, and is empty if the graph is refused. The error is
// nil only when every task succeeded, was skipped, or was allowed to fail; otherwise errors.Is and
// errors.As reach each [*TaskError], its cause, and ctx's error.
func (w Workflow) Run(ctx context.Context, roots ...Task) (report *Report, err error) {
	if w.Tracer != nil {
		var end func(*Report, error)
		ctx, end = w.Tracer.StartRun(ctx)
		defer func() { end(cmp.Or(report, new(Report)), err) }()
	}
	if w.Pool != nil {
		return executeNested(ctx, &w, roots)
	}
	return execute(ctx, &w, false, roots)
}

// Plan is a dry run: it runs and writes nothing, and tells no Logger,
// Observer or Tracer. What would run is Pending, with a reason, and that is no
// error. A missing [External] is Failed, as it would be in the run.
func (w Workflow) Plan(ctx context.Context, roots ...Task) (*Report, error) {
	w.Logger, w.Observer, w.Tracer, w.FailFast = nil, nil, nil, false
	return execute(ctx, &w, true, roots)
}
