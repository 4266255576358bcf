package flow

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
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
	release, err := r.state.Commands.Hold(cmd, name)
	if err != nil {
		return err
	}
	defer release()
	if err = junban.Exec(ctx, cmd); errors.Is(err, syscall.E2BIG) {
		return junban.Permanent(fmt.Errorf("the command or its params are longer than this system allows; move the text into a file: %w", syscall.E2BIG))
	}
	return err
}
