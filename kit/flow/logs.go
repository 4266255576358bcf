package flow

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/junban/junban"
)

// Log is the file that holds what one attempt at a job printed.
type Log struct {
	Start   int // which start of the run, as in RunInfo.Starts
	Attempt int
	File    string
}

// Logs lists the logs of a job in a run of the flow in file, oldest first. An attempt that printed nothing has none.
func Logs(file, runID string, job []string) ([]Log, error) {
	if _, ok := runNumber(runID); !ok {
		return nil, fmt.Errorf("%q is not a run's ID", runID)
	}
	dir := stateOf(file).path("runs", runID, "logs")
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	stem := logStem(JobName(job))
	var logs []Log
	for _, entry := range entries {
		if numbers, ok := strings.CutPrefix(entry.Name(), stem); ok {
			log := Log{File: filepath.Join(dir, entry.Name())}
			if _, err := fmt.Sscanf(numbers, logSuffix, &log.Start, &log.Attempt); err == nil {
				logs = append(logs, log)
			}
		}
	}
	slices.SortFunc(logs, func(a, b Log) int { return cmp.Or(a.Start-b.Start, a.Attempt-b.Attempt) })
	return logs, err
}

const logSuffix = ".%d.%d.log"

func (r *Run) logPath(stem string, attempt int) string {
	return r.state.path("runs", r.ID, "logs", stem+fmt.Sprintf(logSuffix, r.Starts, attempt))
}

// logStem is readable, safe on every file system, and differs for names that differ only in case.
func logStem(name string) string {
	readable := []rune(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, name))
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", string(readable[:min(len(readable), 40)]), sum[:6])
}

const (
	burstBytes = 64 << 10
	burstDelay = 10 * time.Millisecond
)

// attemptLog is the log of a job's attempt in progress. Its file is made at the first line, which is written at once.
// Later lines are held for a moment, since a write for each would slow the job down.
type attemptLog struct {
	mu      sync.Mutex
	path    string // empty between attempts
	file    *os.File
	err     error
	pending []byte
	burst   *time.Timer // set while a flush is due
}

// during keeps what is logged while work runs. A log that cannot be written is warned of, and fails no work.
func (l *attemptLog) during(ctx context.Context, path string, work func() error) error {
	l.mu.Lock()
	l.path, l.file, l.err = path, nil, nil
	l.mu.Unlock()
	defer func() {
		if err := l.close(); err != nil {
			junban.Log(ctx).Warn("the output could not be kept", "error", err)
		}
	}()
	return work()
}

func (l *attemptLog) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.burst != nil {
		l.burst.Stop()
	}
	l.flush()
	if l.path, l.pending, l.burst = "", nil, nil; l.file != nil {
		return errors.Join(l.err, l.file.Close())
	}
	return l.err
}

func (l *attemptLog) write(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.path == "" {
		return
	}
	l.pending = append(append(l.pending, line...), '\n')
	if l.file == nil || len(l.pending) > burstBytes {
		l.flush()
	} else if l.burst == nil {
		l.burst = time.AfterFunc(burstDelay, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.burst = nil
			l.flush()
		})
	}
}

func (l *attemptLog) flush() {
	if len(l.pending) == 0 {
		return
	}
	if l.file == nil && l.err == nil {
		l.file, l.err = os.Create(l.path)
	}
	if l.err == nil {
		_, l.err = l.file.Write(l.pending)
	}
	l.pending = l.pending[:0]
}

// logRouter is a slog.Handler that copies what each job logs to its attempt's file, and passes everything on.
type logRouter struct {
	next slog.Handler
	byID map[string]*attemptLog
	log  *attemptLog // once the task attribute has named it
}

func newLogRouter(next *slog.Logger, steps map[string]*step) *logRouter {
	router := &logRouter{next: slog.DiscardHandler, byID: make(map[string]*attemptLog, len(steps))}
	if next != nil {
		router.next = next.Handler()
	}
	for id, s := range steps {
		router.byID[id] = &s.log
	}
	return router
}

// add makes a log for a hook. No job is running by then.
func (h *logRouter) add(id string) *attemptLog {
	h.byID[id] = new(attemptLog)
	return h.byID[id]
}

func (h *logRouter) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || h.next.Enabled(ctx, level)
}

func (h *logRouter) WithAttrs(attrs []slog.Attr) slog.Handler {
	bound := &logRouter{h.next.WithAttrs(attrs), h.byID, h.log}
	for _, attr := range attrs {
		if attr.Key == "task" && bound.log == nil {
			bound.log = h.byID[attr.Value.String()]
		}
	}
	return bound
}

func (h *logRouter) WithGroup(name string) slog.Handler {
	return &logRouter{h.next.WithGroup(name), h.byID, h.log}
}

func (h *logRouter) Handle(ctx context.Context, record slog.Record) error {
	if h.log != nil {
		line, fromEngine := record.Message, false
		record.Attrs(func(attr slog.Attr) bool {
			if fromEngine = attr.Key == "event"; attr.Key != "stream" {
				line += " " + attr.String()
			}
			return !fromEngine
		})
		if !fromEngine {
			h.log.write(line)
		}
	}
	if !h.next.Enabled(ctx, record.Level) {
		return nil
	}
	return h.next.Handle(ctx, record)
}
