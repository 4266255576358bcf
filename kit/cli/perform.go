package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/history"
)

// work is a run that is ready to start, of a flow or of Go tasks.
type work struct {
	workflow   junban.Workflow
	workers    int
	name       func(taskID string) string
	historyDir string
	record     func(*history.Store) (*history.Recorder, error)
	execute    func(context.Context, junban.Workflow) (*junban.Report, error)
	summarize  func(out io.Writer, report *junban.Report, err error)
	again      []string // the arguments that resume it
}

func (p *program) summaryStream() io.Writer {
	if p.options.json {
		return p.Stderr
	}
	return p.Stdout
}

func (p *program) perform(ctx context.Context, job work) error {
	// Opened first, so that a bad path is found before the work and not after it.
	var trace *os.File
	if p.options.trace != "" {
		var err error
		if trace, err = os.Create(p.options.trace); err != nil {
			return fmt.Errorf("--trace: %w", err)
		}
		defer trace.Close()
	}
	p.mustWindDown.Store(true)
	report, err := p.watch(ctx, job)
	interrupted := errors.Is(err, context.Canceled) && (ctx.Err() != nil || report.Count(junban.Failed) == 0)
	if err != nil && report.Len() == 0 && !interrupted {
		return err // the graph was refused, and nothing ran
	}
	out := p.summaryStream()
	job.summarize(out, report, err)
	if err != nil {
		fmt.Fprintf(out, "To resume: %s\n", shellWords(slices.Concat([]string{p.invokedAs(), "run"}, job.again)))
	}
	var outputErr error
	if p.options.json {
		outputErr = report.WriteJSON(p.Stdout)
	}
	if trace != nil {
		outputErr = errors.Join(outputErr, report.WriteTrace(trace), trace.Close())
	}
	switch {
	case outputErr != nil:
		return failure{outputErr}
	case interrupted:
		return status(exitInterrupted)
	case err != nil:
		return status(exitFailed)
	}
	return nil
}

// watch runs the work with the display and the history attached.
func (p *program) watch(ctx context.Context, job work) (*junban.Report, error) {
	w, execute := job.workflow, job.execute
	if !p.options.noRecord {
		store, err := history.Open(job.historyDir)
		var recorder *history.Recorder
		if err == nil {
			defer store.Close()
			recorder, err = job.record(store)
		}
		if err != nil {
			p.note("this run is not recorded: %v", err)
		} else {
			if w.Estimate == nil {
				w.Estimate = recorder.Estimate()
			}
			execute = func(ctx context.Context, w junban.Workflow) (*junban.Report, error) {
				return recorder.Run(ctx, w, job.execute)
			}
		}
	}
	stop := p.display(ctx, &w, job.name, job.workers)
	report, err := execute(ctx, w)
	stop(err)
	return report, err
}
