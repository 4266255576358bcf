package console

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/registry"
)

// probe is a job that a test controls.
type probe struct {
	junban.Base
	Say   string
	Sleep time.Duration
	Wait  bool     // for a verdict from the test
	on    *fixture `junban:"-"`
}

func (p probe) Run(ctx context.Context) error {
	if job, ok := flow.Current(ctx); ok {
		p.on.mu.Lock()
		p.on.jobs = append(p.on.jobs, job)
		p.on.mu.Unlock()
	}
	if p.Say != "" {
		junban.Log(ctx).Info(p.Say)
	}
	var slept <-chan time.Time
	var verdicts chan error
	if p.Wait {
		verdicts = p.on.verdicts
	} else {
		slept = time.After(p.Sleep)
	}
	select {
	case <-slept:
		return nil
	case err := <-verdicts:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

const threeJobs = `# The article's example.
name: nightly
params: {REGION: eu}
jobs:
  - name: one # fetches
    task: probe
    with: {Say: hello}
  - name: two
    task: probe
    with: {Say: waiting, Wait: true}
  - name: three
    task: probe
edges: [[one, three], [two, three]]
`

// A fixture is a console on a directory of its own.
type fixture struct {
	*Console
	t        testing.TB
	dir      string
	config   Config
	verdicts chan error
	mu       sync.Mutex
	jobs     []flow.JobInfo // those that have started
}

func allow(*http.Request, Action) error { return nil }

func setUp(t testing.TB, changes ...func(*Config)) *fixture {
	t.Helper()
	f := &fixture{t: t, dir: filepath.Join(t.TempDir(), "flows"), verdicts: make(chan error)}
	require.NoError(t, os.Mkdir(f.dir, 0o777))
	tasks, err := registry.New(probe{on: f})
	require.NoError(t, err)
	f.config = Config{Dir: f.dir, Authorize: allow, Registry: tasks, Logger: slog.New(slog.DiscardHandler), Workflow: junban.Workflow{NoSync: true}}
	for _, change := range changes {
		change(&f.config)
	}
	f.Console = f.another()
	return f
}

// another starts one more console on the directory.
func (f *fixture) another() *Console {
	c, err := New(f.config)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, c.Close()) })
	return c
}

func (f *fixture) write(file, text string) {
	require.NoError(f.t, os.WriteFile(filepath.Join(f.dir, file), []byte(text), 0o666))
}

func (f *fixture) text(file string) string {
	data, err := os.ReadFile(filepath.Join(f.dir, file))
	require.NoError(f.t, err)
	return string(data)
}

type reply struct {
	*httptest.ResponseRecorder
	t testing.TB
}

// call makes a request such as "GET /api/flows". A body that is not a string goes as JSON.
func (f *fixture) call(request string, body any, headers ...string) reply {
	text, ok := body.(string)
	if !ok && body != nil {
		data, err := json.Marshal(body)
		require.NoError(f.t, err)
		text = string(data)
	}
	method, target, _ := strings.Cut(request, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(text))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	return reply{w, f.t}
}

func decode[T any](r reply, status int) (v T) {
	r.t.Helper()
	require.Equal(r.t, status, r.Code, r.Body.String())
	require.NoError(r.t, json.Unmarshal(r.Body.Bytes(), &v))
	return v
}

func (r reply) refused(status int, code string) failure {
	r.t.Helper()
	f := decode[failure](r, status)
	require.Equal(r.t, code, f.Code, f.Message)
	return f
}

func (f *fixture) start(file string) history.Run {
	f.t.Helper()
	return decode[history.Run](f.call("POST /api/flows/"+file+"/runs", nil), http.StatusCreated)
}

func (f *fixture) awaitEnd(id int64) history.Run {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if run := decode[history.Run](f.call(fmt.Sprint("GET /api/runs/", id), nil), http.StatusOK); run.Status != history.Running {
			return run
		}
	}
	require.FailNow(f.t, "the run never ended")
	return history.Run{}
}

func (f *fixture) states(id int64) map[string]string {
	states := map[string]string{}
	for _, task := range decode[history.Graph](f.call(fmt.Sprintf("GET /api/runs/%d/graph", id), nil), http.StatusOK).Tasks {
		if require.NotEmpty(f.t, task.Job); task.Job == task.Name { // the others are the Go tasks that it needs
			states[task.Name] = task.State.String()
		}
	}
	return states
}

// pipeWriter carries a response as it is written, with no network, so that it works under synctest.
type pipeWriter struct {
	*io.PipeWriter
	header http.Header
}

func (w pipeWriter) Header() http.Header { return w.header }
func (pipeWriter) WriteHeader(int)       {}
func (pipeWriter) Flush()                {}

// A watcher reads an event stream as a page does, and keeps what it has been told.
type watcher struct {
	t      testing.TB
	reader *bufio.Reader
	hangUp func()
	lastID string

	run        history.Run
	tasks      map[string]history.Task
	sentTasks  int
	lines      []string
	gap        bool
	listed     map[int64]history.Run
	flowEvents int
}

func newWatcher(t testing.TB) *watcher {
	return &watcher{t: t, tasks: map[string]history.Task{}, listed: map[int64]history.Run{}}
}

// connect opens the stream, again if need be.
func (w *watcher) connect(h http.Handler, query string) *watcher {
	ctx, cancel := context.WithCancel(context.Background())
	r := httptest.NewRequestWithContext(ctx, http.MethodGet, "/api/events?"+query, nil)
	r.Header.Set("Last-Event-ID", w.lastID)
	from, to := io.Pipe()
	var served sync.WaitGroup
	served.Go(func() { h.ServeHTTP(pipeWriter{to, http.Header{}}, r); _ = to.Close() })
	w.reader, w.hangUp = bufio.NewReader(from), func() { cancel(); _ = from.Close(); served.Wait() }
	w.t.Cleanup(w.hangUp)
	return w
}

func (w *watcher) until(done func() bool) {
	w.t.Helper()
	giveUp := time.AfterFunc(time.Minute, w.hangUp)
	defer giveUp.Stop()
	for !done() {
		require.NoError(w.t, w.next())
	}
}

func (w *watcher) next() error {
	fields := map[string]string{}
	for fields["data"] == "" {
		line, err := w.reader.ReadString('\n')
		if err != nil {
			return err
		}
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		fields[key] = value
	}
	var data struct {
		history.Graph
		Runs  []history.Run
		Lines []history.Line
		Gap   bool
	}
	w.lastID = fields["id"]
	err := json.Unmarshal([]byte(fields["data"]), &data)
	switch fields["event"] {
	case "flows":
		w.flowEvents++
	case "runs":
		for _, run := range data.Runs {
			w.listed[run.ID] = run
		}
	case "run":
		w.run, w.sentTasks = data.Run, w.sentTasks+len(data.Tasks)
		for _, task := range data.Tasks {
			w.tasks[task.Name] = task
		}
	case "log":
		w.gap = w.gap || data.Gap
		for _, line := range data.Lines {
			w.lines = append(w.lines, line.Text)
		}
	default:
		return errors.New("unknown event " + fields["event"])
	}
	return err
}

func (w *watcher) ended() bool { return w.run.ID != 0 && w.run.Status != history.Running }
