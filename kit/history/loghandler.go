package history

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/junban/junban"
)

const (
	maxLineBytes  = 16 << 10 // a longer line becomes several
	maxChunkLines = 1000
	maxChunkBytes = 64 << 10
	chunkOverhead = 128 // about what a chunk takes beside its text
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
		h.add(h.group, a)
	}
	return h
}

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	if junban.FromEngine(ctx) {
		return nil // the recorder has it as an event
	}
	for a := range record.Attrs {
		h.add(h.group, a)
	}
	if record.Time.IsZero() {
		record.Time = time.Now()
	}
	line := Line{Time: record.Time.Truncate(time.Millisecond), Attempt: h.attempt, Level: record.Level.String(), Stream: h.stream}
	h.recorder.log(h.task, line, record.Message+h.attrs)
	return nil
}

// add takes only the first task and attempt for the engine's: a task may log attributes of those names too.
func (h *logHandler) add(group string, a slog.Attr) {
	key, value := group+a.Key, a.Value.Resolve()
	switch {
	case a.Equal(slog.Attr{}):
	case key == "task" && h.task == "":
		h.task = value.String()
	case key == "attempt" && h.attempt == 0 && value.Kind() == slog.KindInt64:
		h.attempt = int(value.Int64())
	case key == "stream" && h.stream == "":
		h.stream = value.String()
	case value.Kind() == slog.KindGroup:
		if a.Key != "" {
			group = key + "."
		}
		for _, member := range value.Group() {
			h.add(group, member)
		}
	default:
		text := value.String()
		if text == "" || strings.ContainsAny(text, " =\"\n") {
			text = strconv.Quote(text)
		}
		h.attrs += " " + key + "=" + text
	}
}

// logBuffer holds the lines that are not yet written.
type logBuffer struct {
	chunks []chunk
	bytes  int
	count  int64 // of all the run's lines
}

// add appends each line of text, with the other fields of like.
func (b *logBuffer) add(like Line, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		for len(line) > maxLineBytes {
			head := prefix(line, maxLineBytes)
			b.addLine(like, head)
			line = line[len(head):]
		}
		b.addLine(like, line)
	}
}

func (b *logBuffer) addLine(like Line, text string) {
	b.count++
	if len(b.chunks) == 0 || !b.chunks[len(b.chunks)-1].takes(like) {
		like.N = b.count
		b.chunks = append(b.chunks, chunk{Line: like})
		b.bytes += chunkOverhead
	}
	c := &b.chunks[len(b.chunks)-1]
	c.last, c.lines = b.count, append(append(c.lines, text...), '\n')
	b.bytes += len(text) + 1
}

func (c *chunk) takes(like Line) bool {
	like.N = c.N
	return like == c.Line && c.last-c.N+1 < maxChunkLines && len(c.lines) < maxChunkBytes
}

// prefix returns at most n bytes of s, and does not cut a character in two.
func prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for end := n; end > n-utf8.UTFMax; end-- {
		if utf8.RuneStart(s[end]) {
			return s[:end]
		}
	}
	return s[:n]
}
