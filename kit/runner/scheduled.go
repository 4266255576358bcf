package runner

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/tasklog"
)

// Scheduled is something that a Scheduler runs. [FlowFile] and [Tasks] are two.
type Scheduled interface {
	// Schedule is called once in each pass.
	Schedule() Schedule
	// Open prepares the run for request.Scheduled, as [Runner.OpenTime] does, and with its errors.
	Open(ctx context.Context, r *Runner, request Request) (*Run, error)
	// Alert tells of an event that no run does. Calls for one Schedule come in turn.
	Alert(ctx context.Context, e flow.Event, log *slog.Logger) error
}

// Schedule says when something runs.
type Schedule struct {
	File string // a flow's, from the Runner's directory; empty for Go tasks
	Name string // which tells apart those that have no File

	Cron, Timezone     string // as in a flow; with no Cron and no Problem, it has no schedule
	Paused             bool
	Catchup, LateAfter time.Duration
	Width              int // the most commands that a run has at once

	// Problem says why it cannot run, and the settings from before then still hold. fs.ErrNotExist means that it has
	// been removed: it is forgotten, unless it is back for its next time.
	Problem error
}

// Key stands for the schedule where a Runner takes a flow's file, as in Pause and Standing.
func (s Schedule) Key() string { return keyOf(s.File, s.Name) }

// keyOf returns the name of a schedule's state.
func keyOf(file, name string) string {
	switch {
	case file == "":
		return tasklog.Stem(name) + ".tasks"
	case strings.Contains(file, "/"):
		return tasklog.Stem(file) + ".below"
	}
	return file
}

// FlowFile is the flow in a file of the Runner's directory, as it is at each pass.
type FlowFile struct {
	Loader flow.Loader
	Path   string
}

var scheduleKey = regexp.MustCompile(`(?i)\bschedule["']?\s*:`)

// Schedule loads the flow, and keeps its on_failure for the day when it no longer loads.
func (f FlowFile) Schedule() Schedule {
	file := filepath.Base(f.Path)
	g, err := f.Loader.Load(f.Path)
	if err == nil {
		s := scheduleOf(file, g.Flow)
		if s.Width = widthOf(g.Flow, len(g.Nodes)); s.Cron != "" {
			s.Problem = g.Check()
			_ = g.SaveHook() // each run tries again
		}
		return s
	}
	s := Schedule{File: file, Name: file}
	var source []byte
	if errors.As(err, new(flow.Problems)) {
		source, _ = os.ReadFile(f.Path)
		if parsed, _ := flow.Parse(file, source); parsed != nil {
			s = scheduleOf(file, parsed)
		}
	}
	if errors.Is(err, fs.ErrNotExist) || scheduleKey.Match(source) || isFollowed(f.Path, f.Loader.State) {
		s.Problem = err
	}
	return s
}

func scheduleOf(file string, f *flow.Flow) Schedule {
	timing := f.Timing()
	s := Schedule{File: file, Name: f.Name, Cron: f.Schedule, Timezone: f.Timezone, Paused: f.IsPaused(), Catchup: timing.Catchup, LateAfter: timing.LateAfter}
	if s.Name == "" {
		s.Name = file
	}
	return s
}

// Open implements [Scheduled].
func (f FlowFile) Open(ctx context.Context, r *Runner, request Request) (*Run, error) {
	g, err := f.Loader.Load(f.Path)
	if err != nil {
		return nil, err
	}
	_ = g.SaveHook() // a state that cannot be written fails the run
	return r.OpenTime(ctx, g, request)
}

// ErrNoHook means that there is no on_failure to notify of an event.
var ErrNoHook = errors.New("there is no on_failure to tell")

// Alert runs the flow's on_failure, or the last that loaded.
func (f FlowFile) Alert(ctx context.Context, e flow.Event, log *slog.Logger) error {
	g, err := f.Loader.LoadHook(f.Path)
	if err != nil || g.Flow.OnFailure == "" {
		return ErrNoHook
	}
	return g.Alert(ctx, e, log)
}
