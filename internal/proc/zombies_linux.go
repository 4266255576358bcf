package proc

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
)

// onlyZombies reports whether all that is left of a group is dead. In a
// container with no init, nothing ever reaps an orphan.
func onlyZombies(group int) bool {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	zombies := 0
	for _, path := range stats {
		// The fields after the command's name are its state, parent and group.
		stat, _ := os.ReadFile(path)
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) <= threadsField || string(fields[2]) != strconv.Itoa(group) {
			continue
		}
		if fields[0][0] != 'Z' || string(fields[threadsField]) != "1" { // a zombie's other threads may live
			return false
		}
		zombies++
	}
	return zombies > 0
}

const threadsField = 17
