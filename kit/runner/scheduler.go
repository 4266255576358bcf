package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/flowstate"
)

const schedulePoll = time.Second

// A Source lists what a Scheduler runs. It is called in each pass.
type Source func() ([]Scheduled, error)

// A Scheduler starts runs on their schedules. Any number may share a directory: they take turns under a lock, so
// there is no leader to elect or to lose.
type Scheduler struct {
	runner *Runner
	source Source
	wake   chan struct{} // a run has ended
	health atomic.Pointer[passResult]
	alerts alerts

	passing sync.Mutex
	crons   map[[2]string]*flow.Schedule
	unsaved map[string]cursor // by path: what a full disk would make it do again each second

	mu      sync.Mutex
	running map[string]bool      // by path
	ended   map[string]time.Time // the last time whose run is over, though its state may not say so
}

type passResult struct {
	at  time.Time
	err error
}

// Scheduler returns one that does nothing until it is started.
func (r *Runner) Scheduler(source Source) *Scheduler {
	return &Scheduler{
		runner: r, source: source, wake: make(chan struct{}, 1), alerts: alerts{runner: r, pending: map[string][]alert{}},
		crons: map[[2]string]*flow.Schedule{}, unsaved: map[string]cursor{}, running: map[string]bool{}, ended: map[string]time.Time{},
	}
}

// Start makes a pass every second, and when a run ends, in the background until the Runner stops. It refuses state
// that a newer Junban wrote.
func (s *Scheduler) Start() error {
	r := s.runner
	if err := s.checkVersions(); err != nil {
		return err
	}
	if err := r.enter(); err != nil {
		return err
	}
	s.health.Store(&passResult{at: time.Now()})
	go func() {
		defer r.work.Done()
		for r.ctx.Err() == nil {
			before, err := s.health.Load(), s.Pass(time.Now())
			if s.health.Store(&passResult{time.Now(), err}); err != nil && r.ctx.Err() == nil && (before.err == nil || faultKind(before.err) != faultKind(err)) {
				r.log.Error("schedules are held up", "error", err)
			}
			select {
			case <-r.ctx.Done():
			case <-s.wake:
			case <-time.After(time.Until(time.Now().Truncate(schedulePoll).Add(schedulePoll))):
			}
		}
	}()
	return nil
}

// faultKind leaves out a path, which for a temporary file is never the same.
func faultKind(err error) string {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	return err.Error()
}

func (s *Scheduler) checkVersions() error {
	dir, err := s.runner.locate()
	if err != nil {
		return err
	}
	flows, err := dir.Flows()
	faults := []error{flowstate.ReadJSON(dir.Path(stateDir, "schedules.json"), 1, new(struct{}))}
	for _, state := range flows {
		_, err := readCursor(state)
		faults = append(faults, err)
	}
	if i := slices.IndexFunc(faults, func(err error) bool { return errors.Is(err, flowstate.ErrTooNew) }); i >= 0 {
		return faults[i]
	}
	return err
}

// Health returns the error of the last pass since Start, or one that says that a pass is taking over a minute.
func (s *Scheduler) Health() error {
	switch last := s.health.Load(); {
	case last == nil:
		return errors.New("the scheduler has not been started")
	case time.Since(last.at) > time.Minute:
		return fmt.Errorf("the scheduler has made no pass since %s", last.at.Format(time.RFC3339))
	default:
		return last.err
	}
}

// Pass deals with every scheduled time up to now: it starts its run, queues it, or records it as missed. It does not
// wait for the runs and hooks that it starts.
func (s *Scheduler) Pass(now time.Time) error {
	if err := s.runner.enter(); err != nil {
		return err
	}
	defer s.runner.work.Done()
	s.passing.Lock()
	defer s.passing.Unlock()
	dir, turn, err := s.lockPass()
	if err != nil {
		return err
	}
	defer turn.Close()
	if err := s.migrateCursors(dir); err != nil {
		return err
	}
	all, err := s.source()
	if err != nil {
		return err
	}
	var followers, due []*follower
	for _, item := range all {
		f := s.follow(dir, item, now)
		if followers = append(followers, f); f.isDue() {
			due = append(due, f)
		}
	}
	slices.SortStableFunc(due, func(a, b *follower) int { return a.Queue[0].At.Compare(b.Queue[0].At) })
	full := false // once one has to wait, a smaller run must not pass it
	for _, f := range due {
		full = !f.start(full) || full
	}
	var faults []error
	for _, f := range followers {
		faults = append(faults, f.finish())
	}
	return errors.Join(faults...)
}

func (s *Scheduler) lockPass() (flowstate.Dir, *flock.Flock, error) {
	dir, err := s.runner.locate()
	if err != nil {
		return dir, nil, err
	}
	if _, err := os.Stat(dir.Real); err != nil { // or its state would bring it back
		return dir, nil, err
	}
	if err := dir.Make(stateDir); err != nil {
		return dir, nil, err
	}
	ctx, cancel := context.WithTimeout(s.runner.ctx, time.Minute)
	defer cancel()
	turn := flowstate.NewLock(dir.Path(stateDir, "schedules.lock"))
	if _, err := turn.TryLockContext(ctx, schedulePoll/50); err != nil {
		return dir, nil, fmt.Errorf("waiting for %s: %w", turn.Path(), err)
	}
	return dir, turn, nil
}

// cron returns nil for a schedule that is empty or cannot be read.
func (s *Scheduler) cron(schedule, timezone string) *flow.Schedule {
	key := [2]string{schedule, timezone}
	if _, known := s.crons[key]; !known {
		s.crons[key], _ = (&flow.Flow{Schedule: schedule, Timezone: timezone}).Cron()
	}
	return s.crons[key]
}

// launch executes a time's run in the background.
func (s *Scheduler) launch(f *follower, run *Run, at time.Time, release func()) {
	r, state, key, log := s.runner, f.state, f.state.Path(), f.log
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[key] = true
	r.work.Go(func() {
		r.recordOrWarn(run, log)
		began := time.Now()
		err := r.executeLogged(run, log.With("run", run.number()), "schedule")
		release()
		resume := wasCutOff(state, at, began, err)
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.running, key); !resume {
			s.ended[key] = at
		}
		select {
		case s.wake <- struct{}{}:
		default:
		}
	})
}

// wasCutOff reports whether a run that returned err is to be resumed: its server stopped, or a full disk kept it from
// storing its outcome. Any other fault that keeps a run from storing even its start would recur without end.
func wasCutOff(state flowstate.Flow, at, began time.Time, err error) bool {
	if err == nil || errors.Is(err, context.Canceled) {
		return errors.Is(err, flow.ErrInterrupted)
	}
	t, _ := state.Time(at)
	return t.State == flowstate.Interrupted && !t.Started.Before(began) || !hasEnded(t) && state.CheckRoom() != nil
}

// own returns whether this scheduler is running the flow, and the time that it has run since it was last asked.
func (s *Scheduler) own(state flowstate.Flow) (running bool, ended time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.ended, state.Path())
	return s.running[state.Path()], s.ended[state.Path()]
}
