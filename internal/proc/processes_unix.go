//go:build unix

package proc

import (
	"os"
	"syscall"
)

// A process is a row of the system's table of them.
type process struct {
	pid, parent, group, session int
	started                     uint64         // in the system's own unit
	dead                        bool           // a zombie
	stoppedBy                   syscall.Signal // 0 if it is not stopped, or the system does not tell why
}

// A tree is the live processes of this one's session, by parent.
type tree map[int][]process

func sessionTree() tree {
	self, _ := findProcess(os.Getpid())
	t := tree{}
	for p := range liveProcesses {
		if p.session == self.session {
			t[p.parent] = append(t[p.parent], p)
		}
	}
	return t
}

// command returns a command's leader and all below it. Some may have a group of their own, as timeout(1) does.
func (t tree) command(leader int) (found []process) {
	for _, p := range t[os.Getpid()] {
		if p.pid == leader || p.group == leader { // the first process of a container adopts orphans
			found = append(found, p)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, t[found[i].pid]...)
	}
	return found
}

// liveProcesses yields every process that lives. One that ends while they are read may
// have started another first, so then they are listed again.
func liveProcesses(yield func(process) bool) {
	const maxListings = 100
	seen := map[int]bool{}
	for again, listings := true, 0; again && listings < maxListings; listings++ {
		again = false
		for _, pid := range processIDs() {
			if seen[pid] {
				continue
			}
			seen[pid] = true
			if p, ok := findProcess(pid); !ok || p.dead {
				again = true
			} else if !yield(p) {
				return
			}
		}
	}
}

// onlyZombies reports whether all that is left of a group is dead. In a
// container with no init, nothing ever reaps an orphan.
func onlyZombies(group int) bool {
	zombies := 0
	for _, pid := range processIDs() {
		if p, ok := findProcess(pid); ok && p.group == group {
			if !p.dead {
				return false
			}
			zombies++
		}
	}
	return zombies > 0
}
