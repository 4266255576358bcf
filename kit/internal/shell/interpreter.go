// Package shell decides what runs a flow's command, and checks the command's syntax. Start with interpreter.go.
package shell

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Interpreter is what runs a command. The zero value is the strict shell.
type Interpreter struct {
	Args    []string // the program and its arguments, which the command follows
	File    bool     // it takes a file that holds the command, not the text
	Prelude string   // goes before the command, on its first line to keep its line numbers
}

const maxSettingBytes = 4096

var (
	shells        = []string{"sh", "dash", "bash", "ksh", "zsh"}
	commandOption = regexp.MustCompile(`^-[A-Za-z]*c[A-Za-z]*$`)
)

// For returns the interpreter that the command's first line names, or else the one that the `shell` setting does.
func For(setting, command string) (Interpreter, error) {
	if line, ok := strings.CutPrefix(strings.TrimLeft(command, " \t\r\n"), "#!"); ok {
		line, _, _ = strings.Cut(line, "\n")
		if args := strings.Fields(line); len(args) > 0 {
			return Interpreter{Args: args, File: true}, nil
		}
		return Interpreter{}, errors.New("#! must be followed by an interpreter, such as /usr/bin/env python3")
	}
	if setting == "" {
		return Interpreter{}, nil
	}
	args, err := split(setting)
	if err != nil || len(args) == 0 {
		return Interpreter{}, err
	}
	name, options := program(args)
	switch meant := strings.ToLower(strings.Trim(norm.NFKC.String(name), ".")); {
	case meant != name && slices.Contains(shells, meant):
		return Interpreter{}, fmt.Errorf("shell %q: write %s exactly so", setting, meant)
	case !slices.Contains(shells, name):
		return Interpreter{Args: args, File: len(options) == 0}, nil
	case slices.ContainsFunc(options, commandOption.MatchString):
	case len(options) > 0:
		args = append(args, "-c")
	case name == "sh":
		args = nil
	case name == "dash": // it has no pipefail
		args = append(args, "-e", "-c")
	case name == "bash": // or $(...) goes on after a failure; the bash of macOS lacks the option
		return Interpreter{Args: append(args, "-e", "-o", "pipefail", "-c"), Prelude: "shopt -s inherit_errexit 2>/dev/null || :; "}, nil
	default:
		args = append(args, "-e", "-o", "pipefail", "-c")
	}
	return Interpreter{Args: args}, nil
}

func split(setting string) (args []string, err error) {
	switch {
	case len(setting) > maxSettingBytes:
		return nil, fmt.Errorf("shell is longer than %d bytes", maxSettingBytes)
	case strings.ContainsAny(setting, "$`") || strings.HasPrefix(setting, "~"):
		return nil, fmt.Errorf("shell %q: variables and ~ are not expanded here; write the program's name or path", setting)
	}
	for word, err := range syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).WordsSeq(strings.NewReader(setting)) {
		var arg string
		if err == nil {
			arg, err = expand.Literal(&expand.Config{}, word)
		}
		if err != nil {
			return nil, fmt.Errorf("shell %q must be a program and its arguments, such as bash or python3 -c", setting)
		}
		args = append(args, arg)
	}
	return args, nil
}

// program looks past env and its arguments.
func program(args []string) (name string, options []string) {
	if path.Base(args[0]) == "env" {
		if i := slices.IndexFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") }); i >= 0 {
			args = args[1+i:]
		}
	}
	return strings.TrimSuffix(path.Base(args[0]), ".exe"), args[1:]
}
