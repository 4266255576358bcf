package flow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/shell"
)

// command is the command of a job or a hook, with all that decides how it runs.
type command struct {
	text, shell, dir string
	variables        map[string]string
	stdout           io.Writer // nil for the log
	needsShell       bool      // it could not be started without one
	unlocked         bool      // it needs nothing of the state, which may be what has failed
}

// hookCommand does what it can with variables that have a fault, which may be what the hook has to tell of.
func (r *Run) hookCommand(in *include, text string) command {
	values, _ := r.capturedValues(capturesOf(in.job))
	variables := r.resolution.fork(values).flowScope(in).variables()
	r.addCaptured(variables, in)
	return command{text: text, shell: in.shell, dir: in.dir, variables: variables}
}

// runCommand runs that of a job or a hook, with env set over its variables.
func (r *Run) runCommand(ctx context.Context, name string, c command, env ...string) error {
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
	return explainExit(err)
}

func (r *Run) runProcess(ctx context.Context, name string, c command, env []string) error {
	cmd, cleanup, err := c.process(r.environ, env...)
	if err != nil {
		return err
	}
	defer cleanup()
	if r.masked != nil {
		ctx = junban.WithOutputFilter(ctx, r.masked.Writer)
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

// process runs the text as it was written. Variables reach it only through its environment, which is environ, then the
// command's own, then extra. Call cleanup when the process has ended.
func (c command) process(environ []string, extra ...string) (cmd *exec.Cmd, cleanup func(), err error) {
	interpreter, err := shell.For(c.shell, c.text)
	if err != nil {
		return nil, nil, err
	}
	if has(c.variables, "PATH") && interpreter.Args != nil { // Go would look for the program in this process's
		interpreter.Args = slices.Insert(interpreter.Args, 0, "env")
	}
	if cleanup = func() {}; !c.needsShell && !has(c.variables, "PATH") {
		cmd = interpreter.Program(c.text)
	}
	if cmd == nil {
		if cmd, cleanup, err = interpreter.Command(c.text); err != nil {
			return nil, nil, err
		}
	}
	cmd.Dir, cmd.Stdout = c.dir, c.stdout
	cmd.Env = append(slices.Grow(slices.Clip(environ), 1+len(c.variables)+len(extra)), "PWD="+c.dir)
	for name, value := range c.variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, extra...)
	return cmd, cleanup, nil
}

// A shell exits with this and a signal's number when that signal ended a command.
const exitSignaled = 128

// explainExit names the cause of a failure, and keeps one that another attempt would only repeat from being retried.
func explainExit(err error) error {
	if errors.Is(err, syscall.E2BIG) {
		return junban.Permanent(fmt.Errorf("the command or its params are longer than this system allows; move the text into a file: %w", syscall.E2BIG))
	}
	failure, _ := errors.AsType[*junban.ExecError](err)
	exit, exited := errors.AsType[*exec.ExitError](err)
	if failure != nil {
		failure.Err = inWords(failure.Err)
	}
	if failure == nil || !exited {
		return err
	}
	switch signal := syscall.Signal(exit.ExitCode() - exitSignaled); {
	case signal == syscall.SIGPIPE:
		failure.Err = junban.Permanent(fmt.Errorf("%w (SIGPIPE): a program wrote to a pipe that the next had stopped reading, "+
			"as head and grep -q do; if that is meant, put `set +o pipefail` before it", failure.Err))
	case signal > 0 && signal < 32: // bash says nothing of a signal within a pipeline
		failure.Err = fmt.Errorf("%w (as after the signal %q)", failure.Err, signal)
	}
	return err
}

// checkCommand takes the `shell` that applies, which is checked where it is written.
func checkCommand(setting, text string, at place, found *problemList) {
	if _, err := shell.For(setting, ""); text == "" || err != nil {
		return
	}
	interpreter, err := shell.For(setting, text)
	if err == nil {
		err = interpreter.Check(text)
	}
	if err != nil {
		found.add(at, "%v", err)
	}
}

func checkShellSetting(setting string, at place, found *problemList) {
	if _, err := shell.For(setting, ""); err != nil {
		found.add(at, "%v", err)
	}
}
