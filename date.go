package junban

import (
	"cmp"
	"fmt"
	"time"
)

// A Date is a day of the calendar, with no time or zone. Unlike a time.Time it
// is the same on every host, so it is safe in a task's identity, and == works.
// The zero Date is 0001-01-01.
type Date struct{ days int32 }

const (
	secondsPerDay = 24 * 60 * 60
	daysTo1970    = 719162
)

// NewDate returns a date. Like time.Date, it takes October 32 for November 1.
func NewDate(year int, month time.Month, day int) Date {
	return Date{int32(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()/secondsPerDay + daysTo1970)}
}

// DateOf returns the date of t in t's own zone.
func DateOf(t time.Time) Date { return NewDate(t.Date()) }

// Today returns the current date in a zone.
func Today(zone *time.Location) Date { return DateOf(time.Now().In(zone)) }

// ParseDate reads a date such as 2027-01-02.
func ParseDate(text string) (Date, error) {
	t, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return Date{}, fmt.Errorf("%.100q is not a date; write it as YYYY-MM-DD, such as 2027-01-02", text)
	}
	return DateOf(t), nil
}

func (d Date) utc() time.Time { return time.Unix((int64(d.days)-daysTo1970)*secondsPerDay, 0).UTC() }

// String returns the date as 2027-01-02.
func (d Date) String() string { return d.Format(time.DateOnly) }

// Format formats the date by a layout of package time, such as "2006/01/02".
func (d Date) Format(layout string) string { return d.utc().Format(layout) }

// MarshalText is String.
func (d Date) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText is ParseDate.
func (d *Date) UnmarshalText(text []byte) error {
	parsed, err := ParseDate(string(text))
	if err == nil {
		*d = parsed
	}
	return err
}

// Date returns the year, month and day.
func (d Date) Date() (year int, month time.Month, day int) { return d.utc().Date() }

// Weekday returns the day of the week.
func (d Date) Weekday() time.Weekday { return d.utc().Weekday() }

// AddDays returns the date n days later.
func (d Date) AddDays(n int) Date { return Date{d.days + int32(n)} }

// Compare returns -1, 0 or 1 as d is before, equal to or after other.
func (d Date) Compare(other Date) int { return cmp.Compare(d.days, other.days) }

// Before reports whether d is earlier than other.
func (d Date) Before(other Date) bool { return d.days < other.days }

// After reports whether d is later than other.
func (d Date) After(other Date) bool { return d.days > other.days }

// IsZero reports whether d is the zero Date.
func (d Date) IsZero() bool { return d == Date{} }

// In returns the first instant of the day in a zone. That is not always 00:00:
// some zones change their clocks at midnight.
func (d Date) In(zone *time.Location) time.Time {
	year, month, day := d.Date()
	t := time.Date(year, month, day, 0, 0, 0, 0, zone)
	start, end := t.ZoneBounds()
	if DateOf(t).Before(d) { // midnight was skipped
		return end
	}
	if before := start.Add(-time.Second); !start.IsZero() && DateOf(before) == d { // it may have come twice
		hour, minute, second := before.Clock()
		return before.Add(-time.Duration(hour*3600+minute*60+second) * time.Second)
	}
	return t
}

// Days returns the dates from first to last, both included.
func Days(first, last Date) []Date {
	var days []Date
	for d := first; !d.After(last); d = d.AddDays(1) {
		days = append(days, d)
	}
	return days
}

// Hours returns the start of each hour of the days from first to last in a
// zone: 23 or 25 on a day when the clocks change. Their IDs are the same on
// every host.
func Hours(first, last Date, zone *time.Location) []time.Time {
	var hours []time.Time
	for t, end := first.In(zone), last.AddDays(1).In(zone); t.Before(end); {
		hours = append(hours, t)
		if t = t.Add(time.Hour); t.Minute() != 0 { // the clocks changed by half an hour
			t = t.Add(time.Duration(60-t.Minute()) * time.Minute)
		}
	}
	return hours
}
