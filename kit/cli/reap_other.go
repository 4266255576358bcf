//go:build !linux

package cli

// reapingOrphans is for Linux containers; elsewhere this is never the first process.
func reapingOrphans(run func() int) int { return run() }
