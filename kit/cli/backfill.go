package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/runner"
)

func isBackfill(c *cli.Command) bool { return runner.IsRange(c.String("at")) }

func (p *program) backfill(ctx context.Context, c *cli.Command, r *runner.Runner, g *flow.Graph, request runner.Request) error {
	if p.options.trace != "" {
		return misuse(c, "--trace is for one run, and --at gives a range")
	}
	times, err := timesAt(c, g)
	if err != nil {
		return err
	}
	p.mustWindDown.Store(true)
	outcomes, stopped := r.Backfill(ctx, g, times, request, func(run *runner.Run) error {
		if !p.options.quiet {
			p.note("%s, run %s", run.Flow.Scheduled.In(times[0].At.Location()).Format(timeLayout), run.Flow.ID)
		}
		job := p.flowWork(c, run)
		report, err := p.watch(ctx, job)
		job.summarize(p.summaryStream(), report, err)
		return err
	})
	exit := 0
	for i := range outcomes {
		switch o := &outcomes[i]; {
		case o.Refused && !errors.Is(o.Err, flow.ErrRunning) && ctx.Err() == nil:
			p.note("%s is not run:", o.At.Format(timeLayout))
			p.exitStatus(ctx, p.withWaysOut(c, o.Err))
			o.Reason = "refused: " + headline(o.Err)
			if exit == 0 {
				exit = exitUsage
			}
		case o.Err != nil:
			exit = exitFailed
		}
	}
	if err := p.printOutcomes(outcomes); err != nil {
		return err
	}
	switch {
	case errors.Is(stopped, flow.ErrRunning):
		return failure{stopped}
	case stopped != nil:
		exit = exitInterrupted
	case exit == 0:
		return nil
	}
	again := append([]string{"--at", c.String("at")}, given(c, "param", "only")...)
	if request.Resume != "" {
		again = append(again, "--resume")
	}
	if request.Force || len(request.From) > 0 { // a plain command would skip the times that those have yet to redo
		return status(exit)
	}
	if exit != exitUsage {
		fmt.Fprintf(p.summaryStream(), "To resume: %s\n", p.runCommandLine(append(again, fileArgument(c))...))
	}
	if slices.ContainsFunc(outcomes, func(o runner.Outcome) bool { return errors.As(o.Err, new(*flow.OvertakenError)) }) {
		fmt.Fprintf(p.summaryStream(), "To resume the refused times with their files as they are: %s\n", p.runCommandLine(append(again, "--trust", fileArgument(c))...))
	}
	return status(exit)
}

// planBackfill plans each time as things stand now, though an earlier one may change what a later one finds.
func (p *program) planBackfill(ctx context.Context, c *cli.Command, r *runner.Runner, g *flow.Graph, options flow.RunOptions) error {
	if p.options.json {
		return misuse(c, "--json is for the plan of one run, and --at gives a range; see status --json")
	}
	times, err := timesAt(c, g)
	exit := 0
	for _, t := range times {
		options.Scheduled = t.At
		forTime, err := runner.TimeOptions(g, runner.Request{RunOptions: options})
		verb := "a new run"
		if errors.Is(err, runner.ErrDone) {
			fmt.Fprintf(p.Stdout, "%s: skip, as run %s succeeded\n", t.At.Format(timeLayout), t.Run)
			continue
		} else if err != nil {
			return failure{err}
		} else if forTime.Resume != "" {
			verb = "resume run " + forTime.Resume
		}
		fmt.Fprintf(p.Stdout, "%s: %s\n", t.At.Format(timeLayout), verb)
		report, err := r.Plan(ctx, g, forTime)
		if exit = max(exit, p.exitStatus(ctx, p.printPlan(report, p.withWaysOut(c, err), "job"))); ctx.Err() != nil {
			break
		}
	}
	if exit != 0 {
		return status(exit)
	}
	return err
}
