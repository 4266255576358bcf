package claim

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/windows"
)

// openClaim shares deletion, so that a claim can be removed under its lock.
func openClaim(path string) (*os.File, error) {
	var handle windows.Handle
	err := patiently(func() error {
		name, err := windows.UTF16PtrFromString(extendedPath(path))
		if err != nil {
			return err
		}
		handle, err = windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE,
			windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE,
			nil, windows.OPEN_ALWAYS, windows.FILE_ATTRIBUTE_HIDDEN, 0)
		return err
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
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

// Windows locks are mandatory, so this one covers a byte far past the record.
func lockedRange() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: 1} }

func lock(file *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	switch err := windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, lockedRange()); {
	case err == nil:
		return nil
	case errors.Is(err, windows.ERROR_LOCK_VIOLATION):
		return ErrHeld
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

// OpenFileLimit returns how many files this process may have open.
func OpenFileLimit() int { return 1 << 20 }
