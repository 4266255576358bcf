// Package proc runs a command together with all that it starts. Start at Run, in proc.go.
package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"
)

// Grace is how long a process group has to end when asked, before it is killed.
const Grace = 3 * time.Second

var errPrompt = errors.New("it asked for input on the terminal, which a task's command cannot use; " +
	"sign in before the run (sudo -v, ssh-add), or pass the answer in another way")

// NotesOffset is where Run's notes begin in a lock file. The bytes before it are the caller's.
const NotesOffset = 21

type lockKey struct{}

// WithLock gives Run one more lock.
func WithLock(ctx context.Context, lock *os.File) context.Context {
	return context.WithValue(ctx, lockKey{}, lock)
}

type graceKey struct{}

// WithGrace gives Run another time than Grace between TERM and KILL.
func WithGrace(ctx context.Context, grace time.Duration) context.Context {
	return context.WithValue(ctx, graceKey{}, grace)
}

func graceOf(ctx context.Context) time.Duration {
	if grace, ok := ctx.Value(graceKey{}).(time.Duration); ok {
		return grace
	}
	return Grace
}

// Outlives reports whether a process still lives of a command that did not end under its
// engine. The notes are all that a lock file holds from NotesOffset on.
func Outlives(notes []byte) bool { return len(Orphans(notes)) > 0 }

// Run runs cmd in a process group of its own, and waits until it has exited and
// its output has ended. If it fails, prompts on the terminal, or ctx is done, the
// whole group is ended. It calls lingers if the output outlasts the command by Grace.
//
// Its processes inherit locks, where the system can do that. Some do not, such
// as those of Python's subprocess, so each lock file also gets a note for Outlives,
// which whoever takes the lock next must ask before running a command with it.
func Run(ctx context.Context, cmd *exec.Cmd, locks []*os.File, lingers func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if lock, ok := ctx.Value(lockKey{}).(*os.File); ok {
		locks = append([]*os.File{lock}, locks...)
	}
	var out pipes
	defer out.close()
	if err := out.attach(cmd); err != nil {
		return err
	}
	unread, err := out.copyInput(cmd)
	if err != nil {
		return err
	}
	var g group
	started := make(chan struct{})
	end := sync.OnceFunc(func() {
		<-started
		g.end(graceOf(ctx))
		out.giveUp()
	})
	if cmd.Cancel != nil { // exec.CommandContext would kill the leader at once, and only the leader
		cmd.Cancel = func() error { end(); return nil }
	}
	g, err = start(cmd, locks)
	close(started)
	if out.started(); err != nil {
		return err
	}
	defer g.close()

	stop, stopWatching := context.AfterFunc(ctx, end), g.watchForPrompt(end)
	if err = wait(cmd); err != nil {
		end()
	}
	notice := time.AfterFunc(Grace, lingers)
	outputErr := out.wait(cmd.WaitDelay)
	notice.Stop()
	switch prompted := stopWatching(); {
	case !stop():
		end() // waits for the call in progress
		return ctx.Err()
	case prompted:
		end()
		return errPrompt
	case err != nil:
		return err
	}
	select {
	case err := <-unread:
		return fmt.Errorf("reading its input: %w", err)
	default:
		return outputErr
	}
}
