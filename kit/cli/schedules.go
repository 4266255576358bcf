package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/junban/junban/kit/runner"
)

// scheduled checks the program's schedules. Unlike a flow's, they cannot be mended while it serves.
func (p *program) scheduled() (all []runner.Scheduled, err error) {
	names := map[string]bool{}
	for _, s := range p.Schedules {
		ownZone := s.Timezone != ""
		s.Timezone = cmp.Or(s.Timezone, p.zone().String())
		switch {
		case s.Name == "" || names[s.Name]:
			err = errors.New("it needs a Name of its own")
		case s.Cron == "" || s.Roots == nil:
			err = errors.New("it needs both Cron and Roots")
		case s.Catchup < 0 || s.LateAfter < 0:
			err = errors.New("its Catchup or LateAfter is negative")
		case !ownZone && !isKnownByName(p.zone()):
			err = errors.New("it needs a Timezone, since the App's Location is not one that time.LoadLocation gives for its name")
		default:
			err = s.Schedule().Problem
		}
		if err != nil {
			return nil, fmt.Errorf("the program's schedule %q: %w", s.Name, err)
		}
		all, names[s.Name] = append(all, s), true
	}
	return all, nil
}

// isKnownByName is false for a time.FixedZone whose name, even an empty one, means other clocks.
func isKnownByName(zone *time.Location) bool {
	named, err := time.LoadLocation(zone.String())
	for months := 0; err == nil && months < 12; months++ {
		if t := time.Now().AddDate(0, months, 0); t.In(zone).Format("-0700") != t.In(named).Format("-0700") {
			return false
		}
	}
	return err == nil
}
