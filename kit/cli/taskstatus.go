package cli

import (
	"cmp"
	"context"
	"errors"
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

// taskStatus goes by a plan, and asks the history only whether what is due has failed.
func (p *program) taskStatus(ctx context.Context, c *cli.Command, chosen selection) error {
	if err := refuseFlowFlags(c); err != nil {
		return err
	}
	plan, err := p.Workflow.Plan(ctx, chosen.roots...)
	if plan.Len() == 0 || ctx.Err() != nil {
		return err
	}
	rows, due := make([]taskRow, len(chosen.roots)), []string{}
	for at, root := range chosen.roots {
		rows[at] = taskRow{Day: chosen.days[at], Task: idOf(root)}
		if rows[at].State, rows[at].Why = standing(plan, root, map[string]bool{}); rows[at].State != current {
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
	if err := p.printTaskRows(rows); err != nil || len(due) == 0 {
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

// standing words a task's part in a plan. One that is due only because of others takes the first of their reasons.
func standing(plan *junban.Report, task junban.Task, seen map[string]bool) (state, why string) {
	result, _ := plan.Result(task)
	if seen[result.ID] {
		return current, ""
	}
	seen[result.ID] = true
	switch kind := result.Cause.Kind; {
	case errors.Is(result.Err, junban.ErrStale):
		return "out of date", strings.TrimPrefix(headline(result.Err), junban.ErrStale.Error()+": ")
	case result.Err != nil:
		return junban.Blocked.String(), headline(result.Err)
	case result.State != junban.Pending && kind != junban.Unverified:
		return current, ""
	case kind == junban.OutputMissing:
		return "missing", result.Reason
	case kind == junban.OutputUnfinished:
		return "unfinished", result.Reason
	case kind != junban.NoOutputs && kind != junban.InputMayChange && kind != junban.Unverified:
		return "out of date", result.Reason
	}
	for _, requirement := range task.Requires() {
		if state, why = standing(plan, requirement, seen); state != current {
			if result.Cause.Kind != junban.NoOutputs && state != junban.Blocked.String() && state != "unknown" {
				state = "out of date"
			}
			if !strings.HasPrefix(why, "upstream, ") {
				why = "upstream, " + idOf(requirement) + ": " + why
			}
			return state, why
		}
	}
	if result.Cause.Kind == junban.NoOutputs {
		return current, ""
	}
	return "unknown", result.Reason // as behind a value that is kept in memory
}
