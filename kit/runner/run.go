package runner

import (
	"context"
	"errors"
	"runtime"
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
	release  func() // the history; nil unless it is held
}

// Open takes the flow's lock and prepares a run. Resuming flow.Latest starts a run if there is none to resume.
// A resume that is not safe is refused with a [*flow.OvertakenError].
func (r *Runner) Open(ctx context.Context, g *flow.Graph, request Request) (*Run, error) {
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
	return &Run{
		Flow: run, Workflow: r.config.Workflow, runner: r, execute: run.Execute,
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

// Execute does the run and closes it. The report and the error are as those of [flow.Run.Execute].
func (run *Run) Execute(ctx context.Context) (*junban.Report, error) {
	defer run.Close() // by then the flow's run and the recorder have closed themselves, and reported
	if run.recorder == nil {
		return run.execute(ctx, run.Workflow)
	}
	return run.recorder.Run(ctx, run.Workflow, run.execute)
}

// Close frees the flow for another run. Calling it again does nothing.
func (run *Run) Close() (err error) {
	if run.Flow != nil {
		err = run.Flow.Close()
	}
	if run.release != nil {
		err = errors.Join(err, run.recorder.Close())
		run.release()
		run.release = nil
	}
	return err
}

// Start opens and records a run, executes it in the background until it ends or the Runner stops, and returns its ID
// in the history.
func (r *Runner) Start(g *flow.Graph, request Request) (id int64, err error) {
	if err := r.enter(); err != nil {
		return 0, err
	}
	defer r.work.Done()
	run, err := r.Open(r.ctx, g, request)
	if err != nil {
		return 0, err
	}
	if id, err = run.Record(r.ctx); err != nil {
		return 0, errors.Join(err, run.Close())
	}
	log := r.log.With("flow", g.Flow.Name, "run", run.Flow.ID)
	log.Info("run started", "trigger", request.Trigger)
	r.work.Go(func() {
		if _, err := run.Execute(r.ctx); err != nil {
			log.Warn("run did not succeed", "error", err)
		} else {
			log.Info("run succeeded")
		}
	})
	return id, nil
}
