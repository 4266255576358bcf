package flow_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	const newYork = "America/New_York"
	for _, c := range [][4]string{
		{newYork, "", "2027-03-14T02:30", "2027-03-14T03:00:00-04:00"},
		{newYork, "", "2027-11-07 01:30", "2027-11-07T01:30:00-04:00"},
		{newYork, "", "2027-11-07T01:30-05:00", "2027-11-07T01:30:00-05:00"},
		{"Europe/Berlin", "", "2027-10-31T02:30:00", "2027-10-31T02:30:00+02:00"},
		{"America/Santiago", "", "2026-09-06", "2026-09-06T01:00:00-03:00"},
		{"Asia/Tokyo", "", " 2027-01-01t18:00:00.25z\r\n", "2027-01-02T03:00:00+09:00"},
		{"", "", "2027-01-02 03:00:00+0900", "2027-01-01T18:00:00Z"},
		{newYork, "30 2 * * *", "2027-03-14", "2027-03-14T03:00:00-04:00"},
		{newYork, "@daily", "2027-03-14", "2027-03-14T00:00:00-05:00"},
		{"", "0 3,15 * * *", "2027-01-02", "2027-01-02T00:00:00Z"},
		{"", "0 3 * * MON", "2027-01-02", "2027-01-02T00:00:00Z"},
		{"", "0 3 * * MON", "2027-01-04", "2027-01-04T03:00:00Z"},
	} {
		got, err := (&flow.Flow{Timezone: c[0], Schedule: c[1]}).ParseTime(c[2])
		require.NoError(t, err, c)
		assert.Equal(t, c[3], got.Format(time.RFC3339Nano), c)
	}
	for _, text := range []string{"", "tomorrow", "2027-02-30", "2027-01-02T24:00", "0001-01-01", "0027-01-02T03:00", "01/02/2027"} {
		_, err := new(flow.Flow).ParseTime(text)
		assert.Error(t, err, text)
	}
}

func TestATypedTimeIsTheOneThatItsScheduleGives(t *testing.T) {
	for _, zone := range []string{"America/New_York", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "America/Havana"} {
		for hour := range 4 {
			f := &flow.Flow{Timezone: zone, Schedule: fmt.Sprintf("15 %d * * *", hour)}
			schedule, err := f.Cron()
			require.NoError(t, err)
			location, err := f.Location()
			require.NoError(t, err)
			for _, day := range junban.Days(junban.NewDate(2027, 1, 1), junban.NewDate(2027, 12, 31)) {
				want := schedule.Next(day.In(location).Add(-time.Second))
				for _, text := range []string{day.String(), fmt.Sprintf("%sT%02d:15", day, hour)} {
					got, err := f.ParseTime(text)
					require.NoError(t, err)
					require.True(t, want.Equal(got), "%s in %s: got %s, want %s", text, zone, got, want)
				}
			}
		}
	}
}
