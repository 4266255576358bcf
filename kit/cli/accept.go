package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/runner"
)

func (p *program) acceptCommand() *cli.Command {
	return &cli.Command{
		Name: "accept", Usage: "take the outputs of a flow's jobs as they are, and run nothing", ArgsUsage: "FILE JOB...",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "run", HideDefault: true, Validator: positive,
				Usage: "accept them for the time and params of run `N` (default: the last run)"},
			&cli.StringFlag{Name: "at", Usage: "accept them for this `TIME`"},
			repeatable{&cli.StringSliceFlag{Name: "param", Usage: "accept them for this value of a param; may be repeated"}, "KEY=VALUE"},
		},
		Action: p.accept,
	}
}

func (p *program) accept(ctx context.Context, c *cli.Command) error {
	if c.Args().Len() < 2 {
		return misuse(c, "accept needs a flow file and one or more jobs")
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
