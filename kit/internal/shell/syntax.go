package shell

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// maxParsedBytes is the longest argument that Linux takes. The parser recurses, so it must not get text of any length.
const maxParsedBytes = 128 << 10

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

func parse(command string, language syntax.LangVariant) (*syntax.File, error) {
	parser := parsers.Get().(*syntax.Parser)
	defer parsers.Put(parser)
	syntax.Variant(language)(parser)
	return parser.Parse(strings.NewReader(command), "")
}

// isBare reports whether a command is a name and words that no shell would change. Many are, and need no parsing.
func isBare(command string) bool {
	command = strings.TrimRight(command, " \n")
	name, _, _ := strings.Cut(command, " ")
	return name != "" && !syntax.IsKeyword(name) && !strings.ContainsAny(name, "=%") && !strings.ContainsFunc(command, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune(" _./:=,+@%-", c)
	})
}

// Check returns the first syntax error in a command for sh or bash. Commands in other languages pass.
func (in Interpreter) Check(command string) error {
	if len(in.Args) > 0 {
		if name, _ := program(in.Args); name != "sh" && name != "dash" && name != "bash" {
			return nil
		}
	}
	if len(command) > maxParsedBytes || isBare(command) {
		return nil
	}
	// Which of the two sh is depends on the machine that runs the flow.
	_, err := parse(command, syntax.LangBash)
	if err == nil {
		return nil
	}
	if _, posixErr := parse(command, syntax.LangPOSIX); posixErr == nil {
		return nil
	}
	if parseErr, ok := errors.AsType[syntax.ParseError](err); ok {
		return fmt.Errorf("syntax error at line %d, column %d of the command: %s", parseErr.Pos.Line(), parseErr.Pos.Col(), parseErr.Text)
	}
	return fmt.Errorf("syntax error in the command: %w", err)
}

var (
	// Keywords and built-in commands, less those that every shell runs alike: echo, true, false, :, cd and exit.
	builtins = strings.Fields(`. [ [[ alias bg bind break builtin caller command compgen complete compopt continue coproc declare dirs
		disown enable eval exec export fc fg function getopts hash help history jobs kill let local logout mapfile popd printf pushd pwd
		read readarray readonly return select set shift shopt source suspend test time times trap type typeset ulimit umask unalias unset wait`)
	bashText    = regexp.MustCompile(`\$['"[]|&>|\+=|\$\{?(BASH|S?RANDOM|SECONDS|E?UID|GROUPS|HOST|OSTYPE|MACHTYPE|EPOCH|LINENO|PIPESTATUS|SHELL|SHLVL|[-_0])`)
	programName = regexp.MustCompile(`^[\w./:+-]+$`)
)

// PlainCommands counts the commands in a script that only starts programs, with no pipe and nothing else in which
// shells differ. Any `sh -e` runs such a script as the strict shell would. For any other, it returns 0.
func PlainCommands(script string) (count int) {
	if len(script) > maxParsedBytes || bashText.MatchString(script) {
		return 0
	}
	file, err := parse(script, syntax.LangPOSIX)
	if err != nil {
		return 0
	}
	plain := true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.Stmt, *syntax.Assign, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.ParamExp:
		case *syntax.BinaryCmd:
			plain = plain && (node.Op == syntax.AndStmt || node.Op == syntax.OrStmt)
		case *syntax.Redirect:
			copies := node.Op == syntax.DplOut || node.Op == syntax.DplIn
			plain = plain && (node.N == nil || len(node.N.Value) == 1) && (!copies || len(node.Word.Lit()) == 1)
		case *syntax.CallExpr:
			count++
			plain = plain && (len(node.Args) == 0 || programName.MatchString(node.Args[0].Lit()) && !slices.Contains(builtins, node.Args[0].Lit()))
		default:
			plain = false
		}
		return plain
	})
	if !plain {
		return 0
	}
	return count
}
