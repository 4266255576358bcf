package console

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
)

const (
	schedulePoll    = time.Second
	lateLimit       = time.Minute   // a time that is found later than this is missed
	clockCorrection = 3 * time.Hour // a clock set back further than this is taken to have been wrong, as cron does
	missedListed    = 10            // the most missed times of one gap that get a record each
)

// A scheduler starts flows on their schedules. Every console on a directory has one, and they take turns under a lock,
// so there is no leader to elect or to lose.
type scheduler struct {
	*Console
	lastFault string
}

func (s *scheduler) run() {
	step := func() {
		var fault string
		if err := s.pass(time.Now()); err != nil && s.ctx.Err() == nil {
			if fault = err.Error(); fault != s.lastFault {
				s.log.Error("schedules are held up", "error", err)
			}
		}
		s.lastFault = fault
	}
	step()
	every(s.ctx, schedulePoll, step)
}

// pass deals with every scheduled time up to now.
func (s *scheduler) pass(now time.Time) error {
	path, err := s.library.statePath("schedules.lock")
	if err != nil {
		return err
	}
	turn := flock.New(path)
	defer turn.Close()
	if mine, err := turn.TryLock(); !mine {
		return err
	}
	flows, err := s.library.list()
	if err != nil {
		return err
	}
	before, err := s.loadMarks()
	if err != nil {
		return err
	}
	marks, present := maps.Clone(before), map[string]*listing{}
	for _, l := range flows {
		present[l.File] = l
		marks.follow(l, now)
	}
	var faults error
	for _, file := range slices.Sorted(maps.Keys(marks)) {
		m := marks[file]
		cron := m.cron(present[file])
		switch {
		case cron != nil && present[file] != nil:
			m.Through, err = s.advance(present[file], cron, m.Through, now)
			marks[file], faults = m, errors.Join(faults, err)
		// An editor may remove a file to save it, so it has until its next time to come back.
		case cron == nil || now.Sub(cron.Next(m.Through)) >= lateLimit:
			delete(marks, file)
		}
	}
	if !maps.Equal(marks, before) {
		faults = errors.Join(faults, s.saveMarks(marks))
	}
	return faults
}

// advance starts, or records as missed, each of a flow's times after through. It returns how far it got.
func (s *scheduler) advance(l *listing, cron *flow.Schedule, through, now time.Time) (time.Time, error) {
	if through.Sub(now) > clockCorrection {
		return now.UTC(), nil
	}
	if cron.Next(through).After(now) {
		return through, nil
	}
	// A server that died in a pass may have started a run and not saved its mark.
	last, err := s.history.Runs(s.ctx, history.Filter{Flow: l.File, Trigger: history.Schedule, Limit: 1})
	if err != nil {
		return through, err
	}
	if len(last) > 0 && last[0].Scheduled.After(through) && last[0].Scheduled.Sub(now) <= clockCorrection {
		through = last[0].Scheduled
	}

	due, unlisted := dueTimes(cron, through, now)
	for _, t := range due {
		why := "no server was running at that time"
		if now.Sub(t) < lateLimit {
			if why, err = s.start(l.File, t); err != nil {
				return through, err
			}
		}
		if unlisted > 0 {
			why += fmt.Sprintf(", nor at %d earlier times from %s", unlisted, cron.Next(through).Format(time.RFC3339))
		}
		if why != "" {
			if err := s.history.RecordMissed(s.ctx, l.File, l.Name, t, why); err != nil {
				return through, err
			}
			s.log.Warn("scheduled time missed", "flow", l.Name, "time", t, "why", why)
		}
		through, unlisted = t.UTC(), 0
	}
	return through, nil
}

// dueTimes returns the last few times after through and up to now, and how many came before them.
func dueTimes(cron *flow.Schedule, through, now time.Time) (due []time.Time, earlier int) {
	for t := cron.Next(through); !t.IsZero() && !t.After(now); t = cron.Next(t) {
		if due = append(due, t); len(due) > missedListed {
			due, earlier = due[1:], earlier+1
		}
	}
	return due, earlier
}

// start returns why the flow did not start, if it did not. An error leaves the time to a later pass, or another server.
func (s *scheduler) start(file string, scheduled time.Time) (why string, err error) {
	graph, err := s.library.load(file)
	if err == nil {
		_, err = s.launch(graph, flow.RunOptions{Scheduled: scheduled}, history.Launch{Trigger: history.Schedule})
	}
	switch {
	case err == nil:
		return "", nil
	case s.ctx.Err() != nil:
		return "", err
	case errors.Is(err, flow.ErrRunning):
		return "the flow was still running", nil
	default:
		return "the flow could not start: " + s.explain(err).Message, nil
	}
}
