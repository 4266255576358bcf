package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	lastWait = 2 * time.Second // for a reader, once the program is in a hurry
	maxWrite = 128 << 10
)

var errStalled = errors.New("nothing is reading the output")

// stream is standard output or error. It waits for its reader as any program does, so that a pager gets everything,
// but not once the program is in a hurry: after an interrupt or a timeout.
type stream struct {
	out    io.Writer
	hurry  <-chan struct{}
	broken func() // called when the reader has gone

	mu    sync.Mutex
	stuck chan struct{} // closed when the write that was given up on ends
}

func (p *program) openStreams(ctx context.Context) (release func()) {
	ctx, p.hurry = context.WithCancel(ctx)
	p.hurried = ctx.Done()
	p.Stdout = &stream{out: cmp.Or[io.Writer](p.Stdout, os.Stdout), hurry: p.hurried, broken: p.readerGone}
	p.Stderr = &stream{out: cmp.Or[io.Writer](p.Stderr, os.Stderr), hurry: p.hurried, broken: p.readerGone}
	return p.hurry
}

func (s *stream) Write(data []byte) (written int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for err == nil && written < len(data) {
		var n int
		n, err = s.writeLocked(string(data[written:min(written+maxWrite, len(data))]))
		written += n
	}
	if errors.Is(err, syscall.EPIPE) {
		s.broken()
	}
	return written, err
}

// writeLocked may leave a goroutine behind, since a write to a full pipe cannot be interrupted.
func (s *stream) writeLocked(text string) (int, error) {
	if s.stuck != nil {
		select {
		case <-s.stuck:
		default:
			return 0, errStalled
		}
	}
	var n int
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		n, err = io.WriteString(s.out, text)
	}()
	if !await(done, s.hurry) {
		s.stuck = done
		return 0, errStalled
	}
	return n, err
}

// await reports whether done came before lastWait had passed in a hurry.
func await(done, hurry <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-hurry:
	}
	select {
	case <-done:
		return true
	case <-time.After(lastWait):
		return false
	}
}

// fileOf returns the file that w writes to, or nil.
func fileOf(w io.Writer) *os.File {
	if s, ok := w.(*stream); ok {
		w = s.out
	}
	file, _ := w.(*os.File)
	return file
}
