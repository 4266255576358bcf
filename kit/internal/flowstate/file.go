package flowstate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
)

// The errors of ReadJSON, beside those of the file system.
var (
	ErrDamaged = errors.New("damaged")
	ErrTooNew  = errors.New("use a newer Junban")
)

// NewLock returns a lock that can be exclusive. Its file is opened for writing, since NFS grants that on no other.
func NewLock(path string) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(FileMode))
}

// Create opens a file that is its owner's alone, and makes it if need be. So too its directory, which a job may have deleted.
func Create(path string, flag int) (*os.File, error) {
	// O_NONBLOCK saves Go four calls to set and clear it. It matters only to a file that a file server has leased.
	if file, err := os.OpenFile(path, flag|os.O_CREATE|syscall.O_NONBLOCK, FileMode); err == nil {
		return file, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), DirMode); err != nil {
		return nil, err
	}
	return os.OpenFile(path, flag|os.O_CREATE, FileMode)
}

// retryWhileBusy retries for two seconds what Windows refuses while a file is being read, or replaced.
func retryWhileBusy(try func() error) error {
	const sharingViolation, pause = syscall.Errno(32), 10 * time.Millisecond
	for waited := time.Duration(0); ; waited += pause {
		err := try()
		if runtime.GOOS != "windows" || !errors.Is(err, fs.ErrPermission) && !errors.Is(err, sharingViolation) || waited > 2*time.Second {
			return err
		}
		time.Sleep(pause)
	}
}

// Replace writes a file that others may be reading, all or nothing.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return retryWhileBusy(func() error { return atomicwriter.WriteFile(path, data, mode) })
}

// remove deletes what others may be reading, if it is there.
func remove(path string) error {
	return retryWhileBusy(func() error { return os.RemoveAll(path) })
}

// writeFile is all or nothing, and lasts through a power cut.
func writeFile(path string, data []byte) error {
	if err := Replace(path, data, FileMode); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // not every system can flush a directory
		dir.Close()
	}
	return nil
}

// WriteJSON replaces a file of the state with value, all or nothing.
func WriteJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return writeFile(path, data)
}

// ReadJSON reads an object whose "version" is at most newest.
func ReadJSON(path string, newest int, into any) error {
	var data []byte
	err := retryWhileBusy(func() (err error) {
		data, err = os.ReadFile(path)
		return err
	})
	if err != nil {
		return err
	}
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err == nil && header.Version > newest {
		return tooNew(path, header.Version, newest)
	}
	if json.Unmarshal(data, into) != nil {
		return ErrDamaged
	}
	return nil
}

func tooNew(path string, version, newest int) error {
	return fmt.Errorf("%s has format version %d, and this program reads version %d; %w", path, version, newest, ErrTooNew)
}
