package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ownProc reports whether /proc is there, and numbers processes as this one does.
var ownProc = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
})

// systemName differs between hosts, boots and PID namespaces. A new namespace may get
// the number of one that has gone, but its first process started later.
func systemName() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	first, _ := findProcess(1)
	return fmt.Sprint(string(boot), namespace, first.started)
}

func processIDs() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// The fields of /proc/PID/stat, counted from the end of the command's name.
const (
	stateField   = 0
	parentField  = 1
	groupField   = 2
	sessionField = 3
	threadsField = 17
	startedField = 19
	statusField  = 49
)

func findProcess(pid int) (process, bool) {
	if !ownProc() {
		return process{}, false
	}
	// Not os.ReadFile: this is done for every command, and that takes three times the system calls.
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/stat", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return process{}, false
	}
	defer syscall.Close(fd)
	var buffer [1024]byte
	n, _ := syscall.Read(fd, buffer[:])
	stat := buffer[:max(n, 0)]
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startedField {
		return process{}, false
	}
	p := process{pid: pid, dead: fields[stateField] == "Z" && fields[threadsField] == "1"} // a zombie's other threads may live
	p.parent, _ = strconv.Atoi(fields[parentField])
	p.group, _ = strconv.Atoi(fields[groupField])
	p.session, _ = strconv.Atoi(fields[sessionField])
	p.started, _ = strconv.ParseUint(fields[startedField], 10, 64)
	if fields[stateField] == "T" {
		if p.stoppedBy = childStoppedBy(pid); p.stoppedBy == 0 && len(fields) > statusField {
			status, _ := strconv.Atoi(fields[statusField])
			p.stoppedBy = syscall.Signal(status)
		}
	}
	return p, true
}

// childStoppedBy asks as a parent, who is told even of a set-user-ID program such as sudo.
func childStoppedBy(pid int) syscall.Signal {
	var info unix.Siginfo
	if unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
		return 0
	}
	type childInfo struct { // siginfo_t for SIGCHLD, whose fields package unix does not name
		_      [3]int32
		_      [0]uintptr
		_, _   int32
		status int32
	}
	return syscall.Signal((*childInfo)(unsafe.Pointer(&info)).status)
}

// environment is what a process started with, or nothing if it is another user's.
func environment(pid int) []string {
	env, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return strings.Split(string(env), "\x00")
}
