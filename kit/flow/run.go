package flow

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/internal/secret"
	"github.com/junban/junban/kit/internal/tasklog"
)

var errClosed = errors.New("the run is closed")

// Latest names the flow's newest run, in RunOptions.Resume. With RunOptions.Scheduled, it is the newest for that time.
const Latest = "latest"

// RunOptions says which run to open. The zero value starts a new one.
type RunOptions struct {
	// Resume is a run's ID, or Latest. Only jobs that did not finish in it run, and those that are out of date.
	Resume string
	// From holds the paths of jobs to redo, with all that is downstream, even if they finished or their outputs exist.
	From [][]string
	// Only, if set, holds the paths of the only jobs that may run. Such a run has no on_success, and does not count as
	// finished. Force and From then apply to these jobs alone.
	Only [][]string
	// Force redoes every job, and every Go task that they need.
	Force bool
	// Trust resumes a run that would be refused with an [*OvertakenError], and takes those jobs' files as they are.
	Trust bool
	// Scheduled is the time that the run is for; by default, now. A resumed run keeps its own.
	Scheduled time.Time
	// Params are set over the flow's. A resumed run keeps those that it was given before.
	Params map[string]string
}

// Run is an open run. It holds the flow's lock until Execute returns or Close is called.
type Run struct {
	RunInfo
	Graph *Graph

	state        *flowstate.Run
	tracker      *flowstate.Tracker // nil before Execute
	unlock       func() error       // nil once it is closed
	atClose      []func()           // each takes back what other runs have been told of its outputs or resources
	options      RunOptions
	resolution   *Resolution
	steps        []*step            // as the resolution's jobs; late items are under their parents
	earlier      *flowstate.Journal // this run's, or for a new run that of the last
	slot         int                // what a job takes of a limit
	migration    migration
	heldJobLocks sync.Map    // the keys that Go jobs hold, in lockIncludedJob
	settling     sync.Mutex  // guards the stored lists of items, and the setting aside of outputs
	masked       *secret.Set // its own secrets, and those of the flows beside it
	logger       *slog.Logger
	checked      bool // it is safe to resume
	executing    bool // the checks are over, so nothing more is only a plan
	environ      []string
	stdin        *os.File        // the null device, opened once for all commands
	workflow     junban.Workflow // as the caller gave it

	mu           sync.RWMutex // guards the rest, which late items add to
	byID         map[string]*step
	taskOwners   map[string]string // the first job to name each Go task
	captureFiles map[string]string // by job
	forcedTasks  map[string]bool
	forcesAll    bool           // every Go task is forced
	lanes        map[string]int // how many items have taken one
}

// Open takes the flow's lock, or fails at once with [ErrRunning], and prepares a run. No job starts until Execute.
func (g *Graph) Open(options RunOptions) (*Run, error) {
	unlock, err := g.state.Lock(g.Files[1:])
	if err != nil {
		return nil, err
	}
	r, err := g.prepare(options)
	if err != nil {
		return nil, errors.Join(err, unlock())
	}
	r.unlock = unlock
	return r, nil
}

// Plan reports what a run with these options would do, and writes nothing.
func (g *Graph) Plan(ctx context.Context, options RunOptions, w junban.Workflow) (*junban.Report, error) {
	r, err := g.prepare(options)
	if err != nil {
		return new(junban.Report), err
	}
	if err := r.refuseOldEdits(); err != nil {
		return new(junban.Report), err
	}
	plan, err := r.configure(w).Plan(ctx, roots(r.allSteps())...)
	if refusal := r.checkPlan(plan); refusal != nil && plan.Len() > 0 {
		return new(junban.Report), refusal
	}
	return plan, r.reword(nil, err)
}

// Node returns the job whose task has this ID, as in the "task" attribute of a log record.
func (r *Run) Node(taskID string) (*Node, bool) {
	if s := r.stepWithID(taskID); s != nil {
		return s.Node, true
	}
	return nil, false
}

func (r *Run) stepWithID(taskID string) *step {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byID[taskID]
}

// roots leaves out what Only does. The engine still finds those of them that are upstream, which records name.
func roots(steps []*step) []junban.Task {
	tasks := make([]junban.Task, 0, len(steps))
	for _, s := range steps {
		if !s.leftOut {
			tasks = append(tasks, s.task)
		}
	}
	return tasks
}

