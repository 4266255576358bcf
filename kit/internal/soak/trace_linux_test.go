package soak

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A traced process and its commands stop before each call that may change a file, until the test lets them go on.
// That is seccomp's user notification, of Linux 5.7, which needs no privilege.

// traceSocket is where a child sends the listener for its calls.
const traceSocket = 3

const (
	loadWord    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	jumpIfEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	jumpIfAny   = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
	answer      = unix.BPF_RET | unix.BPF_K
)

// installFilter applies a filter to every thread, and returns its listener if the flags ask for one.
func installFilter(filter []unix.SockFilter, flags uintptr) (listener int, _ error) {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread() // both calls concern the calling thread, and the second copies them to the others
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	flags |= unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("installing a seccomp filter: %w", errno)
	}
	return int(fd), nil
}

func submitToTracing() error {
	const thirdArgument = 32
	notify := unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_USER_NOTIF}
	filter := []unix.SockFilter{{Code: loadWord}} // the call's number
	for _, call := range []uint32{
		unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_FTRUNCATE, unix.SYS_FSYNC, unix.SYS_FDATASYNC,
		unix.SYS_MKDIRAT, unix.SYS_LINKAT, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2,
	} {
		filter = append(filter, unix.SockFilter{Code: jumpIfEqual, K: call, Jf: 1}, notify)
	}
	filter = append(filter,
		unix.SockFilter{Code: jumpIfEqual, K: unix.SYS_OPENAT, Jf: 3},
		unix.SockFilter{Code: loadWord, K: thirdArgument},
		unix.SockFilter{Code: jumpIfAny, K: unix.O_CREAT | unix.O_TRUNC, Jf: 1},
		notify,
		unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW})
	listener, err := installFilter(filter, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if err != nil {
		return err
	}
	return errors.Join(unix.Sendmsg(traceSocket, []byte{0}, unix.UnixRights(listener), nil, 0), unix.Close(listener), unix.Close(traceSocket))
}

// These are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	call struct {
		id            uint64
		thread, _     uint32
		number, _     int32
		_             uint64
		first, second uint64
		_             [4]uint64
	}
	reply struct {
		id    uint64
		_     int64
		_     int32
		flags uint32
	}
)

var errNoTracing = errors.New("this system cannot trace a process's calls")

// trace carries out the order in a new process, whose changes and flushes go to the disk. A flush is not passed on to the
// system, and does nothing at all for a path that isIgnored.
func (o order) trace(d *disk, isIgnored func(path string) bool) (ending, error) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return ending{}, err
	}
	defer unix.Close(sockets[0])
	if err := d.observe(); err != nil {
		return ending{}, err
	}
	o.Fault.Traced, o.inherited = true, []*os.File{os.NewFile(uintptr(sockets[1]), "trace")}
	var end ending
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer o.inherited[0].Close()
		end = o.spawn(moment{})
	}()
	listener, err := receiveFile(sockets[0])
	if err == nil {
		err = errors.Join(d.follow(listener, ended, isIgnored), unix.Close(listener))
	}
	<-ended
	return end, errors.Join(err, d.observe())
}

func receiveFile(socket int) (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) == 0 {
		return 0, errors.Join(errNoTracing, err)
	}
	files, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	return files[0], nil
}

func (d *disk) follow(listener int, ended <-chan struct{}, isIgnored func(path string) bool) error {
	ioctl := func(request uintptr, data unsafe.Pointer) unix.Errno {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(data))
		return errno
	}
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, 20); err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		select {
		case <-ended:
			return nil
		default:
		}
		var c call
		if ready[0].Revents&unix.POLLHUP != 0 {
			return nil
		} else if ready[0].Revents&unix.POLLIN == 0 || ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c)) != 0 {
			continue // after a signal, the call is made again
		}
		r, err := d.before(c, isIgnored)
		if err != nil {
			return err
		}
		for errno := unix.EINTR; errno == unix.EINTR; {
			errno = ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
		}
	}
}

func (d *disk) before(c call, isIgnored func(path string) bool) (reply, error) {
	r := reply{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if err := d.observe(); err != nil || c.number != unix.SYS_FTRUNCATE && c.number != unix.SYS_FSYNC && c.number != unix.SYS_FDATASYNC {
		return r, err
	}
	link := fmt.Sprintf("/proc/%d/fd/%d", c.thread, c.first)
	path, linkErr := os.Readlink(link)
	info, err := os.Stat(link)
	if err = errors.Join(linkErr, err); err != nil {
		return r, err
	}
	if c.number == unix.SYS_FTRUNCATE {
		d.sized[inodeOf(info)] = int(c.second)
	} else if r.flags = 0; !isIgnored(path) {
		d.flush(inodeOf(info))
	}
	return r, nil
}
