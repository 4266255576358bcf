package proc

import (
	"os/exec"
	"runtime"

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
