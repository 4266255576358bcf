//go:build unix

package claim

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// open is os.OpenFile without its four system calls to set up polling, which a
// regular file never uses.
func open(path string, flag int) (*os.File, error) {
	for {
		fd, err := unix.Open(path, flag|unix.O_CLOEXEC, 0o666)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		} else if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

func openClaim(path string) (*os.File, error) {
	return open(path, unix.O_RDWR|unix.O_CREAT|unix.O_NOFOLLOW)
}

func createNew(path string) (*os.File, error) {
	return open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
}

func openToFlush(path string) (*os.File, error) {
	file, err := open(path, unix.O_RDONLY)
	if errors.Is(err, fs.ErrPermission) {
		return open(path, unix.O_WRONLY)
	}
	return file, err
}

// lock uses flock, not fcntl: its lock belongs to the open file, so two runs in
// one process exclude each other and a child process can inherit it.
func lock(file *os.File) error {
	for {
		switch err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
		case err == nil:
			return nil
		case errors.Is(err, unix.EWOULDBLOCK):
			return ErrHeld
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: "lock", Path: file.Name(), Err: err}
		}
	}
}

func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) }

func rename(from, to string) error { return os.Rename(from, to) }

// OpenFileLimit returns how many files this process may have open.
func OpenFileLimit() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 256
	}
	return int(min(limit.Cur, 1<<20))
}
