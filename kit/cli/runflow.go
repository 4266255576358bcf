package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/suggest"
	"github.com/junban/junban/kit/runner"
)

func (p *program) runFlow(ctx context.Context, c *cli.Command, g *flow.Graph) error {
	options, err := p.flowOptions(c, g)
	if err != nil {
		return err
	}
	request := runner.Request{RunOptions: options, Trigger: history.Command}
	if !c.Bool("no-wait") {
		request.Waiting = func(cause error) { p.note("%v; waiting for that run to end", cause) }
	}
	r := p.newRunner(cmp.Or(p.options.history, filepath.Dir(c.Args().First())), p.workflow())
	defer r.Close()
	if isBackfill(c) {
		return p.backfill(ctx, c, r, g, request)
	}
	run, err := r.Open(ctx, g, request)
	switch {
	case errors.Is(err, flow.ErrRunning):
		return failure{err}
	case errors.Is(err, runner.ErrDone):
		p.note("%v; add --resume to run what is out of date, or --force to run it all again", err)
		return nil
	case err != nil:
		return p.withWaysOut(c, err)
	}
	defer run.Close()
	p.noteResume(run.Flow, options)
	return p.perform(ctx, p.flowWork(c, run))
}

func (p *program) flowWork(c *cli.Command, run *runner.Run) work {
	return work{
		Run: run,
		name: func(id string) string {
			if n, ok := run.Flow.Node(id); ok {
				return n.Name
			}
			return id
		},
		summarize: flowSummary{run: run.Flow, palette: paletteFor(p.summaryStream())}.write,
		again:     slices.Concat([]string{"--resume", "--run", run.Flow.ID}, given(c, "only"), []string{fileArgument(c)}),
	}
}

// given repeats these flags as they were typed.
func given(c *cli.Command, flags ...string) (args []string) {
	for _, flag := range flags {
		for _, value := range c.StringSlice(flag) {
			args = append(args, "--"+flag, value)
		}
	}
	return args
}

// fileArgument is the flow's file, spelt so that it cannot be taken for a flag.
func fileArgument(c *cli.Command) string {
	if file := c.Args().First(); strings.HasPrefix(file, "-") {
		return "./" + file
	}
	return c.Args().First()
}

func (p *program) noteResume(run *flow.Run, options flow.RunOptions) {
	switch isNew := options.Resume != "" && run.Starts == 1; {
	case isNew && options.Scheduled.IsZero():
		p.note("the flow has not run yet, so this is its first run")
	case isNew:
		p.note("the flow has no run for %s, so this starts one", options.Scheduled.Format(time.RFC3339))
	case run.Finished && len(options.From) == 0 && !options.Force:
		p.note("run %s has finished, so only jobs that are out of date will run; leave out --resume to start a new one", run.ID)
	}
}

// withWaysOut adds to a refused resume the two commands that a person may choose between.
func (p *program) withWaysOut(c *cli.Command, err error) error {
	overtaken, ok := errors.AsType[*flow.OvertakenError](err)
	if !ok {
		return err
	}
	same := append([]string{"--resume", "--run", overtaken.Run}, given(c, "param", "redo", "only")...)
	var redo []string
	for _, n := range overtaken.First() {
		redo = append(redo, "--redo", n.Name)
	}
	file := []string{fileArgument(c)}
	p.explain(err)
	fmt.Fprint(p.Stderr, printable(fmt.Sprintf("To run them again: %s\nTo take their files as they are: %s\n", // whole, to be pasted
		p.runCommandLine(slices.Concat(same, redo, file)...), p.runCommandLine(slices.Concat(same, []string{"--trust"}, file)...))))
	return status(exitUsage)
}

func (p *program) flowOptions(c *cli.Command, g *flow.Graph) (options flow.RunOptions, err error) {
	options.Force, options.Trust = p.options.force, c.Bool("trust")
	switch {
	case isBackfill(c) && c.IsSet("run"):
		return options, misuse(c, "--run names one run, and --at gives a range")
	case c.IsSet("run") && c.Bool("resume"):
		options.Resume = strconv.Itoa(c.Int("run"))
	case c.Bool("resume"):
		options.Resume = flow.Latest
	case c.IsSet("run"):
		return options, misuse(c, "--run goes with --resume")
	case options.Trust && !isBackfill(c): // which resumes by itself
		return options, misuse(c, "--trust goes with --resume")
	}
	if err := p.readTimeAndParams(c, g, &options); err != nil {
		return options, err
	}
	if options.Only, err = runner.JobPaths(g, c.StringSlice("only")); err != nil {
		return options, err
	}
	options.From, err = runner.JobPaths(g, p.options.redo)
	return options, err
}

func (p *program) readTimeAndParams(c *cli.Command, g *flow.Graph, options *flow.RunOptions) (err error) {
	if options.Params, err = keyValues(c.StringSlice("param")); err == nil {
		err = p.checkParams(g, options.Params)
	}
	switch {
	case err != nil:
		return misuse(c, "--param: %v", err)
	case !c.IsSet("at"):
		return nil
	case isBackfill(c):
		return nil
	case options.Resume == "":
		options.Scheduled, err = runner.ParseTime(g, c.String("at"))
	default:
		options.Scheduled, err = runner.TimeToResume(g, options.Resume, c.String("at"))
	}
	if err != nil {
		return misuse(c, "--at: %v", err)
	}
	return nil
}

// checkParams catches a misspelt name. A flow that declares no params gives nothing to judge by, as its scripts may read any.
func (p *program) checkParams(g *flow.Graph, params map[string]string) error {
	declared := g.DeclaredParams()
	for _, name := range g.UnusedParams(params) {
		if len(declared) > 0 {
			return fmt.Errorf("the flow has no param %q%s", name, cmp.Or(suggest.Hint(name, slices.Values(declared)), "; add it to the flow's params first"))
		}
		p.note("the flow neither declares nor names the param %s; its commands get it all the same", echo.Quote(name))
	}
	return nil
}
