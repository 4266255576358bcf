//go:build !linux

package flowstate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// nameLocks locks names in directories, by a file for each in the user's temporary directory.
type nameLocks struct{ held []*flock.Flock }

// take returns ErrRunning if someone else holds the name, unless both share it.
func (n *nameLocks) take(dir, name string, exclusive bool) error {
	locks := filepath.Join(os.TempDir(), fmt.Sprint("junban-locks-", max(os.Getuid(), 0)))
	if err := os.MkdirAll(locks, DirMode); err != nil {
		return err
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	lock := NewLock(filepath.Join(locks, fmt.Sprintf("%x", sha256.Sum256([]byte(dir+"\x00"+name)))))
	try := lock.TryRLock
	if exclusive {
		try = lock.TryLock
	}
	if locked, err := try(); err != nil {
		return err
	} else if !locked {
		return ErrRunning
	}
	n.held = append(n.held, lock)
	return nil
}

func (n *nameLocks) release() (err error) {
	for _, lock := range n.held {
		err = errors.Join(err, lock.Close())
	}
	return err
}
