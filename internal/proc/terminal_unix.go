//go:build unix

package proc

import (
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A command's group is in the background of the engine's terminal. So Ctrl-Z does not
// reach it, and the system stops it if it reads from the terminal or changes its modes.
// A session of its own would avoid the second, but sudo would then forget a `sudo -v`.

var (
	starting sync.RWMutex // held to read while a command starts, and to write while commands are suspended
	running  sync.Map     // the groups of the commands in progress
)

// Suspend stops every command in progress, and lets none start, until resume is called.
func Suspend() (resume func()) {
	starting.Lock()
	stopped := map[int]bool{}
	for more := true; more; { // a process may make a group just before it stops
		more = false
		for id := range runningGroups() {
			if !stopped[id] {
				stopped[id] = true
				more = group{id: id}.signal(syscall.SIGSTOP) || more
			}
		}
	}
	return sync.OnceFunc(func() {
		maps.Copy(stopped, runningGroups())
		for id := range stopped {
			group{id: id}.signal(syscall.SIGCONT)
		}
		starting.Unlock()
	})
}

func runningGroups() map[int]bool {
	groups, processes := map[int]bool{}, sessionTree()
	for leader := range running.Range {
		groups[leader.(int)] = true
		for _, p := range processes.command(leader.(int)) {
			groups[p.group] = true
		}
	}
	return groups
}

var hasTerminal = sync.OnceValue(func() bool {
	terminal, err := os.OpenFile("/dev/tty", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		terminal.Close()
	}
	return err == nil
})

const promptPoll = time.Second

// watchForPrompt calls end if the terminal stops a process of the command, which nothing
// would continue. It polls, since only a parent is told of a stop.
func (g group) watchForPrompt(end func()) (stop func() (prompted bool)) {
	if !hasTerminal() {
		return func() bool { return false }
	}
	var prompted atomic.Bool
	done := make(chan struct{})
	first := time.AfterFunc(promptPoll, func() {
		for !slices.ContainsFunc(recentTree().command(g.id), stoppedByTerminal) {
			select {
			case <-done:
				return
			case <-time.After(promptPoll):
			}
		}
		prompted.Store(true)
		end()
	})
	return func() bool {
		first.Stop()
		close(done)
		return prompted.Load()
	}
}

func stoppedByTerminal(p process) bool {
	return p.stoppedBy == syscall.SIGTTIN || p.stoppedBy == syscall.SIGTTOU
}

var recent struct {
	sync.Mutex
	tree tree
	read time.Time
}

// recentTree lets all commands share one reading of the system's processes.
func recentTree() tree {
	recent.Lock()
	defer recent.Unlock()
	if time.Since(recent.read).Abs() >= promptPoll {
		recent.tree, recent.read = sessionTree(), time.Now()
	}
	return recent.tree
}
