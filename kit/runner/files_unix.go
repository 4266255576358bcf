//go:build unix

package runner

import "syscall"

// openFileLimit returns how many files the process may have open. Go has raised that to the hard limit.
func openFileLimit() int {
	limit := syscall.Rlimit{Cur: plentyOfFiles}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, plentyOfFiles))
}
