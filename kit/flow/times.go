package flow

import (
	"fmt"
	"strings"
	"time"

	"github.com/junban/junban"
)

// The years that a run may be for. Any other is a slip of the hand.
const firstYear, lastYear = 1900, 2999

// ParseTime reads the time that a run is for: a date, a time in the flow's zone, or a time with an offset.
//
// It agrees with a schedule: a time that the clocks skip means the end of the gap, and one that they repeat, the first.
// A bare date means that day's scheduled time if it has exactly one, and otherwise the start of the day.
func (f *Flow) ParseTime(text string) (time.Time, error) {
	zone, err := f.Location()
	if err != nil {
		return time.Time{}, err
	}
	schedule, err := f.Cron()
	if err != nil {
		return time.Time{}, err
	}
	t, ok := parseTime(strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1), zone, schedule)
	if !ok {
		return t, fmt.Errorf("%.40q is not a time such as 2027-01-02, 2027-01-02T03:00 or 2027-01-02T03:00:00+09:00", text)
	}
	if t.Year() < firstYear || t.Year() > lastYear {
		return t, fmt.Errorf("%.40q is not in the years %d to %d", text, firstYear, lastYear)
	}
	return t.In(zone).Truncate(time.Second), nil // jobs are told no fraction
}

func parseTime(text string, zone *time.Location, schedule *Schedule) (time.Time, bool) {
	if day, err := junban.ParseDate(text); err == nil {
		return timeOfDay(day, zone, schedule), true
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if wall, err := time.Parse(layout, text); err == nil {
			return firstAt(wall, zone), true
		}
		for _, offset := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(layout+offset, text); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}

func timeOfDay(day junban.Date, zone *time.Location, schedule *Schedule) time.Time {
	start, end := day.In(zone), day.AddDays(1).In(zone)
	if schedule == nil {
		return start
	}
	if first := schedule.Next(start.Add(-time.Second)); !first.IsZero() && first.Before(end) && !schedule.Next(first).Before(end) {
		return first
	}
	return start
}

// firstAt returns the first instant at which the zone's clocks read wall, which is given as if in UTC, or later.
func firstAt(wall time.Time, zone *time.Location) time.Time {
	const widestOffset = 24 * time.Hour
	for from := wall.Add(-widestOffset).In(zone); ; {
		t, end := wall.Add(-offsetAt(from)), periodEnd(from)
		if t.Before(from) {
			return from
		}
		if end.IsZero() || t.Before(end) {
			return t
		}
		from = end
	}
}