// Execute runs the jobs that are due, then the hooks, and closes the run. The report and the error are as those of
// [junban.Workflow.Run]; a hook that fails adds to the error, and is not in the report.
//
// A Concurrency of 0 in w means the flow's. The Go tasks that `task` jobs need are in the report too, and w's Executor
// and Prune apply only to them. Its Observer gets RunEnded after the hooks.
func (r *Run) Execute(ctx context.Context, w junban.Workflow) (report *junban.Report, err error) {
	report = new(junban.Report)
	if r.unlock == nil {
		return report, errClosed
	}
	if err := r.Check(ctx, w); err != nil {
		return report, errors.Join(err, r.Close())
	}
	r.executing = true
	outer := r.configure(w)
	var ended *junban.Event
	if w.Observer != nil {
		outer.Observer = junban.ObserverFunc(func(e junban.Event) {
			if e.Kind != junban.RunEnded {
				w.Observer.Observe(e)
				return
			}
			held := e
			ended = &held
		})
	}
	defer func() {
		// The lock is free by the time that an observer learns of the end, so that it can resume at once.
		if closeErr := r.Close(); closeErr != nil {
			err = errors.Join(err, closeErr)
		}
		if ended != nil {
			ended.Time, ended.Err = time.Now(), err
			w.Observer.Observe(*ended)
		}
	}()
	wasFinished, partial := r.Finished, len(r.options.Only) > 0
	outer.Logger = r.masked.Logger(slog.New(tasklog.NewRouter(w.Logger, r.logWriter)))
	r.logger = outer.Logger
	ctx, err = r.track(ctx, partial)
	defer func() { err = r.conclude(ctx, report, err) }()
	if err != nil {
		return report, err
	}
	if err := r.begin(ctx, outer.Logger); err != nil {
		return report, inWords(err)
	}
	report, err = r.runJobs(ctx, outer)
	if err == nil && !partial && (!wasFinished || slices.ContainsFunc(r.steps, func(s *step) bool { return s.worked })) {
		err = r.hook(ctx, "on_success", r.Graph.top, r.Graph.Flow.OnSuccess)
	}
	if err != nil || partial && !wasFinished {
		return report, err
	}
	r.Finished = true
	return report, r.state.Finish()
}

func (r *Run) runJobs(ctx context.Context, w junban.Workflow) (*junban.Report, error) {
	report, err := w.Run(ctx, roots(r.steps)...)
	if err == nil { // for on_success, and whatever else takes the run as done
		err = clearAfterFailures(ctx, r.steps)
	}
	err = r.reword(nil, err)
	for _, s := range r.allSteps() {
		if s.log.End(ctx); s.mayFail() {
			if result, _ := report.Result(s.task); result.Allowed { // so that a resume does not force all that is downstream
				_ = s.setStatus(flowstate.Passed)
			}
		}
	}
	if storeErr := r.finishMigration(func(s *step) bool {
		result, _ := report.Result(s.task)
		return result.State == junban.Succeeded || result.State == junban.Skipped && result.Cause.Kind != junban.Unverified && result.Cause.Kind != junban.Excluded
	}); storeErr != nil {
		err = errors.Join(err, storeErr)
	}
	return report, err
}

func (r *Run) readyCommands() {
	r.environ = os.Environ()
	if state := r.Graph.state.Dir.State; state != "" { // for a command that calls junban
		r.environ = append(r.environ, flowstate.Variable+"="+state)
	}
}

func (r *Run) begin(ctx context.Context, log *slog.Logger) (err error) {
	if r.stdin, err = os.Open(os.DevNull); err != nil {
		return err
	}
	r.Finished = false
	if err := r.state.Begin(flowstate.Info(r.RunInfo)); err != nil {
		return err
	}
	if err := r.state.Commands.AwaitOrphans(ctx, r.Graph.Flow.Timing().Grace, log); err != nil {
		return err
	}
	if err := r.awaitConflictingRuns(ctx, log); err != nil {
		return err
	}
	return r.settleItems(ctx, r.steps, nil)
}

func (r *Run) logWriter(taskID string) *tasklog.Writer {
	if s := r.stepWithID(taskID); s != nil {
		return &s.log
	}
	return nil
}

func (r *Run) logPath(stem string, attempt int) string {
	return tasklog.Path(r.state.Flow.LogDir(r.ID), stem, r.Starts, attempt)
}

// Close frees the flow for another run. Execute calls it, and calling it again does nothing.
func (r *Run) Close() error {
	if r.unlock == nil {
		return nil
	}
	unlock := r.unlock
	r.unlock = nil
	for _, withdraw := range r.atClose {
		withdraw()
	}
	r.stdin.Close() // it may be nil, and holds nothing
	return errors.Join(r.state.Close(), r.tracker.Close(), unlock())
}
