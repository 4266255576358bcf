//go:build unix && !linux && !darwin

package proc

// These systems' processes are not listed, so only an inherited lock tells of them.

func systemName() string              { return "" }
func processIDs() []int               { return nil }
func findProcess(int) (process, bool) { return process{}, false }
func environment(int) []string        { return nil }
