package console

import (
	"cmp"
	"net/http"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/runner"
)

// A schedule is how the schedule of one flow stands.
type schedule struct {
	File       string        `json:"file"`
	Name       string        `json:"name"`
	Schedule   string        `json:"schedule"`
	Timezone   string        `json:"timezone,omitempty"`
	Catchup    string        `json:"catchup,omitempty"`
	Paused     string        `json:"paused,omitempty"` // by "file", or by "request"
	Next       time.Time     `json:"next,omitzero"`
	Problems   flow.Problems `json:"problems"`
	Unfinished []time.Time   `json:"unfinished"`
	Missed     []missedTime  `json:"missed"`
	MoreMissed bool          `json:"moreMissed,omitempty"`

	standing runner.Standing
}

type missedTime struct {
	history.Run
	MakeUp *history.Run `json:"makeUp,omitempty"` // the latest run for that time
}

// scheduleOf gives a flow that has problems the schedule that it is still held to. That is empty if it has none.
func (c *Console) scheduleOf(l *listing) (schedule, error) {
	standing, err := c.runner.Standing(l.File)
	s := schedule{
		File: l.File, Name: l.Name, Schedule: l.Schedule, Timezone: l.Timezone, Catchup: l.catchup, Problems: l.Problems,
		Unfinished: append([]time.Time{}, standing.Unfinished...), Missed: []missedTime{}, standing: standing,
	}
	if len(l.Problems) > 0 && !l.unscheduled && standing.Cron != "" {
		s.Schedule, s.Timezone = standing.Cron, standing.Timezone
	}
	switch cron, _ := (&flow.Flow{Schedule: s.Schedule, Timezone: s.Timezone}).Cron(); {
	case l.paused:
		s.Paused = "file"
	case standing.Held:
		s.Paused = "request"
	case cron != nil:
		s.Next = cron.Next(time.Now())
	}
	return s, err
}

// flowsByZone returns the flows' files under the names of the zones that their times are shown in.
func (c *Console) flowsByZone() (map[string][]string, error) {
	listings, err := c.flows.list()
	zones := map[string][]string{}
	for _, l := range listings {
		zone := l.Timezone
		if len(l.Problems) > 0 {
			s, _ := c.scheduleOf(l) // as in the list of flows
			zone = s.Timezone
		}
		zones[zone] = append(zones[zone], l.File)
	}
	return zones, err
}

// everyListing adds to the flows the files that had a schedule, and are now too broken to look like flows.
func (c *Console) everyListing() ([]*listing, error) {
	listings, err := c.flows.list()
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for _, l := range listings {
		listed[l.File] = true
	}
	followed, err := c.runner.Followed(listed)
	for _, file := range followed {
		if problem := c.unlistedProblem(file); problem != nil {
			listings = append(listings, &listing{File: file, Name: file, Problems: problemsOf(file, problem)})
		}
	}
	return listings, err
}

func (c *Console) listSchedules(w http.ResponseWriter, r *http.Request) error {
	listings, err := c.everyListing()
	if err != nil {
		return err
	}
	schedules := []schedule{}
	for _, l := range listings {
		s, err := c.scheduleOf(l)
		if err == nil && (s.Schedule != "" || s.standing.Invalid) {
			err = c.addMissed(r, &s)
			schedules = append(schedules, s)
		}
		if err != nil {
			return err
		}
	}
	return sendJSON(w, r, http.StatusOK, object{"schedules": schedules})
}

// addMissed takes a few of each flow, so that a frequent one does not push out the others.
func (c *Console) addMissed(r *http.Request, s *schedule) error {
	const shown = 10
	store, err := c.runner.History()
	if err != nil {
		return err
	}
	runs, err := store.Runs(r.Context(), history.Filter{Flow: s.File, Status: history.Missed, Limit: shown + 1})
	s.MoreMissed = len(runs) > shown
	for _, run := range runs[:min(len(runs), shown)] {
		missed := missedTime{Run: run}
		if makeUp, err := store.Get(r.Context(), run.MadeUpBy); err == nil { // it may have been pruned
			missed.MakeUp = &makeUp
		}
		s.Missed = append(s.Missed, missed)
	}
	return err
}

func (c *Console) pauseSchedule(paused bool) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		listings, err := c.flows.list()
		for _, l := range listings {
			if l.File != r.PathValue("file") {
				continue
			}
			if l.unscheduled && paused {
				return refuse(http.StatusConflict, "unscheduled", "the flow has no schedule")
			}
			if l.paused && !paused {
				return refuse(http.StatusConflict, "paused_in_file", "the flow's file says paused: true; edit that")
			}
			if err := c.runner.Pause(l.File, paused); err != nil {
				return err
			}
			s, err := c.scheduleOf(l)
			if err != nil {
				return err
			}
			return sendJSON(w, r, http.StatusOK, s)
		}
		return cmp.Or(err, errNoFlow(r.PathValue("file")))
	}
}
