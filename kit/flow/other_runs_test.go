package flow_test

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/registry"
)

type ownFile struct{ junban.LocalFileTarget }

// Wrapped is a Note whose target is a type of its own.
type Wrapped struct {
	Text string
	Dir  string `junban:"-"`
}

func (Wrapped) Requires() []junban.Task { return nil }
func (w Wrapped) Output() junban.Target { return ownFile{junban.File(w.Dir, "shared")} }

func (w Wrapped) Run(context.Context) error {
	return os.WriteFile(w.Output().String(), []byte(w.Text), 0o666)
}

// After requires a Note, or with no text the file that one makes.
type After struct {
	junban.Base
	Text string
	Dir  string `junban:"-"`
}

func (After) Run(context.Context) error { return nil }

func (a After) Requires() []junban.Task {
	if a.Text == "" {
		return []junban.Task{junban.External(junban.File(a.Dir, "shared"))}
	}
	return []junban.Task{Note{Text: a.Text, Out: "shared", Dir: a.Dir}}
}

func TestRunsTakeTurnsWhereverInAGoJobTheirFileIsMade(t *testing.T) {
	needsShell(t)
	// A reader goes on only when the other has started too, or the other's run has said that it waits.
	const reader = `
  - name: read
    after: [make]
    timeout: 1m
    sh: touch "began$JUNBAN_FLOW"; until test -e waited -o -e beganf -a -e begang; do sleep 0.01; done; cp shared "got$JUNBAN_FLOW"`
	for name, c := range map[string]struct{ task, f, g, got string }{
		"a type that embeds a file":  {"Wrapped", "f", "g", "fg waited"},
		"a requirement":              {"After", "f", "g", "fg waited"},
		"the same requirement":       {"After", "f", "f", "ff"},
		"a file that one only reads": {"After", "f", "", "ff"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "")
			var err error
			p.loader.Tasks, err = registry.New(Wrapped{Dir: p.dir}, After{Dir: p.dir})
			require.NoError(t, err)
			if c.g == "" {
				p.write("shared", "f")
			}
			logger := slog.New(slog.NewTextHandler(onLine(func(line string) {
				if strings.Contains(line, "waiting for run 1 of ") {
					assert.NoError(t, os.WriteFile(p.path("waited"), nil, 0o666))
				}
			}), nil))
			var runs sync.WaitGroup
			for file, text := range map[string]string{"f": c.f, "g": c.g} {
				p.write(file+".yaml", "name: "+file+"\njobs:\n  - {name: make, task: "+c.task+", with: {text: '"+text+"'}}"+reader)
				run, err := p.load(file + ".yaml").Open(afresh)
				require.NoError(t, err)
				runs.Go(func() {
					_, err := run.Execute(t.Context(), junban.Workflow{Logger: logger, NoSync: true})
					assert.NoError(t, err)
				})
			}
			runs.Wait()
			got := p.read("gotf") + p.read("gotg")
			if _, err := os.Stat(p.path("waited")); err == nil {
				got += " waited"
			}
			assert.Equal(t, c.got, got)
		})
	}
}
