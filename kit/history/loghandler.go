package history

import (
	"context"
	"log/slog"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/tasklog"
)

// logHandler records what is logged at Info and above, under the task that the engine's attributes name.
type logHandler struct {
	recorder *Recorder
	task     string
	attempt  int
	stream   string
	group    string // the open groups, each with a dot after it
	attrs    string // the other attributes, as text
}

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h logHandler) WithGroup(name string) slog.Handler {
	if name != "" {
		h.group += name + "."
	}
	return h
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		h.add(a)
	}
	return h
}

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	if junban.FromEngine(ctx) {
		return nil // the recorder has it as an event
	}
	for a := range record.Attrs {
		h.add(a)
	}
	if record.Time.IsZero() {
		record.Time = time.Now()
	}
	line := Line{Time: record.Time.Truncate(time.Millisecond), Attempt: h.attempt, Level: record.Level.String(), Stream: h.stream}
	h.recorder.log(h.task, line, record.Message+h.attrs, tasklog.PlaceOf(ctx))
	return nil
}

// add takes only the first task and attempt for the engine's: a task may log attributes of those names too.
func (h *logHandler) add(a slog.Attr) {
	switch key, value := h.group+a.Key, a.Value.Resolve(); {
	case key == "task" && h.task == "":
		h.task = value.String()
	case key == "attempt" && h.attempt == 0 && value.Kind() == slog.KindInt64:
		h.attempt = int(value.Int64())
	case key == "stream" && h.stream == "":
		h.stream = value.String()
	default:
		h.attrs += tasklog.AttrText(h.group, a)
	}
}
