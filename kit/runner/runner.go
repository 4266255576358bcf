// Package runner starts, resumes, schedules and cancels the runs of the flows in one directory, and records them in
// its history. The command line and the console both go through it.
package runner

// Start with runner.go, and run.go, which opens and executes one run. backfill.go and times.go do that for a range of
// scheduled times, and control.go cancels and pauses.
//
// A pass of scheduler.go moves each schedule's cursor (cursors.go) up to now (follower.go), and starts the first time
// in its queue (queue.go). What is missed or late goes to on_failure through missed.go and alerts.go.

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"sync"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/flowstate"
)

// ErrClosed means that the Runner has been closed.
var ErrClosed = errors.New("the runner is closed")

const alertWait = 30 * time.Second

// Config sets up a Runner.
type Config struct {
	// Dir holds the flows, and runs are recorded in its history. If it is a link, each run goes where it then leads.
	Dir string
	// State, if set, takes the place of Dir/.junban. Give the same to the flows' Loader.
	State string
	// Workflow holds the settings that every run starts with. The `resources` of flows hold across all the Runner's
	// runs, and with a Pool, across all of that.
	Workflow junban.Workflow
	// Context gives its values, and nothing else, to the runs that go on in the background.
	Context context.Context
	// MaxRuns, if above zero, is how many runs go on in the background at once. In any case no more do than the
	// process can open files for. The others wait their turn.
	MaxRuns int
	// Logger hears of the runs that go on in the background, and of schedules. By default it is slog's.
	Logger *slog.Logger
}

// Runner controls runs. It is safe for concurrent use, and any number may share a directory.
type Runner struct {
	config Config
	log    *slog.Logger

	ctx      context.Context // of background work; Stop cancels it
	alertCtx context.Context // of hooks outside runs, which have a little longer
	stop     func()
	work     sync.WaitGroup
	slots    *slots
	pool     *junban.Pool // in which the resources of flows hold across runs

	backfills sync.Map // by the flow's state, the last *Background
	pruned    sync.Map // likewise, when keep was last applied

	mu        sync.Mutex
	closed    bool
	store     *history.Store         // nil until it is needed
	recording map[*history.Store]int // runs in progress
}

// New returns a Runner, and touches no file. Call Close when done with it.
func New(config Config) *Runner {
	r := &Runner{config: config, log: cmp.Or(config.Logger, slog.Default()), recording: map[*history.Store]int{}}
	r.slots, r.pool = newSlots(config.MaxRuns, openFileLimit()), junban.NewPool(math.MaxInt32, nil)
	values := context.WithoutCancel(cmp.Or(config.Context, context.Background()))
	ctx, stopRuns := context.WithCancelCause(values)
	alertCtx, stopAlerts := context.WithCancel(values)
	r.ctx, r.alertCtx, r.stop = ctx, alertCtx, sync.OnceFunc(func() {
		stopRuns(flow.ErrInterrupted)
		time.AfterFunc(alertWait, stopAlerts)
	})
	return r
}

// Stop interrupts the background runs, ends the schedules, and starts no more. It does not wait.
func (r *Runner) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop()
}

// Wait returns when no background run is left, and no scheduler.
func (r *Runner) Wait() { r.work.Wait() }

// Close is Stop and Wait, and then closes the history.
func (r *Runner) Close() error {
	r.Stop()
	r.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	store := r.store
	r.closed, r.store = true, nil
	return r.closeUnusedLocked(store)
}

// enter counts one more piece of background work.
func (r *Runner) enter() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return ErrClosed
	}
	r.work.Add(1)
	return nil
}

func (r *Runner) locate() (flowstate.Dir, error) {
	return flowstate.Locate(r.config.Dir, r.config.State)
}

// History returns the directory's history, which the Runner closes. Ask each time: it is another once the last has
// been deleted, or a link to the directory has been switched.
func (r *Runner) History() (*history.Store, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.historyLocked()
}

func (r *Runner) historyLocked() (*history.Store, error) {
	if r.closed {
		return nil, ErrClosed
	}
	if r.store != nil && r.store.Current() {
		return r.store, nil
	}
	if _, err := os.Stat(r.config.Dir); err != nil && r.store != nil {
		return nil, err // it is being replaced, and making its state would get in the way
	}
	old := r.store
	r.store = nil
	_ = r.closeUnusedLocked(old) // nothing more is wanted of it
	var err error
	r.store, err = history.OpenIn(r.config.Dir, r.config.State)
	return r.store, err
}

// holdHistory keeps the store open for a run, even if History moves on.
func (r *Runner) holdHistory() (store *history.Store, release func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if store, err = r.historyLocked(); err != nil {
		return nil, nil, err
	}
	r.recording[store]++
	return store, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.recording[store]--
		_ = r.closeUnusedLocked(store) // the run's recorder has reported on what was written
	}, nil
}

func (r *Runner) closeUnusedLocked(store *history.Store) error {
	if store == nil || store == r.store || r.recording[store] > 0 {
		return nil
	}
	delete(r.recording, store)
	return store.Close()
}

// existingHistory returns nil where nothing has been recorded, and makes nothing.
func (r *Runner) existingHistory() (*history.Store, error) {
	if err := history.Stat(r.config.Dir, r.config.State); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return r.History()
}

// Runs returns the recorded runs that filter chooses, newest first.
func (r *Runner) Runs(ctx context.Context, filter history.Filter) ([]history.Run, error) {
	store, err := r.existingHistory()
	if store == nil {
		return nil, err
	}
	return store.Runs(ctx, filter)
}

// Cancel asks the run with this ID in the history to stop, whichever process has it, and does not wait.
func (r *Runner) Cancel(ctx context.Context, id int64) error {
	store, err := r.History()
	if err != nil {
		return err
	}
	return store.Cancel(ctx, id)
}
