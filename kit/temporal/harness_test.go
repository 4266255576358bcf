//go:build e2e

package temporal_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/testserver"
	"github.com/junban/junban/kit/registry"
	"github.com/junban/junban/kit/temporal"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
)

// A receipt is a target with no lock, so that only Temporal can keep two runs apart.
type receipt string

func (r receipt) String() string { return string(r) }

func (r receipt) Exists(context.Context) (bool, error) {
	_, err := os.Stat(string(r))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// A Job notes its start in Dir/events, does what Does says, and writes its receipt.
type Job struct {
	junban.Base
	Dir, Does string
	N         int
	Secret    string `junban:"-"`
}

func (j Job) Output() junban.Target {
	switch j.Does {
	case "write-here":
		return receipt("here")
	case "write-by-handle":
		return receipt(filepath.Join(j.Dir, j.Secret))
	}
	return receipt(filepath.Join(j.Dir, fmt.Sprint(j.Does, j.N)))
}

func (j Job) Requires() []junban.Task {
	if j.Does == "read-by-handle" {
		return []junban.Task{junban.External(receipt(filepath.Join(j.Dir, j.Secret)))}
	}
	return nil
}

func (j Job) Run(ctx context.Context) error {
	j.note("started")
	if err := j.do(ctx); err != nil {
		return err
	}
	return os.WriteFile(j.Output().String(), []byte(j.Secret), 0o666)
}

func (j Job) do(ctx context.Context) error {
	attempt, _ := junban.CurrentAttempt(ctx)
	switch j.Does {
	case "wait":
		junban.Log(ctx).Info("at the gate")
		return j.waitForGate(ctx)
	case "fail":
		return fmt.Errorf("attempt %d went wrong", attempt.Number)
	case "give-up":
		return junban.Permanent(errors.New("hopeless"))
	case "panic":
		panic("boom")
	case "exit-goroutine":
		runtime.Goexit()
	case "need-files":
		return junban.Need(ctx, junban.External(junban.Targets{junban.File(j.Dir, "input"), junban.Dir(j.Dir)}))
	case "need-own-source": // which is in the coordinator's directory, and not the worker's
		return junban.Need(ctx, junban.External(junban.File("harness_test.go")))
	case "need-receipt":
		return junban.Need(ctx, junban.External(receipt(j.Dir)))
	case "crash":
		os.Exit(3)
	case "log-and-fail":
		for i := range j.N {
			junban.Log(ctx).Info("line", "n", i)
		}
		return junban.Exec(ctx, exec.Command("sh", "-c", "echo last words; exit 1"))
	case "descend":
		if j.N > 0 {
			return junban.Need(ctx, Job{Dir: j.Dir, Does: "descend", N: j.N - 1})
		}
	case "fan-out":
		return junban.Need(ctx, j.finished()...)
	case "need-itself":
		return junban.Need(ctx, j)
	default:
		if needed, ok := strings.CutPrefix(j.Does, "need-"); ok {
			return junban.Need(ctx, Job{Dir: j.Dir, Does: needed})
		}
	}
	return nil
}

func (j Job) finished() (jobs []junban.Task) {
	for i := range j.N {
		jobs = append(jobs, Job{Dir: j.Dir, Does: "finished", N: i})
	}
	return jobs
}

func (j Job) waitForGate(ctx context.Context) error {
	for {
		if open, _ := receipt(filepath.Join(j.Dir, "gate")).Exists(ctx); open {
			return nil
		}
		select {
		case <-ctx.Done():
			time.Sleep(100 * time.Millisecond) // so that a coordinator that did not wait would return first
			junban.Log(ctx).Info("leaving the gate")
			j.note("canceled")
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (j Job) note(event string) {
	file, err := os.OpenFile(filepath.Join(j.Dir, "events"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o666)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	fmt.Fprintln(file, event, j.Does, os.Getpid())
}

// Trail returns a line for each of N+1 tasks: the handle of its context, and the trace that a command gets.
type Trail struct {
	junban.Returns[[]string]
	Dir string
	N   int
}

type handleKey struct{}

func (t Trail) Output() junban.Target { return junban.File(t.Dir, fmt.Sprint("trail", t.N)) }

func (t Trail) Run(ctx context.Context) (err error) {
	var lines []string
	if t.N > 0 {
		lines, err = junban.Get(ctx, Trail{Dir: t.Dir, N: t.N - 1})
	}
	var seen strings.Builder
	cmd := exec.Command("sh", "-c", `printf %s "$TRACEPARENT $TRACESTATE"`)
	cmd.Stdout = &seen
	if err = errors.Join(err, junban.Exec(ctx, cmd)); err != nil {
		return err
	}
	return t.Return(ctx, append([]string{fmt.Sprint(ctx.Value(handleKey{}), " ", &seen)}, lines...))
}

// A pathTracer adds each span to the trace context.
type pathTracer struct{ junban.Tracer }

func (pathTracer) StartAttempt(ctx context.Context, a junban.TracedAttempt) (context.Context, func([]string, error)) {
	trace := junban.TraceContextOf(ctx)
	if trace.Parent != "" {
		trace.Parent += "/" + a.Name
	}
	return junban.WithTraceContext(ctx, trace), func([]string, error) {}
}

// Nap sleeps, and has no output.
type Nap struct {
	junban.Base
	N   int
	For time.Duration
}

func (n Nap) Run(context.Context) error {
	time.Sleep(n.For)
	return nil
}

// 挨拶 has a name that is not ASCII.
type 挨拶 struct {
	junban.Base
	Text string
}

func (挨拶) Run(context.Context) error { return nil }

func tasks(secret string) *registry.Registry {
	tasks, err := registry.New(Job{Secret: secret}, Nap{}, Trail{}, 挨拶{})
	if err != nil {
		panic(err)
	}
	return tasks
}

func dial(address string) (client.Client, error) {
	return client.Dial(client.Options{HostPort: address, Logger: sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler))})
}

// TestMain also plays the workers and the coordinators.
func TestMain(m *testing.M) {
	if testserver.Role() == "" {
		os.Exit(m.Run())
	}
	if err := play(testserver.Role(), os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Println("error:", err)
		os.Exit(1)
	}
}

func play(role, address, first, second string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	c, err := dial(address)
	if err != nil {
		return err
	}
	defer c.Close()
	logger := slog.New(slog.NewTextHandler(os.Stdout, nil))
	if role == "coordinator" {
		workflow := junban.Workflow{Logger: logger, Executor: &temporal.Executor{Client: c, Tasks: tasks("")}}
		_, err := workflow.Run(ctx, Job{Dir: first, Does: second})
		return err
	}
	concurrency, err := strconv.Atoi(second)
	if err != nil {
		return err
	}
	fmt.Println("connected")
	if role == "bare worker" {
		return runBareWorker(ctx, c, first, concurrency)
	}
	worker := temporal.Worker{Client: c, Tasks: tasks("worker-secret"), Queue: first, Concurrency: concurrency, Logger: logger, Tracer: pathTracer{}}
	return worker.Run(context.WithValue(ctx, handleKey{}, "handle"))
}

// A cluster is a Temporal server, and a directory that all its processes share.
type cluster struct {
	testing.TB
	address, dir string
	client       client.Client
	log          *lockedBuffer // of the coordinators in this process
}

func newCluster(t testing.TB, settings ...string) cluster {
	address := testserver.Temporal(t, settings...)
	c, err := dial(address)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return cluster{t, address, t.TempDir(), c, new(lockedBuffer)}
}

// in returns the same server, with a new directory and log, for a subtest.
func (c cluster) in(t testing.TB) cluster {
	return cluster{t, c.address, t.TempDir(), c.client, new(lockedBuffer)}
}

func (c cluster) startRole(role, queue string, concurrency int) *testserver.Process {
	cmd := testserver.Self(c, role, c.address, queue, strconv.Itoa(concurrency))
	cmd.Dir = c.TempDir()
	process := testserver.Start(c, cmd)
	c.awaitOutput(process, "connected")
	return process
}

func (c cluster) worker() *testserver.Process { return c.startRole("worker", "", 1) }

func (c cluster) coordinator(does string) *testserver.Process {
	return testserver.Start(c, testserver.Self(c, "coordinator", c.address, c.dir, does))
}

func (c cluster) executor() *temporal.Executor {
	return &temporal.Executor{Client: c.client, Tasks: tasks("")}
}

func (c cluster) job(does string) Job { return Job{Dir: c.dir, Does: does} }

// run runs one task from this process.
func (c cluster) run(w junban.Workflow, task junban.Task) (junban.Result, error) {
	if w.Executor == nil {
		w.Executor = c.executor()
	}
	w.Logger = slog.New(slog.NewTextHandler(c.log, nil))
	ctx, cancel := context.WithTimeout(c.Context(), testserver.Patience)
	defer cancel()
	report, err := w.Run(ctx, task)
	result, _ := report.Result(task)
	return result, err
}

// start is run in the background, for a task that must succeed.
func (c cluster) start(w junban.Workflow, task junban.Task) (wait func() junban.Result) {
	var result junban.Result
	var err error
	var running sync.WaitGroup
	running.Go(func() { result, err = c.run(w, task) })
	return func() junban.Result {
		running.Wait()
		require.NoError(c, err)
		return result
	}
}

// count returns how many events begin with the given words.
func (c cluster) count(event string) int {
	events, _ := os.ReadFile(filepath.Join(c.dir, "events"))
	return strings.Count("\n"+string(events), "\n"+event)
}

func (c cluster) awaitEvents(event string, n int) {
	c.Helper()
	testserver.Await(c, fmt.Sprint(n, " of ", event), func() bool { return c.count(event) >= n })
}

func (c cluster) awaitOutput(p interface{ Output() string }, text string) {
	c.Helper()
	testserver.Await(c, text, func() bool { return strings.Contains(p.Output(), text) })
}

func (c cluster) openGate() {
	require.NoError(c, os.WriteFile(filepath.Join(c.dir, "gate"), nil, 0o666))
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) Output() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
