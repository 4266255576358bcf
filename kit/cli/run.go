package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
)

// runOptions are the flags that flows and Go tasks share. They are read from here and not by name, since a task's
// field may have the same name.
type runOptions struct {
	workers                                int
	force, failFast, json, quiet, noRecord bool
	redo                                   []string
	trace, history, format                 string
}

// eitherCommand takes a flow's file, or else a task type as a subcommand.
func (p *program) eitherCommand(c *cli.Command, onFlow func(context.Context, *cli.Command, *flow.Graph) error,
	onTasks func(context.Context, *cli.Command, selection) error,
) *cli.Command {
	c.Commands, c.ArgsUsage = p.typeCommands(onTasks), "FILE"
	if len(c.Commands) > 0 {
		c.UsageText = fmt.Sprintf("%[1]s %[2]s TYPE [options]\n%[1]s %[2]s FILE [options]", p.Name, c.Name)
	}
	c.Action = func(ctx context.Context, c *cli.Command) error {
		g, err := p.loadArgument(c)
		if err != nil {
			return err
		}
		return onFlow(ctx, c, g)
	}
	return c
}

// choiceFlags decide what is due, for run and plan alike.
func (p *program) choiceFlags() []cli.Flag {
	o := &p.options
	force, redo := "redo every job, even if its outputs exist", "redo this job and all that is downstream; may be repeated"
	if len(p.Tasks) > 0 {
		force, redo = "redo the named tasks, or a flow's jobs, even if their outputs exist", "redo the tasks of this type, or this job, and all that is downstream; may be repeated"
	}
	return []cli.Flag{
		&cli.BoolFlag{Name: "resume", Local: true, Usage: "continue the flow's last run: only what did not finish, or was edited, runs"},
		repeatable{&cli.StringSliceFlag{Name: "param", Local: true, Usage: "set a flow's param; may be repeated"}, "KEY=VALUE"},
		&cli.StringFlag{Name: "at", Local: true, Usage: "run a flow as for this `TIME`, such as 2027-01-02T03:00 (default: now)"},
		&cli.BoolFlag{Name: "force", Destination: &o.force, Usage: force},
		repeatable{&cli.StringSliceFlag{Name: "redo", Destination: &o.redo, Usage: redo}, "NAME"},
		&cli.BoolFlag{Name: "json", Destination: &o.json, Usage: "print the report as JSON"},
	}
}

func (p *program) runCommand() *cli.Command {
	o := &p.options
	return p.eitherCommand(&cli.Command{
		Name: "run", Usage: "run " + p.subject(),
		Flags: append(p.choiceFlags(),
			&cli.IntFlag{Name: "workers", Aliases: []string{"j"}, Destination: &o.workers, HideDefault: true, Validator: positive,
				Usage: "run `N` at once (default: a flow's concurrency, or else one per CPU)"},
			&cli.BoolFlag{Name: "fail-fast", Destination: &o.failFast, Usage: "at the first failure, stop the rest"},
			&cli.StringFlag{Name: "trace", Destination: &o.trace, TakesFile: true, Usage: "write a timeline to `FILE`, for Perfetto or chrome://tracing"},
			&cli.BoolFlag{Name: "quiet", Aliases: []string{"q"}, Destination: &o.quiet, Usage: "print only warnings, failures and the summary"},
			&cli.BoolFlag{Name: "no-wait", Local: true, Usage: "if the flow is already running, fail instead of waiting"},
			&cli.BoolFlag{Name: "no-record", Destination: &o.noRecord, Usage: "leave the run out of the history"},
			&cli.StringFlag{Name: "history", Destination: &o.history, Value: ".", Hidden: len(p.Tasks) == 0, Usage: "record a run of Go tasks in `DIR`/.junban"},
		),
	}, p.runFlow, p.runTasks)
}

func (p *program) subject() string {
	if len(p.Tasks) > 0 {
		return "a task and all that it requires, or a flow"
	}
	return "a flow"
}

func positive(n int) error {
	if n < 1 {
		return errors.New("it must be 1 or more")
	}
	return nil
}

func (p *program) workflow() junban.Workflow {
	w := p.Workflow
	w.Concurrency, w.FailFast = cmp.Or(p.options.workers, w.Concurrency), w.FailFast || p.options.failFast
	return w
}

