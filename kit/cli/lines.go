package cli

import (
	"context"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	flushEvery = 100 * time.Millisecond
	flushBytes = 64 << 10
)

// logLines prints a run's log, a line for each record. It writes in batches, since a write for each line would take
// longer than a small task does.
type logLines struct {
	name    func(taskID string) string
	palette palette
	quiet   bool // only warnings and errors
	brief   bool // out is a bar, which tells what starts and ends

	mu      sync.Mutex
	out     io.Writer
	pending []byte
	started map[string]time.Time
}

// writeTo starts the writing, and returns what ends it.
func (l *logLines) writeTo(out io.Writer) (stop func()) {
	l.out = out
	done := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		ticker := time.NewTicker(flushEvery)
		defer ticker.Stop()
		for last := false; !last; {
			select {
			case <-ticker.C:
			case <-done:
				last = true
			}
			l.mu.Lock()
			l.flush()
			l.mu.Unlock()
		}
	})
	return func() {
		close(done)
		writer.Wait()
	}
}

func (l *logLines) flush() {
	if len(l.pending) > 0 || l.brief {
		_, _ = l.out.Write(l.pending) // the work goes on without its log
		l.pending = l.pending[:0]
	}
}

func (l *logLines) say(text string) { l.print(time.Now(), l.palette.paint(yellow, text)) }

func (l *logLines) print(at time.Time, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.brief {
		l.pending = at.AppendFormat(l.pending, time.TimeOnly+" ")
	}
	if l.pending = append(append(l.pending, text...), '\n'); len(l.pending) > flushBytes {
		l.flush()
	}
}

// took returns how long a task has run, at an event that ends it.
func (l *logLines) took(task, event string, at time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if event == "started" {
		l.started[task] = at
		return 0
	}
	start := l.started[task]
	if event != "waiting" {
		delete(l.started, task)
	}
	return at.Sub(start)
}

// lineHandler is the slog.Handler of logLines.
type lineHandler struct {
	lines               *logLines
	task, event, stream string
	attempt             int64
	group, attrs        string
}

func (h lineHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || level >= slog.LevelInfo && !h.lines.quiet
}

func (h lineHandler) WithGroup(name string) slog.Handler {
	if name != "" {
		h.group += name + "."
	}
	return h
}

func (h lineHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.add(attr)
	}
	return h
}

func (h *lineHandler) add(attr slog.Attr) {
	switch key, value := h.group+attr.Key, attr.Value.Resolve(); {
	case key == "task" && h.task == "":
		h.task = value.String()
	case key == "attempt" && h.attempt == 0 && value.Kind() == slog.KindInt64:
		h.attempt = value.Int64()
	case key == "stream" && h.stream == "":
		h.stream = value.String()
	case key == "event" && engineEvents[value.String()]:
		h.event = value.String()
	case key == "error" && h.event != "":
		h.attrs = ": " + headline(value.Any())
	case attr.Key != "":
		text := value.String()
		if text == "" || strings.ContainsAny(text, " =\"\n") {
			text = strconv.QuoteToGraphic(text)
		}
		h.attrs += " " + key + "=" + text
	}
}

var engineEvents = map[string]bool{
	"started": true, "succeeded": true, "skipped": true, "failed": true, "retrying": true, "canceled": true, "waiting": true, "ended": true,
}

func (h lineHandler) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		h.add(attr)
	}
	l, text, separator := h.lines, record.Message, ": "
	switch {
	case h.stream != "":
		separator = " | "
	case h.event == "ended" && h.task == "", l.brief && h.event != "" && record.Level < slog.LevelWarn:
		return nil
	case h.event != "":
		text = strings.TrimPrefix(text, "task ")
		if l.brief || l.quiet {
			break
		}
		if took := l.took(h.task, h.event, record.Time); h.event == "succeeded" {
			text += " in " + roughly(took)
		} else if h.event == "started" && h.attempt > 1 {
			text += " attempt " + strconv.FormatInt(h.attempt, 10)
		}
	}
	text = strings.ReplaceAll(printable(text+h.attrs), "\n", "\n    ")
	switch {
	case record.Level >= slog.LevelError:
		text = l.palette.paint(red, text)
	case record.Level >= slog.LevelWarn:
		text = l.palette.paint(yellow, text)
	}
	if h.task != "" {
		text = l.palette.paint(dim, printable(l.name(h.task))+separator) + text
	}
	l.print(record.Time, text)
	return nil
}
