package flow

import (
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// Schedule is a flow's cron schedule in its time zone.
type Schedule struct {
	spec *cron.SpecSchedule // reads the wall clock as if it were UTC, so the library never meets a clock change
	zone *time.Location
}

// Cron returns the flow's schedule, or nil if it has none.
func (f *Flow) Cron() (*Schedule, error) {
	if f.Schedule == "" {
		return nil, nil
	}
	zone, err := f.Location()
	if err != nil {
		return nil, err
	}
	return parseSchedule(f.Schedule, zone)
}

func parseSchedule(text string, zone *time.Location) (*Schedule, error) {
	const form = `write five fields (minute hour day month weekday) such as "0 3 * * *", or @hourly, @daily, @weekly, @monthly or @yearly`
	if strings.Contains(text, "TZ=") {
		return nil, fmt.Errorf("schedule %q: give the zone as the flow's timezone", text)
	}
	// Eight years reach the next 29 February from anywhere.
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).WithMaxSearchYears(9)
	parsed, err := parser.Parse(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return nil, fmt.Errorf("schedule %q: %w; %s", text, err, form)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf("schedule %q: %s", text, form)
	}
	spec.Location = time.UTC
	if spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("schedule %q names a day that never comes", text)
	}
	return &Schedule{spec, zone}, nil
}

const everyHour = 1<<24 - 1

// Next returns the first scheduled time that is later than after.
//
// Where the clocks change, it does as cron does. A time that the clocks skip comes at the end of the gap, and one
// that they repeat comes only the first time. A schedule for every hour follows real time instead.
func (s *Schedule) Next(after time.Time) time.Time {
	fixedHours := s.spec.Hour&everyHour != everyHour
	// Each turn searches one period in which the zone's offset does not change.
	for from := after.In(s.zone); ; {
		start, _ := from.ZoneBounds()
		end, offset := periodEnd(from), offsetAt(from)
		floor := after.UTC().Add(offset)
		if !start.IsZero() {
			periodStart := start.UTC().Add(offset)
			if fixedHours {
				periodStart = start.UTC().Add(offsetAt(start.Add(-time.Second))) // what the clock read before it changed
			}
			if periodStart = periodStart.Add(-time.Second); start.After(after) || periodStart.After(floor) {
				floor = periodStart
			}
		}
		wall := s.spec.Next(floor)
		if wall.IsZero() {
			return time.Time{}
		}
		next := wall.Add(-offset)
		if next.Before(start) {
			next = start
		}
		if end.IsZero() || next.Before(end) {
			return next.In(s.zone)
		}
		from = end
	}
}

// Has reports whether t is a scheduled time. A nil Schedule has none.
func (s *Schedule) Has(t time.Time) bool { return s != nil && s.Next(t.Add(-time.Second)).Equal(t) }

// periodEnd returns when t's zone may next change its offset, or zero for never.
func periodEnd(t time.Time) time.Time {
	_, end := t.ZoneBounds()
	if !end.IsZero() && !end.After(t) { // on the last day of a leap year, ZoneBounds can be a day short
		end = end.Add(24 * time.Hour)
	}
	return end
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// Patterns returns the schedule as five-field cron patterns that hold only * and lists of numbers. It comes when any
// of them matches in all its fields, so they mean the same to every cron.
func (s *Schedule) Patterns() []string {
	pattern := func(days, weekdays uint64) string {
		return strings.Join([]string{
			cronField(s.spec.Minute, 0, 59), cronField(s.spec.Hour, 0, 23), cronField(days, 1, 31),
			cronField(s.spec.Month, 1, 12), cronField(weekdays, 0, 6),
		}, " ")
	}
	const star, all = 1 << 63, 1<<63 - 1 // the library marks a field that was written as *
	if (s.spec.Dom|s.spec.Dow)&star != 0 {
		return []string{pattern(s.spec.Dom, s.spec.Dow)}
	}
	// Some crons search for ever for a day that never comes, such as 30 February.
	days := *s.spec
	if days.Dow = all | star; days.Next(time.Unix(0, 0).UTC()).IsZero() {
		return []string{pattern(all, s.spec.Dow)}
	}
	return []string{pattern(s.spec.Dom, all), pattern(all, s.spec.Dow)}
}

func cronField(bits uint64, first, last int) string {
	var values []string
	for value := first; value <= last; value++ {
		if bits&(1<<value) != 0 {
			values = append(values, fmt.Sprint(value))
		}
	}
	if len(values) == last-first+1 {
		return "*"
	}
	return strings.Join(values, ",")
}
