package digdag_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// This file is a model of how Digdag compiles a .dig file and prepares a command. It refuses what Digdag refuses.
// It is quick enough for fuzzing, and has the batches of a limit, which the engine in engine_test.go is too old for.

type task struct {
	name     string
	config   map[string]*yaml.Node
	parent   *task
	children []*task
	upstream []*task // siblings
}

var taskKey = regexp.MustCompile("^\\+[-_=\\[\\]{}%&@`,.a-zA-Z0-9]{1,254}$")

func compile(t testing.TB, dig []byte) *task {
	var document yaml.Node
	require.NoError(t, yaml.Unmarshal(dig, &document), "%s", dig)
	root := compileTask(t, "", document.Content[0], nil)
	for key := range root.config {
		require.Contains(t, []string{"timezone", "schedule", "_export", "_error", "_parallel"}, key)
	}
	return root
}

func compileTask(t testing.TB, name string, n *yaml.Node, parent *task) *task {
	self := &task{name: name, config: map[string]*yaml.Node{}, parent: parent}
	var keys []string
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i].Value, n.Content[i+1]
		require.NotContains(t, keys, key)
		require.Equal(t, "!!str", n.Content[i].Tag)
		if keys = append(keys, key); strings.HasPrefix(key, "+") {
			require.Regexp(t, taskKey, key)
			self.children = append(self.children, compileTask(t, key, value, self))
		} else {
			require.False(t, strings.HasPrefix(value.Value, "!include:"))
			self.config[key] = value
		}
	}
	require.False(t, self.config["sh>"] != nil && len(self.children) > 0, "a task has an operator or children")
	parallel, batch := self.config["_parallel"], 1
	if parallel != nil {
		if batch = len(self.children); parallel.Kind == yaml.MappingNode {
			require.Equal(t, "limit", parallel.Content[0].Value)
			batch, _ = strconv.Atoi(parallel.Content[1].Value)
		}
	}
	for i, child := range self.children {
		if first := i / batch * batch; first > 0 {
			child.upstream = slices.Clone(self.children[first-batch : first])
		}
		if after := child.config["_after"]; after != nil {
			require.NotNil(t, parallel, "_after needs a parallel parent")
			for _, name := range after.Content {
				earlier := slices.IndexFunc(self.children[:i], func(sibling *task) bool { return sibling.name == name.Value })
				require.GreaterOrEqual(t, earlier, 0, "_after names an earlier sibling")
				child.upstream = append(child.upstream, self.children[earlier])
			}
		}
	}
	return self
}

func (k *task) all() []*task {
	tasks := []*task{k}
	for _, child := range k.children {
		tasks = append(tasks, child.all()...)
	}
	return tasks
}

// waitsFor adds every task that must succeed before k starts.
func (k *task) waitsFor(set map[*task]bool) map[*task]bool {
	for ; k != nil; k = k.parent {
		for _, upstream := range k.upstream {
			for _, done := range upstream.all() {
				if !set[done] {
					set[done] = true
					done.waitsFor(set)
				}
			}
		}
	}
	return set
}

var (
	expression = regexp.MustCompile(`(?s)\$\$|\$\{.*?\}`)
	character  = regexp.MustCompile(`^\$\{'(.)'\}$`)
	identifier = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z_0-9]*$`)
)

// template is Digdag's first pass, in which ${...} is JavaScript.
func template(t testing.TB, text string) string {
	return expression.ReplaceAllStringFunc(text, func(code string) string {
		if code == "$$" {
			return "$"
		} else if match := character.FindStringSubmatch(code); match != nil {
			return match[1]
		}
		require.Fail(t, "text would run as JavaScript", code)
		return ""
	})
}

// command returns the script that sh> runs, and its environment.
func (k *task) command(t testing.TB) (script string, env map[string]string) {
	script = template(t, k.config["sh>"].Value)
	if _, rest, ok := strings.Cut(script, "${"); ok {
		_, rest, ok = strings.Cut(rest, ":")
		require.False(t, ok && strings.Contains(rest, "}"), "the second pass would take this for a secret: %s", script)
	}
	env = map[string]string{}
	for up := k; up != nil; up = up.parent {
		if export := up.config["_export"]; export != nil {
			for i := 0; i < len(export.Content); i += 2 {
				env[export.Content[i].Value] = template(t, export.Content[i+1].Value)
			}
		}
	}
	for key, value := range k.config {
		if identifier.MatchString(key) && value.Kind == yaml.ScalarNode {
			env[key] = template(t, value.Value)
		}
	}
	env["workflow_name"] = "set by Digdag"
	require.NotContains(t, env, "shell", "it would choose the shell")
	return script, env
}
