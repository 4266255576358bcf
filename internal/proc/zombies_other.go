//go:build unix && !linux

package proc

// onlyZombies is for Linux containers; elsewhere init reaps orphans at once.
func onlyZombies(int) bool { return false }
