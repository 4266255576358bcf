package proc

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

// pipes copies a command's output. exec.Cmd could, but its Wait would then not
// return while a stray grandchild kept a pipe open.
type pipes struct {
	readers []func() *os.File
	lent    []*os.File // the command's ends
	copiers []copier
	copied  chan error
}

// A copier starts a moment after its command. One that is over by then is read
// by the caller, which saves a quick command two wake-ups of other threads.
type copier struct {
	copy  func()
	timer *time.Timer
}

const (
	copyDelay    = 5 * time.Millisecond
	lastReadWait = 100 * time.Millisecond
	largestPipe  = 1 << 20
)

func (p *pipes) attach(cmd *exec.Cmd) error {
	p.copied = make(chan error, 2)
	shared := sameWriter(cmd.Stdout, cmd.Stderr)
	for _, stream := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		to := *stream
		if _, isFile := to.(*os.File); isFile || to == nil {
			continue
		}
		r, w, err := outputPipe()
		if err != nil {
			return err
		}
		p.readers, p.lent, *stream = append(p.readers, r), append(p.lent, w), w
		c := copier{copy: func() { p.copied <- drain(to, r()) }}
		c.timer = time.AfterFunc(copyDelay, c.copy)
		p.copiers = append(p.copiers, c)
		if shared {
			cmd.Stderr = w
		}
	}
	return nil
}

func sameWriter(a, b io.Writer) (same bool) {
	defer func() { _ = recover() }() // writers that cannot be compared differ
	return a == b
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func drain(to io.Writer, r *os.File) error {
	defer r.Close() // so that a command whose writer has failed does not block
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	_, err := io.CopyBuffer(to, struct{ io.Reader }{r}, buffer[:])
	if errors.Is(err, os.ErrDeadlineExceeded) && r.SetReadDeadline(time.Now().Add(lastReadWait)) == nil {
		// The time may have gone on a slow writer, with the command's last words still in the pipe.
		rest := make([]byte, largestPipe)
		if n, _ := r.Read(rest); n > 0 {
			_, _ = to.Write(rest[:n]) // the command has failed already
		}
	}
	return err
}

func (p *pipes) started() {
	for _, w := range p.lent {
		w.Close()
	}
	p.lent = nil
}

// giveUp stops the copying soon, in case a process that left the group holds a pipe.
func (p *pipes) giveUp() {
	for _, reader := range p.readers {
		if r := reader(); r.SetReadDeadline(time.Now().Add(time.Second)) != nil && runtime.GOOS == "windows" { // whose pipes have none
			time.AfterFunc(time.Second, func() { r.Close() })
		}
	}
}

func (p *pipes) wait(delay time.Duration) (err error) {
	if delay > 0 {
		defer time.AfterFunc(delay, p.closeReaders).Stop()
	}
	for _, c := range p.copiers {
		if c.timer.Stop() {
			c.copy()
		}
	}
	for range p.copiers {
		if copyErr := <-p.copied; errors.Is(copyErr, os.ErrClosed) {
			err = exec.ErrWaitDelay
		} else if copyErr != nil {
			err = copyErr
		}
	}
	return err
}

func (p *pipes) closeReaders() {
	for _, reader := range p.readers {
		reader().Close()
	}
}

func (p *pipes) close() {
	for _, c := range p.copiers {
		c.timer.Stop()
	}
	p.started()
	p.closeReaders()
}

// copyInput copies a Stdin that is not a file. exec.Cmd could, but its Wait would then
// not return while a Read is blocked. A failed Read is sent before the input ends.
func (p *pipes) copyInput(cmd *exec.Cmd) (<-chan error, error) {
	from := cmd.Stdin
	if _, isFile := from.(*os.File); isFile || from == nil {
		return nil, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Stdin, p.lent = r, append(p.lent, r)
	unread := make(chan error, 1)
	go func() {
		defer w.Close()
		_, err := io.Copy(struct{ io.Writer }{w}, from)
		if failure, _ := errors.AsType[*fs.PathError](err); err != nil && (failure == nil || failure.Path != w.Name()) {
			unread <- err // and not that the command has stopped reading
		}
	}()
	return unread, nil
}
