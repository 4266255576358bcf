package runner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/flowstate"
)

// The reason why a time was missed starts with one of these.
const (
	missedDown    = "no server was running at that time"
	missedBusy    = "the flow was still running"
	missedInvalid = "the flow could not start"
	missedQueue   = "it waited too long for its turn"
	missedRemoved = "the schedule was removed"
)

func causeOf(reason string) string {
	for prefix, cause := range causes {
		if strings.HasPrefix(reason, prefix) {
			return cause
		}
	}
	return ""
}

var causes = map[string]string{missedDown: "down", missedBusy: "busy", missedInvalid: "invalid", missedQueue: "queue", missedRemoved: "removed"}

func oneLine(err error) string { return echo.Brief(strings.ReplaceAll(err.Error(), "\n", "; ")) }

// maxListed is the most times of one pass that get an event each. The first of them counts the rest.
const maxListed = 10

// settle gives this state to the times that nobody has run meanwhile, and returns them.
func (f *follower) settle(times []time.Time, state flowstate.TimeState, reason string) []time.Time {
	if len(times) == 0 {
		return nil
	}
	ran := map[int64]bool{}
	f.fail(f.state.UpdateTimes(times, func(t *flowstate.Time) {
		if ran[t.At.Unix()] = t.State != "" && t.State != flowstate.Queued; !ran[t.At.Unix()] {
			t.State, t.Reason, t.Due, t.Overdue, t.OnSchedule = state, reason, true, true, true
		}
	}))
	return slices.DeleteFunc(times, func(at time.Time) bool { return ran[at.Unix()] })
}

func (f *follower) miss(times []time.Time, reason string) {
	var events []flow.Event
	for _, at := range f.settle(times, flowstate.Missed, reason) {
		events = append(events, flow.Event{Kind: flow.EventMissed, Time: at, Reason: reason})
	}
	more := "; so too at %d earlier times from %s"
	if reason == missedDown {
		more = ", nor at %d earlier times from %s"
	}
	miss := history.Miss{Cause: causeOf(reason), Earlier: max(len(events)-maxListed, 0)}
	if _, miss.Detail, _ = strings.Cut(reason, ": "); miss.Earlier > 0 {
		miss.Since = events[0].Time
	}
	events = f.capEvents(events, more)
	f.notify(events...)
	for _, e := range events {
		store, err := f.scheduler.runner.History()
		if err == nil {
			err = store.RecordMiss(f.scheduler.runner.alertCtx, f.schedule.File, f.schedule.Name, e.Time, e.Reason, miss)
		}
		miss.Earlier, miss.Since = 0, time.Time{}
		f.fail(err)
	}
}

// capEvents keeps a long gap from paging anyone a thousand times.
func (f *follower) capEvents(events []flow.Event, more string) []flow.Event {
	earlier := len(events) - maxListed
	if earlier <= 0 {
		return events
	}
	first := events[0].Time
	if zone, err := time.LoadLocation(f.Timezone); err == nil {
		first = first.In(zone)
	}
	events[earlier].Reason += fmt.Sprintf(more, earlier, first.Format(time.RFC3339))
	return events[earlier:]
}
