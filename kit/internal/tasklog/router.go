package tasklog

import (
	"context"
	"log/slog"
	"strconv"
	"strings"

	"github.com/junban/junban"
)

// Router is a slog.Handler that copies what each task logs to its Writer, and passes everything on, with its Place.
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
			h.attrs += AttrText(h.group, attr)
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
				line += AttrText(h.group, attr)
			}
		}
		if place, ok := h.writer.write(line); ok {
			ctx = &placed{ctx, place}
		}
	}
	if !h.next.Enabled(ctx, record.Level) {
		return nil
	}
	return h.next.Handle(ctx, record)
}

// AttrText is an attribute as it follows a message in a log. group holds the open groups, each with a dot after it.
func AttrText(group string, attr slog.Attr) (text string) {
	switch value := attr.Value.Resolve(); {
	case attr.Equal(slog.Attr{}):
		return ""
	case value.Kind() == slog.KindGroup:
		if attr.Key != "" {
			group += attr.Key + "."
		}
		for _, member := range value.Group() {
			text += AttrText(group, member)
		}
		return text
	default:
		if text = value.String(); text == "" || strings.ContainsAny(text, " =\"\n") {
			text = strconv.Quote(text)
		}
		return " " + group + attr.Key + "=" + text
	}
}

// isStream reports the attribute that junban.Exec puts on a command's output.
func isStream(attr slog.Attr) bool {
	if attr.Key != "stream" {
		return false
	}
	stream := attr.Value.String()
	return stream == "output" || stream == "stdout" || stream == "stderr"
}
