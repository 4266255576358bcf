package cli

import (
	"os"
	"os/signal"
	"runtime"

	"golang.org/x/sys/unix"
)

// The first process of a container inherits every orphan, and must wait for them. Waiting for any child would take exit
// statuses from os/exec. But Linux gives orphans to the first thread, and a child to the thread that started it. So the
// first thread starts nothing, and waits only for its own.

func init() {
	if os.Getpid() == 1 {
		runtime.LockOSThread() // keeps main on the first thread, and all else off it
	}
}

// reapingOrphans returns what run does.
func reapingOrphans(run func() int) int {
	if unix.Gettid() != 1 {
		return run()
	}
	exits, status := make(chan os.Signal, 1), make(chan int)
	signal.Notify(exits, unix.SIGCHLD)
	go func() { status <- run() }()
	for {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG|unix.WNOTHREAD, nil); pid > 0 {
			continue
		}
		select {
		case <-exits:
		case s := <-status:
			return s
		}
	}
}
