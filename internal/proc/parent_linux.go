package proc

import "syscall"

// dieWithParent shortens the wait of the next run after this process is killed.
// Grandchildren live on, and the locks that they inherited cover them.
func dieWithParent(attr *syscall.SysProcAttr) {
	if attr.Pdeathsig == 0 {
		attr.Pdeathsig = syscall.SIGKILL
	}
}
