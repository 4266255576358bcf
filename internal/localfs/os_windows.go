package localfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/junban/junban/internal/output"
)

// open shares deletion, so that a file can be removed or replaced under its lock.
func open(path string, access, disposition, attributes uint32) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(extendedPath(path))
	var handle windows.Handle
	if err == nil {
		handle, err = windows.CreateFile(name, access, windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE,
			nil, disposition, attributes, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

func openToLock(path string) (file *os.File, err error) {
	err = patiently(func() error {
		file, err = open(path, windows.GENERIC_READ|windows.GENERIC_WRITE, windows.OPEN_ALWAYS, windows.FILE_ATTRIBUTE_HIDDEN)
		return err
	})
	return file, err
}

func openToRead(path string) (*os.File, error) {
	return open(path, windows.GENERIC_READ, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS)
}

// extendedPath lifts the limit of 260 characters, as package os does.
func extendedPath(path string) string {
	abs, err := filepath.Abs(path)
	switch {
	case err != nil || strings.HasPrefix(abs, `\\?\`) || strings.HasPrefix(abs, `\\.\`):
		return path
	case strings.HasPrefix(abs, `\\`):
		return `\\?\UNC` + abs[1:]
	}
	return `\\?\` + abs
}

func createNew(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// openToFlush opens for writing, which FlushFileBuffers demands, even a file
// that its task has made read-only.
func openToFlush(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o200 == 0 && os.Chmod(path, 0o666) == nil {
		defer os.Chmod(path, info.Mode()) //nolint:errcheck // it has just worked
	}
	return os.OpenFile(path, os.O_WRONLY, 0)
}

// Windows locks are mandatory, so this one covers a byte far past any content.
func lockedRange() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: 1 << 30} }

func lock(file *os.File, wait bool) error {
	flags := uint32(windows.LOCKFILE_EXCLUSIVE_LOCK)
	if !wait {
		flags |= windows.LOCKFILE_FAIL_IMMEDIATELY
	}
	switch err := windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, lockedRange()); {
	case err == nil:
		return nil
	case errors.Is(err, windows.ERROR_LOCK_VIOLATION):
		return output.ErrClaimed
	default:
		return &fs.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
}

func unlock(file *os.File) {
	_ = windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, lockedRange())
}

func rename(from, to string) error {
	return patiently(func() error { return os.Rename(from, to) })
}

// patiently retries for two seconds what Windows refuses while a reader or a
// virus scanner has the file open, or while its deletion is pending.
func patiently(try func() error) error {
	for wait := time.Millisecond; ; wait *= 2 {
		err := try()
		busy := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
		if !busy || wait > 1024*time.Millisecond {
			return err
		}
		time.Sleep(wait)
	}
}

func workingDir() (string, error) { return os.Getwd() }

func stat(path string) (meta, error) { return statAt(path, 0) }

func lstat(path string) (meta, error) { return statAt(path, windows.FILE_FLAG_OPEN_REPARSE_POINT) }

func lstatIn(dir *os.File, name string) (meta, error) { return lstat(filepath.Join(dir.Name(), name)) }

func statAt(path string, flags uint32) (meta, error) {
	file, err := open(path, windows.FILE_READ_ATTRIBUTES, windows.OPEN_EXISTING, flags|windows.FILE_FLAG_BACKUP_SEMANTICS)
	if err != nil {
		return meta{}, err
	}
	defer file.Close()
	return fstat(file)
}

func fstat(file *os.File) (meta, error) {
	var basic struct { // FILE_BASIC_INFO
		created, accessed, written, changed windows.Filetime
		_                                   uint64
	}
	var id windows.ByHandleFileInformation
	handle := windows.Handle(file.Fd())
	info, err := file.Stat()
	if err == nil {
		err = errors.Join(windows.GetFileInformationByHandle(handle, &id),
			windows.GetFileInformationByHandleEx(handle, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic))))
	}
	if err != nil {
		return meta{}, &fs.PathError{Op: "stat", Path: file.Name(), Err: err}
	}
	if basic.changed == (windows.Filetime{}) { // FAT keeps none
		basic.changed = basic.written
	}
	return meta{
		id:   fileID{uint64(id.VolumeSerialNumber), uint64(id.FileIndexHigh)<<32 | uint64(id.FileIndexLow)},
		kind: info.Mode().Type(), links: id.NumberOfLinks, size: info.Size(), modified: basic.written.Nanoseconds(), changed: basic.changed.Nanoseconds(),
	}, nil
}
