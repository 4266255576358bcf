package flow

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
	"golang.org/x/text/unicode/norm"
)

// Date is a variable made from the time that a run is for, in the zone of the outermost flow.
type Date struct {
	Format string `json:"format,omitempty"` // as for strftime; %Y-%m-%d by default
	Shift  string `json:"shift,omitempty"`  // such as -1d, -1mo or +1w2d
}

// Shift is how far a [Date] lies from the run's time. Its parts apply in this order.
type Shift struct {
	Months int           // a day that the month lacks becomes its last
	Days   int           // on the calendar, so the time of day stays when the clocks change
	Clock  time.Duration // of real time
}

const (
	maxFormatBytes = 200
	shiftForm      = "write whole numbers with the units y, mo, w, d, h, min and s, such as -1d or +1h30min"
)

var (
	directive      = regexp.MustCompile(`(?s)%[-:]?.?`)
	knownDirective = regexp.MustCompile(`^%([YCymBbhdejHkIlPpMSLfNzZAauwGgVUWsQnt%cDFvxXrRT+]|-[mdjHIMSVUW]|:z)$`)
	showsMinutes   = regexp.MustCompile(`%-?[MsQcXrRT+]`)
	shiftPart      = regexp.MustCompile(`^([+-]?)(\d{1,5})([A-Za-z]+)`)
)

var shiftUnits = map[string]Shift{
	"y": {Months: 12}, "year": {Months: 12}, "mo": {Months: 1}, "month": {Months: 1},
	"w": {Days: 7}, "week": {Days: 7}, "d": {Days: 1}, "day": {Days: 1},
	"h": {Clock: time.Hour}, "hour": {Clock: time.Hour}, "min": {Clock: time.Minute}, "minute": {Clock: time.Minute},
	"m": {Clock: time.Minute}, "s": {Clock: time.Second}, "second": {Clock: time.Second},
}

// Parse returns the date's format and shift, with their defaults.
func (d Date) Parse() (format string, shift Shift, err error) {
	if format = cmp.Or(d.Format, "%Y-%m-%d"); len(format) > maxFormatBytes {
		return "", shift, fmt.Errorf("its format is longer than %d bytes", maxFormatBytes)
	}
	if !strings.Contains(strings.ReplaceAll(format, "%%", ""), "%") {
		return "", shift, fmt.Errorf(`format %q shows nothing of the date; write it as for date(1), such as "%%Y%%m%%d"`, format)
	}
	for _, found := range directive.FindAllString(format, -1) {
		if !knownDirective.MatchString(found) {
			return "", shift, fmt.Errorf("format %q has the unknown directive %q; write %%%% for a percent sign", format, found)
		}
	}
	shift, err = parseShift(d.Shift, showsMinutes.MatchString(format))
	return format, shift, err
}

// parseShift reads -1d12h as Go and date(1) users would: a sign holds until the next one.
func parseShift(text string, minutesShown bool) (shift Shift, err error) {
	const maxParts = 8
	rest, sign := strings.Join(strings.Fields(strings.ReplaceAll(norm.NFKC.String(text), "−", "-")), ""), 1
	for parts := 0; rest != "" && rest != "0"; parts++ {
		part := shiftPart.FindStringSubmatch(rest)
		if part == nil || parts == maxParts {
			return shift, fmt.Errorf("shift %q: %s", text, shiftForm)
		}
		name := strings.ToLower(part[3])
		if len(name) > len("ms") {
			name = strings.TrimSuffix(name, "s")
		}
		unit, known := shiftUnits[name]
		if !known {
			return shift, fmt.Errorf("shift %q: %s", text, shiftForm)
		}
		if part[3] == "M" || name == "m" && parts == 0 && !minutesShown {
			return shift, fmt.Errorf("shift %q could mean months or minutes; write mo or min", text)
		}
		if part[1] != "" {
			sign, _ = strconv.Atoi(part[1] + "1")
		}
		count, _ := strconv.Atoi(part[2])
		count *= sign
		shift = Shift{shift.Months + count*unit.Months, shift.Days + count*unit.Days, shift.Clock + time.Duration(count)*unit.Clock}
		rest = rest[len(part[0]):]
	}
	return shift, nil
}

// at returns the value of a date that has been checked.
func (d Date) at(t time.Time) string {
	format, shift, _ := d.Parse()
	return strftime.Format(format, shift.from(t))
}

func (s Shift) from(t time.Time) time.Time {
	if s.Months == 0 && s.Days == 0 {
		return t.Add(s.Clock)
	}
	year, month, day := t.Date()
	month += time.Month(s.Months)
	day = min(day, time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()) + s.Days
	in := func(zone *time.Location) time.Time {
		return time.Date(year, month, day, t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
	}
	// A time that the clocks skip comes at the end of the gap, as in a schedule. Go may put it on the day before.
	moved := in(t.Location())
	start, end := moved.ZoneBounds()
	if missed := in(time.UTC).Sub(moved.Add(offsetAt(moved))); missed > 0 {
		moved = end
	} else if missed < 0 {
		moved = start
	}
	return moved.Add(s.Clock)
}
