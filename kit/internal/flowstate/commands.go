package flowstate

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/junban/junban"
)

// CommandLocks keeps a run from starting while a command of a killed run is still at work. Each command in progress
// has a locked file that tells of its processes. There are only as many files as commands at once.
type CommandLocks struct {
	dir string

	mu   sync.Mutex
	free []string
	made int
}

// Hold returns a context that lends a lock to one command, until release is called.
func (c *CommandLocks) Hold(ctx context.Context, job string) (_ context.Context, release func(), err error) {
	c.mu.Lock()
	if len(c.free) == 0 {
		c.made++
		c.free = append(c.free, filepath.Join(c.dir, strconv.Itoa(c.made)))
	}
	path := c.free[len(c.free)-1]
	c.free = c.free[:len(c.free)-1]
	c.mu.Unlock()

	// Opened anew each time: a server that an earlier command left running on purpose shares the earlier opening.
	f, err := Create(path, os.O_RDWR)
	if err != nil {
		return nil, nil, err
	}
	if err := lockFor(f, job); err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return junban.WithCommandLock(ctx, f), func() {
		unlock(f)
		f.Close()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.free = append(c.free, path)
	}, nil
}
