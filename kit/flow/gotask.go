package flow

import (
	"context"
	"log/slog"
	"time"

	"github.com/junban/junban"
)

// runInner gives a Go task a workflow of its own. Its requirements then wait for the job's, as the edges promise,
// and two jobs that name one task each run it.
func (s *step) runInner(ctx context.Context) error {
	id, err := junban.ID(s.inner)
	if err != nil {
		return junban.Permanent(err)
	}
	w := s.run.workflow
	w.Concurrency, w.Observer, w.Estimate, w.Defaults = max(s.Job.Concurrency, 1), nil, nil, junban.Policy{}
	w.Logger = slog.New(innerHandler{Handler: junban.Log(ctx).Handler(), root: id})
	if force := w.Force; s.redo {
		w.Prune = false
		w.Force = func(t junban.Task) bool {
			other, _ := junban.ID(t)
			return other == id || force != nil && force(t)
		}
	}
	current := JobInfo{Node: s.Node, Run: s.run.ID, Scheduled: s.run.Scheduled.In(s.run.Graph.zone), Params: s.resolved.Params()}
	report, err := w.Run(context.WithValue(ctx, currentKey{}, current), s.inner)
	if result, ok := report.Result(s.inner); ok && result.State == junban.Failed {
		return result.Err // without the summary of a run that the user never sees
	}
	return err
}

// JobInfo tells a Go task about the job that runs it.
type JobInfo struct {
	Node      *Node
	Run       string    // the run's ID
	Scheduled time.Time // in the flow's time zone
	Params    map[string]string
}

type currentKey struct{}

// Current returns the job that the calling task runs in, if it runs in a flow and in this process.
func Current(ctx context.Context) (JobInfo, bool) {
	info, ok := ctx.Value(currentKey{}).(JobInfo)
	return info, ok
}

// innerHandler files what the tasks inside a Go job log under the job.
type innerHandler struct {
	slog.Handler
	root string // the ID of the task that the job names
	task string // the one that is logging
}

func (h innerHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	var kept []slog.Attr
	for _, attr := range attrs {
		switch {
		case attr.Key == "task" && h.task == "":
			h.task = attr.Value.String()
		case attr.Key != "attempt":
			kept = append(kept, attr)
		}
	}
	h.Handler = h.Handler.WithAttrs(kept)
	return h
}

func (h innerHandler) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}

// Handle turns the engine's records into ordinary lines of the job's log, less those that the job's own repeat.
func (h innerHandler) Handle(ctx context.Context, record slog.Record) error {
	line := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	if h.task != h.root {
		line.Message = h.task + ": " + line.Message
	}
	fromEngine, repeated := junban.FromEngine(ctx), false
	record.Attrs(func(attr slog.Attr) bool {
		if fromEngine && attr.Key == "event" {
			repeated = attr.Value.String() == "ended" || h.task == h.root && attr.Value.String() != "retrying" && attr.Value.String() != "waiting"
		} else {
			line.AddAttrs(attr)
		}
		return true
	})
	if repeated {
		return nil
	}
	if fromEngine {
		ctx = context.Background()
	}
	return h.Handler.Handle(ctx, line)
}
