package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/runner"
)

func (p *program) acceptCommand() *cli.Command {
	c := &cli.Command{
		Name: "accept", Usage: "take the outputs of a flow's jobs as they are, and run nothing", ArgsUsage: "FILE JOB...",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "run", Local: true, HideDefault: true, Validator: positive,
				Usage: "accept them for the time and params of run `N` (default: the last run)"},
			&cli.StringFlag{Name: "at", Local: true, Usage: "accept them for this `TIME`"},
			repeatable{&cli.StringSliceFlag{Name: "param", Local: true, Usage: "accept them for this value of a param; may be repeated"}, "KEY=VALUE"},
		},
		Action: p.accept, Commands: p.typeCommands(p.acceptTasks),
	}
	if len(c.Commands) > 0 {
		c.Usage = "take the outputs of tasks, or of a flow's jobs, as they are, and make none"
		c.UsageText = fmt.Sprintf("%[1]s accept TYPE [options]\n%[1]s accept FILE JOB... [options]", p.Name)
		c.Flags = append(c.Flags, &cli.BoolFlag{Name: "upstream", Destination: &p.options.upstream, Usage: "accept all that the tasks require, too"})
	}
	return c
}

func (p *program) acceptTasks(ctx context.Context, c *cli.Command, chosen selection) error {
	if err := refuseFlowFlags(c); err != nil {
		return err
	}
	if !p.options.upstream && !slices.ContainsFunc(chosen.roots, hasOutputs) {
		return fmt.Errorf("%s has no outputs, so there is nothing to accept; --upstream accepts what it requires", c.Name)
	}
	named := newTaskSet(chosen.roots...)
	r := p.newRunner(".", p.Workflow)
	defer r.Close()
	p.mustWindDown.Store(true)
	report, err := r.AcceptTasks(ctx, chosen.roots, func(task junban.Task) bool { return p.options.upstream || named.has(task) })
	accepted := 0
	for result := range report.All() {
		if result.Cause.Kind == junban.Accepted && result.State == junban.Skipped {
			fmt.Fprintf(p.Stdout, "accepted %s\n", printable(result.ID))
			accepted++
		}
	}
	switch {
	case err != nil && report.Len() > 0:
		return failure{err}
	case err == nil && accepted == 0:
		return fmt.Errorf("neither %s nor what it requires makes an output, so there is nothing to accept", c.Name)
	}
	return err
}

func hasOutputs(task junban.Task) bool { return len(junban.Outputs(task.Output())) > 0 }

func (p *program) accept(ctx context.Context, c *cli.Command) error {
	if c.Args().Len() < 2 {
		return misuse(c, "accept needs a flow file and one or more jobs")
	} else if p.options.upstream {
		return misuse(c, "--upstream is for Go tasks; name each job")
	}
	g, err := p.load(c.Args().First())
	if err != nil {
		return err
	}
	options := flow.RunOptions{Resume: flow.Latest}
	if c.IsSet("run") {
		options.Resume = strconv.Itoa(c.Int("run"))
	}
	if err := p.readTimeAndParams(c, g, &options); err != nil {
		return err
	}
	jobs, err := runner.JobPaths(g, c.Args().Tail())
	if err != nil {
		return err
	}
	r := p.newRunner(filepath.Dir(g.File), p.Workflow)
	defer r.Close()
	accepted, err := r.Accept(ctx, g, options, jobs)
	if _, bad := errors.AsType[flow.Problems](err); bad || errors.Is(err, flow.ErrNoRun) {
		return err
	} else if err != nil {
		return failure{err}
	}
	for _, n := range accepted {
		fmt.Fprintf(p.Stdout, "accepted %s\n", printable(n.Name))
	}
	return nil
}
