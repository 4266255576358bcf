package flow

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/junban/junban"
)

// shell runs a command as it was written. Variables reach it only through its environment.
func (r *Run) shell(ctx context.Context, name, command, dir string, params layers, env ...string) error {
	variables := append(params, r.variables(r.Graph)).merged()
	cmd := exec.Command(shellPath, "-c", command)
	cmd.Dir, cmd.Stdin = dir, r.stdin
	cmd.Env = append(make([]string, 0, len(r.environ)+len(variables)+len(env)+1), r.environ...)
	cmd.Env = append(cmd.Env, "PWD="+dir)
	for key, value := range variables {
		cmd.Env = append(cmd.Env, key+"="+value)
	}
	cmd.Env = append(cmd.Env, env...)
	release, err := r.commands.hold(cmd, name)
	if err != nil {
		return err
	}
	defer release()
	if err = junban.Exec(ctx, cmd); errors.Is(err, syscall.E2BIG) {
		return junban.Permanent(fmt.Errorf("the command or its params are longer than this system allows; move the text into a file: %w", syscall.E2BIG))
	}
	return err
}

// commandLocks keeps a run from starting while a command of a killed run is still at work. Each command in progress
// has a locked file that its processes inherit. There are only as many files as commands at once.
type commandLocks struct {
	dir string

	mu   sync.Mutex
	free []string
	made int
}

func (c *commandLocks) hold(cmd *exec.Cmd, job string) (release func(), err error) {
	c.mu.Lock()
	if len(c.free) == 0 {
		c.made++
		c.free = append(c.free, filepath.Join(c.dir, strconv.Itoa(c.made)))
	}
	path := c.free[len(c.free)-1]
	c.free = c.free[:len(c.free)-1]
	c.mu.Unlock()

	// Opened anew each time: a server that an earlier command left running on purpose shares the earlier opening.
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	if err := lendLock(f, cmd, job); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() {
		unlock(f)
		f.Close()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.free = append(c.free, path)
	}, nil
}
