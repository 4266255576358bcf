package junban_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

var errBoom = errors.New("boom")

// roles is filled by the test files that start child processes.
var roles = testkit.Roles{}

func TestMain(m *testing.M) { testkit.Main(m, roles) }

// job is a task that a test puts together.
type job struct {
	Name   string
	After  []junban.Task                   `junban:"-"`
	Target *junban.Target                  `junban:"-"`
	Rules  *junban.Policy                  `junban:"-"`
	Do     func(ctx context.Context) error `junban:"-"`
	Runs   *atomic.Int32                   `junban:"-"`
}

func newJob(name string, do func(context.Context) error, after ...junban.Task) *job {
	return &job{Name: name, Do: do, After: after, Target: new(junban.Target), Rules: new(junban.Policy), Runs: new(atomic.Int32)}
}

func (j *job) making(t junban.Target) *job { *j.Target = t; return j }
func (j *job) with(p junban.Policy) *job   { *j.Rules = p; return j }
func (j *job) Requires() []junban.Task     { return j.After }
func (j *job) Output() junban.Target       { return *j.Target }
func (j *job) Policy() junban.Policy       { return *j.Rules }
func (j *job) runs() int                   { return int(j.Runs.Load()) }
func (j *job) id() string                  { return fmt.Sprintf("junban_test.job(Name=%q)", j.Name) }

func (j *job) Run(ctx context.Context) error {
	if j.Runs.Add(1); j.Do == nil {
		return nil
	}
	return j.Do(ctx)
}

// writer is a job that writes a file with plain os.WriteFile.
func writer(path, content string, after ...junban.Task) *job {
	return newJob(path, func(context.Context) error { return os.WriteFile(path, []byte(content), 0o666) }, after...).making(junban.File(path))
}

// sensing is a job with a Ready method.
type sensing struct {
	*job
	Sense func(context.Context) (bool, error) `junban:"-"`
}

func (s sensing) Ready(ctx context.Context) (bool, error) { return s.Sense(ctx) }

// flag is a target that is not a file.
type flag struct {
	name string
	set  atomic.Bool
}

func (f *flag) Exists(context.Context) (bool, error) { return f.set.Load(), nil }
func (f *flag) String() string                       { return f.name }

func flagger(name string, after ...junban.Task) *job {
	f := &flag{name: name}
	return newJob(name, func(context.Context) error { f.set.Store(true); return nil }, after...).making(f)
}

func finished(j *job) *job { j.Output().(*flag).set.Store(true); return j }

// probe is a target whose Exists a test supplies.
type probe struct {
	name   string
	exists func(context.Context) (bool, error)
}

func (p probe) Exists(ctx context.Context) (bool, error) { return p.exists(ctx) }
func (p probe) String() string                           { return p.name }

func fail(context.Context) error { return errBoom }

func sleep(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// inBubbles runs a test in virtual time at 1, 2 and 64 workers. A bubble also
// fails the test if a goroutine is left behind or everything blocks.
func inBubbles(t *testing.T, test func(t *testing.T, w junban.Workflow)) {
	atEachWidth(t, func(t *testing.T, w junban.Workflow) { synctest.Test(t, func(t *testing.T) { test(t, w) }) })
}

func atEachWidth(t *testing.T, test func(t *testing.T, w junban.Workflow)) {
	for _, workers := range []int{1, 2, 64} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) { test(t, junban.Workflow{Concurrency: workers}) })
	}
}

func mustRun(t *testing.T, w junban.Workflow, roots ...junban.Task) *junban.Report {
	t.Helper()
	report, err := w.Run(t.Context(), roots...)
	require.NoError(t, err)
	return report
}

func resultOf(t *testing.T, report *junban.Report, task junban.Task) junban.Result {
	t.Helper()
	result, ok := report.Result(task)
	require.True(t, ok, "the task is not in the report")
	return result
}

func states(t *testing.T, report *junban.Report, tasks ...junban.Task) (states []junban.State) {
	t.Helper()
	for _, task := range tasks {
		states = append(states, resultOf(t, report, task).State)
	}
	return states
}

func exists(t *testing.T, target junban.Target) bool {
	t.Helper()
	exists, err := target.Exists(t.Context())
	require.NoError(t, err)
	return exists
}

func names(t *testing.T, dir string) []string { return slices.Sorted(maps.Keys(testkit.Tree(t, dir))) }

// A diary records what happened, in order.
type diary struct {
	mu      sync.Mutex
	entries []string
}

func (d *diary) note(entry string) func(context.Context) error {
	return func(context.Context) error {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.entries = append(d.entries, entry)
		return nil
	}
}

// A gauge records the highest level that it reached.
type gauge struct {
	mu          sync.Mutex
	level, peak int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.level += n
	g.peak = max(g.peak, g.level)
}

func (g *gauge) during(n int, do func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		g.add(n)
		defer g.add(-n)
		return do(ctx)
	}
}

// hang tells the parent test that a child has got this far, and waits to be killed.
func hang(signal string) error {
	if err := os.WriteFile(signal, nil, 0o666); err != nil {
		return err
	}
	time.Sleep(time.Hour)
	return nil
}

// killAt starts a child and kills it once it hangs. The role gets the path to
// pass to hang, and then args.
func killAt(t *testing.T, role string, args ...string) {
	t.Helper()
	signal := t.TempDir() + "/hanging"
	child := testkit.Start(t, role, append([]string{signal}, args...)...)
	testkit.AwaitFile(t, signal)
	require.True(t, child.Kill())
}
