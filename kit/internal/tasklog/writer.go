package tasklog

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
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
	size    int64 // of the file, with what is pending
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
	l.path, l.pending, l.burst, l.file, l.err, l.size = "", nil, nil, nil, nil, 0
	return err
}

// write adds text and a line break to the file. It reports false if that is closed, or cannot be written.
func (l *Writer) write(text string) (Place, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := l.file == nil
	if l.path != "" && first && l.err == nil {
		l.err = l.openLocked()
	}
	if l.path == "" || l.err != nil {
		return Place{}, false
	}
	place := Place{Writer: l, Path: l.path, Offset: l.size, Text: text}
	l.pending, l.size = append(append(l.pending, text...), '\n'), l.size+int64(len(text))+1
	if first || len(l.pending) > burstBytes {
		l.flushLocked()
	} else if l.burst == nil {
		l.burst = time.AfterFunc(burstDelay, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.burst = nil
			l.flushLocked()
		})
	}
	return place, l.err == nil
}

// Flush writes the lines that are being held. End reports a failure.
func (l *Writer) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flushLocked()
}

func (l *Writer) flushLocked() {
	if len(l.pending) > 0 && l.err == nil {
		_, l.err = l.file.Write(l.pending)
	}
	l.pending = l.pending[:0]
}

func (l *Writer) openLocked() (err error) {
	if l.file, err = flowstate.Create(l.path, os.O_WRONLY|os.O_APPEND); err != nil {
		return err
	}
	l.size, err = l.file.Seek(0, io.SeekEnd)
	return err
}
