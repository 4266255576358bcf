//go:build unix

package cli

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"github.com/junban/junban"
)

// handleSuspends passes Ctrl-Z on to the commands, and then fg or bg.
func (p *process) handleSuspends() {
	group, _ := unix.Getpgid(0)
	if session, _ := unix.Getsid(0); session == group {
		return // no shell could continue this group, so the system ignores Ctrl-Z, as under `ssh -t` or `docker run -it`
	}
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, unix.SIGTSTP)
	go func() {
		for range stops {
			p.suspensions.Add(1)
			resume := junban.SuspendCommands()
			stopUntilContinued()
			select {
			case <-stops: // Ctrl-Z was pressed twice
			default:
			}
			resume()
			p.suspensions.Add(1)
		}
	}()
}

// stopUntilContinued uses STOP, since Go cannot give TSTP its usual effect back.
func stopUntilContinued() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	if unix.Kill(os.Getpid(), unix.SIGSTOP) == nil {
		<-continued
	}
}

// inForeground is also true of a terminal that is not this process's own.
func inForeground(terminal int) bool {
	foreground, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	group, _ := unix.Getpgid(0)
	return err != nil || foreground == group
}
