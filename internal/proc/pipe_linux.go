package proc

import (
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// outputPipe is os.Pipe, except that the reading end joins Go's poller only when
// it is first wanted. Until then, the command's exit wakes no other thread. If its output has
// ended by then, it never joins: no read can block, and it has no deadline.
func outputPipe() (reader func() *os.File, w *os.File, err error) {
	var ends [2]int
	if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe2", err)
	}
	return sync.OnceValue(func() *os.File {
		if !hasEnded(ends[0]) {
			_ = syscall.SetNonblock(ends[0], true) // it fails only for a bad descriptor
		}
		return os.NewFile(uintptr(ends[0]), "|0")
	}), os.NewFile(uintptr(ends[1]), "|1"), nil
}

func hasEnded(pipe int) bool {
	asked := []unix.PollFd{{Fd: int32(pipe)}}
	_, err := unix.Poll(asked, 0)
	return err == nil && asked[0].Revents&unix.POLLHUP != 0
}
