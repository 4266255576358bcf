package flow

import (
	"context"

	"github.com/junban/junban"
)

// shell runs the command of a job or a hook, with env set over its variables.
func (r *Run) shell(ctx context.Context, name string, c command, env ...string) error {
	cmd, cleanup, err := c.process(r.environ, env...)
	if err != nil {
		return err
	}
	defer cleanup()
	if c.unlocked {
		return explain(junban.Exec(ctx, cmd))
	}
	cmd.Stdin = r.stdin
	ctx, release, err := r.state.Commands.Hold(ctx, name)
	if err != nil {
		return err
	}
	defer release()
	return explain(junban.Exec(ctx, cmd))
}
