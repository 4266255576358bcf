package digdag

import (
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/shell"
)

// command is that of a job or a hook.
type command struct {
	text, shell string
	dir         string // within the project, with slashes; empty for its top
	variables   map[string]string
	outputs     []flow.Output
}

// commandOf is empty for a job that only stands for others.
func commandOf(n *flow.Node) string {
	if n.Job.Wait != nil && (n.Parent != nil || len(n.Job.ForEach) == 0) {
		return n.Job.Wait.Sh
	}
	return n.Command
}

func (e *export) jobCommand(n *flow.Node) command {
	job := e.resolution.Job(n)
	variables := job.Variables()
	variables["JUNBAN_JOB"] = n.Job.Name
	c := command{text: commandOf(n), shell: n.Shell, variables: variables, outputs: job.Outputs}
	if dir := e.workdir(n); dir != "." {
		c.dir = filepath.ToSlash(dir)
	}
	return c
}

func (e *export) hookCommand(text string) command {
	return command{text: text, shell: e.graph.Flow.Shell, variables: e.resolution.HookVariables()}
}

// setByShell reports whether a variable cannot be one of Digdag's. One that the flow reads from the environment would
// be overwritten before it is read, and in the C locale Java spoils text that is not ASCII, except in the command.
func (e *export) setByShell(name, value string) bool {
	return isReserved(name) || e.environment[name] || readsEnvironment(value) ||
		strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII })
}

// command writes the sh> of a task, with the variables that the top-level _export does not give it.
func (e *export) command(depth int, c command) {
	own := map[string]string{}
	var steps, exports []string
	if c.dir != "" { // not _workdir, for the same reason as in setByShell
		steps = append(steps, "cd "+shellWord("./"+c.dir))
	}
	for _, output := range c.outputs {
		if name := strings.TrimRight(output.Text, "/"); strings.Contains(name, mark) {
			steps = append(steps, `mkdir -p -- "$(dirname -- `+shellWord(name)+`)"`)
		} else if parent := path.Dir(name); parent != "." {
			steps = append(steps, "mkdir -p -- "+shellWord(parent))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.variables)) {
		value := c.variables[name]
		switch inherited, ok := e.shared[name]; {
		case ok && inherited == value, strings.HasPrefix(name, "JUNBAN_") && !strings.Contains(c.text, name):
		case e.setByShell(name, value):
			exports = append(exports, name+"="+shellWord(value))
		default:
			own[name] = value
		}
	}
	if steps = slices.Compact(steps); len(exports) > 0 {
		steps = append(steps, "export "+strings.Join(exports, " "))
	}
	if len(steps) > 0 { // a variable that is not set is an error
		steps = slices.Concat([]string{"set -eu"}, steps, []string{"set +u"})
	}
	start := startOf(c)
	if !readsNothing.MatchString(start) { // Digdag leaves the input open, so a reader would wait for ever
		steps = slices.Insert(steps, 0, "exec </dev/null")
	}
	e.variables(depth, own)
	e.line(depth, "sh>: %s", template(strings.Join(append(steps, start), "; ")))
}

var readsNothing = regexp.MustCompile(`^(true$|echo )`) // startOf puts something else before all but a lone plain command

// startOf returns what Digdag's /bin/sh must do to run a command as a flow does.
func startOf(c command) (start string) {
	interpreter, _ := shell.For(c.shell, c.text) // the flow has been checked
	args, script := interpreter.Args, interpreter.Prelude+c.text
	if args == nil {
		count := shell.PlainCommands(c.text)
		if count > 1 {
			start = "set -e; "
		}
		switch {
		case count > 0 && looksLikeSecret(c.text):
			return start + "eval " + shellWord(c.text)
		case count > 0:
			return start + c.text
		}
		args, script = shell.StrictBash(c.text)
	}
	for _, arg := range args {
		start += shellWord(arg) + " "
	}
	if !interpreter.File {
		return "exec " + start + shellWord(script)
	}
	return `set -e; junban_dir=$(mktemp -d); trap 'rm -r "$junban_dir"' EXIT; printf %s ` + shellWord(script) + ` > "$junban_dir/script"; ` + start + `"$junban_dir/script"`
}
