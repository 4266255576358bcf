package secret

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/junban/junban"
)

// Logger masks what tasks log. The engine's own lines, and the ID by which it names a task, pass as they are, since
// handlers go by those; the errors in them have been through the Workflow's WrapError.
func (s *Set) Logger(next *slog.Logger) *slog.Logger {
	if s == nil {
		return next
	}
	return slog.New(handler{set: s, Handler: next.Handler()})
}

type handler struct {
	slog.Handler
	set   *Set
	named bool // the engine has named the task
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	if !h.named && len(attrs) > 0 && attrs[0].Key == "task" {
		return handler{h.Handler.WithAttrs(attrs), h.set, true}
	}
	return handler{h.Handler.WithAttrs(h.masked(attrs)), h.set, h.named}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(h.set.Mask(name)), h.set, h.named}
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	if junban.FromEngine(ctx) {
		return h.Handler.Handle(ctx, record)
	}
	masked := slog.NewRecord(record.Time, record.Level, h.set.Mask(record.Message), record.PC)
	for attr := range record.Attrs {
		if attr.Key != "stream" || attr.Value.String() != "output" && attr.Value.String() != "stdout" && attr.Value.String() != "stderr" {
			attr = h.masked([]slog.Attr{attr})[0]
		}
		masked.AddAttrs(attr)
	}
	return h.Handler.Handle(ctx, masked)
}

func (h handler) masked(attrs []slog.Attr) []slog.Attr {
	all := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		value := attr.Value.Resolve()
		if value.Kind() == slog.KindGroup {
			value = slog.GroupValue(h.masked(value.Group())...)
		} else if text := textOf(value); value.Kind() == slog.KindAny || h.set.In(text) != "" {
			value = slog.StringValue(h.set.Mask(text)) // as text, since a handler might follow a pointer in it
		}
		all[i] = slog.Attr{Key: h.set.Mask(attr.Key), Value: value}
	}
	return all
}

func textOf(value slog.Value) string {
	if data, ok := value.Any().([]byte); ok {
		return string(data)
	}
	return fmt.Sprintf("%+v", value.Any())
}
