package tasklog

import (
	"context"
	"log/slog"

	"github.com/junban/junban"
)

// Router is a slog.Handler that copies what each task logs to its Writer, and passes everything on.
type Router struct {
	next    slog.Handler
	writers func(taskID string) *Writer

	named  bool    // the engine has named the task; a task may log attributes of the same names too
	number bool    // and the attempt
	writer *Writer // nil for a task that has none
	group  string  // the open groups, each with a dot after it
	attrs  string  // those that the task has bound, as text
}

// NewRouter passes records on to next, which may be nil. writers returns nil for a task that keeps no log.
func NewRouter(next *slog.Logger, writers func(taskID string) *Writer) Router {
	if next == nil {
		return Router{next: slog.DiscardHandler, writers: writers}
	}
	return Router{next: next.Handler(), writers: writers}
}

// Enabled is true from Info up, whatever the next handler wants.
func (h Router) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || h.next.Enabled(ctx, level)
}

// WithAttrs learns from the first task attribute whose records these are.
func (h Router) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.next = h.next.WithAttrs(attrs)
	for _, attr := range attrs {
		switch {
		case attr.Key == "task" && !h.named:
			h.named, h.writer = true, h.writers(attr.Value.String())
		case attr.Key == "attempt" && !h.number:
			h.number = true
		case h.named:
			h.attrs += h.text(attr)
		}
	}
	return h
}

// WithGroup implements slog.Handler.
func (h Router) WithGroup(name string) slog.Handler {
	if h.next = h.next.WithGroup(name); name != "" {
		h.group += name + "."
	}
	return h
}

// Handle leaves the engine's own lines out of the file.
func (h Router) Handle(ctx context.Context, record slog.Record) error {
	if h.writer != nil && !junban.FromEngine(ctx) {
		line := record.Message + h.attrs
		for attr := range record.Attrs {
			if !isStream(attr) {
				line += h.text(attr)
			}
		}
		h.writer.write(line)
	}
	if !h.next.Enabled(ctx, record.Level) {
		return nil
	}
	return h.next.Handle(ctx, record)
}

func (h Router) text(attr slog.Attr) string {
	return " " + h.group + attr.Key + "=" + attr.Value.Resolve().String()
}

// isStream reports the attribute that junban.Exec puts on a command's output.
func isStream(attr slog.Attr) bool {
	if attr.Key != "stream" {
		return false
	}
	stream := attr.Value.String()
	return stream == "output" || stream == "stdout" || stream == "stderr"
}
