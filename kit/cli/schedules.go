package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/junban/junban/kit/runner"
)

// scheduled checks the program's schedules. Unlike a flow's, they cannot be mended while it serves.
func (p *program) scheduled() (all []runner.Scheduled, err error) {
	names := map[string]bool{}
	for _, s := range p.Schedules {
		s.Timezone = cmp.Or(s.Timezone, p.zone().String())
		switch {
		case s.Name == "" || names[s.Name]:
			err = errors.New("it needs a Name of its own")
		case s.Cron == "" || s.Roots == nil:
			err = errors.New("it needs both Cron and Roots")
		case s.Catchup < 0 || s.LateAfter < 0:
			err = errors.New("its Catchup or LateAfter is negative")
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
