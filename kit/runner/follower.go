package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/flowstate"
)

const (
	freshLimit      = time.Minute     // a time that is found later than this came while no server was running
	clockCorrection = 3 * time.Hour   // a clock set back further than this is taken to have been wrong, as cron does
	savingTime      = 3 * time.Second // how long a file may be broken while an editor writes it
)

// A follower moves one schedule's cursor up to now, in one pass of the Scheduler.
type follower struct {
	cursor
	scheduler *Scheduler
	item      Scheduled
	schedule  Schedule
	state     flowstate.Flow
	now       time.Time
	log       *slog.Logger

	stored  cursor
	running bool // in this scheduler
	idle    bool // it starts nothing in this pass
	fault   error
}

// follow brings a schedule up to now, short of starting a run.
func (s *Scheduler) follow(dir flowstate.Dir, item Scheduled, now time.Time) *follower {
	f := &follower{scheduler: s, item: item, schedule: item.Schedule(), now: now.UTC(), idle: true}
	f.state, f.log = dir.Flow(f.schedule.Key()), s.runner.log.With("flow", f.schedule.Name)
	f.resendPending()
	dead, err := f.state.Reap()
	if f.fail(err); dead != nil {
		f.notify(interruptedEvent(dead))
	}
	if !f.load() {
		return f
	}
	f.dropEnded()
	switch cron := s.cron(f.Schedule, f.Timezone); {
	case errors.Is(f.schedule.Problem, fs.ErrNotExist):
		// An editor may remove a file to save it, so it has until its next time to come back.
		if cron == nil {
			f.forget()
		} else if next := cron.Next(f.Through); now.Sub(next) >= freshLimit {
			f.notifyGone(next)
			f.forget()
		}
	case f.schedule.Problem == nil && f.schedule.Cron == "":
		f.advance(cron, nil)
		f.forget()
	default:
		f.idle = false
		f.applySchedule(cron)
	}
	return f
}

func (f *follower) fail(err error) {
	if err != nil {
		f.fault = errors.Join(f.fault, fmt.Errorf("%s: %w", f.schedule.Name, err))
	}
}

// load starts afresh from a damaged cursor: that loses only the times that were missed or queued before now.
func (f *follower) load() (ok bool) {
	var err error
	switch f.stored, err = readCursor(f.state); {
	case errors.Is(err, flowstate.ErrDamaged):
		f.log.Warn("the record of the schedule is damaged, so it starts again from now", "file", f.state.Path(cursorFile))
		f.fail(os.Remove(f.state.Path(cursorFile)))
	case err != nil:
		f.fail(err)
		return false
	}
	var unsaved bool
	if f.cursor, unsaved = f.scheduler.unsaved[f.state.Path()]; !unsaved || f.stored.Through.After(f.Through) {
		f.cursor = f.stored
	}
	f.Queue = slices.Clone(f.Queue)
	return true
}

