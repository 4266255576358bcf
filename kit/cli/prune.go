package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/runner"
)

func (p *program) pruneCommand() *cli.Command {
	return &cli.Command{
		Name: "prune", Usage: "delete old runs with their logs, but not the fact that a time succeeded", ArgsUsage: "[DIR | FILE]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "older-than", Usage: "delete the runs that are older than `AGE`, such as 30d or 12h"},
			keepFlag(),
			&cli.BoolFlag{Name: "dry-run", Usage: "list those runs, and delete nothing"},
		},
		Action: func(ctx context.Context, c *cli.Command) error {
			if !c.IsSet("older-than") {
				return misuse(c, "prune needs --older-than, with an age such as 30d; 0s is any age")
			}
			return p.prune(ctx, c, "older-than")
		},
	}
}

func keepFlag() cli.Flag {
	return &cli.IntFlag{Name: "keep", Value: 1, Usage: "when pruning, keep the newest `N` runs of each flow, however old", Validator: func(n int) error {
		if n < 0 {
			return errors.New("it is negative")
		}
		return nil
	}}
}

// prune takes the age from the flag of this name.
func (p *program) prune(ctx context.Context, c *cli.Command, ageFlag string) error {
	dir, err := oneArgument(c, "directory or flow file", ".")
	if err != nil {
		return err
	}
	retention := history.Retention{Keep: c.Int("keep")}
	if retention.OlderThan, err = parseAge(c.String(ageFlag)); err != nil {
		return misuse(c, "--%s: %q %v", ageFlag, c.String(ageFlag), err)
	}
	if info, err := os.Stat(dir); err != nil {
		return err
	} else if !info.IsDir() {
		dir, retention.Flow = filepath.Dir(dir), filepath.Base(dir)
	}
	r := p.newRunner(dir, p.Workflow)
	prune, did := r.Prune, "deleted"
	if c.Bool("dry-run") {
		prune, did = r.PlanPrune, "would delete"
	}
	pruned, err := prune(ctx, retention)
	var text []byte
	if c.Bool("dry-run") && len(pruned.Runs) > 0 {
		text = prunedTable(pruned.Runs)
	}
	if err == nil && len(pruned.Runs) == 0 {
		p.explainNothingPruned(ctx, r, retention)
	}
	text = fmt.Appendf(text, "%s %s from the history, and the files of %s, with %s of logs\n",
		did, count(pruned.Records, "record"), count(pruned.FlowRuns, "flow run"), sizeText(logBytes(pruned)))
	return outputError(errors.Join(err, r.Close(), p.print(text)))
}

// parseAge reads what a flow's keep does, and zero.
func parseAge(text string) (time.Duration, error) {
	switch age, ok := flow.ParseDuration(text); {
	case strings.TrimRight(text, "wdhms") == "0":
		return 0, nil
	case !ok:
		return 0, errors.New("is not an age such as 30d or 12h")
	case flow.MayMeanMonths(text):
		return 0, errors.New("could mean months or minutes; write days, such as 180d, or min")
	default:
		return age, nil
	}
}

// explainNothingPruned says why pruning found nothing, when one run may have filled the disk.
func (p *program) explainNothingPruned(ctx context.Context, r *runner.Runner, retention history.Retention) {
	retention.Keep = 0
	if spared, _ := r.PlanPrune(ctx, retention); logBytes(spared) > 0 {
		p.note("the newest runs are kept, with %s of logs; --keep 0 deletes those too", sizeText(logBytes(spared)))
	}
}

func logBytes(pruned runner.Pruned) (size int64) {
	for _, run := range pruned.Runs {
		size += run.LogBytes
	}
	return size
}

func sizeText(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

func prunedTable(runs []runner.PrunedRun) []byte {
	rows := [][]string{{"RUN", "WORKFLOW", "STARTED", "LOGS"}}
	for _, run := range runs {
		rows = append(rows, []string{cmp.Or(run.Number, "-"), strings.ReplaceAll(printable(run.Workflow), "\n", " "),
			run.Start.Local().Format(time.DateTime), sizeText(run.LogBytes)})
	}
	return table(rows)
}
