package flowstate

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// nameLocks locks names in directories. Each name stands for two bytes of its directory, on which the kernel keeps
// locks for an open file: one byte for an exclusive holder, and one for those who share. A directory can only be locked
// for reading, so each holder locks its own byte and then looks for others.
type nameLocks struct{ dirs map[string]*os.File }

// take returns ErrRunning if someone else holds the name, unless both share it.
func (n *nameLocks) take(dir, name string, exclusive bool) error {
	if n.dirs[dir] == nil {
		opened, err := os.Open(dir)
		if errors.Is(err, fs.ErrPermission) { // it can be entered, but not listed
			return nil
		} else if err != nil {
			return err
		}
		if n.dirs == nil {
			n.dirs = map[string]*os.File{}
		}
		n.dirs[dir] = opened
	}
	sum := sha256.Sum256([]byte(name))
	first := int64(binary.BigEndian.Uint64(sum[:])>>3) * 2
	own, others := unix.Flock_t{Type: unix.F_RDLCK, Start: first + 1, Len: 1}, unix.Flock_t{Type: unix.F_WRLCK, Start: first, Len: 1}
	if exclusive {
		own.Start, others.Len = first, 2
	}
	fd := n.dirs[dir].Fd()
	if err := errors.Join(unix.FcntlFlock(fd, unix.F_OFD_SETLK, &own), unix.FcntlFlock(fd, unix.F_OFD_GETLK, &others)); err != nil {
		return fmt.Errorf("lock %s in %s: %w", name, dir, err)
	}
	if others.Type != unix.F_UNLCK {
		return ErrRunning
	}
	return nil
}

func (n *nameLocks) release() (err error) {
	for _, dir := range n.dirs {
		// Closing is not enough while a child that is being started shares the open file.
		err = errors.Join(err, unix.FcntlFlock(dir.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK}), dir.Close())
	}
	return err
}
