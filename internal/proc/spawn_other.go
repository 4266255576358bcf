//go:build unix && !linux

package proc

import "os/exec"

func spawn(cmd *exec.Cmd) error { return cmd.Start() }

func processClock() uint64 { return 0 }

func findLeader(pid int, _ uint64) (process, bool) { return findProcess(pid) }
