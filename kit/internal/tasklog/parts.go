package tasklog

import (
	"context"
	"log/slog"

	"github.com/junban/junban"
)

// Parts is the handler for the tasks that a job needs. What they log is the job's. What the engine says of them stays
// under their own IDs, and is copied to the job's file.
type Parts struct {
	Job, Run slog.Handler // with the job's attributes, and without
	File     *Writer
	Main     string // the task that the job names, whose lines need no prefix

	task   string
	number bool // the engine has given the attempt
}

// Enabled implements slog.Handler.
func (h Parts) Enabled(ctx context.Context, level slog.Level) bool { return h.Job.Enabled(ctx, level) }

// WithAttrs keeps the engine's two attributes from the job's handler, which has its own.
func (h Parts) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.Run = h.Run.WithAttrs(attrs)
	for _, attr := range attrs {
		switch {
		case attr.Key == "task" && h.task == "":
			h.task = attr.Value.String()
		case attr.Key == "attempt" && !h.number:
			h.number = true
		default:
			h.Job = h.Job.WithAttrs([]slog.Attr{attr})
		}
	}
	return h
}

// WithGroup implements slog.Handler.
func (h Parts) WithGroup(name string) slog.Handler {
	h.Job = h.Job.WithGroup(name)
	return h
}

// Handle implements slog.Handler.
func (h Parts) Handle(ctx context.Context, record slog.Record) error {
	if !junban.FromEngine(ctx) {
		if h.task != h.Main {
			record.Message = h.task + ": " + record.Message
		}
		return h.Job.Handle(ctx, record)
	}
	if h.task != h.Main || record.Level >= slog.LevelWarn {
		line := h.task + ": " + record.Message
		for attr := range record.Attrs {
			if attr.Key == "error" {
				line += ": " + attr.Value.String()
			}
		}
		h.File.write(line)
	}
	return h.Run.Handle(ctx, record)
}
