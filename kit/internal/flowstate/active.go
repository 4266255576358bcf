package flowstate

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/junban/junban/kit/internal/tick"
)

// A run in progress holds a lock on aliveFile, and describes itself in activeFile. A description with no lock was
// left by a process that died. This is not the flow's own lock, so that looking at it turns no run away.
const (
	aliveFile     = "alive"
	activeFile    = "active.json"
	cancelFile    = "cancel"
	activeVersion = 1
	cancelPoll    = 200 * time.Millisecond
)

// Why a run was interrupted.
const (
	DiedReason    = "the process that ran it died"
	StoppedReason = "the process that ran it was stopped"
)

// Active describes a run in progress.
type Active struct {
	Run     string    `json:"run"`
	At      time.Time `json:"at"`
	Partial bool      `json:"partial,omitempty"` // it is of some jobs only, so it does not count for its time
	InHook  bool      `json:"inHook,omitempty"`  // its jobs have ended
}

type storedActive struct {
	Version int `json:"version"`
	Active
}

// probe reports whether a run is in progress. If none is, none begins until release is called.
func (f Flow) probe() (live bool, release func()) {
	lock := flock.New(f.Path(aliveFile), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	return err == nil && !free, func() { _ = lock.Close() }
}

func (f Flow) readActive() (*Active, error) {
	var stored storedActive
	switch err := ReadJSON(f.Path(activeFile), activeVersion, &stored); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil && !errors.Is(err, ErrDamaged):
		return nil, err
	}
	return &stored.Active, nil
}

// Active returns the run in progress, in whichever process, or nil.
func (f Flow) Active() (*Active, error) {
	live, release := f.probe()
	if release(); !live {
		return nil, nil
	}
	return f.readActive()
}

// Reap returns the run that a process left when it died, if there is one, and only to its first caller.
func (f Flow) Reap() (*Active, error) {
	if isGone(f.Path(activeFile)) {
		return nil, nil
	}
	lock := f.fileLock(aliveFile)
	defer lock.Close()
	if free, err := lock.TryLock(); !free {
		return nil, err
	}
	return f.reapLocked()
}

func (f Flow) reapLocked() (*Active, error) {
	dead, err := f.readActive()
	if dead == nil {
		return nil, err
	}
	if err := remove(f.Path(activeFile)); err != nil {
		return nil, err
	}
	if dead.Partial || dead.At.IsZero() {
		return dead, nil
	}
	return dead, f.UpdateTimes([]time.Time{dead.At}, (*Time).noteDeath)
}

// AskToCancel tells the run in progress to stop.
func (f Flow) AskToCancel() error { return os.WriteFile(f.Path(cancelFile), nil, FileMode) }

// Tracker shows a run to other processes, and keeps its outcome as that of its time.
type Tracker struct {
	// Dead is the run before, if its process died and nobody else has found that out.
	Dead *Active

	flow       Flow
	active     Active
	onSchedule bool
	started    time.Time
	alive      *flock.Flock // nil unless it is held
	stop       func()
}

// Track begins to track a run, for which the flow's lock is held. The context ends at AskToCancel. Even after an
// error, call End and Close.
func (f Flow) Track(ctx context.Context, run Active, onSchedule bool) (context.Context, *Tracker, error) {
	ctx, cancel := context.WithCancel(ctx)
	t := &Tracker{flow: f, active: run, onSchedule: onSchedule, started: time.Now(), stop: cancel}
	lock := f.fileLock(aliveFile)
	err := f.makeDir()
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return ctx, t, err
	}
	t.alive = lock
	if t.Dead, err = f.reapLocked(); err == nil {
		err = errors.Join(remove(f.Path(cancelFile)), t.describe())
	}
	if err != nil {
		return ctx, t, err
	}
	go tick.Every(ctx, cancelPoll, func() {
		if _, err := os.Lstat(f.Path(cancelFile)); err == nil {
			cancel()
		}
	})
	return ctx, t, t.record(Running, "", nil)
}

func (t *Tracker) describe() error {
	return WriteJSON(t.flow.Path(activeFile), storedActive{activeVersion, t.active})
}

// EnterHook says that only a hook is left, for which a scheduled time may wait.
func (t *Tracker) EnterHook() {
	if t.alive != nil && !t.active.InHook {
		t.active.InHook = true
		_ = t.describe() // a hook must run on a full disk too
	}
}

// End keeps the run's outcome.
func (t *Tracker) End(state TimeState, reason string, jobs []string) error {
	const maxJobs = 10
	if isGone(t.flow.Dir.Real) { // its state would bring it back
		return nil
	}
	return t.record(state, reason, jobs[:min(len(jobs), maxJobs)])
}

func (t *Tracker) record(state TimeState, reason string, jobs []string) error {
	if t.active.Partial {
		return t.flow.importTimes() // or it would be imported later
	}
	return t.flow.UpdateTimes([]time.Time{t.active.At}, func(known *Time) {
		if state == Running {
			known.noteDeath()
		} else if state != Interrupted {
			known.Deaths = 0
		}
		known.State, known.Run, known.Reason, known.Jobs = state, t.active.Run, reason, jobs
		known.Started, known.Ended, known.OnSchedule = t.started.UTC(), time.Time{}, known.OnSchedule || t.onSchedule
		if state != Running {
			known.Ended = time.Now().UTC()
		}
	})
}

// Close ends the tracking. Call it last, so that a run that is killed before it has told of its failure is found dead.
func (t *Tracker) Close() error {
	if t == nil {
		return nil
	}
	if t.stop(); t.alive == nil {
		return nil
	}
	return errors.Join(remove(t.flow.Path(activeFile)), t.alive.Close())
}
