package flow_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/registry"
)

// Note is a Go task that adds its text to the file "ran" beside the flow.
type Note struct {
	Text  string
	Day   junban.Date `required:"false"`
	Input string      // a file that must exist first
	Out   string
	Dir   string `junban:"-"`
}

func (n Note) Requires() []junban.Task {
	if n.Input == "" {
		return nil
	}
	return []junban.Task{junban.External(junban.File(n.Dir, n.Input))}
}

func (n Note) Output() junban.Target {
	if n.Out == "" {
		return nil
	}
	return junban.File(n.Dir, n.Out)
}

func (n Note) Run(ctx context.Context) error {
	junban.Log(ctx).Info("noting", "text", n.Text)
	text := n.Text
	if job, _ := flow.Current(ctx); !n.Day.IsZero() {
		text += "@" + n.Day.String() + "/" + job.Scheduled.Format("15:04")
	}
	f, err := os.OpenFile(filepath.Join(n.Dir, "ran"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text + "\n")
	if n.Out != "" {
		err = errors.Join(err, os.WriteFile(filepath.Join(n.Dir, n.Out), []byte(text), 0o666))
	}
	return errors.Join(err, f.Close())
}

// project is a directory of flows, of which f.yaml is the one that runs.
type project struct {
	*testing.T
	dir    string
	loader flow.Loader
}

func newProject(t *testing.T, text string) project {
	dir := t.TempDir()
	tasks, err := registry.New(Note{Dir: dir})
	require.NoError(t, err)
	p := project{t, dir, flow.Loader{Tasks: tasks, Root: dir, AllowShell: true}}
	p.write("f.yaml", text)
	return p
}

func (p project) path(name string) string { return filepath.Join(p.dir, name) }

func (p project) write(name, text string) {
	require.NoError(p, os.MkdirAll(filepath.Dir(p.path(name)), 0o777))
	require.NoError(p, os.WriteFile(p.path(name), []byte(text), 0o666))
}

func (p project) read(name string) string {
	data, err := os.ReadFile(p.path(name))
	require.NoError(p, err)
	return string(data)
}

func (p project) edit(name, old, replacement string) {
	require.Contains(p, p.read(name), old)
	p.write(name, strings.Replace(p.read(name), old, replacement, 1))
}

func (p project) graph() *flow.Graph {
	g, err := p.loader.Load(p.path("f.yaml"))
	require.NoError(p, err)
	return g
}

func (p project) problems() []string {
	_, err := p.loader.Load(p.path("f.yaml"))
	var problems flow.Problems
	require.ErrorAs(p, err, &problems)
	return strings.Split(err.Error(), "\n")
}

func needsShell(t testing.TB) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are for a Unix shell")
	}
}

func (p project) open(options flow.RunOptions) *flow.Run {
	needsShell(p)
	run, err := p.graph().Open(options)
	require.NoError(p, err)
	p.Cleanup(func() { run.Close() })
	return run
}

// run returns the words that the jobs added to the file "ran".
func (p project) run(options flow.RunOptions) (string, error) {
	p.write("ran", "")
	_, err := p.open(options).Execute(p.Context(), junban.Workflow{NoSync: true})
	return strings.Join(strings.Fields(p.read("ran")), " "), err
}

func (p project) succeeds(options flow.RunOptions, want string) {
	p.Helper()
	ran, err := p.run(options)
	require.NoError(p, err)
	require.ElementsMatch(p, strings.Fields(want), strings.Fields(ran))
}

func (p project) fails(options flow.RunOptions, want string) {
	p.Helper()
	ran, err := p.run(options)
	require.Error(p, err)
	require.ElementsMatch(p, strings.Fields(want), strings.Fields(ran))
}

var (
	afresh = flow.RunOptions{}
	resume = flow.RunOptions{Resume: flow.Latest}
)

// resultOf returns the zero Result for a job that the report does not have.
func resultOf(report *junban.Report, job string) junban.Result {
	for result := range report.All() {
		if n, ok := flow.NodeOf(result.Task); ok && n.Name == job {
			return result
		}
	}
	return junban.Result{}
}
