package flow

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/junban/junban"
)

// Latest names the flow's last run, in RunOptions.Resume.
const Latest = "latest"

// RunOptions says which run to open. The zero value starts a new one.
type RunOptions struct {
	// Resume is a run's ID, or Latest. Only jobs that did not finish in it run, and those that have been edited
	// since, with all that is downstream of them.
	Resume string
	// From holds the paths of jobs to redo, with all that is downstream, even if they finished or their outputs exist.
	From [][]string
	// Force redoes every job.
	Force bool
	// Scheduled is the time that the run is for; by default, now. A resumed run keeps its own.
	Scheduled time.Time
	// Params are set over the flow's. A resumed run keeps those that it was given before.
	Params map[string]string
}

// Run is an open run. It holds the flow's lock until Execute returns or Close is called.
type Run struct {
	RunInfo
	Graph *Graph

	state    stateDir
	unlock   func() error // nil once it is closed
	steps    []*step      // by Node.index
	byID     map[string]*step
	finished *journal // this run's jobs
	made     *journal // the outputs' definitions, over all runs
	commands *commandLocks
	environ  []string
	stdin    *os.File        // the null device, opened once for all commands
	workflow junban.Workflow // as the caller gave it, for the tasks of Go jobs
}

// Open takes the flow's lock, or fails at once with [ErrRunning], and prepares a run. No job starts until Execute.
func (g *Graph) Open(options RunOptions) (*Run, error) {
	unlock, err := lockFlow(g.File)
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
	return r.configure(w).Plan(ctx, r.tasks()...)
}

// Node returns the job whose task has this ID, as in the "task" attribute of a log record.
func (r *Run) Node(taskID string) (*Node, bool) {
	if s := r.byID[taskID]; s != nil {
		return s.Node, true
	}
	return nil, false
}

func (r *Run) tasks() []junban.Task {
	tasks := make([]junban.Task, len(r.steps))
	for i, s := range r.steps {
		tasks[i] = s.task
	}
	return tasks
}

// Execute runs the jobs that are due, then the hooks, and closes the run. The report and the error are as those of
// [junban.Workflow.Run]; a hook that fails adds to the error, and is not in the report.
//
// A Concurrency of 0 in w means the flow's. Its Executor, Fingerprints and Prune apply to the Go tasks that `task`
// jobs run, and its Observer gets RunEnded after the hooks.
func (r *Run) Execute(ctx context.Context, w junban.Workflow) (report *junban.Report, err error) {
	report = new(junban.Report)
	if r.unlock == nil {
		return report, errors.New("the run is closed")
	}
	outer := r.configure(w)
	var ended *junban.Event
	if w.Observer != nil {
		outer.Observer = junban.ObserverFunc(func(e junban.Event) {
			if e.Kind != junban.RunEnded {
				e.Reason = Reason(e.Result)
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
	wasFinished := r.Finished
	logs := newLogRouter(w.Logger, r.byID)
	outer.Logger = slog.New(logs)
	if err := r.begin(ctx, outer.Logger); err != nil {
		return report, err
	}
	report, err = outer.Run(ctx, r.tasks()...)
	switch {
	case err != nil && ctx.Err() == nil:
		if hookErr := r.afterFailure(ctx, logs, report); hookErr != nil {
			err = errors.Join(err, hookErr)
		}
	case err == nil && (!wasFinished || report.Count(junban.Succeeded) > 0):
		err = r.hook(ctx, logs, "on_success", r.Graph.top, r.Graph.Flow.OnSuccess)
	}
	if err != nil {
		return report, err
	}
	r.Finished = true
	return report, r.state.writeRun(r.RunInfo)
}

// begin stores what is owed before any job starts, so that a kill cannot make it look finished.
func (r *Run) begin(ctx context.Context, log *slog.Logger) (err error) {
	if r.stdin, err = os.Open(os.DevNull); err != nil {
		return err
	}
	r.Finished, r.environ = false, os.Environ()
	r.commands = &commandLocks{dir: r.state.path("commands")}
	if err := errors.Join(os.MkdirAll(r.state.path("runs", r.ID, "logs"), 0o777), os.MkdirAll(r.commands.dir, 0o777)); err != nil {
		return err
	}
	if err := errors.Join(r.finished.open(), r.made.open()); err != nil {
		return err
	}
	if err := r.state.writeRun(r.RunInfo); err != nil {
		return err
	}
	return r.commands.awaitOrphans(ctx, log)
}

// Close frees the flow for another run. Execute calls it, and calling it again does nothing.
func (r *Run) Close() error {
	if r.unlock == nil {
		return nil
	}
	unlock := r.unlock
	r.unlock = nil
	r.stdin.Close() // it may be nil, and holds nothing
	return errors.Join(r.finished.close(), r.made.close(), unlock())
}
