package proc

import (
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A command is quick if it exits within this time of its start.
const quick = 3 * time.Millisecond

var (
	awaited      atomic.Int32 // commands
	lastWasQuick atomic.Bool
)

// wait is cmd.Wait. When a system call blocks, Go hands its processor to another thread, and then polls every 20 µs
// for more such calls. That is a twentieth of a quick command's cost. So while commands are quick, and there is a
// processor for each, wait first keeps its own for a moment, as a task that computes would. Preemption ends that.
func wait(cmd *exec.Cmd) error {
	began, commands := time.Now(), awaited.Add(1)
	defer awaited.Add(-1)
	if lastWasQuick.Load() && int(commands) <= runtime.GOMAXPROCS(0) {
		_ = cmd.Process.WithHandle(func(pidfd uintptr) { // before Linux 5.4 there is none
			exit, limit := unix.PollFd{Fd: int32(pidfd), Events: unix.POLLIN}, unix.NsecToTimespec(int64(quick))
			_, _, _ = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&exit)), 1, uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
		})
		lastWasQuick.Store(time.Since(began) < quick) // now, since a slow one may not end for hours
	}
	err := cmd.Wait()
	lastWasQuick.Store(time.Since(began) < quick)
	return err
}
