package junban

import (
	"context"
	"io"
	"math"
	"os"

	"github.com/junban/junban/internal/proc"
)

// SuspendCommands stops every program that [Exec] is running in this process, and
// lets no other start, until resume is called. They have process groups of their
// own, so Ctrl-Z does not reach them: call this on SIGTSTP, before the process
// stops itself. On Windows it does nothing.
func SuspendCommands() (resume func()) { return proc.Suspend() }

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
