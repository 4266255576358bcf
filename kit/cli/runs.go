package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/urfave/cli/v3"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/flowstate"
)

var statuses = []history.Status{history.Running, history.Succeeded, history.Failed, history.Canceled, history.Interrupted, history.Missed}

func (p *program) runsCommand() *cli.Command {
	return &cli.Command{
		Name: "runs", Usage: "list past runs, newest first, or prune them", ArgsUsage: "[DIR | FILE]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "status", Usage: fmt.Sprintf("only runs with this `STATUS`: %s", strings.Trim(fmt.Sprint(statuses), "[]"))},
			&cli.IntFlag{Name: "limit", Aliases: []string{"n"}, Value: 20, Validator: positive, Usage: "list at most `N` runs"},
			&cli.BoolFlag{Name: "json", Usage: "print them as JSON"},
			&cli.StringFlag{Name: "prune", Usage: "delete the runs that are older than `AGE`, as the command prune does"},
			keepFlag(),
		},
		Action: p.runs,
	}
}

func (p *program) runs(ctx context.Context, c *cli.Command) error {
	dir, err := oneArgument(c, "directory or flow file", ".")
	if err != nil {
		return err
	}
	filter := history.Filter{Status: history.Status(strings.ToLower(c.String("status"))), Limit: c.Int("limit")}
	if info, err := os.Stat(dir); err != nil {
		return err
	} else if !info.IsDir() {
		dir, filter.Flow = filepath.Dir(dir), filepath.Base(dir)
	}
	switch {
	case filter.Status != "" && !slices.Contains(statuses, filter.Status):
		return misuse(c, "--status: %q is not one of %v", filter.Status, statuses)
	case c.IsSet("prune") && (filter.Status != "" || c.IsSet("limit")):
		return misuse(c, "--prune goes by age alone, so it takes no --status or --limit; --keep spares the newest")
	case c.IsSet("prune"):
		return p.prune(ctx, c, "prune")
	case c.IsSet("keep"):
		return misuse(c, "--keep goes with --prune")
	}
	runs, err := p.runsOf(ctx, dir, filter)
	if err == nil && !c.Args().Present() && p.state() != "" && history.Stat(dir, p.state()) != nil {
		runs, err = p.runsInState(ctx, filter)
	}
	switch {
	case err != nil:
		return failure{err}
	case c.Bool("json"):
		return p.printJSON(append([]history.Run{}, runs...))
	case len(runs) == 0:
		return p.print([]byte("no runs\n"))
	}
	return p.print(runsTable(runs, time.Now(), zonesIn(dir)))
}

// zonesIn lets a run's time be shown as status shows it, so that its date is the one that the jobs had.
func zonesIn(dir string) func(file string) *time.Location {
	zones := map[string]*time.Location{"": time.Local}
	return func(file string) *time.Location {
		if zones[file] == nil {
			zones[file] = time.Local
			path := file
			if !filepath.IsAbs(path) {
				path = filepath.Join(dir, file)
			}
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
				return time.Local
			}
			source, _ := os.ReadFile(path)
			if f, _ := flow.Parse(file, source); f != nil {
				zone, _ := f.Location()
				zones[file] = cmp.Or(zone, time.Local)
			}
		}
		return zones[file]
	}
}

func (p *program) runsOf(ctx context.Context, dir string, filter history.Filter) ([]history.Run, error) {
	r := p.newRunner(dir, p.Workflow)
	runs, err := r.Runs(ctx, filter)
	return runs, errors.Join(err, r.Close())
}

// runsInState lists the runs of every directory that keeps its state in the one that was named, with their flows' paths.
func (p *program) runsInState(ctx context.Context, filter history.Filter) (all []history.Run, err error) {
	dirs, err := flowstate.Directories(p.state())
	for _, dir := range dirs {
		runs, err := p.runsOf(ctx, dir, filter)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			if run.Flow != "" {
				run.Flow = shortPath(filepath.Join(dir, run.Flow))
			}
			all = append(all, run)
		}
	}
	slices.SortStableFunc(all, func(a, b history.Run) int { return b.Start.Compare(a.Start) })
	return all[:min(len(all), filter.Limit)], err
}

func runsTable(runs []history.Run, now time.Time, zoneOf func(file string) *time.Location) []byte {
	rows := [][]string{{"RUN", "WORKFLOW", "STATUS", "FOR", "STARTED", "TOOK", "BY", "TASKS"}}
	for _, run := range runs {
		scheduled := "-"
		if !run.Scheduled.IsZero() {
			scheduled = run.Scheduled.In(zoneOf(run.Flow)).Format(timeLayout)
		}
		rows = append(rows, []string{
			cmp.Or(run.Number(), "-"), strings.ReplaceAll(printable(cmp.Or(run.Flow, run.Name)), "\n", " "), string(run.Status),
			scheduled, run.Start.Local().Format(time.DateTime), roughly(cmp.Or(run.End, now).Sub(run.Start)), string(run.Trigger),
			tally(func(state junban.State) int { return run.Counts[state] }),
		})
	}
	return table(rows)
}

// table pads by hand, since text/tabwriter takes a Japanese character to be one cell wide.
func table(rows [][]string) []byte {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell))
		}
	}
	var table []byte
	for _, row := range rows {
		for i, cell := range row {
			row[i] = runewidth.FillRight(cell, widths[i])
		}
		table = fmt.Appendln(table, strings.TrimRight(strings.Join(row, "  "), " "))
	}
	return table
}
