package console

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/runner"
)

// scheduleSource gives the scheduler the console's flows. The scheduler calls it from one pass at a time.
type scheduleSource struct {
	*Console
	known map[string]*scheduledFlow
}

// scheduledFlow is a flow whose schedule is read only when its files change.
type scheduledFlow struct {
	runner.FlowFile
	console  *Console
	schedule runner.Schedule
	listing  *listing // nil for a file that is not listed
	read     time.Time
}

func (s *scheduleSource) list() (all []runner.Scheduled, err error) {
	listings, err := s.flows.list()
	if err != nil {
		return nil, err
	}
	known, listed := map[string]*scheduledFlow{}, map[string]bool{}
	for _, l := range listings {
		known[l.File], listed[l.File] = s.listed(l), true
		all = append(all, known[l.File])
	}
	s.known = known
	followed, err := s.runner.Followed(listed)
	for _, file := range slices.Concat(s.strays.find(s.flows), followed) {
		if file = filepath.ToSlash(file); !listed[file] {
			listed[file], all = true, append(all, s.unlisted(file))
		}
	}
	return append(all, s.config.Scheduled...), err
}

func (s *scheduleSource) newFlow(file string) *scheduledFlow {
	return &scheduledFlow{
		FlowFile: runner.FlowFile{Loader: s.flows.loader, Path: s.flows.path(file)},
		console:  s.Console, schedule: runner.Schedule{File: file, Name: file}, read: time.Now(),
	}
}

func (s *scheduleSource) listed(l *listing) *scheduledFlow {
	const problemPoll = 5 * time.Second // what mends it may be no file of the flow, but an env_file
	if f := s.known[l.File]; f != nil && f.listing == l && (f.schedule.Problem == nil || time.Since(f.read) < problemPoll) {
		return f
	}
	f := s.newFlow(l.File)
	if f.listing, f.schedule.Name = l, l.Name; !l.unscheduled {
		f.schedule = f.FlowFile.Schedule()
	}
	return f
}

// unlisted is a flow that is gone, is too broken to look like one, or lies where the console does not run it.
func (s *scheduleSource) unlisted(file string) *scheduledFlow {
	f := s.newFlow(file)
	f.Loader.Root = "" // for the hook behind a link that someone has put among the flows
	if f.schedule.Problem = s.unlistedProblem(file); f.schedule.Problem == nil {
		f.schedule.Problem = fs.ErrNotExist
	}
	return f
}

// unlistedProblem returns nil for a file that is gone, or is no concern of the console's any more.
func (c *Console) unlistedProblem(file string) error {
	switch _, err := os.Lstat(c.flows.path(file)); {
	case err != nil:
		return nil
	case slices.Contains(c.strays.find(c.flows), filepath.FromSlash(file)):
		return fmt.Errorf("%s has a schedule, but will not run: only files that are in the served directory itself do; move it there, or serve its own directory", file)
	case strings.Contains(file, "/") || !c.flows.serves(file) && exists(c.flows.path(file)):
		return nil
	}
	return fmt.Errorf("%s is not a flow any more: it cannot be read, or has no jobs", file)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (f *scheduledFlow) Schedule() runner.Schedule { return f.schedule }

// Open words a fault for whoever may read the history.
func (f *scheduledFlow) Open(ctx context.Context, r *runner.Runner, request runner.Request) (*runner.Run, error) {
	run, err := f.FlowFile.Open(ctx, r, request)
	if err != nil && failureOf(err) == nil && ctx.Err() == nil {
		err = f.console.explain(err)
	}
	return run, err
}

// Alert runs no hook of a file in a subdirectory: a job may have fetched that from anyone.
func (f *scheduledFlow) Alert(ctx context.Context, e flow.Event, log *slog.Logger) error {
	err := runner.ErrNoHook
	if !strings.Contains(f.schedule.File, "/") {
		err = f.FlowFile.Alert(ctx, e, log)
	}
	if !errors.Is(err, runner.ErrNoHook) || e.Kind != flow.EventInvalid || f.console.config.OnInvalid == "" {
		return err
	}
	g, err := f.console.onInvalid(f.schedule.Name)
	if err != nil {
		return err
	}
	return g.Alert(ctx, e, log)
}

// onInvalid returns a flow of this name whose on_failure is Config.OnInvalid.
func (c *Console) onInvalid(name string) (*flow.Graph, error) {
	const file = "on-invalid.json"
	text, err := (&flow.Flow{Name: name, OnFailure: c.config.OnInvalid, Jobs: []flow.Job{{Name: "none", Sh: "true"}}}).Marshal(file, nil)
	if err != nil {
		return nil, err
	}
	loader := c.flows.loader
	loader.AllowShell = true // the command is the server's own
	return loader.LoadBytes(c.flows.path(file), text)
}
