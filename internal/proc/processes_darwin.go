package proc

import (
	"strings"

	"golang.org/x/sys/unix"
)

// systemName differs between hosts and boots.
func systemName() string {
	boot, _ := unix.Sysctl("kern.bootsessionuuid")
	return boot
}

func processIDs() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range all {
		pids = append(pids, int(all[i].Proc.P_pid))
	}
	return pids
}

func findProcess(pid int) (process, bool) {
	const stopped, zombie = 4, 5 // SSTOP, SZOMB
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	session, _ := unix.Getsid(pid)
	p := process{
		pid: pid, parent: int(info.Eproc.Ppid), group: int(info.Eproc.Pgid), session: session,
		started: uint64(info.Proc.P_starttime.Nano()), dead: info.Proc.P_stat == zombie,
	}
	if info.Proc.P_stat == stopped {
		p.stoppedBy = unix.Signal(info.Proc.P_xstat)
	}
	return p, true
}

// environment is what a process started with, after its arguments, or nothing if it is another user's.
func environment(pid int) []string {
	env, _ := unix.SysctlRaw("kern.procargs2", pid)
	return strings.Split(string(env), "\x00")
}
