//go:build unix

package localfs

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/junban/junban/internal/output"
)

// open is os.OpenFile without its four system calls to set up polling, which a
// regular file never uses.
func open(path string, flag int) (*os.File, error) {
	fd, err := openDescriptor(path, flag)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

func openDescriptor(path string, flag int) (int, error) {
	fd, err := unix.Open(path, flag|unix.O_CLOEXEC, 0o666)
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Open(path, flag|unix.O_CLOEXEC, 0o666)
	}
	return fd, pathError("open", path, err)
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// A briefFile is opened for one read. An os.File would add a third to the cost of that.
type briefFile struct {
	fd   int
	path string
}

func openBriefly(path string, followLink bool) (briefFile, meta, error) {
	flag := unix.O_RDONLY
	if !followLink {
		flag |= unix.O_NOFOLLOW
	}
	fd, err := openDescriptor(path, flag)
	if err != nil {
		return briefFile{}, meta{}, err
	}
	var st unix.Stat_t
	m, err := metaOf(path, &st, unix.Fstat(fd, &st))
	if err != nil {
		unix.Close(fd)
	}
	return briefFile{fd, path}, m, err
}

func (f briefFile) ReadAt(b []byte, offset int64) (n int, _ error) {
	for n < len(b) {
		switch more, err := unix.Pread(f.fd, b[n:], offset+int64(n)); {
		case err == nil && more == 0:
			return n, io.EOF
		case err == nil:
			n += more
		case !errors.Is(err, unix.EINTR):
			return n, pathError("read", f.path, err)
		}
	}
	return n, nil
}

func (f briefFile) Close() error { return unix.Close(f.fd) }

func openToLock(path string) (*os.File, error) {
	return open(path, unix.O_RDWR|unix.O_CREAT|unix.O_NOFOLLOW)
}

func openToRead(path string) (*os.File, error) { return open(path, unix.O_RDONLY) }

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

// These are variables so that a test can make them act as on NFS.
var (
	flock  = unix.Flock
	statAt = statAtSystem
)

// lock uses flock, not fcntl: its lock belongs to the open file, so two runs in
// one process exclude each other and a child process can inherit it.
func lock(file *os.File, mode lockMode) error {
	how := unix.LOCK_EX
	if mode&shared != 0 {
		how = unix.LOCK_SH
	}
	if mode&waiting == 0 {
		how |= unix.LOCK_NB
	}
	for {
		switch err := flock(int(file.Fd()), how); {
		case err == nil:
			return nil
		case errors.Is(err, unix.EWOULDBLOCK):
			return output.ErrClaimed
		case !errors.Is(err, unix.EINTR):
			return pathError("lock", file.Name(), err)
		}
	}
}

func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) }

const replacesOpenFiles = true

func unlink(path string) error { return os.Remove(path) }

func rename(from, to string) error { return os.Rename(from, to) }

func workingDir() (string, error) { return unix.Getwd() }

func stat(path string) (meta, error)  { return statAt(unix.AT_FDCWD, path, 0) }
func lstat(path string) (meta, error) { return statAt(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW) }

func lstatIn(dir *os.File, name string) (meta, error) {
	return statAt(int(dir.Fd()), name, unix.AT_SYMLINK_NOFOLLOW)
}

func statAtSystem(dir int, path string, flags int) (meta, error) {
	var st unix.Stat_t
	err := unix.Fstatat(dir, path, &st, flags)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fstatat(dir, path, &st, flags)
	}
	return metaOf(path, &st, err)
}

func fstat(file *os.File) (meta, error) {
	var st unix.Stat_t
	return metaOf(file.Name(), &st, unix.Fstat(int(file.Fd()), &st))
}

func metaOf(path string, st *unix.Stat_t, err error) (meta, error) {
	if err != nil {
		return meta{}, pathError("stat", path, err)
	}
	m := meta{id: fileID{uint64(st.Dev), st.Ino}, links: uint32(st.Nlink), size: st.Size, modified: st.Mtim.Nano(), changed: st.Ctim.Nano()} //nolint:unconvert // not on every system
	m.foreign = int(st.Uid) != user
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		m.kind = fs.ModeDir
	case unix.S_IFLNK:
		m.kind = fs.ModeSymlink
	case unix.S_IFBLK, unix.S_IFCHR:
		m.kind = fs.ModeDevice
	default:
		m.kind = fs.ModeIrregular
	}
	return m, nil
}
