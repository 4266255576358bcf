package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban"
)

// A taskRow is where one of the named tasks stands.
type taskRow struct {
	Day   string `json:"day,omitempty"`
	Task  string `json:"task"`
	State string `json:"state"`
	Why   string `json:"why,omitempty"`
}

const current = "current"

// taskStatus goes by a plan, and asks the history only whether a task that would run has failed.
func (p *program) taskStatus(ctx context.Context, c *cli.Command, chosen selection) error {
	if err := refuseFlowFlags(c); err != nil {
		return err
	}
	plan, err := p.Workflow.Plan(ctx, chosen.roots...)
	if plan.Len() == 0 || ctx.Err() != nil {
		return err
	}
	rows, due, known := make([]taskRow, len(chosen.roots)), []string{}, standings{}
	for at, root := range chosen.roots {
		s := known.of(plan, root)
		rows[at] = taskRow{chosen.days[at], idOf(root), s.state, s.why}
		if s.state != current || !hasOutputs(root) {
			due = append(due, rows[at].Task)
		}
	}
	r := p.newRunner(cmp.Or(p.options.history, "."), p.Workflow)
	defer r.Close()
	failures, err := r.LastFailures(ctx, due)
	if err != nil {
		return failure{err}
	}
	for at, row := range rows {
		if why, failed := failures[row.Task]; failed && row.State != junban.Blocked.String() {
			rows[at].State, rows[at].Why = junban.Failed.String(), headline(why)
		}
	}
	if err := p.printTaskRows(rows); err != nil || !slices.ContainsFunc(rows, func(row taskRow) bool { return row.State != current }) {
		return err
	}
	return status(exitFailed)
}

func (p *program) printTaskRows(rows []taskRow) error {
	if p.options.json {
		return p.printJSON(rows)
	}
	lines := [][]string{{"DAY", "STATE", "WHY"}}
	if rows[0].Day == "" {
		lines[0][0] = "TASK"
	}
	for _, row := range rows {
		lines = append(lines, []string{printable(cmp.Or(row.Day, row.Task)), row.State, printable(row.Why)})
	}
	_, err := p.Stdout.Write(table(lines))
	return outputError(err)
}

type standing struct{ state, why string }

// standings are by ID. Days that each require the one before would otherwise each walk back through all.
type standings map[string]standing

func (known standings) of(plan *junban.Report, task junban.Task) standing {
	result, _ := plan.Result(task)
	s, ok := known[result.ID]
	if !ok {
		s = known.find(plan, task, result)
		known[result.ID] = s
	}
	return s
}

// find words a task's part in a plan. One that is due only because of others takes the first of their reasons.
func (known standings) find(plan *junban.Report, task junban.Task, result junban.Result) standing {
	kind := result.Cause.Kind
	switch {
	case errors.Is(result.Err, junban.ErrStale):
		return standing{"out of date", strings.TrimPrefix(headline(result.Err), junban.ErrStale.Error()+": ")}
	case result.Err != nil:
		return standing{junban.Blocked.String(), headline(result.Err)}
	case result.State != junban.Pending && kind != junban.Unverified:
		return standing{state: current}
	case kind == junban.OutputMissing:
		return standing{"missing", result.Reason}
	case kind == junban.OutputUnfinished:
		return standing{"unfinished", result.Reason}
	case kind != junban.NoOutputs && kind != junban.InputMayChange && kind != junban.Unverified:
		return standing{"out of date", result.Reason}
	}
	for _, requirement := range task.Requires() {
		if s := known.of(plan, requirement); s.state != current {
			if kind != junban.NoOutputs && s.state != junban.Blocked.String() && s.state != "unknown" {
				s.state = "out of date"
			}
			if !strings.HasPrefix(s.why, "upstream, ") {
				s.why = "upstream, " + idOf(requirement) + ": " + s.why
			}
			return s
		}
	}
	if kind == junban.NoOutputs {
		return standing{state: current}
	}
	return standing{"unknown", result.Reason} // as behind a value that is kept in memory
}
