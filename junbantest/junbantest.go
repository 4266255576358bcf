// Package junbantest runs one task in a test, with stand-ins for all that it requires.
package junbantest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/graph"
)

// Run is [Try] for a task that must succeed.
func Run(ctx context.Context, t testing.TB, task junban.Task, standIns ...StandIn) *junban.Report {
	t.Helper()
	report, err := Try(ctx, t, task, standIns...)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// Try makes one attempt at a task, in a new temporary directory. That stays the working
// directory until the test ends, so the test cannot be parallel. The task logs to t.
//
// Each task that it requires or needs must have a stand-in. So that a test cannot replace
// real data, an output is refused unless it lies in the test's temporary directories,
// in a mem:// bucket, or in a store that is named with [Scratch].
func Try(ctx context.Context, t testing.TB, task junban.Task, standIns ...StandIn) (*junban.Report, error) {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	e := &executor{scratch: filepath.Dir(dir), stores: []string{"mem://"}, standIns: map[string]StandIn{}}
	for _, s := range standIns {
		if s.store != "" {
			e.stores = append(e.stores, s.store)
		}
	}
	w := junban.Workflow{
		Executor: e, NoSync: true, Resources: map[string]int{}, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Force: func(task junban.Task) bool { return e.standInFor(task).task != nil },
	}
	for _, s := range append([]StandIn{Real(task)}, standIns...) {
		if s.store != "" {
			continue
		} else if err := e.add(ctx, s); err != nil {
			t.Fatal(err)
		}
		if own, ok := s.task.(interface{ Policy() junban.Policy }); ok && s.make == nil {
			for name, amount := range own.Policy().Resources {
				w.Resources[name] = max(w.Resources[name], amount)
			}
		}
	}
	return w.Run(ctx, task)
}

// Read returns the text of a task's output, which is a file.
func Read(t testing.TB, task junban.Task) string {
	t.Helper()
	file, err := junban.OutputOf[junban.FileTarget](t.Context(), task).Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

type executor struct {
	scratch  string             // it holds all of the test's temporary directories
	stores   []string           // the names of outputs in the test's own stores begin with one of these
	standIns map[string]StandIn // by ID
}

func (e *executor) add(ctx context.Context, s StandIn) error {
	id, err := junban.ID(s.task)
	if err != nil {
		return err
	} else if _, twice := e.standIns[id]; twice {
		return fmt.Errorf("%s is given twice", id)
	}
	if e.standIns[id] = s; s.make == nil || junban.TypeName(s.task) != "External" {
		return nil
	} else if err := e.CheckTask(s.task); err != nil {
		return err
	}
	return s.make(ctx) // the engine runs nothing for an External
}

func (e *executor) standInFor(task junban.Task) StandIn {
	id, _ := junban.ID(task) // the engine has refused a task that has none
	return e.standIns[id]
}

func (e *executor) IsStoodIn(c graph.Candidate) bool {
	task := c.Task.(junban.Task)
	if group, ok := task.(*junban.Func); ok && group.Do == nil {
		return false
	}
	s := e.standInFor(task)
	return s.task == nil || s.make != nil
}

func (e *executor) CheckTask(task junban.Task) error {
	for _, output := range junban.Outputs(task.Output()) {
		name := output.String()
		if _, isLocal := output.(local); isLocal {
			if path, _ := filepath.Abs(name); !within(e.scratch, path) {
				return fmt.Errorf("its output %s is outside the test's directory; use a relative path, or one from t.TempDir", name)
			}
		} else if len(junban.Outputs(output)) > 1 {
			continue // it embeds Targets, whose members are checked
		} else if !slices.ContainsFunc(e.stores, func(store string) bool { return strings.HasPrefix(name+"/", store) }) {
			return fmt.Errorf("its output %s may be in a real store; if that is the test's own, name it with junbantest.Scratch", name)
		}
	}
	return nil
}

// A local target is a File or a Dir, or embeds one.
type local interface {
	Stage(context.Context, func(path string) error) error
}

func within(dir, path string) bool {
	return strings.HasPrefix(path, filepath.Clean(dir)+string(filepath.Separator))
}

func (e *executor) Execute(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
	switch s := e.standInFor(a.Task); {
	case s.task == nil:
		return junban.Outcome{}, errors.New("the test has no stand-in for it; give one with junbantest.Value, File, Do or Real")
	case s.make != nil:
		a.Task = &junban.Func{Name: a.ID, Do: s.make}
	}
	return junban.LocalExecutor{}.Execute(ctx, a)
}
