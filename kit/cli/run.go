package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/runner"
)

// runOptions are the flags that flows and Go tasks share. They are read from here and not by name, since a task's
// field may have the same name.
type runOptions struct {
	workers                                int
	force, failFast, json, quiet, noRecord bool
	upstream                               bool
	redo                                   []string
	trace, history, format, state          string
}

// flowOrTaskCommand takes a flow's file, or else a task type as a subcommand.
func (p *program) flowOrTaskCommand(c *cli.Command, onFlow func(context.Context, *cli.Command, *flow.Graph) error,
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
		force, redo = "redo the named tasks, or a flow's jobs, even if their outputs exist", "redo the tasks of this type, the task with this ID, or this job, and all that is downstream; may be repeated"
	}
	return []cli.Flag{
		&cli.BoolFlag{Name: "resume", Local: true, Usage: "continue the flow's last run, or that of --run or --at: only what did not finish, or is out of date, runs"},
		&cli.IntFlag{Name: "run", Local: true, HideDefault: true, Validator: positive, Usage: "resume the flow's run number `N`"},
		&cli.BoolFlag{Name: "trust", Local: true, Usage: "resume though another run may have overwritten the files of finished jobs"},
		repeatable{&cli.StringSliceFlag{Name: "param", Local: true, Usage: "set a flow's param; may be repeated"}, "KEY=VALUE"},
		&cli.StringFlag{Name: "at", Local: true, Usage: "run a flow as for this `TIME`, such as 2027-01-02T03:00, or for each of a range A..B (default: now)"},
		repeatable{&cli.StringSliceFlag{Name: "only", Local: true, Usage: "run just this job of a flow, which never makes its time count as succeeded; may be repeated"}, "JOB"},
		&cli.BoolFlag{Name: "force", Destination: &o.force, Usage: force},
		repeatable{&cli.StringSliceFlag{Name: "redo", Destination: &o.redo, Usage: redo}, "NAME"},
		&cli.BoolFlag{Name: "json", Destination: &o.json, Usage: "print the report as JSON"},
	}
}

func (p *program) runCommand() *cli.Command {
	o := &p.options
	return p.flowOrTaskCommand(&cli.Command{
		Name: "run", Usage: "run " + p.subject(),
		Flags: append(append(p.choiceFlags(), p.joinedWorkersFlags()...),
			&cli.IntFlag{Name: "workers", Aliases: []string{"j"}, Destination: &o.workers, HideDefault: true, Validator: positive,
				Usage: "run `N` at once (default: a flow's concurrency, or else one per CPU)"},
			&cli.BoolFlag{Name: "fail-fast", Destination: &o.failFast, Usage: "at the first failure, stop the rest"},
			&cli.StringFlag{Name: "trace", Destination: &o.trace, TakesFile: true, Validator: notEmpty, Usage: "write a timeline to `FILE`, for Perfetto or chrome://tracing"},
			&cli.BoolFlag{Name: "quiet", Aliases: []string{"q"}, Destination: &o.quiet, Usage: "print only warnings, failures and the summary"},
			&cli.BoolFlag{Name: "no-wait", Local: true, Usage: "if the flow is already running, fail instead of waiting"},
			&cli.BoolFlag{Name: "no-record", Destination: &o.noRecord, Usage: "leave the run out of the history"},
			&cli.StringFlag{Name: "history", Destination: &o.history, TakesFile: true, Validator: notEmpty,
				Usage: "record the run in the history of `DIR` (default: a flow's directory, or else the working one)"},
		),
	}, p.runFlow, p.runTasks)
}

var joinedWorkers = regexp.MustCompile(`^-j\d+$`)

// joinedWorkersFlags lets -j4 mean -j 4, as in make. The library has no such form, and only it knows which
// arguments are the values of other flags, so each that is typed becomes a flag of its own.
func (p *program) joinedWorkersFlags() (flags []cli.Flag) {
	for _, arg := range slices.Compact(slices.Sorted(slices.Values(p.args))) {
		if joinedWorkers.MatchString(arg) {
			flags = append(flags, &cli.BoolFlag{Name: arg[1:], Hidden: true, Action: func(ctx context.Context, c *cli.Command, _ bool) error {
				if err := c.Set("j", arg[2:]); err != nil {
					return usageError(ctx, c, fmt.Errorf("invalid value %q for flag -j: %w", arg[2:], err), false)
				}
				return nil
			}})
		}
	}
	return flags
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

func notEmpty(text string) error {
	if text == "" {
		return errors.New("it is empty")
	}
	return nil
}

func (p *program) newRunner(dir string, w junban.Workflow) *runner.Runner {
	return runner.New(runner.Config{Dir: dir, State: p.state(), Workflow: w})
}

func (p *program) workflow() junban.Workflow {
	w := p.Workflow
	w.Concurrency, w.FailFast = cmp.Or(p.options.workers, w.Concurrency), w.FailFast || p.options.failFast
	return w
}

func (p *program) workflowFor(roots []junban.Task) (w junban.Workflow, err error) {
	w = p.workflow()
	w.Force, err = p.forcing(roots)
	if err == nil && w.Prune && (p.options.force || len(p.options.redo) > 0) {
		w.Prune = false
		p.note("Prune is off, since it would hide what is to be redone; all that the tasks require is checked")
	}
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
	r := p.newRunner(cmp.Or(p.options.history, "."), w)
	defer r.Close()
	return p.perform(ctx, work{
		Run: r.OpenTasks(p.Name+" "+chosen.name, chosen.roots...), name: func(id string) string { return id },
		summarize: func(out io.Writer, report *junban.Report, _ error) { fmt.Fprintln(out, printable(report.String())) },
		again:     chosen.words,
	})
}

// refuseFlowFlags catches those given before the type's name. After it they are unknown anyway.
func refuseFlowFlags(c *cli.Command) error {
	for _, name := range []string{"resume", "run", "trust", "param", "at", "only"} {
		if c.Lineage()[1].IsSet(name) {
			return misuse(c, "--%s is for flows; Go tasks take flags, and always resume", name)
		}
	}
	return nil
}
