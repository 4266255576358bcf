package cli

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	flushEvery = 100 * time.Millisecond
	batchBytes = 64 << 10
	maxBacklog = 8 << 20
	stallAfter = time.Second // without a batch taken
)

// backlog takes a log's lines, and writes them in batches, since a write for each would take longer than a small task
// does. When it is full, a reader that reads slows the tasks down, and one that has stalled loses lines.
type backlog struct {
	out   io.Writer // gets a Write every flushEvery, even of nothing
	hurry <-chan struct{}

	wake, closing, done chan struct{}

	mu      sync.Mutex
	pending bytes.Buffer
	taken   chan struct{} // closed and replaced at each batch
	leftOut int           // lines, since the last in pending
}

func newBacklog(out io.Writer, hurry <-chan struct{}) *backlog {
	b := &backlog{
		out: out, hurry: hurry,
		wake: make(chan struct{}, 1), taken: make(chan struct{}), closing: make(chan struct{}), done: make(chan struct{}),
	}
	go b.writeOut()
	return b
}

// Write takes whole lines.
func (b *backlog) Write(lines []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for reads := true; reads && b.leftOut == 0 && b.pending.Len() >= maxBacklog; {
		reads = b.awaitReaderLocked()
	}
	if b.leftOut > 0 || b.pending.Len() >= maxBacklog {
		b.leftOut += bytes.Count(lines, []byte{'\n'})
	} else if b.pending.Write(lines); b.pending.Len() >= batchBytes {
		select {
		case b.wake <- struct{}{}:
		default:
		}
	}
	return len(lines), nil
}

func (b *backlog) awaitReaderLocked() (reads bool) {
	taken := b.taken
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-taken:
		return true
	case <-time.After(stallAfter):
		return false
	}
}

func (b *backlog) writeOut() {
	defer close(b.done)
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	var batch []byte
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-b.wake:
		case <-b.closing:
		}
		select { // after a slow write the ticker is always due, and must not put off the end
		case <-b.closing:
			last = true
		default:
		}
		for more := true; more; {
			batch, more = b.take(batch[:0])
			_, _ = b.out.Write(batch) // the work goes on without its log
		}
	}
}

func (b *backlog) take(batch []byte) (_ []byte, more bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.leftOut > 0 {
		fmt.Fprintf(&b.pending, "(%s left out here, while nothing was reading)\n", count(b.leftOut, "line"))
		b.leftOut = 0
	}
	size := b.pending.Len()
	if size > batchBytes {
		size = batchBytes + bytes.IndexByte(b.pending.Bytes()[batchBytes:], '\n') + 1
	}
	close(b.taken)
	b.taken = make(chan struct{})
	return append(batch, b.pending.Next(size)...), b.pending.Len() > 0
}

// close waits until all is written, or briefly if the program is in a hurry.
func (b *backlog) close() {
	close(b.closing)
	if !await(b.done, b.hurry) {
		b.mu.Lock()
		b.pending.Reset()
		b.mu.Unlock()
		<-b.done
	}
}
