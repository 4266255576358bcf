package runner

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/tick"
)

const (
	schedulePoll    = time.Second
	lateLimit       = time.Minute   // a time that is found later than this is missed
	clockCorrection = 3 * time.Hour // a clock set back further than this is taken to have been wrong, as cron does
	missedListed    = 10            // the most missed times of one gap that get a record each
)

// Schedule is what a Scheduler needs to know of a flow's file.
type Schedule struct {
	File, Name         string
	Schedule, Timezone string
	Cron               *flow.Schedule // nil if it has none, or none that can be read
	Unscheduled        bool           // it is known to have none
}

// Flows gives a Scheduler the flows in the Runner's directory.
type Flows interface {
	// Schedules lists them all. It is called every second.
	Schedules() ([]Schedule, error)
	// Load returns one, ready to run.
	Load(file string) (*flow.Graph, error)
	// Explain says why a flow could not start, for whoever may read the history.
	Explain(err error) string
}

// A Scheduler starts flows on their schedules. Any number may share a directory: they take turns under a lock, so
// there is no leader to elect or to lose.
type Scheduler struct {
	runner *Runner
	flows  Flows
}

// Scheduler returns one for flows, which does nothing until it is started.
func (r *Runner) Scheduler(flows Flows) *Scheduler { return &Scheduler{r, flows} }

// Start makes a pass every second, in the background, until the Runner stops.
func (s *Scheduler) Start() error {
	r := s.runner
	state, err := r.locate()
	if err != nil {
		return err
	}
	if _, err := s.loadCursors(state); err != nil {
		return err
	}
	if err := r.enter(); err != nil {
		return err
	}
	var lastFault string
	step := func() {
		var fault string
		if err := s.Pass(time.Now()); err != nil && r.ctx.Err() == nil {
			if fault = err.Error(); fault != lastFault {
				r.log.Error("schedules are held up", "error", err)
			}
		}
		lastFault = fault
	}
	go func() {
		defer r.work.Done()
		step()
		tick.Every(r.ctx, schedulePoll, step)
	}()
	return nil
}

// Pass deals with every scheduled time up to now: it starts the flow, or records the time as missed.
func (s *Scheduler) Pass(now time.Time) error {
	state, err := s.runner.locate()
	if err != nil {
		return err
	}
	if _, err := os.Stat(state.Real); err != nil { // or its state would bring it back
		return err
	}
	if err := state.Make(stateDir); err != nil {
		return err
	}
	turn := flock.New(state.Path(stateDir, "schedules.lock"))
	defer turn.Close()
	if mine, err := turn.TryLock(); !mine {
		return err
	}
	flows, err := s.flows.Schedules()
	if err != nil {
		return err
	}
	before, err := s.loadCursors(state)
	if err != nil {
		return err
	}
	cursors, present := maps.Clone(before), map[string]*Schedule{}
	for _, l := range flows {
		present[l.File] = &l
		cursors.follow(l, now)
	}
	var faults error
	for _, file := range slices.Sorted(maps.Keys(cursors)) {
		c := cursors[file]
		cron := c.cron(present[file])
		switch {
		case cron != nil && present[file] != nil:
			c.Through, err = s.advance(present[file], cron, c.Through, now)
			cursors[file], faults = c, errors.Join(faults, err)
		// An editor may remove a file to save it, so it has until its next time to come back.
		case cron == nil || now.Sub(cron.Next(c.Through)) >= lateLimit:
			delete(cursors, file)
		}
	}
	if !maps.Equal(cursors, before) {
		faults = errors.Join(faults, saveCursors(state, cursors))
	}
	return faults
}

// advance starts, or records as missed, each of a flow's times after through. It returns how far it got.
func (s *Scheduler) advance(l *Schedule, cron *flow.Schedule, through, now time.Time) (time.Time, error) {
	if through.Sub(now) > clockCorrection {
		return now.UTC(), nil
	}
	if cron.Next(through).After(now) {
		return through, nil
	}
	// A server that died in a pass may have started a run and not saved its cursor.
	store, err := s.runner.History()
	if err != nil {
		return through, err
	}
	last, err := store.Runs(s.runner.ctx, history.Filter{Flow: l.File, Trigger: history.Schedule, Limit: 1})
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
			if err := store.RecordMissed(s.runner.ctx, l.File, l.Name, t, why); err != nil {
				return through, err
			}
			s.runner.log.Warn("scheduled time missed", "flow", l.Name, "time", t, "why", why)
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
func (s *Scheduler) start(file string, scheduled time.Time) (why string, err error) {
	graph, err := s.flows.Load(file)
	if err == nil {
		_, err = s.runner.Start(graph, Request{RunOptions: flow.RunOptions{Scheduled: scheduled}, Trigger: history.Schedule})
	}
	switch {
	case err == nil:
		return "", nil
	case s.runner.ctx.Err() != nil:
		return "", err
	case errors.Is(err, flow.ErrRunning):
		return strings.Replace(err.Error(), flow.ErrRunning.Error(), "the flow was still running", 1), nil
	default:
		return "the flow could not start: " + s.flows.Explain(err), nil
	}
}
