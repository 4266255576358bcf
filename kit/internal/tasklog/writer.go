package tasklog

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/junban/junban"
)

const (
	burstBytes = 64 << 10
	burstDelay = 10 * time.Millisecond
)

// Writer is the log of a task's attempt in progress. Its file is made at the first line, which is written at once.
// Later lines are held for a moment, since a write for each would slow the task down.
type Writer struct {
	mu      sync.Mutex
	path    string // empty between attempts
	file    *os.File
	err     error
	pending []byte
	burst   *time.Timer // set while a flush is due
}

// Begin ends any earlier attempt's log, and keeps what is logged from now on in the file at path.
func (l *Writer) Begin(ctx context.Context, path string) {
	l.End(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.path = path
}

// End closes the log. One that could not be written is warned of, and fails no work.
func (l *Writer) End(ctx context.Context) {
	if err := l.close(); err != nil {
		junban.Log(ctx).Warn("the output could not be kept", "error", err)
	}
}

func (l *Writer) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.burst != nil {
		l.burst.Stop()
	}
	l.flushLocked()
	err := l.err
	if l.file != nil {
		err = errors.Join(err, l.file.Close())
	}
	l.path, l.pending, l.burst, l.file, l.err = "", nil, nil, nil, nil
	return err
}

func (l *Writer) write(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.path == "" {
		return
	}
	l.pending = append(append(l.pending, line...), '\n')
	if l.file == nil || len(l.pending) > burstBytes {
		l.flushLocked()
	} else if l.burst == nil {
		l.burst = time.AfterFunc(burstDelay, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.burst = nil
			l.flushLocked()
		})
	}
}

func (l *Writer) flushLocked() {
	if len(l.pending) == 0 {
		return
	}
	if l.file == nil && l.err == nil {
		l.file, l.err = create(l.path)
	}
	if l.err == nil {
		_, l.err = l.file.Write(l.pending)
	}
	l.pending = l.pending[:0]
}

// create also makes the directory, which a task may have deleted. A log may hold secrets, so it is its owner's alone.
func create(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}
