package runner

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
)

const lockPoll = 100 * time.Millisecond

// Request says which run of a flow is wanted, and by whom.
type Request struct {
	flow.RunOptions
	Trigger history.Trigger
	// Again allows a new run for a missed time that has been made up. Otherwise that is ErrDone.
	Again bool
	// Waiting, if set, makes Open wait its turn behind another run, and is told why. Otherwise that is flow.ErrRunning.
	Waiting func(cause error)
}

// Run is a run that is ready to start. Call Record if it is to be in the history, and then Execute or Close.
type Run struct {
	// Flow is nil for a run of Go tasks.
	Flow *flow.Run
	// Workflow is what Execute runs it with. Until then it may be given an Observer or a Logger.
	Workflow junban.Workflow

	runner   *Runner
	execute  func(context.Context, junban.Workflow) (*junban.Report, error)
	record   func(context.Context, *history.Store) (*history.Recorder, error)
	recorder *history.Recorder
	unlock   func() error // of scheduled Go tasks
	release  func()       // the history; nil unless it is held
}

// Open takes the flow's lock and prepares a run. Resuming flow.Latest starts a run if there is none to resume.
// A resume that is not safe is refused with a [*flow.OvertakenError].
func (r *Runner) Open(ctx context.Context, g *flow.Graph, request Request) (*Run, error) {
	before, _ := stateOf(g).Time(request.Scheduled) // it is read again, under the lock
	run, err := r.open(ctx, g, request)
	if err != nil {
		return nil, err
	}
	if err := r.refuseRepeatLocked(ctx, g, request, before); err != nil {
		return nil, errors.Join(err, run.Close())
	}
	return run, nil
}

