package runner

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/flowstate"
)

// maxTimes is the most times that a Range may hold.
const maxTimes = 100_000

// ErrTooManyTimes refuses a Range.
var ErrTooManyTimes = fmt.Errorf("the range has more than %d times; give a shorter one", maxTimes)

// State is what has come of a time.
type State string

// The states of a time.
const (
	NotRun      State = "none"
	Queued      State = State(flowstate.Queued) // it has come, and waits its turn
	Running     State = State(flowstate.Running)
	Succeeded   State = State(flowstate.Succeeded)
	Failed      State = State(flowstate.Failed)
	Canceled    State = State(flowstate.Canceled)
	Interrupted State = State(flowstate.Interrupted) // its process died, or was stopped
	Missed      State = State(flowstate.Missed)
	Paused      State = State(flowstate.Paused) // it came while the schedule was paused
)

// Time is one of the times that a flow is run for, as of its latest run. It is known even after that run is pruned.
type Time struct {
	At      time.Time `json:"at"` // in the flow's zone
	State   State     `json:"state"`
	Run     string    `json:"run,omitempty"` // the run's number
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Reason  string    `json:"reason,omitempty"` // why it failed, was interrupted or was missed
	Cause   string    `json:"cause,omitempty"`  // for a missed time, its Reason in a word: down, busy, invalid, queue or removed
	Jobs    []string  `json:"jobs,omitempty"`   // up to ten of those that failed
}

func timeOf(t flowstate.Time, zone *time.Location) Time {
	state := State(t.State)
	if state == "" {
		state = NotRun
	}
	return Time{At: t.At.In(zone), State: state, Run: t.Run, Started: t.Started, Ended: t.Ended, Reason: t.Reason, Cause: causeOf(t.Reason), Jobs: t.Jobs}
}

// A Range is the times from First to Last, with both.
type Range struct{ First, Last time.Time }

// IsRange reports whether text has the form A..B.
func IsRange(text string) bool { return strings.Contains(text, "..") }

// ParseRange reads A..B, or one time or date. A bare date stands for all of its day, in the flow's zone.
func ParseRange(f *flow.Flow, text string) (Range, error) {
	first, last, isRange := strings.Cut(text, "..")
	if !isRange {
		last = first
	} else if strings.TrimSpace(first) == "" || strings.TrimSpace(last) == "" {
		return Range{}, errors.New("a range needs both its ends, as in 2027-01-01..2027-01-31")
	}
	from, err := parseEnd(f, first)
	if err != nil {
		return Range{}, err
	}
	to, err := parseEnd(f, last)
	if err == nil && to.Last.Before(from.First) {
		err = errors.New("the range ends before it begins")
	}
	return Range{from.First, to.Last}, err
}

func parseEnd(f *flow.Flow, text string) (Range, error) {
	t, err := f.ParseTime(text)
	if day, dateErr := junban.ParseDate(strings.TrimSpace(text)); err == nil && dateErr == nil {
		return Range{day.In(t.Location()), day.AddDays(1).In(t.Location()).Add(-time.Second)}, nil
	}
	return Range{t, t}, err
}

// ParseTime is [flow.Flow.ParseTime], except that a bare date keeps the time that it had before an edit of the schedule.
func ParseTime(g *flow.Graph, text string) (time.Time, error) {
	meant, err := g.Flow.ParseTime(text)
	if err != nil || g.Flow.Schedule == "" {
		return meant, err
	}
	day, _ := parseEnd(g.Flow, text)
	times, err := Times(g, day)
	if len(times) == 1 {
		return times[0].At, nil
	}
	return meant, err
}

func stateOf(g *flow.Graph) flowstate.Flow {
	return flowstate.Located(filepath.Dir(g.File), g.StateDir()).Flow(filepath.Base(g.File))
}

