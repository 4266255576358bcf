package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/runner"
)

// work is a run that is ready to start, of a flow or of Go tasks.
type work struct {
	*runner.Run
	name      func(taskID string) string
	summarize func(out io.Writer, report *junban.Report, err error)
	again     []string // the arguments that resume it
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
		if trace, err = createTrace(p.options.trace); err != nil {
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
		fmt.Fprintf(out, "To resume: %s\n", p.runCommandLine(job.again...))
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
	if !p.options.noRecord {
		if _, err := job.Record(ctx); err != nil {
			p.note("this run is not recorded: %v", err)
		}
	}
	stop := p.display(ctx, &job.Workflow, job.name, job.Workers())
	report, err := job.Execute(ctx)
	stop(err)
	return report, err
}

// runCommandLine is `run` with these arguments, and with the state and history of this one.
func (p *program) runCommandLine(args ...string) string {
	words := []string{p.invokedAs(), "run"}
	if state := p.state(); state != "" { // even from the environment, which the next shell may not have
		words = append(words, "--state", state)
	}
	if p.options.history != "" {
		words = append(words, "--history", p.options.history)
	}
	return shellWords(append(words, args...))
}

// createTrace replaces nothing but an earlier trace: any other file may be the flow, or something that it reads.
func createTrace(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		old, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer old.Close()
		if head, _ := io.ReadAll(io.LimitReader(old, 100)); !bytes.HasPrefix(head, []byte("{")) || !bytes.Contains(head, []byte(`"traceEvents"`)) {
			return nil, fmt.Errorf("%s exists and is not a trace, so it is left as it is; name another file", path)
		}
	}
	return os.Create(path)
}
