//go:build unix && !linux

package proc

import "syscall"

// dieWithParent has no portable equal: the inherited locks alone cover orphans.
func dieWithParent(*syscall.SysProcAttr) {}

// onlyZombies is for Linux containers; elsewhere init reaps orphans at once.
func onlyZombies(int) bool { return false }
