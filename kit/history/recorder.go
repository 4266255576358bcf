package history

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/internal/tasklog"
)

// maxUnwrittenLog is how many bytes of log may wait for the database before those who log wait too.
const maxUnwrittenLog = 4 << 20

// A Recorder records one run. It is a junban.Observer. Either call its Run, which does everything, or give it and its
// Handler to a Workflow and Close it afterwards.
type Recorder struct {
	store   *Store
	id      int64
	only    []string
	release func()        // ends the sign that the run is alive
	wake    chan struct{} // there is something to write
	crowded chan struct{} // someone waits for room in the log
	closing chan struct{}
	written chan error // the writer's last word
	close   func() error

	mu       sync.Mutex
	room     sync.Cond // signals that the log has been taken, or cannot be
	model    model
	logs     logBuffer
	stalled  bool // writes are failing, or have ended
	lost     int  // log records that found no room while stalled
	workers  int
	cancel   context.CancelFunc // nil unless in Run
	finished bool               // outcome is set
	outcome  error
}

// Run runs roots with w, and records that under name.
func (s *Store) Run(ctx context.Context, name string, w junban.Workflow, roots ...junban.Task) (*junban.Report, error) {
	r, err := s.Record(ctx, name)
	if err != nil {
		return new(junban.Report), err
	}
	return r.Run(ctx, w, func(ctx context.Context, w junban.Workflow) (*junban.Report, error) { return w.Run(ctx, roots...) })
}

// Record begins the record of a workflow written in Go. Runs with one name share their estimates.
func (s *Store) Record(ctx context.Context, name string) (*Recorder, error) {
	return s.begin(ctx, Run{Name: name, Trigger: Go}, nil, nil)
}

// begin commits the run's row, if admit, which may be nil, agrees in the same transaction. Paths in dirs are
// recorded as relative.
func (s *Store) begin(ctx context.Context, run Run, describe func(junban.Task, *entry), admit func(*sql.Tx, int64, *Run) error, dirs ...string) (*Recorder, error) {
	past, err := s.pastDurations(ctx, run)
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		store: s, only: run.Only, model: newModel(past, describe, dirs...), workers: runtime.GOMAXPROCS(0),
		wake: make(chan struct{}, 1), crowded: make(chan struct{}, 1), closing: make(chan struct{}), written: make(chan error, 1),
	}
	r.room.L, r.close = &r.mu, sync.OnceValue(r.finish)
	run.Status, run.Start = Running, time.Now()
	// Not under ctx: cancelling it would roll back at any moment, and free the ID while its lock is still held.
	err = s.write(context.WithoutCancel(ctx), func(tx *sql.Tx, revision int64) (err error) {
		if admit != nil {
			if err := admit(tx, revision, &run); err != nil {
				return err
			}
		}
		if err := insertRun(tx, revision, &run); err != nil {
			return err
		}
		if err := makeUp(tx, revision, &run); err != nil {
			return err
		}
		r.release, err = s.holdAlive(run.ID)
		return err
	})
	if err != nil {
		if r.release != nil {
			r.release()
		}
		return nil, err
	}
	r.id = run.ID
	go func() { r.written <- (&writer{Recorder: r}).run() }()
	return r, nil
}

// ID returns the run's ID.
func (r *Recorder) ID() int64 { return r.id }

// Run calls execute with a copy of w that also reports to r, and then closes r. The copy estimates from past runs unless
// w has an Estimate, and Store.Cancel cancels the context.
//
// The work matters more than its record: if recording fails, that is logged to w.Logger, or else to slog's default,
// and the results are still those of execute.
func (r *Recorder) Run(ctx context.Context, w junban.Workflow, execute func(context.Context, junban.Workflow) (*junban.Report, error)) (*junban.Report, error) {
	warnings := cmp.Or(w.Logger, slog.Default())
	defer func() {
		if err := r.Close(); err != nil {
			warnings.Warn("the run was not fully recorded", "error", err)
		}
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.mu.Lock()
	r.cancel = cancel
	r.mu.Unlock()
	r.setWorkers(w.Concurrency)

	handler := r.Handler()
	if w.Logger != nil {
		handler = slog.NewMultiHandler(w.Logger.Handler(), handler)
	}
	w.Logger, w.Observer = slog.New(handler), junban.Observers{r, w.Observer}
	if w.Estimate == nil {
		w.Estimate = r.Estimate()
	}
	report, err := execute(ctx, w)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished, r.outcome = true, err
	return report, err
}

// setWorkers tells the ETA how many tasks run at once; 0 changes nothing.
func (r *Recorder) setWorkers(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n > 0 {
		r.workers = n
	}
}

// Observe records an event. It does not wait for the database.
func (r *Recorder) Observe(e junban.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.Kind == junban.RunEnded {
		r.finished, r.outcome = true, e.Err
	}
	if r.model.apply(&e); e.Kind == junban.TaskChanged && e.State == junban.Pending && e.Err != nil {
		like := Line{Task: r.model.number(e.ID), Time: e.Time.Truncate(time.Millisecond), Attempt: e.Attempts,
			Level: slog.LevelWarn.String(), Note: Retrying}
		r.logs.add(like, "attempt failed, and will be retried")
	}
	r.signal()
}

// Handler returns the handler for Workflow.Logger that records the run's log.
func (r *Recorder) Handler() slog.Handler { return logHandler{recorder: r} }

func (r *Recorder) log(taskID string, like Line, text string, place *tasklog.Place) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.logs.bytes() >= maxUnwrittenLog {
		if r.stalled {
			r.lost++
			return
		}
		notify(r.crowded)
		r.room.Wait()
	}
	like.Task = NoTask
	if isFlow := r.model.describe != nil; taskID != "" && (!isFlow || !isHook(taskID)) {
		like.Task = r.model.number(taskID)
	}
	if place != nil {
		r.logs.index(like, place)
	} else {
		r.logs.add(like, text)
	}
	r.signal()
}

func (r *Recorder) signal() { notify(r.wake) }

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Close writes what is left and ends the run. An error means that the record is incomplete.
func (r *Recorder) Close() error { return r.close() }

func (r *Recorder) finish() error {
	defer r.release()
	close(r.closing)
	err := <-r.written
	r.setStalled(true)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lost > 0 {
		err = errors.Join(err, fmt.Errorf("%d log records were lost while the history could not be written", r.lost))
	}
	return err
}

func (r *Recorder) setStalled(stalled bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stalled = stalled
	r.room.Broadcast()
}

// statusLocked is how the run ended, and why.
func (r *Recorder) statusLocked() (Status, string) {
	switch {
	case !r.finished:
		return Failed, "the run did not start, or did not return"
	case r.outcome == nil:
		return Succeeded, ""
	case errors.Is(r.outcome, flow.ErrInterrupted):
		return Interrupted, flowstate.StoppedReason
	case errors.Is(r.outcome, context.Canceled) && (r.model.tally[junban.Canceled] > 0 || r.model.tally[junban.Failed] == r.model.allowed):
		return Canceled, errorText(r.outcome)
	default:
		return Failed, errorText(r.outcome)
	}
}
