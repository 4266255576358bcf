package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/internal/suggest"
	"github.com/junban/junban/kit/runner"
)

const followPoll = 100 * time.Millisecond

func (p *program) logsCommand() *cli.Command {
	return &cli.Command{
		Name: "logs", Usage: "print what a run of a flow, or one of its jobs, printed", ArgsUsage: "FILE [JOB]",
		Description: "With neither --at nor --run, it is the run that started last. Every resume and attempt is there, oldest first.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "at", Usage: "the newest run for this `TIME` or date"},
			&cli.IntFlag{Name: "run", HideDefault: true, Validator: positive, Usage: "the run with number `N`"},
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on printing until the run ends"},
			&cli.BoolFlag{Name: "times", Aliases: []string{"t"}, Usage: "start each line with its time"},
		},
		Action: p.logs,
	}
}

// logs needs the flow to load only for --at: one that has just been broken still has logs worth reading.
func (p *program) logs(ctx context.Context, c *cli.Command) error {
	switch {
	case c.NArg() == 0:
		return misuse(c, "logs needs a flow file")
	case c.NArg() > 2:
		return misuse(c, "logs takes a flow file and one job, and %q is a second", c.Args().Get(2))
	case c.IsSet("at") && c.IsSet("run"):
		return misuse(c, "give --at or --run, not both")
	}
	file := c.Args().First()
	if info, err := os.Stat(file); err != nil {
		return err
	} else if info.IsDir() {
		return misuse(c, "%s is a directory; name a flow's file", file)
	}
	dir, err := flowstate.Locate(filepath.Dir(file), p.state())
	if err != nil {
		return failure{err}
	}
	g, err := p.load(file)
	if err != nil && c.IsSet("at") {
		return err
	}
	l := &logPrinter{program: p, state: dir.Flow(filepath.Base(file)), out: bufio.NewWriterSize(p.Stdout, maxWrite),
		follow: c.Bool("follow"), times: c.Bool("times"), terminal: isTerminal(p.Stdout), jobs: map[string]bool{}}
	if l.run, err = runToShow(c, g, l.state); err != nil {
		return err
	}
	if g != nil {
		for _, n := range g.Nodes {
			l.jobs[n.Name] = true
		}
	}
	r := p.newRunner(filepath.Dir(file), p.Workflow)
	defer r.Close()
	records := l.records(ctx, r)
	if c.NArg() == 2 {
		if err := l.chooseJob(c.Args().Get(1), g != nil || records != nil); err != nil {
			return err
		}
	}
	if records != nil {
		err = l.printRecords(ctx, records)
	} else {
		err = l.printFiles(ctx)
	}
	if err = cmp.Or(l.out.Flush(), err); err == nil && !l.printed {
		p.note("run %s has no such log: nothing was printed, or it has been pruned", l.run.ID)
	}
	return outputError(err)
}

func runToShow(c *cli.Command, g *flow.Graph, state flowstate.Flow) (found flowstate.Info, err error) {
	missing := errors.New("the flow has not run yet")
	wanted := func(run flowstate.Info) bool { return run.Started.After(found.Started) }
	switch {
	case c.IsSet("run"):
		if found, err = state.Info(strconv.Itoa(c.Int("run"))); errors.Is(err, flowstate.ErrNoRun) {
			err = fmt.Errorf("the flow has no run %d, or it has been pruned", c.Int("run"))
		}
		return found, outputError(err)
	case c.IsSet("at"):
		at, err := runner.TimeToResume(g, flow.Latest, c.String("at"))
		if err != nil {
			return found, misuse(c, "--at: %v", err)
		}
		missing = fmt.Errorf("the flow has no run for %s, or it has been pruned", at.Format(time.RFC3339))
		wanted = func(run flowstate.Info) bool { return found.ID == "" && run.Scheduled.Equal(at) }
	}
	err = state.Each(func(run flowstate.Info) bool {
		if wanted(run) {
			found = run
		}
		return true
	})
	if found.ID == "" {
		return found, failure{cmp.Or(err, missing)}
	}
	return found, nil
}

