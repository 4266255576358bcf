package flow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/junban/junban"
)

// shell runs the command of a job or a hook, with env set over its variables.
func (r *Run) shell(ctx context.Context, name string, c command, env ...string) error {
	if c.dir != filepath.Dir(r.Graph.File) { // or the system would say that the shell is missing
		if info, err := os.Stat(c.dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
			return fmt.Errorf("there is no directory %s to run it in", r.Graph.short(c.dir))
		}
	}
	err := r.runProcess(ctx, name, c, env)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Op == "fork/exec" {
		c.needsShell = true
		err = r.runProcess(ctx, name, c, env)
	}
	return explain(err)
}

func (r *Run) runProcess(ctx context.Context, name string, c command, env []string) error {
	cmd, cleanup, err := c.process(r.environ, env...)
	if err != nil {
		return err
	}
	defer cleanup()
	if secrets := r.resolution.secrets; secrets != nil {
		ctx = junban.WithOutputFilter(ctx, secrets.Writer)
	}
	if c.unlocked {
		return junban.Exec(ctx, cmd)
	}
	cmd.Stdin = r.stdin
	ctx, release, err := r.state.Commands.Hold(ctx, name)
	if err != nil {
		return err
	}
	defer release()
	return junban.Exec(ctx, cmd)
}
