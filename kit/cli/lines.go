package cli

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/junban/junban"
)

// display shows the log of w's run on standard error, above a bar if that is a terminal. Give stop the run's error.
func (p *program) display(ctx context.Context, w *junban.Workflow, name func(taskID string) string, workers int) (stop func(error)) {
	lines := &logLines{name: name, palette: paletteFor(p.Stderr), quiet: p.options.quiet, started: map[string]time.Time{}}
	out, closeBar := p.Stderr, func() {}
	if isTerminal(p.Stderr) && !p.options.quiet {
		progress := newProgress(name, workers, w.Estimate)
		bar := newBar(p.Stderr, progress, lines.palette, &p.suspensions)
		out, closeBar, lines.brief, w.Observer = bar, bar.close, true, junban.Observers{progress, w.Observer}
	}
	lines.out = newBacklog(out, p.hurried)
	var handler slog.Handler = lineHandler{lines: lines}
	if w.Logger != nil {
		handler = slog.NewMultiHandler(handler, w.Logger.Handler())
	}
	w.Logger = slog.New(handler)
	stopSaying := context.AfterFunc(ctx, func() { lines.say("stopping; press Ctrl-C again to exit at once") })
	return func(err error) {
		stopSaying()
		if errors.Is(err, context.DeadlineExceeded) {
			p.hurry()
		}
		lines.out.close()
		closeBar()
	}
}

// logLines prints a run's log, a line for each record.
type logLines struct {
	name    func(taskID string) string
	palette palette
	quiet   bool // only warnings and errors
	brief   bool // there is a bar, which tells what starts and ends
	out     *backlog

	mu      sync.Mutex
	started map[string]time.Time
	second  int64 // of the last line
	clock   string
}

func (l *logLines) say(text string) { l.print(time.Now(), l.palette.paint(yellow, text)) }

func (l *logLines) print(at time.Time, text string) {
	line := make([]byte, 0, 256)
	if !l.brief {
		line = append(line, l.clockAt(at)...)
	}
	_, _ = l.out.Write(append(append(line, text...), '\n')) // a backlog has no errors
}

// clockAt formats a second only once, since that takes longer than the rest of a line does.
func (l *logLines) clockAt(at time.Time) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at.Unix() != l.second {
		l.second, l.clock = at.Unix(), at.Format(time.TimeOnly+" ")
	}
	return l.clock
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
	fromEngine          bool // a task may log an "event" too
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
	case key == "event" && h.fromEngine:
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

func (h lineHandler) Handle(ctx context.Context, record slog.Record) error {
	h.fromEngine = junban.FromEngine(ctx)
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
