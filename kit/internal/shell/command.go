package shell

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Command prepares the process that runs a command. Call cleanup when that has ended.
func (in Interpreter) Command(command string) (cmd *exec.Cmd, cleanup func(), err error) {
	cleanup = func() {}
	args := in.Args
	switch {
	case args == nil:
		if args, command, err = strict(command); err != nil {
			return nil, nil, err
		}
	case in.File:
		// A directory of its own, since Python and others import from beside the script.
		dir, err := os.MkdirTemp("", "junban-script-")
		if err != nil {
			return nil, nil, err
		}
		cleanup = func() { os.RemoveAll(dir) }
		script := filepath.Join(dir, "script")
		if err := os.WriteFile(script, []byte(command), 0o600); err != nil {
			cleanup()
			return nil, nil, err
		}
		if command, err = filepath.Abs(script); err != nil {
			cleanup()
			return nil, nil, err
		}
	}
	return exec.Command(args[0], slices.Concat(args[1:], []string{in.Prelude + command})...), cleanup, nil
}

// Program returns the process for a command that is only a program and words which no shell would change, or else nil.
// Starting a shell as well would double the cost of a short job. If the process cannot be started, run the command in
// the shell after all: that says why, or runs a script which has no #!.
func (in Interpreter) Program(command string) *exec.Cmd {
	if in.Args != nil || runtime.GOOS == "windows" || !isBare(command) {
		return nil
	}
	args := strings.Fields(command)
	if slices.Contains(commonBuiltins, args[0]) || slices.Contains(builtins, args[0]) || !strings.Contains(args[0], "/") && !isAbsolute(os.Getenv("PATH")) {
		return nil
	}
	if cmd := exec.Command(args[0], args[1:]...); cmd.Err == nil {
		return cmd
	}
	return nil
}

var commonBuiltins = []string{"echo", "true", "false", "cd", "chdir", "exit", ":"}

// isAbsolute reports whether a search path means the same in every directory.
func isAbsolute(path string) bool {
	return !slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) })
}

func systemShell() string {
	if runtime.GOOS == "windows" {
		return "sh" // Git for Windows has one
	}
	return "/bin/sh"
}

var (
	hasPipefail = sync.OnceValue(func() bool { return exec.Command(systemShell(), "-c", "set -o pipefail").Run() == nil })
	findBash    = sync.OnceValues(func() (string, error) {
		if path, err := exec.LookPath("bash"); !errors.Is(err, exec.ErrNotFound) {
			return path, err
		}
		return exec.LookPath("/bin/bash")
	})
)

// strict keeps plain commands from bash, which takes longer to start than most short jobs do to run.
func strict(command string) (args []string, script string, err error) {
	switch {
	case PlainCommands(command) > 0:
		return []string{systemShell(), "-e", "-c"}, command, nil
	case hasPipefail():
		return []string{systemShell(), "-e", "-o", "pipefail", "-c"}, command, nil
	}
	args, script = StrictBash(command)
	if args[0], err = findBash(); err != nil {
		return nil, "", fmt.Errorf("%s has no pipefail, and there is no bash to use instead; install it, or set shell: /bin/sh -ec", systemShell())
	}
	return args, script, nil
}

// With the options of StrictBash, bash prints the -n of `echo -n`. This is on one line, to keep the command's line numbers.
const echoWithN = `echo() { if [ "${1-}" = -n ]; then shift; local IFS=' '; printf %b "$*"; else builtin echo "$@"; fi; }; `

var mayEchoWithN = regexp.MustCompile(`-n\b|(^|[\s;&|(])(\.|eval)\s`)

// StrictBash returns how bash runs a command strictly, with the echo and the braces of Debian's sh. The script is the
// last argument.
func StrictBash(command string) (args []string, script string) {
	if mayEchoWithN.MatchString(command) {
		command = echoWithN + command
	}
	return []string{"bash", "--posix", "+B", "-O", "xpg_echo", "-e", "-o", "pipefail", "-c"}, command
}
