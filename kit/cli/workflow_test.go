//go:build unix

package cli_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/cli"
)

// Probe does what its context says, in each of its parts.
type Probe struct{ Part int }

type probeKey struct{}

func (p Probe) Requires() []junban.Task {
	if p.Part > 0 {
		return nil
	}
	return []junban.Task{Probe{1}, Probe{2}}
}

func (p Probe) Output() junban.Target { return junban.File([]string{"whole", "one", "two"}[p.Part]) }

func (p Probe) Run(ctx context.Context) error {
	junban.Log(ctx).Info("probing")
	return errors.Join(ctx.Value(probeKey{}).(func(context.Context) error)(ctx), os.WriteFile(p.Output().String(), []byte("made"), 0o666))
}

type runTracer struct {
	junban.Tracer
	attempts *atomic.Int32
}

func (runTracer) StartRun(ctx context.Context) (context.Context, func(*junban.Report, error)) {
	return ctx, func(*junban.Report, error) {}
}

func (r runTracer) StartAttempt(ctx context.Context, _ junban.TracedAttempt) (context.Context, func([]string, error)) {
	r.attempts.Add(1)
	return ctx, func([]string, error) {}
}

func TestEverySettingOfAProgramHoldsForItsTasksAndItsFlows(t *testing.T) {
	var calls, ran atomic.Int32
	var logged bytes.Buffer
	count := func(task junban.Task) bool {
		if _, ok := task.(Probe); ok {
			calls.Add(1)
		}
		return task == Probe{}
	}
	failing := func(context.Context) error { return errors.New("boom") }
	called := func(int, string) bool { return calls.Load() > 0 }
	refused := func(want string) func(int, string) bool {
		return func(status int, said string) bool { return status != 0 && bytes.Contains([]byte(said), []byte(want)) }
	}
	cases := map[string]struct {
		w        junban.Workflow
		existing []string
		do       func(context.Context) error
		holds    func(status int, said string) bool
	}{
		"Concurrency": {w: junban.Workflow{Concurrency: -1}, holds: refused("negative")},
		"FailFast":    {w: junban.Workflow{FailFast: true, Concurrency: 1}, do: failing, holds: func(int, string) bool { return ran.Load() == 1 }},
		"Prune":       {w: junban.Workflow{Prune: true}, existing: []string{"whole"}, holds: func(status int, _ string) bool { return status == 0 && ran.Load() == 0 }},
		"MaxTasks":    {w: junban.Workflow{MaxTasks: 2}, holds: refused("more than 2 tasks")},
		"NoSync": {w: junban.Workflow{NoSync: true}, holds: called, do: func(ctx context.Context) error {
			if a, _ := junban.CurrentAttempt(ctx); a.NoSync {
				calls.Add(1)
			}
			return nil
		}},
		"Logger":    {w: junban.Workflow{Logger: slog.New(slog.NewTextHandler(&logged, nil))}, holds: func(int, string) bool { return bytes.Contains(logged.Bytes(), []byte("probing")) }},
		"Observer":  {w: junban.Workflow{Observer: junban.ObserverFunc(func(e junban.Event) { count(e.Task) })}, holds: called},
		"Tracer":    {w: junban.Workflow{Tracer: runTracer{attempts: &calls}}, holds: called},
		"Defaults":  {w: junban.Workflow{Defaults: junban.Policy{Retries: 2, Backoff: 1}}, do: failing, holds: func(int, string) bool { return ran.Load() == 6 }},
		"Resources": {w: junban.Workflow{Resources: map[string]int{"db": 1}, Defaults: junban.Policy{Resources: map[string]int{"db": 2}}}, holds: refused("whose capacity is 1")},
		"Pool":      {w: junban.Workflow{Pool: junban.NewPool(1, map[string]int{"db": 1}), Defaults: junban.Policy{Resources: map[string]int{"db": 2}}}, holds: refused("whose capacity is 1")},
		"Estimate":  {w: junban.Workflow{Estimate: func(task junban.Task) time.Duration { count(task); return 1 }}, holds: called},
		"Force":     {w: junban.Workflow{Force: count}, existing: []string{"whole", "one", "two"}, holds: func(int, string) bool { return ran.Load() == 1 }},
		"Accept":    {w: junban.Workflow{Accept: count}, holds: called},
		"Fingerprints": {w: junban.Workflow{Fingerprints: "prints"}, holds: func(int, string) bool {
			_, err := os.Stat("prints")
			return err == nil
		}},
		"Executor": {holds: refused("elsewhere"), w: junban.Workflow{Executor: junban.ExecutorFunc(func(context.Context, junban.Attempt) (junban.Outcome, error) {
			return junban.Outcome{}, errors.New("elsewhere")
		})}},
		"WrapError": {w: junban.Workflow{WrapError: func(junban.Task, error) error { return errors.New("reworded") }}, do: failing, holds: refused("reworded")},
	}
	for field := range reflect.TypeFor[junban.Workflow]().Fields() {
		c, ok := cases[field.Name]
		require.True(t, ok, "add a case for %s", field.Name)
		for _, subject := range []string{"Probe", "f.yaml"} {
			t.Chdir(t.TempDir())
			require.NoError(t, os.WriteFile("f.yaml", []byte("name: f\njobs: [{name: a, task: Probe}]"), 0o666))
			for _, name := range c.existing {
				require.NoError(t, os.WriteFile(name, []byte("found"), 0o666))
			}
			calls.Store(0)
			ran.Store(0)
			logged.Reset()
			ctx := context.WithValue(t.Context(), probeKey{}, func(ctx context.Context) error {
				if ran.Add(1); c.do == nil {
					return nil
				}
				return c.do(ctx)
			})
			var out, errs bytes.Buffer
			status := cli.App{Tasks: []junban.Task{Probe{}}, Workflow: c.w, Stdout: &out, Stderr: &errs}.Run(ctx, "run", subject)
			assert.True(t, c.holds(status, out.String()+errs.String()), "%s for %s: %d ran\n%s%s", field.Name, subject, ran.Load(), &out, &errs)
		}
	}
}
