//go:build unix

package proc

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

type group struct {
	id    int
	noted noted
}

// firstLock is the descriptor of the first lock: scripts redirect those below 10.
const firstLock = 10

// start sets no parent-death signal, which would reach only the leader.
func start(cmd *exec.Cmd, locks []*os.File) (group, error) {
	var attr syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attr = *cmd.SysProcAttr
	}
	if !attr.Setsid { // which makes a group already
		attr.Setpgid, attr.Pgid = true, 0
	}
	cmd.SysProcAttr = &attr
	var g group
	var err error
	if len(locks) > 0 {
		closed := make([]*os.File, max(0, firstLock-3-len(cmd.ExtraFiles)))
		cmd.ExtraFiles = slices.Concat(cmd.ExtraFiles, closed, locks)
		err = g.noted.begin(cmd, locks)
	}
	starting.RLock()
	defer starting.RUnlock()
	before := processClock()
	if err == nil {
		err = spawn(cmd)
	}
	if err != nil {
		g.close()
		return group{}, err
	}
	g.id = cmd.Process.Pid
	running.Store(g.id, nil)
	if len(locks) > 0 {
		if leader, ok := findLeader(g.id, before); ok {
			g.noted.setLeader(leader)
		}
	}
	return g, nil
}

func (g group) end(grace time.Duration) {
	if g.signal(syscall.SIGTERM) && g.signal(syscall.SIGCONT) && !g.await(grace) && g.signal(syscall.SIGKILL) {
		g.await(Grace / 10) // not for ever: a zombie that nobody reaps stays in its group
	}
}

func (g group) signal(s syscall.Signal) (anyLeft bool) { return syscall.Kill(-g.id, s) == nil }

const slowPoll = 16 * time.Millisecond

// await polls, since only a parent can wait for a process.
func (g group) await(limit time.Duration) (empty bool) {
	deadline := time.Now().Add(limit)
	for wait := time.Millisecond; g.signal(0) && (wait < slowPoll || !onlyZombies(g.id)); wait = min(2*wait, slowPoll) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(wait)
	}
	return true
}

func (g group) close() {
	running.Delete(g.id)
	g.noted.erase()
}
