//go:build unix && !linux

package proc

import "syscall"

// dieWithParent has no portable equal: the inherited locks alone cover orphans.
func dieWithParent(*syscall.SysProcAttr) {}
