package digdag

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/shell"
)

// command is that of a job or a hook.
type command struct {
	text, shell string
	variables   map[string]string
	outputs     []flow.Output
}

func (e *export) jobCommand(n *flow.Node) command {
	job := e.resolution.Job(n)
	variables := job.Variables()
	variables["JUNBAN_JOB"] = n.Job.Name
	return command{n.Command, n.Shell, variables, job.Outputs}
}

func (e *export) hookCommand(text string) command {
	return command{text: text, shell: e.graph.Flow.Shell, variables: e.resolution.HookVariables()}
}

// setByShell reports whether a variable cannot be one of Digdag's. One that the flow reads from the environment would
// be overwritten before it is read.
func (e *export) setByShell(name, value string) bool {
	return isReserved(name) || e.environment[name] || readsEnvironment(value)
}

// command writes the sh> of a task, with the variables that the top-level _export does not give it.
func (e *export) command(depth int, c command) {
	own := map[string]string{}
	var steps, exports []string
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
	start, script := startOf(c)
	if e.variables(depth, own); script != "" {
		e.line(depth, "%s: %s", scriptVariable, template(script))
	}
	e.line(depth, "sh>: %s", template(strings.Join(append(steps, start), "; ")))
}

// startOf returns what Digdag's /bin/sh must do to run a command as a flow does, and the text that it needs in scriptVariable.
func startOf(c command) (start, script string) {
	const scriptWord = `"$` + scriptVariable + `"`
	interpreter, _ := shell.For(c.shell, c.text) // the flow has been checked
	args, script := interpreter.Args, interpreter.Prelude+c.text
	if args == nil {
		count := shell.PlainCommands(c.text)
		if count > 1 {
			start = "set -e; "
		}
		switch {
		case count > 0 && looksLikeSecret(c.text): // Digdag's search for secrets passes over variables
			return start + "eval " + scriptWord, c.text
		case count > 0:
			return start + c.text, ""
		}
		args, script = shell.StrictBash(c.text)
	}
	for _, arg := range args {
		start += shellWord(arg) + " "
	}
	if !interpreter.File {
		return "exec " + start + scriptWord, script
	}
	return `set -e; junban_dir=$(mktemp -d); trap 'rm -r "$junban_dir"' EXIT; printf %s ` + scriptWord + ` > "$junban_dir/script"; ` + start + `"$junban_dir/script"`, script
}
