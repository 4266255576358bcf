package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/echo"
)

func (p *program) zone() *time.Location { return cmp.Or(p.Location, time.Local) }

// A dateRange is first..last, or one day as both.
type dateRange struct{ first, last junban.Date }

func (r dateRange) String() string {
	if r.first == r.last {
		return r.first.String()
	}
	return r.first.String() + ".." + r.last.String()
}

// readDates returns the days that flags name, and words that will name the same days tomorrow.
func readDates(typed []string, today junban.Date) (days []any, pinned []string, err error) {
	texts := splitCommas(typed)
	if len(texts) == 0 {
		texts = []string{""} // for readDate to say what a date is
	}
	for _, text := range texts {
		r, err := readRange(text, today)
		if err != nil {
			return nil, nil, err
		}
		for day := r.first; !day.After(r.last) && len(days) <= maxRoots; day = day.AddDays(1) {
			days = append(days, day)
		}
		pinned = append(pinned, r.String())
	}
	return days, []string{strings.Join(pinned, ",")}, nil
}

func readRange(text string, today junban.Date) (r dateRange, err error) {
	from, to, isRange := strings.Cut(text, "..")
	if !isRange {
		to = from
	}
	if r.first, err = readDate(from, today); err != nil {
		return r, err
	}
	if r.last, err = readDate(to, today); err == nil && r.last.Before(r.first) {
		err = fmt.Errorf("the range %s ends before it starts", echo.Clip(text))
	}
	return r, err
}

var (
	namedDays = map[string]int{"yesterday": -1, "today": 0, "0": 0, "tomorrow": 1}
	// The sign keeps 20270102 from being a number of days.
	daysAway = regexp.MustCompile(`^([-+]\d{1,5})d?$`)
)

func readDate(text string, today junban.Date) (junban.Date, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	if days, ok := namedDays[word]; ok {
		return today.AddDays(days), nil
	} else if match := daysAway.FindStringSubmatch(word); match != nil {
		days, _ := strconv.Atoi(match[1]) // five digits fit
		return today.AddDays(days), nil
	}
	date, err := junban.ParseDate(strings.TrimSpace(text))
	if err != nil {
		err = fmt.Errorf("%w, or as today, yesterday or -7", err)
	}
	return date, err
}
