package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

func (p *program) planCommand() *cli.Command {
	return p.flowOrTaskCommand(&cli.Command{Name: "plan", Usage: "say what run would do, and why, without doing it", Flags: p.choiceFlags()}, p.planFlow, p.planTasks)
}

func (p *program) planFlow(ctx context.Context, c *cli.Command, g *flow.Graph) error {
	options, err := p.flowOptions(c, g)
	if err != nil {
		return err
	}
	r := p.newRunner(filepath.Dir(g.File), p.Workflow)
	defer r.Close()
	if isBackfill(c) {
		return p.planBackfill(ctx, c, r, g, options)
	}
	report, err := r.Plan(ctx, g, options)
	return p.printPlan(report, p.withWaysOut(c, err), "job")
}

func (p *program) planTasks(ctx context.Context, c *cli.Command, chosen selection) error {
	if err := refuseFlowFlags(c); err != nil {
		return err
	}
	w, err := p.workflowFor(chosen.roots)
	if err != nil {
		return err
	}
	report, err := w.Plan(ctx, chosen.roots...)
	return p.printPlan(report, err, "task")
}

func (p *program) printPlan(report *junban.Report, planErr error, noun string) (err error) {
	if report.Len() == 0 {
		return planErr
	}
	if p.options.json {
		err = report.WriteJSON(p.Stdout)
	} else {
		out := bufio.NewWriter(p.Stdout)
		results, due := jobsIn(report), 0
		if results == nil {
			results = slices.Collect(report.All())
		}
		for _, result := range results {
			verb, name, why := result.State.String(), result.ID, result.Reason
			if n, ok := flow.NodeOf(result.Task); ok {
				name = n.Name
			}
			switch result.State {
			case junban.Pending:
				verb, due = "run", due+1
			case junban.Skipped:
				verb = "skip"
			case junban.Failed:
				verb, why = "fail", headline(result.Err)
			}
			fmt.Fprintf(out, "%-7s %s\n", verb, printable(name+": "+why))
		}
		for result := range report.All() {
			if n, _ := flow.NodeOf(result.Task); flow.FansOut(result.Task) {
				if note := flow.Leftovers(result.Task); note != "" {
					fmt.Fprintf(out, "%-7s %s\n", "note", printable(n.Name+": "+note))
				}
			}
		}
		fmt.Fprintf(out, "%d of %s would run\n", due, count(len(results), noun))
		err = out.Flush()
	}
	if err == nil && planErr != nil {
		return status(exitFailed)
	}
	return outputError(err)
}

func (p *program) graphCommand() *cli.Command {
	format := &cli.StringFlag{Name: "format", Destination: &p.options.format, Value: "dot", Usage: "`dot` or mermaid", Validator: func(name string) error {
		if !strings.EqualFold(name, "dot") && !strings.EqualFold(name, "mermaid") {
			return errors.New("write dot or mermaid")
		}
		return nil
	}}
	return p.flowOrTaskCommand(&cli.Command{Name: "graph", Usage: "print the graph as DOT or Mermaid", Flags: []cli.Flag{format}},
		func(_ context.Context, _ *cli.Command, g *flow.Graph) error { return p.draw(standIns(g)) },
		func(_ context.Context, _ *cli.Command, chosen selection) error { return p.draw(chosen.roots) })
}

// standIns are tasks with the shape of a flow, labelled by the names of its jobs.
func standIns(g *flow.Graph) []junban.Task {
	tasks, byNode := make([]junban.Task, len(g.Nodes)), make(map[*flow.Node]junban.Task, len(g.Nodes))
	for i, n := range g.Nodes {
		task := &junban.Func{Name: n.Name + traitsOf(n.Job)}
		for _, parent := range n.After {
			task.After = append(task.After, byNode[parent])
		}
		tasks[i], byNode[n] = task, task
	}
	return tasks
}

// traitsOf says what the edges do not show.
func traitsOf(job *flow.Job) string {
	var each, traits []string
	for _, axis := range job.ForEach {
		each = append(each, axis.Name)
	}
	add := func(given bool, words string, names ...string) {
		if given {
			traits = append(traits, strings.TrimSpace(words+" "+strings.Join(names, ", ")))
		}
	}
	add(each != nil, "for each", each...)
	add(job.If != "", "if")
	add(job.Wait != nil, "waits")
	add(job.Dir != "", "in", job.Dir)
	add(job.Capture != "", "captures", job.Capture)
	add(len(job.Resources) > 0, "holds", slices.Sorted(maps.Keys(job.Resources))...)
	add(job.AllowFailure != nil && *job.AllowFailure, "may fail")
	if traits == nil {
		return ""
	}
	return " (" + strings.Join(traits, "; ") + ")"
}

func (p *program) graphOf(roots []junban.Task) (*junban.DAG, error) {
	dag := &junban.DAG{MaxTasks: p.Workflow.MaxTasks}
	return dag, dag.Add(roots...)
}

func (p *program) draw(roots []junban.Task) error {
	dag, err := p.graphOf(roots)
	if err != nil {
		return err
	}
	if strings.EqualFold(p.options.format, "mermaid") {
		return outputError(dag.WriteMermaid(p.Stdout))
	}
	return outputError(dag.WriteDOT(p.Stdout))
}