func (r *Runner) open(ctx context.Context, g *flow.Graph, request Request) (*Run, error) {
	run, err := withFirstRun(request.RunOptions, g.Open)
	if errors.Is(err, flow.ErrRunning) && request.Waiting != nil {
		for request.Waiting(err); errors.Is(err, flow.ErrRunning); {
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(lockPoll):
				run, err = withFirstRun(request.RunOptions, g.Open)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	if err := run.Check(ctx, r.config.Workflow); err != nil {
		return nil, errors.Join(err, run.Close())
	}
	launch := history.Launch{Trigger: request.Trigger}
	if run.TimeGiven {
		launch.Scheduled = run.Scheduled
	}
	if len(request.From) > 0 {
		launch.From = flow.JobName(request.From[0])
	}
	for _, path := range request.Only {
		launch.Only = append(launch.Only, flow.JobName(path))
	}
	w := r.config.Workflow
	if len(g.Resources) > 0 {
		w.Pool = cmp.Or(w.Pool, r.pool)
	}
	return &Run{
		Flow: run, Workflow: w, runner: r, execute: run.Execute,
		record: func(ctx context.Context, s *history.Store) (*history.Recorder, error) {
			return s.RecordFlow(ctx, run, launch)
		},
	}, nil
}

// Plan reports what Open and Execute would do, and writes nothing.
func (r *Runner) Plan(ctx context.Context, g *flow.Graph, options flow.RunOptions) (*junban.Report, error) {
	return withFirstRun(options, func(options flow.RunOptions) (*junban.Report, error) { return g.Plan(ctx, options, r.config.Workflow) })
}

// Accept takes the outputs of jobs as they are, for the time and params of the run that options name, as [flow.Run.Accept] does.
func (r *Runner) Accept(ctx context.Context, g *flow.Graph, options flow.RunOptions, jobs [][]string) ([]*flow.Node, error) {
	run, err := withFirstRun(options, g.Open)
	if err != nil {
		return nil, err
	}
	return run.Accept(ctx, jobs, r.config.Workflow)
}

func withFirstRun[T any](options flow.RunOptions, use func(flow.RunOptions) (T, error)) (T, error) {
	result, err := use(options)
	if errors.Is(err, flow.ErrNoRun) && options.Resume == flow.Latest {
		options.Resume = ""
		return use(options)
	}
	return result, err
}

// OpenTasks prepares a run of Go tasks, to be recorded under name.
func (r *Runner) OpenTasks(name string, roots ...junban.Task) *Run {
	return &Run{
		Workflow: r.config.Workflow, runner: r,
		execute: func(ctx context.Context, w junban.Workflow) (*junban.Report, error) { return w.Run(ctx, roots...) },
		record:  func(ctx context.Context, s *history.Store) (*history.Recorder, error) { return s.Record(ctx, name) },
	}
}

// Workers returns how many of the run's tasks run at once.
func (run *Run) Workers() int {
	switch {
	case run.Workflow.Concurrency > 0:
		return run.Workflow.Concurrency
	case run.Flow != nil:
		return run.Flow.Graph.Flow.Workers()
	}
	return runtime.GOMAXPROCS(0)
}

// Record begins the run's record, returns its ID in the history, and lets past runs give the Workflow's Estimate.
// After an error the run can still be executed.
func (run *Run) Record(ctx context.Context) (id int64, err error) {
	store, release, err := run.runner.holdHistory()
	if err != nil {
		return 0, err
	}
	if run.recorder, err = run.record(ctx, store); err != nil {
		release()
		return 0, err
	}
	if run.release = release; run.Workflow.Estimate == nil {
		run.Workflow.Estimate = run.recorder.Estimate()
	}
	return run.recorder.ID(), nil
}

// Execute does the run and closes it, and then prunes as the flow's `keep` says. The report and the error are as those
// of [flow.Run.Execute].
func (run *Run) Execute(ctx context.Context) (*junban.Report, error) {
	defer func() {
		_ = run.Close() // by then the flow's run and the recorder have closed themselves, and reported
		if run.Flow == nil {
			return
		}
		if err := run.runner.applyKeep(ctx, run.Flow.Graph); err != nil {
			cmp.Or(run.Workflow.Logger, run.runner.log).Warn("old runs could not be pruned", "error", err)
		}
	}()
	if run.recorder == nil {
		return run.execute(ctx, run.Workflow)
	}
	return run.recorder.Run(ctx, run.Workflow, run.execute)
}

// Close frees the flow for another run. Calling it again does nothing.
func (run *Run) Close() (err error) {
	if run.Flow != nil {
		err = run.Flow.Close()
	} else if run.unlock != nil {
		err, run.unlock = run.unlock(), nil
	}
	if run.release != nil {
		err = errors.Join(err, run.recorder.Close())
		run.release()
		run.release = nil
	}
	return err
}

// Start opens and records a run, executes it in the background until it ends or the Runner stops, and returns its ID
// in the history. Past Config.MaxRuns its jobs wait their turn; if many runs wait already, the error is ErrBusy.
func (r *Runner) Start(g *flow.Graph, request Request) (id int64, err error) {
	if err := r.enter(); err != nil {
		return 0, err
	}
	defer r.work.Done()
	width := widthOf(g.Flow, len(g.Nodes))
	release := r.slots.tryAcquire(width)
	admitted := release != nil
	if !admitted {
		if !r.slots.waiting.TryAcquire(1) {
			return 0, ErrBusy
		}
		release = sync.OnceFunc(func() { r.slots.waiting.Release(1) })
	}
	run, err := r.Open(r.ctx, g, request)
	if err == nil {
		if id, err = run.Record(r.ctx); err != nil {
			err = errors.Join(err, run.Close())
		}
	}
	if err != nil {
		release()
		return 0, err
	}
	if !admitted {
		run.awaitingSlot(width, release)
	}
	r.work.Go(func() {
		defer release()
		_ = r.executeLogged(run, r.log.With("flow", g.Flow.Name, "run", run.Flow.ID), request.Trigger)
	})
	return id, nil
}

// recordOrWarn is for a run that nobody is waiting to see: the work matters more than its record.
func (r *Runner) recordOrWarn(run *Run, log *slog.Logger) {
	if _, err := run.Record(context.WithoutCancel(r.ctx)); err != nil {
		log.Warn("this run is not recorded", "error", err)
	}
}

func (r *Runner) executeLogged(run *Run, log *slog.Logger, trigger history.Trigger) error {
	if run.Flow != nil && run.Flow.TimeGiven {
		log = log.With("for", run.Flow.Scheduled)
	}
	log.Info("run started", "trigger", trigger)
	_, err := run.Execute(r.ctx)
	if err != nil {
		log.Warn("run did not succeed", "error", err)
	} else {
		log.Info("run succeeded")
	}
	return err
}
