//go:build unix

package proc

// A process is a row of the system's table of them.
type process struct {
	pid, group, session int
	started             uint64 // in the system's own unit
	dead                bool   // a zombie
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
