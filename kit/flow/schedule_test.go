package flow_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/flow"
)

func TestSchedulesThroughClockChanges(t *testing.T) {
	const newYork = "America/New_York"
	for _, c := range []struct {
		name, zone, cron string
		times            []string // the first is where to start
	}{
		{"zone", "Asia/Tokyo", "0 3 * * *", []string{"2027-01-01T18:00:00Z", "2027-01-03T03:00:00+09:00"}},
		{"skipped", newYork, "15,30 2 * * *", []string{"2026-03-07T12:00:00Z", "2026-03-08T03:00:00-04:00", "2026-03-09T02:15:00-04:00"}},
		{"repeated", newYork, "30 1 * * *", []string{"2026-10-31T12:00:00Z", "2026-11-01T01:30:00-04:00", "2026-11-02T01:30:00-05:00"}},
		{"inside the repeat", newYork, "30 1 * * *", []string{"2026-11-01T01:10:00-05:00", "2026-11-02T01:30:00-05:00"}},
		{"hourly in autumn", newYork, "@hourly", []string{"2026-11-01T00:30:00-04:00", "2026-11-01T01:00:00-04:00", "2026-11-01T01:00:00-05:00", "2026-11-01T02:00:00-05:00"}},
		{"hourly in spring", newYork, "30 * * * *", []string{"2026-03-08T01:30:00-05:00", "2026-03-08T03:30:00-04:00"}},
		{"no midnight", "America/Santiago", "@daily", []string{"2026-09-05T12:00:00Z", "2026-09-06T01:00:00-03:00", "2026-09-07T00:00:00-03:00"}},
		{"day or weekday", "", "0 0 13 * FRI", []string{"2027-01-09T00:00:00Z", "2027-01-13T00:00:00Z", "2027-01-15T00:00:00Z"}},
		{"Sunday as 7", "", "0 0 * * 7", []string{"2027-01-01T00:00:00Z", "2027-01-03T00:00:00Z"}},
		{"leap days", newYork, "0 0 29 2 *", []string{"2096-03-01T00:00:00Z", "2104-02-29T00:00:00-05:00"}},
		{"end of a leap year", newYork, "0 21 * * *", []string{"2040-12-30T12:00:00Z", "2040-12-30T21:00:00-05:00", "2040-12-31T21:00:00-05:00", "2041-01-01T21:00:00-05:00"}},
	} {
		schedule, err := (&flow.Flow{Timezone: c.zone, Schedule: c.cron}).Cron()
		require.NoError(t, err)
		at, err := time.Parse(time.RFC3339, c.times[0])
		require.NoError(t, err)
		for _, want := range c.times[1:] {
			at = schedule.Next(at)
			assert.Equal(t, want, at.Format(time.RFC3339), c.name)
		}
	}
}

func TestPatternsLeaveOutADayThatNeverComes(t *testing.T) {
	for cron, want := range map[string][]string{"0 0 30 2 1": {"0 0 * 2 1"}, "0 0 29 2 5-7": {"0 0 29 2 *", "0 0 * 2 0,5,6"}} {
		schedule, err := (&flow.Flow{Schedule: cron}).Cron()
		require.NoError(t, err)
		assert.Equal(t, want, schedule.Patterns())
	}
}