// logPrinter prints a run's log: in the order and with the times that the history has, or else file by file.
type logPrinter struct {
	*program
	state                   flowstate.Flow
	run                     flowstate.Info
	store                   *history.Store  // nil unless it has the run
	jobs                    map[string]bool // the names of the flow's, and of the run's
	job                     string          // the one that is wanted, if any
	follow, times, terminal bool

	out            *bufio.Writer
	printed        bool
	start, attempt int // of the job's last line
}

// records returns the run's starts, oldest first, or nil if the history does not have them all.
func (l *logPrinter) records(ctx context.Context, r *runner.Runner) []history.Run {
	records, err := r.Runs(ctx, history.Filter{Flow: l.state.File, FlowRun: l.run.ID})
	records = history.OfOneRun(records)
	if err == nil && (len(records) < max(l.run.Starts, 1) || records[0].Start.Before(l.run.Started.Truncate(time.Microsecond))) {
		return nil
	}
	var tasks []history.Task
	if err == nil {
		l.store, err = r.History()
	}
	if err == nil {
		tasks, _, err = l.store.Tasks(ctx, records[0].ID, history.TaskFilter{})
	}
	if err != nil {
		l.note("reading the log files alone: %v", err)
		return nil
	}
	for _, task := range tasks {
		l.jobs[task.Name] = true
	}
	slices.Reverse(records)
	return records
}

func (l *logPrinter) chooseJob(name string, allKnown bool) error {
	fanned, _, _ := strings.Cut(name, "[") // an item of a fan-out may be yet to come
	switch plain := flow.JobName([]string{name}); {
	case l.jobs[name], l.jobs[fanned], !allKnown:
		l.job = name
	case l.jobs[plain]:
		l.job = plain
	default:
		return fmt.Errorf("the flow has no job %s%s", echo.Quote(name), suggest.Hint(name, slices.Values(slices.Sorted(maps.Keys(l.jobs)))))
	}
	return nil
}

func (l *logPrinter) printRecords(ctx context.Context, records []history.Run) error {
	for i, record := range records {
		filter := history.LogFilter{Job: l.job}
		err := l.poll(ctx, func() (running bool, err error) {
			if record, err = l.store.Get(ctx, record.ID); err != nil { // first, so that a run that has ended has all its lines
				return false, err
			}
			for line, err := range l.store.Lines(ctx, record.ID, filter) {
				if err == nil {
					filter.After, err = line.N, l.printLine(i+1, line)
				}
				if err != nil {
					return false, err
				}
			}
			return record.Status == history.Running, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// poll calls printNew once, or under --follow until the run has ended.
func (l *logPrinter) poll(ctx context.Context, printNew func() (running bool, err error)) error {
	for {
		running, err := printNew()
		if err = cmp.Or(err, l.out.Flush()); err != nil || !running || !l.follow {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followPoll):
		}
	}
}

// printLine says on standard error where a resume or another attempt begins, so that the output is the log alone.
func (l *logPrinter) printLine(start int, line history.Line) error {
	if line.Note == history.Retrying && line.Name == l.job {
		return nil
	} else if line.Name != l.job {
		line.Attempt = l.attempt
	}
	if again := l.printed && start != l.start; again || l.printed && line.Attempt > max(l.attempt, 1) {
		if err := l.out.Flush(); err != nil {
			return err
		}
		if again {
			l.note("the run was resumed")
		} else {
			l.note("attempt %d", line.Attempt)
		}
	}
	l.printed, l.start, l.attempt = true, start, line.Attempt
	text := l.out.AvailableBuffer()
	if l.times && !line.Time.IsZero() {
		text = line.Time.Local().AppendFormat(text, history.TimeLayout+" ")
	}
	if line.Name != "" && line.Name != l.job {
		text = append(append(text, l.shown(line.Name)...), " | "...)
	}
	_, err := l.out.Write(append(append(text, l.shown(line.Text)...), '\n'))
	return err
}

func (l *logPrinter) shown(text string) string {
	if l.terminal {
		return printable(text)
	}
	return text
}
