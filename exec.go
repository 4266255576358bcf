package junban

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/proc"
)

// Exec runs a program as part of the running task, and returns when it has
// exited and its output has ended.
//
// Each line of its output goes to [Log], at Info and with the attribute
// "stream", unless the caller has set Stdout or Stderr. When ctx is canceled or
// the program fails, its whole process group is ended: TERM, then KILL after
// 3 s, or as [WithGrace] says. If the engine itself is killed, the program's
// processes keep the task's local outputs claimed for as long as any of them lives.
//
// The error is an [*ExecError].
func Exec(ctx context.Context, cmd *exec.Cmd) error {
	log := Log(ctx)
	var tail proc.Tail
	flush := func() {}
	capture := func(stream string) io.Writer {
		lines := &proc.Lines{Emit: func(line string) {
			if tail.Add(line); log.Enabled(ctx, slog.LevelInfo) {
				record := slog.NewRecord(time.Now(), slog.LevelInfo, line, 0) // LogAttrs would walk the stack, only to find this line
				record.AddAttrs(slog.String("stream", stream))
				_ = log.Handler().Handle(ctx, record) // as a Logger does
			}
		}}
		filter, _ := ctx.Value(filterKey{}).(func(io.Writer) io.WriteCloser)
		if flush = lines.Flush; filter == nil {
			return lines
		}
		filtered := filter(lines)
		flush = func() {
			_ = filtered.Close() // lines takes all that it is given
			lines.Flush()
		}
		return filtered
	}
	switch {
	case cmd.Stdout == nil && cmd.Stderr == nil: // one pipe keeps the two in order
		cmd.Stdout = capture("output")
		cmd.Stderr = cmd.Stdout
	case cmd.Stdout == nil:
		cmd.Stdout = capture("stdout")
	case cmd.Stderr == nil:
		cmd.Stderr = capture("stderr")
	}
	if t := TraceContextOf(ctx); t.Parent != "" {
		cmd.Env = append(cmd.Environ(), "TRACEPARENT="+t.Parent, "TRACESTATE="+t.State)
	}
	err := proc.Run(ctx, cmd, output.HolderOf(ctx).Locks(), func() {
		log.WarnContext(ctx, "the command has exited, and the task waits for a process in the background that still holds its output; to leave one running, redirect its output")
	})
	if flush(); err != nil {
		return &ExecError{Command: filepath.Base(cmd.Path), Tail: tail.String(), Err: err}
	}
	return nil
}

type filterKey struct{}

// WithOutputFilter returns a context in which what [Exec] captures goes through filter,
// before it is cut into lines: to mask secrets, say. The writer is closed when the output ends.
func WithOutputFilter(ctx context.Context, filter func(io.Writer) io.WriteCloser) context.Context {
	return context.WithValue(ctx, filterKey{}, filter)
}

// An ExecError is the failure of a program that [Exec] ran.
type ExecError struct {
	Command string // the program's name, without its arguments, which may be secret
	Tail    string // the last lines of the output that Exec captured
	Err     error  // an *exec.ExitError, the context's error, or why it did not start
}

func (e *ExecError) Error() string {
	if e.Tail == "" {
		return fmt.Sprintf("%s: %v", e.Command, e.Err)
	}
	return fmt.Sprintf("%s: %v; its last output was:\n%s", e.Command, e.Err, e.Tail)
}

// Unwrap returns Err.
func (e *ExecError) Unwrap() error { return e.Err }

// SuspendCommands stops every program that [Exec] is running in this process, and
// lets no other start, until resume is called. They have process groups of their
// own, so Ctrl-Z does not reach them: call this on SIGTSTP, before the process
// stops itself. On Windows it does nothing.
func SuspendCommands() (resume func()) { return proc.Suspend() }

// WithGrace returns a context in which [Exec] waits this long between TERM and KILL.
func WithGrace(ctx context.Context, grace time.Duration) context.Context {
	return proc.WithGrace(ctx, grace)
}

// WithCommandLock returns a context in which [Exec] treats a locked file as it does
// a task's claims: the program inherits it, and is noted in it while it runs, for
// [Orphans]. The file must be open to read and write, and not to append. After its
// first 21 bytes, each program that runs at once takes a line of 88.
func WithCommandLock(ctx context.Context, lock *os.File) context.Context {
	return proc.WithLock(ctx, lock)
}

// Orphans returns the IDs of the processes that still live of the programs noted in
// a file by [WithCommandLock]. After the engine was killed, these are the ones that
// it left at work, whether or not they inherited the lock.
func Orphans(lock *os.File) ([]int, error) {
	notes, err := io.ReadAll(io.NewSectionReader(lock, proc.NotesOffset, math.MaxInt32))
	return proc.Orphans(notes), err
}
