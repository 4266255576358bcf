//go:build unix

package flowstate

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/junban/junban"
)

const jobOffset = 128 // a lock file holds the run's session, junban.Exec's note, and from here the job's name

// lockFor notes whose lock it is. The note is only for messages and for telling orphans from servers: a run is
// safe without it.
func lockFor(f *os.File, job string) error {
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return fmt.Errorf("lock %s: %w", f.Name(), err)
	}
	session, _ := unix.Getsid(0)
	_, _ = f.WriteAt(fmt.Appendf(nil, "%-*d\n%s\n", jobOffset-1, session, job), 0)
	return nil
}

// unlock frees the lock for every process that inherited it, which closing would not.
func unlock(f *os.File) { _ = unix.Flock(int(f.Fd()), unix.LOCK_UN) }

// AwaitOrphans returns when nothing is left of the commands of a run that was killed.
func (c *CommandLocks) AwaitOrphans(ctx context.Context, grace time.Duration, log *slog.Logger) error {
	entries, err := os.ReadDir(c.dir)
	for _, entry := range entries {
		if err := awaitFree(ctx, filepath.Join(c.dir, entry.Name()), grace, log); err != nil {
			return err
		}
	}
	return err
}

func awaitFree(ctx context.Context, path string, grace time.Duration, log *slog.Logger) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	var session int
	_, _ = fmt.Fscan(bufio.NewReader(f), &session)
	const poll = 50 * time.Millisecond
	for waited := time.Duration(0); ; waited += poll {
		orphans, err := junban.Orphans(f)
		if err == nil && len(orphans) == 0 {
			err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		}
		if len(orphans) == 0 && !errors.Is(err, unix.EWOULDBLOCK) {
			if err == nil {
				err = f.Truncate(0) // so that an old note never names a later process
			}
			unlock(f)
			return err
		}
		switch {
		case waited == 0:
			which := "they hold " + path
			if len(orphans) > 0 {
				which = "their IDs are " + strings.Trim(fmt.Sprint(orphans), "[]")
			}
			log.Warn("a run that was killed left processes of job " + cmp.Or(jobOf(f), "?") + "; they must end first: " + which)
			signalOrphans(orphans, session, unix.SIGTERM)
		case waited >= grace:
			signalOrphans(orphans, session, unix.SIGKILL)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(poll):
		}
	}
}

// signalOrphans spares any that left the session, which may be a server. The run then waits for it.
func signalOrphans(orphans []int, session int, signal unix.Signal) {
	for _, pid := range orphans {
		if sid, err := unix.Getsid(pid); err == nil && sid == session {
			_ = unix.Kill(pid, signal) // it may have ended meanwhile
		}
	}
}
