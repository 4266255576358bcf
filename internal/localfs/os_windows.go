package localfs

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/junban/junban/internal/output"
)

// openHandle shares deletion, so that a file can be moved or removed while it is open.
func openHandle(path string, access, disposition, attributes uint32) (handle windows.Handle, err error) {
	name, err := windows.UTF16PtrFromString(extendedPath(path))
	if err == nil {
		handle, err = windows.CreateFile(name, access, windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE,
			nil, disposition, attributes, 0)
	}
	if err != nil {
		return 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return handle, nil
}

func open(path string, access, disposition, attributes uint32) (*os.File, error) {
	handle, err := openHandle(path, access, disposition, attributes)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}

func openToLock(path string) (file *os.File, err error) {
	err = retryWhileBusy(func() error {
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
	case err != nil || path == "" || strings.HasPrefix(abs, `\\?\`) || strings.HasPrefix(abs, `\\.\`):
		return path
	case strings.HasPrefix(abs, `\\`):
		return `\\?\UNC` + abs[1:]
	}
	return `\\?\` + abs
}

// openBriefly always follows links, since no file here counts as another user's.
func openBriefly(path string, _ bool) (*os.File, meta, error) {
	file, err := openToRead(path)
	if err != nil {
		return nil, meta{}, err
	}
	m, err := fstat(file)
	if err != nil {
		file.Close()
	}
	return file, m, err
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

func lock(file *os.File, mode lockMode) error {
	var flags uint32
	if mode&shared == 0 {
		flags |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	if mode&waiting == 0 {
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

// Only NTFS, from Windows 10 on, frees the name of a file that is still open.
const replacesOpenFiles = false

// unlink frees the name at once, on any file system.
func unlink(path string) error {
	gone := filepath.Join(filepath.Dir(path), fmt.Sprint(marker, roleGone, rand.Uint64()))
	if err := rename(path, gone); err != nil {
		return err
	}
	_ = os.Remove(gone) // if it stays, it means nothing
	return nil
}

func rename(from, to string) error {
	return retryWhileBusy(func() error {
		err := os.Rename(from, to)
		if errors.Is(err, windows.ERROR_ACCESS_DENIED) && renameOverReader(from, to) == nil {
			return nil
		}
		return err
	})
}

// renameOverReader goes through os.Root, which alone asks NTFS to replace a file that is open.
func renameOverReader(from, to string) error {
	below, err := filepath.Rel(filepath.Dir(to), from)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Rename(below, filepath.Base(to))
}

// retryWhileBusy retries for two seconds what Windows refuses while a reader or a
// virus scanner has the file open, or while its deletion is pending.
func retryWhileBusy(try func() error) error {
	for wait, waited := time.Millisecond, time.Duration(0); ; wait = min(2*wait, 20*time.Millisecond) {
		err := try()
		busy := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
		if waited += wait; !busy || waited > 2*time.Second {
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
	handle, err := openHandle(path, windows.FILE_READ_ATTRIBUTES, windows.OPEN_EXISTING, flags|windows.FILE_FLAG_BACKUP_SEMANTICS)
	if err != nil {
		return meta{}, err
	}
	defer windows.CloseHandle(handle) //nolint:errcheck // it was only read
	return metaOf(path, handle)
}

func fstat(file *os.File) (meta, error) { return metaOf(file.Name(), windows.Handle(file.Fd())) }

func metaOf(path string, handle windows.Handle) (meta, error) {
	var basic struct { // FILE_BASIC_INFO
		created, accessed, written, changed windows.Filetime
		_                                   uint64
	}
	var info windows.ByHandleFileInformation
	err := windows.GetFileInformationByHandle(handle, &info)
	if err == nil {
		err = windows.GetFileInformationByHandleEx(handle, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic)))
	}
	var kind fs.FileMode
	if err == nil && info.FileAttributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 { // package os knows which of these are links
		var described fs.FileInfo
		if described, err = os.Lstat(path); err == nil {
			kind = described.Mode().Type()
		}
	} else if info.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0 {
		kind = fs.ModeDir
	}
	if err != nil {
		return meta{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	if basic.changed == (windows.Filetime{}) { // FAT keeps none
		basic.changed = basic.written
	}
	return meta{
		id:   fileID{uint64(info.VolumeSerialNumber), uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow)},
		kind: kind, links: info.NumberOfLinks, size: int64(info.FileSizeHigh)<<32 | int64(info.FileSizeLow),
		modified: basic.written.Nanoseconds(), changed: basic.changed.Nanoseconds(),
	}, nil
}
