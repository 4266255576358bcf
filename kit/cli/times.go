package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/runner"
)

const (
	recentTimes = 10
	timeLayout  = "2006-01-02T15:04:05Z07:00" // which --at takes
)

func (p *program) statusCommand() *cli.Command {
	command := p.flowOrTaskCommand(&cli.Command{
		Name: "status", Usage: "say what has come of each time; exit with 0 if all succeeded",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "at", Local: true, Usage: fmt.Sprintf("a flow's times of this `RANGE`: A..B, a date or a time (default: the last %d)", recentTimes)},
			&cli.BoolFlag{Name: "json", Destination: &p.options.json, Usage: "print them as JSON"},
		},
	}, p.flowStatus, p.taskStatus)
	ofLoaded := command.Action
	command.Action = func(ctx context.Context, c *cli.Command) error {
		err := ofLoaded(ctx, c)
		if errors.As(err, new(flow.Problems)) {
			if g := p.lastSchedule(c.Args().First()); g != nil {
				p.explain(err)
				return p.flowStatus(ctx, c, g)
			}
		}
		return err
	}
	return command
}

// lastSchedule stands in for a flow that has been broken, whose times are wanted most just then. It has only the schedule
// that a server last read, and is nil if none has.
func (p *program) lastSchedule(file string) *flow.Graph {
	r := p.newRunner(filepath.Dir(file), p.Workflow)
	defer r.Close()
	standing, _ := r.Standing(filepath.Base(file))
	if standing.Cron == "" {
		return nil
	}
	text, _ := json.Marshal(flow.Flow{Name: "last", Schedule: standing.Cron, Timezone: standing.Timezone, Jobs: []flow.Job{{Name: "none", Sh: "true"}}})
	g, _ := flow.Loader{AllowShell: true, State: p.state()}.LoadBytes(file, text)
	return g
}

func (p *program) flowStatus(_ context.Context, c *cli.Command, g *flow.Graph) (err error) {
	var times []runner.Time
	if c.IsSet("at") {
		times, err = timesAt(c, g)
	} else if times, err = runner.Recent(g, recentTimes); err != nil {
		err = failure{err}
	}
	if err != nil {
		return err
	}
	outcomes, whole := make([]runner.Outcome, len(times)), len(times) > 0
	for i, t := range times {
		outcomes[i].Time, whole = t, whole && t.State == runner.Succeeded
	}
	if err := p.printOutcomes(outcomes); err != nil {
		return err
	}
	r := p.newRunner(filepath.Dir(c.Args().First()), p.Workflow)
	defer r.Close()
	if standing, _ := r.Standing(filepath.Base(g.File)); standing.Held || g.Flow.IsPaused() {
		p.note("the schedule is paused")
	}
	if !whole {
		return status(exitFailed)
	}
	return nil
}

// timesAt returns the times that --at names, of which there is at least one.
func timesAt(c *cli.Command, g *flow.Graph) ([]runner.Time, error) {
	text := c.String("at")
	span, err := runner.ParseRange(g.Flow, text)
	if err != nil {
		return nil, misuse(c, "--at: %v", err)
	}
	times, err := runner.Times(g, span)
	if len(times) == 0 && err == nil && !runner.IsRange(text) { // a day off the schedule, for which one can still run it
		at, _ := g.Flow.ParseTime(text)
		times, err = runner.Times(g, runner.Range{First: at, Last: at})
	}
	switch {
	case errors.Is(err, runner.ErrTooManyTimes):
		return nil, misuse(c, "--at: %v", err)
	case err != nil:
		return nil, failure{err}
	case len(times) == 0:
		return nil, misuse(c, "--at: the flow has no scheduled time in %s", text)
	}
	return times, nil
}

func (p *program) printOutcomes(outcomes []runner.Outcome) error {
	if p.options.json {
		return p.printJSON(outcomes)
	}
	if len(outcomes) == 0 {
		return p.print([]byte("no runs\n"))
	}
	rows := [][]string{{"TIME", "STATE", "RUN", "TOOK", "DETAIL"}}
	for _, o := range outcomes {
		state, took, detail := string(o.State), "-", o.Reason
		if o.State == runner.NotRun {
			state = "not run"
		}
		if !o.Ended.IsZero() {
			took = roughly(o.Ended.Sub(o.Started))
		} else if o.State == runner.Running {
			took = roughly(time.Since(o.Started))
		}
		if len(o.Jobs) > 1 {
			detail += "; also " + strings.Join(o.Jobs[1:], ", ")
		}
		if o.Skipped {
			detail = "skipped: it had succeeded already"
		}
		rows = append(rows, []string{o.At.Format(timeLayout), state, cmp.Or(o.Run, "-"), took, strings.ReplaceAll(printable(detail), "\n", " ")})
	}
	return p.print(table(rows))
}

// controlCommand acts on a flow's state, so its file need not load.
func (p *program) controlCommand(name, usage string, act func(ctx context.Context, r *runner.Runner, path string) error) *cli.Command {
	return &cli.Command{Name: name, Usage: usage, ArgsUsage: "FILE", Action: func(ctx context.Context, c *cli.Command) error {
		path, err := oneArgument(c, "flow file", "")
		if err != nil {
			return err
		}
		r := p.newRunner(filepath.Dir(path), p.Workflow)
		defer r.Close()
		if standing, _ := r.Standing(filepath.Base(path)); !standing.Running { // a run outlives its file
			if info, err := os.Stat(path); err != nil {
				return err
			} else if info.IsDir() {
				return misuse(c, "%s needs a flow file, and %q is a directory", name, path)
			}
		}
		return act(ctx, r, path)
	}}
}

func (p *program) cancelCommand() *cli.Command {
	return p.controlCommand("cancel", "stop a flow's run or backfill, in whichever process", func(ctx context.Context, r *runner.Runner, path string) error {
		run, err := r.CancelFlow(ctx, filepath.Base(path))
		if err != nil {
			return failure{err}
		}
		return p.print(fmt.Appendf(nil, "canceled run %s\n", run))
	})
}

func (p *program) pauseCommand(paused bool) *cli.Command {
	name, usage := "unpause", "end a pause"
	if paused {
		name, usage = "pause", "let a flow's scheduled times pass, without editing it"
	}
	return p.controlCommand(name, usage, func(_ context.Context, r *runner.Runner, path string) error {
		g, _ := p.load(path)
		if g != nil && paused && g.Flow.Schedule == "" {
			return errors.New("the flow has no schedule")
		}
		if err := r.Pause(filepath.Base(path), paused); err != nil {
			return failure{err}
		}
		if g != nil && !paused && g.Flow.IsPaused() {
			return failure{errors.New("the flow's file says paused: true; edit that")}
		}
		return p.print(fmt.Appendf(nil, "%sd %s\n", name, printable(path)))
	})
}