// applySchedule queues the times that came under the old schedule, and then switches to the current one. A flow that
// does not load may have lost any setting to a typo, so it keeps those that it had.
func (f *follower) applySchedule(old *flow.Schedule) {
	s, current := f.schedule, old
	if s.Problem == nil || old == nil {
		current, f.Catchup, f.LateAfter = f.scheduler.cron(s.Cron, s.Timezone), s.Catchup, s.LateAfter
	} else {
		s.Cron, s.Timezone, s.Paused = f.Schedule, f.Timezone, s.Paused || f.Paused
	}
	f.schedule.Paused = s.Paused || isPaused(f.state)
	if f.advance(old, current); current != old || f.Through.IsZero() {
		f.Through = latest(f.Through, f.now)
	}
	f.Version, f.File, f.Schedule, f.Timezone, f.Paused = cursorVersion, s.File, s.Cron, s.Timezone, f.schedule.Paused
	if f.Paused {
		f.settle(f.take(func(i int, _ queued) bool { return i > 0 || !f.running }), flowstate.Paused, "")
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// advance queues the times of the old schedule that have come. If the schedule is edited just as a time comes, that
// time counts only if the current schedule has it too.
func (f *follower) advance(old, current *flow.Schedule) {
	if f.Through.Sub(f.now) > clockCorrection {
		f.Through, f.Queue = f.now, slices.DeleteFunc(f.Queue, func(q queued) bool { return q.At.After(f.now) })
	}
	if old == nil {
		return
	}
	var due []time.Time
	// No outage is longer than ten years, but a machine with no clock starts in 1970.
	for t := old.Next(latest(f.Through, f.now.AddDate(-10, 0, 0))); !t.IsZero() && !t.After(f.now); t = old.Next(t) {
		if f.Through = t.UTC(); f.now.Sub(t) >= freshLimit || current.Has(t) {
			due = append(due[max(len(due)+1-maxTimes, 0):], f.Through)
		}
	}
	if len(due) == 0 {
		return
	}
	isOld := func(at time.Time) bool { return f.now.Sub(at) >= freshLimit }
	passes := func(at time.Time) bool { return f.schedule.Paused || f.Paused && isOld(at) }
	f.fail(f.state.UpdateTimes(due, func(t *flowstate.Time) {
		// A run from before its time may have lacked that day's data.
		switch ranAhead := t.Started.Before(t.At) && t.State != flowstate.Running; {
		case t.Due || t.Run != "" && (!ranAhead || passes(t.At)):
		case passes(t.At):
			t.State, t.Overdue = flowstate.Paused, true
		default:
			*t = flowstate.Time{At: t.At, State: flowstate.Queued, Overdue: isOld(t.At)}
		}
		t.Due, t.OnSchedule = true, true
	}))
	for _, at := range due {
		if !passes(at) {
			f.Queue = append(f.Queue, queued{At: at})
		}
	}
	if isOld(due[0]) {
		f.miss(f.takeOlder(max(f.Catchup, freshLimit)), missedDown)
	}
}

// notifyGone is for a time that has passed with no file: a deployment that lost it looks just like a flow that was retired.
func (f *follower) notifyGone(passed time.Time) {
	if !f.Told && !f.Paused && !isPaused(f.state) && !passed.IsZero() {
		reason := fmt.Sprintf("%s is gone, so it did not run at %s, and its schedule is forgotten", f.File, passed.Format(time.RFC3339))
		f.notify(flow.Event{Kind: flow.EventInvalid, Reason: reason})
	}
}

// forget ends a schedule that is no more.
func (f *follower) forget() {
	if f.Schedule != "" {
		f.log.Info("its schedule has been removed")
	}
	f.miss(f.takeOlder(0), missedRemoved)
	f.cursor = cursor{}
}

// finish tells of what is late or broken, and stores the cursor.
func (f *follower) finish() error {
	if !f.idle {
		f.trimQueue()
		f.checkLate()
		f.checkBroken()
	}
	f.store()
	return f.fault
}

func (f *follower) store() {
	if len(f.Queue) == 0 {
		f.Queue = nil
	}
	var err error
	switch {
	case reflect.DeepEqual(f.cursor, f.stored):
	case f.Version == 0:
		err = os.RemoveAll(f.state.Path(cursorFile))
	default:
		err = f.state.WriteJSON(cursorFile, f.cursor)
	}
	if delete(f.scheduler.unsaved, f.state.Path()); err != nil {
		f.scheduler.unsaved[f.state.Path()] = f.cursor
	} else {
		f.stored = f.cursor
		f.stored.Queue = slices.Clone(f.Queue)
	}
	f.fail(err)
}

func (f *follower) checkLate() {
	var late []flow.Event
	times := f.state.TimeReader()
	for i := range f.Queue {
		q := &f.Queue[i]
		if q.Late || f.LateAfter == 0 || f.now.Sub(q.At) < f.LateAfter {
			continue
		}
		t, _ := times(q.At) // if it cannot be read, it is safer to alert
		if q.Late = true; hasEnded(t) {
			continue
		}
		doing := "it has not started"
		if t.State == flowstate.Running || i == 0 && f.running {
			doing = "it is still running"
		}
		late = append(late, flow.Event{Kind: flow.EventLate, Time: q.At, Run: t.Run, Reason: fmt.Sprintf("%s, %v after its time", doing, f.now.Sub(q.At).Truncate(time.Second))})
	}
	f.notify(f.capEvents(late, "; so were %d earlier times from %s")...)
}

// checkBroken tells once of each spell in which the flow cannot run.
func (f *follower) checkBroken() {
	var reason string
	if len(f.Queue) > 0 {
		reason = f.Queue[0].Fault
	}
	if f.schedule.Problem != nil {
		reason = oneLine(f.schedule.Problem)
	}
	if reason == "" {
		f.Broken, f.Told = time.Time{}, false
		return
	}
	if f.Broken = cmp.Or(f.Broken, f.now); !f.Told && !f.Paused && f.now.Sub(f.Broken).Abs() >= savingTime {
		f.Told = true
		f.notify(flow.Event{Kind: flow.EventInvalid, Reason: reason})
	}
}
