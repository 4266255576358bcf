//go:build unix

package flowstate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	lockDescriptor = 10 // scripts redirect those below it
	orphanGrace    = 3 * time.Second
)

// lendLock notes whose lock it is. The note is only for messages and for telling orphans from servers: a run is
// safe without it.
func lendLock(f *os.File, cmd *exec.Cmd, job string) error {
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return fmt.Errorf("lock %s: %w", f.Name(), err)
	}
	session, _ := unix.Getsid(0)
	_, _ = f.WriteAt(fmt.Appendf(nil, "%d %s\n", session, job), 0)
	cmd.ExtraFiles = append(make([]*os.File, lockDescriptor-3), f)
	return nil
}

// unlock frees the lock for every process that inherited it, which closing would not.
func unlock(f *os.File) { _ = unix.Flock(int(f.Fd()), unix.LOCK_UN) }

// AwaitOrphans returns when nothing is left of the commands of a run that was killed.
func (c *CommandLocks) AwaitOrphans(ctx context.Context, log *slog.Logger) error {
	entries, err := os.ReadDir(c.dir)
	for _, entry := range entries {
		if err := awaitFree(ctx, filepath.Join(c.dir, entry.Name()), log); err != nil {
			return err
		}
	}
	return err
}

func awaitFree(ctx context.Context, path string, log *slog.Logger) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	note, _ := bufio.NewReader(f).ReadString('\n')
	session, job, _ := strings.Cut(strings.TrimSpace(note), " ")
	const poll = 50 * time.Millisecond
	for waited := time.Duration(0); ; waited += poll {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			unlock(f)
			return err
		}
		switch {
		case waited == 0:
			log.Warn("a run that was killed left processes of job " + job + "; they must end first: they hold " + path)
			signalOrphans(f, session, unix.SIGTERM)
		case waited%orphanGrace == 0:
			signalOrphans(f, session, unix.SIGKILL)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(poll):
		}
	}
}

// signalOrphans ends what a cancel would have ended: the processes that inherited the lock, less any that left the
// session to be a server. It finds none where there is no /proc, and the run then waits for them.
func signalOrphans(lock *os.File, session string, signal unix.Signal) {
	locked, err := lock.Stat()
	if err != nil {
		return
	}
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/[0-9]*/fd/%d", lockDescriptor))
	for _, descriptor := range descriptors {
		pid, _ := strconv.Atoi(strings.Split(descriptor, "/")[2])
		sid, err := unix.Getsid(pid)
		if err != nil || strconv.Itoa(sid) != session || pid == os.Getpid() {
			continue
		}
		if held, err := os.Stat(descriptor); err == nil && os.SameFile(held, locked) {
			_ = unix.Kill(pid, signal) // it may have ended meanwhile
		}
	}
}