// Times returns the flow's scheduled times in a range, oldest first, or that one time if it is no longer.
//
// A past day that had its times under another schedule keeps those. A flow with no schedule has a time for each day:
// that of the day's last run, or else its start.
func Times(g *flow.Graph, span Range) ([]Time, error) {
	zone, _ := g.Flow.Location() // a Graph has been checked
	cron, _ := g.Flow.Cron()
	if span.First.Equal(span.Last) {
		t, err := stateOf(g).Time(span.First)
		return checkQueued(g, []Time{timeOf(t, zone)}), err
	}
	nominal, err := nominalTimes(cron, zone, span)
	if err != nil {
		return nil, err
	}
	dayOf := func(t time.Time) junban.Date { return junban.DateOf(t.In(zone)) }
	var times []Time
	listed, rescheduled, lastOfDay := map[int64]bool{}, map[junban.Date]bool{}, map[junban.Date]flowstate.Time{}
	err = stateOf(g).EachTime(span.First, span.Last, func(t flowstate.Time) bool {
		day := dayOf(t.At)
		_, isNominal := slices.BinarySearchFunc(nominal, t.At, time.Time.Compare)
		if t.OnSchedule || isNominal && cron != nil {
			times, listed[t.At.Unix()], rescheduled[day] = append(times, timeOf(t, zone)), true, rescheduled[day] || !isNominal
		} else if cron == nil && !t.Started.Before(lastOfDay[day].Started) {
			lastOfDay[day] = t
		}
		return len(times) <= maxTimes
	})
	now := time.Now()
	for _, at := range nominal {
		if t, ran := lastOfDay[dayOf(at)]; ran && !listed[at.Unix()] {
			times = append(times, timeOf(t, zone))
		} else if !listed[at.Unix()] && (!rescheduled[dayOf(at)] || at.After(now)) {
			times = append(times, Time{At: at, State: NotRun})
		}
	}
	if len(times) > maxTimes {
		return nil, ErrTooManyTimes
	}
	sortTimes(times)
	return checkQueued(g, times), err
}

// checkQueued corrects the times that left the queue without a trace, as on a full disk.
func checkQueued(g *flow.Graph, times []Time) []Time {
	c, _ := readCursor(stateOf(g))
	for i, t := range times {
		if t.State != Queued || t.At.After(c.Through) {
			continue
		}
		if _, waits := slices.BinarySearchFunc(c.Queue, t.At, func(q queued, at time.Time) int { return q.At.Compare(at) }); !waits {
			times[i].State = NotRun
		}
	}
	return times
}

func sortTimes(times []Time) {
	slices.SortFunc(times, func(a, b Time) int { return a.At.Compare(b.At) })
}

// nominalTimes returns the times of today's schedule, or the start of each day.
func nominalTimes(cron *flow.Schedule, zone *time.Location, span Range) (times []time.Time, err error) {
	next := func(t time.Time) time.Time { return junban.DateOf(t.In(zone)).AddDays(1).In(zone) }
	if cron != nil {
		next = cron.Next
	}
	for t := next(span.First.Add(-time.Second)); !t.IsZero() && !t.After(span.Last); t = next(t) {
		if times = append(times, t); len(times) > maxTimes {
			return nil, ErrTooManyTimes
		}
	}
	return times, nil
}

var endOfTime = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// Recent returns the flow's last n times, oldest first: those that it has run for, on its schedule or not, and the
// scheduled ones that have come since the first of them.
func Recent(g *flow.Graph, n int) (times []Time, err error) {
	zone, _ := g.Flow.Location()
	err = stateOf(g).EachTime(time.Time{}, endOfTime, func(t flowstate.Time) bool {
		times = append(times, timeOf(t, zone))
		return len(times) < n
	})
	if err != nil || len(times) == 0 || g.Flow.Schedule == "" {
		slices.Reverse(times)
		return times, err
	}
	var scheduled []Time
	now, first := time.Now(), times[len(times)-1].At
	for span := (Range{now, now}); len(scheduled) < n && span.First.After(first); {
		if span.First = span.First.Add(-max(now.Sub(span.First), time.Hour)); span.First.Before(first) {
			span.First = first
		}
		if scheduled, err = Times(g, span); err != nil {
			return nil, err
		}
	}
	times = append(scheduled, times...)
	sortTimes(times)
	times = checkQueued(g, slices.CompactFunc(times, func(a, b Time) bool { return a.At.Equal(b.At) }))
	return times[max(len(times)-n, 0):], nil
}
