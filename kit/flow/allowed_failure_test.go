package flow_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/junban/junban/kit/flow"
)

func TestTheJobsAfterAnAllowedFailureDoNotReadAnEarlierNightsOutput(t *testing.T) {
	const (
		fetch  = `name: fetch, allow_failure: true, outputs: [rates], `
		copies = `sh: cp source rates`
		reads  = `cat rates >> ran || echo none >> ran`
		next   = `{name: next, after: [fetch], sh: '` + reads + `'}`
	)
	night := func(day int) flow.RunOptions {
		return flow.RunOptions{Scheduled: time.Date(2027, time.January, day, 0, 0, 0, 0, time.UTC)}
	}
	for name, c := range map[string]struct{ keys, want string }{
		"its command fails":    {`jobs: [{` + fetch + copies + `}, ` + next + `]`, "none"},
		"its input is missing": {`jobs: [{` + fetch + copies + `, inputs: [source]}, ` + next + `]`, "none"},
		"its wait is given up": {`jobs: [{` + fetch + copies + `, wait: {sh: test -e source || exit 127}}, ` + next + `]`, "none"},
		"an item":              {`jobs: [{` + fetch + copies + `, for_each: {I: [a]}}, ` + next + `]`, "none"},
		"a late item":          {`jobs: [{name: l, sh: echo a, capture: L}, {` + fetch + copies + `, after: [l], for_each: {I: "${L}"}}, ` + next + `]`, "none"},
		"read by on_success":   {`jobs: [{` + fetch + copies + `}], on_success: '` + reads + `'`, "none"},
		"it is refused":        {`jobs: [{` + fetch + copies + `, on_change: refuse}, ` + next + `]`, "old"},
		"a retry succeeds":     {`jobs: [{` + fetch + `retries: 1, backoff: 1ms, sh: 'cp source rates || { echo new > source; false; }'}, ` + next + `]`, "new"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, `{name: f, `+c.keys+`}`)
			p.write("source", "old")
			p.succeeds(night(1), "old")
			p.remove("source")
			if p.succeeds(night(2), c.want); c.want != "none" {
				return
			}
			assert.Equal(t, "old", p.read(".rates.junban-kept1"))
			p.write("source", "new")
			p.succeeds(night(3), "new")
		})
	}
}
