package proc

import (
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// spawn starts a command with Ctrl-Z's signal blocked. A child is in the engine's group for a
// moment; if the signal stopped it before its exec, the engine would hang in vfork, past stopping.
func spawn(cmd *exec.Cmd) error {
	if !hasTerminal() {
		return cmd.Start()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var blocked, before unix.Sigset_t
	blocked.Val[0] = 1 << (unix.SIGTSTP - 1)
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &before); err != nil {
		return err
	}
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) //nolint:errcheck // it has just worked
	return cmd.Start()
}

// processClock is the time in the unit of a process's start.
func processClock() uint64 {
	const tick = 10 * time.Millisecond
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // a clock that stays at 0 is not believed
	return uint64(now.Nano() / int64(tick))
}

// clockAgrees is set once /proc has borne out processClock, which in a sandbox it may not.
var clockAgrees atomic.Bool

// findLeader returns the session and the start of a group's leader that was spawned after processClock gave before.
// Most often the clock has not moved since, and /proc, which is slow to show a new process, need not be read.
func findLeader(pid int, before uint64) (process, bool) {
	sameTick := before > 0 && processClock() == before
	if sameTick && clockAgrees.Load() {
		session, err := unix.Getsid(pid)
		return process{pid: pid, session: session, started: before}, err == nil
	}
	leader, ok := findProcess(pid)
	if sameTick {
		clockAgrees.Store(leader.started == before)
	}
	return leader, ok
}
