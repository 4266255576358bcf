package temporal

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// A logTail is the latest records of an attempt, as slog's JSON handler writes them.
type logTail struct {
	First   int               `json:"first"` // how many came before these
	Records []json.RawMessage `json:"records"`
}

// A logWindow holds, on the worker, the records that coordinators may not have
// read yet. Nothing says when they have, so records leave by age and by size.
type logWindow struct {
	mu      sync.Mutex
	tail    logTail
	written []time.Time
	size    int
}

func (w *logWindow) handler(level slog.Level) slog.Handler {
	return slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if kind := a.Value.Kind(); kind == slog.KindDuration || kind == slog.KindString && len(a.Value.String()) > maxTextBytes {
			return slog.String(a.Key, truncate(a.Value.String(), maxTextBytes))
		}
		return a
	}})
}

// Write takes one whole record.
func (w *logWindow) Write(record []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tail.Records = append(w.tail.Records, bytes.Clone(record))
	w.written = append(w.written, time.Now())
	for w.size += len(record); w.size > maxLogBytes; {
		w.dropOldest()
	}
	return len(record), nil
}

// recent returns the records that are younger than age, and forgets the others.
func (w *logWindow) recent(age time.Duration) logTail {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.written) > 0 && time.Since(w.written[0]) > age {
		w.dropOldest()
	}
	return logTail{w.tail.First, slices.Clone(w.tail.Records)}
}

func (w *logWindow) dropOldest() {
	w.size -= len(w.tail.Records[0])
	w.tail = logTail{w.tail.First + 1, w.tail.Records[1:]}
	w.written = w.written[1:]
}

// leastLevel returns the lowest level that logger takes, or nil if it is silent.
func leastLevel(ctx context.Context, logger *slog.Logger) *slog.Level {
	for level := slog.LevelDebug - 4; level <= slog.LevelError; level++ {
		if logger.Enabled(ctx, level) {
			return &level
		}
	}
	return nil
}

// A logReplay writes each remote record to the coordinator's log once.
type logReplay struct {
	logger *slog.Logger
	next   int
}

func (r *logReplay) replay(ctx context.Context, tail logTail) {
	if missed := tail.First - r.next; missed > 0 {
		r.logger.WarnContext(ctx, fmt.Sprintf("%d log records did not reach this run; the worker's own Logger has them", missed))
	}
	for i, text := range tail.Records {
		if tail.First+i < r.next {
			continue
		}
		record, err := parseRecord(text)
		if err != nil {
			record = slog.NewRecord(time.Now(), slog.LevelWarn, string(text), 0)
		}
		if r.logger.Enabled(ctx, record.Level) {
			_ = r.logger.Handler().Handle(ctx, record) // as slog.Logger does
		}
	}
	r.next = max(r.next, tail.First+len(tail.Records))
}

// parseRecord reads tokens, since a map would lose the order of the attributes.
func parseRecord(text []byte) (slog.Record, error) {
	var record slog.Record
	// Each is taken once, so that a user's attribute of the same name is kept.
	// The coordinator's logger adds its own task and attempt.
	builtIn := map[string]any{
		slog.TimeKey: &record.Time, slog.LevelKey: &record.Level, slog.MessageKey: &record.Message,
		"task": new(any), "attempt": new(any),
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if _, err := decoder.Token(); err != nil {
		return record, err
	}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return record, err
		}
		key := fmt.Sprint(token)
		if field, ok := builtIn[key]; ok {
			delete(builtIn, key)
			err = decoder.Decode(field)
		} else {
			var value any
			err = decoder.Decode(&value)
			record.AddAttrs(slog.Any(key, numeric(value)))
		}
		if err != nil {
			return record, err
		}
	}
	return record, nil
}

func numeric(value any) any {
	if number, ok := value.(json.Number); ok {
		if whole, err := number.Int64(); err == nil {
			return whole
		}
		if fraction, err := number.Float64(); err == nil {
			return fraction
		}
	}
	return value
}