func (p *program) workflowFor(roots []junban.Task) (w junban.Workflow, err error) {
	w = p.workflow()
	w.Force, err = p.forcing(roots)
	w.Prune = w.Prune && w.Force == nil // it would hide what is to be redone
	return w, err
}

func (p *program) runTasks(ctx context.Context, c *cli.Command, chosen selection) error {
	if err := refuseFlowFlags(c); err != nil {
		return err
	}
	w, err := p.workflowFor(chosen.roots)
	if err != nil {
		return err
	}
	return p.perform(ctx, work{
		workflow: w, workers: cmp.Or(w.Concurrency, runtime.GOMAXPROCS(0)), name: func(id string) string { return id },
		historyDir: p.options.history,
		record:     func(s *history.Store) (*history.Recorder, error) { return s.Record(ctx, p.Name+" "+chosen.name) },
		execute: func(ctx context.Context, w junban.Workflow) (*junban.Report, error) {
			return w.Run(ctx, chosen.roots...)
		},
		summarize: func(out io.Writer, report *junban.Report, _ error) { fmt.Fprintln(out, printable(report.String())) },
		again:     chosen.words,
	})
}

// refuseFlowFlags catches those given before the type's name. After it they are unknown anyway.
func refuseFlowFlags(c *cli.Command) error {
	for _, name := range []string{"resume", "param", "at"} {
		if c.Lineage()[1].IsSet(name) {
			return misuse(c, "--%s is for flows; Go tasks take flags, and always resume", name)
		}
	}
	return nil
}

func (p *program) runFlow(ctx context.Context, c *cli.Command, g *flow.Graph) error {
	options, err := p.flowOptions(c, g)
	if err != nil {
		return err
	}
	run, err := p.open(ctx, g, options, !c.Bool("no-wait"))
	if err != nil {
		return err
	}
	defer run.Close()
	if run.Finished && len(options.From) == 0 && !options.Force {
		p.note("the last run has finished, so only jobs edited since will run; leave out --resume to start a new one")
	}
	launch := history.Launch{Trigger: history.Command, Scheduled: options.Scheduled}
	if len(options.From) > 0 {
		launch.From = flow.JobName(options.From[0])
	}
	w := p.workflow()
	file := c.Args().First()
	return p.perform(ctx, work{
		workflow: w, workers: cmp.Or(w.Concurrency, g.Flow.Workers()),
		name: func(id string) string {
			if n, ok := run.Node(id); ok {
				return n.Name
			}
			return id
		},
		historyDir: filepath.Dir(g.File),
		record:     func(s *history.Store) (*history.Recorder, error) { return s.RecordFlow(ctx, run, launch) },
		execute:    run.Execute,
		summarize:  flowSummary{run: run, palette: paletteFor(p.summaryStream())}.write,
		again:      []string{"--resume", file},
	})
}

func (p *program) flowOptions(c *cli.Command, g *flow.Graph) (options flow.RunOptions, err error) {
	if options.Force = p.options.force; c.Bool("resume") {
		options.Resume = flow.Latest
	}
	if options.Params, err = keyValues(c.StringSlice("param")); err != nil {
		return options, misuse(c, "--param: %v", err)
	}
	for _, name := range p.options.redo {
		path := []string{name}
		if i := slices.IndexFunc(g.Nodes, func(n *flow.Node) bool { return n.Name == name }); i >= 0 {
			path = g.Nodes[i].Path
		}
		options.From = append(options.From, path)
	}
	if !c.IsSet("at") {
		return options, nil
	}
	zone, err := g.Flow.Location()
	if err != nil {
		return options, err
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if options.Scheduled, err = time.ParseInLocation(layout, c.String("at"), zone); err == nil {
			return options, nil
		}
	}
	return options, misuse(c, "--at: %q is not a time such as 2027-01-02, 2027-01-02T03:00 or 2027-01-02T03:00:00+09:00", c.String("at"))
}

// open waits its turn behind another run of the flow.
func (p *program) open(ctx context.Context, g *flow.Graph, options flow.RunOptions, wait bool) (*flow.Run, error) {
	for told := false; ; told = true {
		run, err := g.Open(options)
		switch {
		case errors.Is(err, flow.ErrNoRun):
			p.note("the flow has not run yet, so this is its first run")
			options.Resume = ""
			continue
		case !errors.Is(err, flow.ErrRunning):
			return run, err
		case !wait:
			return nil, failure{err}
		case !told:
			p.note("%v; waiting for that run to end", err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}
