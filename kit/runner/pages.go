package runner

import (
	"slices"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

// Times are looked for in whole days, which double up to as many as cannot hold maxTimes, and for about ten years.
const maxPageDays, maxPageSteps = 32, 120

// TimesBefore returns the last n of the flow's [Times] before end, oldest first.
func TimesBefore(g *flow.Graph, end time.Time, n int) (times []Time, err error) {
	zone, _ := g.Flow.Location() // a Graph has been checked
	next := junban.DateOf(end.In(zone)).AddDays(1)
	for step, days := 0, 1; len(times) < n && step < maxPageSteps; step, days = step+1, min(2*days, maxPageDays) {
		found, err := timesOfDays(g, next.AddDays(-days), next, zone)
		if err != nil {
			return nil, err
		}
		times = append(slices.DeleteFunc(found, func(t Time) bool { return !t.At.Before(end) }), times...)
		next = next.AddDays(-days)
	}
	return times[max(len(times)-n, 0):], nil
}

// TimesAfter returns the first n of the flow's [Times] after start that have come, oldest first.
func TimesAfter(g *flow.Graph, start time.Time, n int) (times []Time, err error) {
	zone, _ := g.Flow.Location()
	first, now := junban.DateOf(start.In(zone)), time.Now()
	for step, days := 0, 1; len(times) < n && step < maxPageSteps && first.In(zone).Before(now); step, days = step+1, min(2*days, maxPageDays) {
		found, err := timesOfDays(g, first, first.AddDays(days), zone)
		if err != nil {
			return nil, err
		}
		times = append(times, slices.DeleteFunc(found, func(t Time) bool { return !t.At.After(start) || t.At.After(now) })...)
		first = first.AddDays(days)
	}
	return times[:min(len(times), n)], nil
}

func timesOfDays(g *flow.Graph, first, next junban.Date, zone *time.Location) ([]Time, error) {
	return Times(g, Range{first.In(zone), next.In(zone).Add(-time.Second)})
}
