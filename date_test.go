package junban_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

func hoursOf(zone string, day junban.Date) []time.Time {
	location, err := time.LoadLocation(zone)
	if err != nil {
		panic(err)
	}
	return junban.Hours(day, day, location)
}

func init() {
	roles["hours"] = func([]string) error {
		for _, day := range []junban.Date{junban.NewDate(2026, 3, 8), junban.NewDate(2026, 11, 1)} {
			var tasks []junban.Task
			for _, hour := range hoursOf("America/New_York", day) {
				tasks = append(tasks, boxed(hour))
			}
			plan, err := junban.Workflow{}.Plan(context.Background(), tasks...)
			if err != nil {
				return err
			}
			fmt.Println(plan.Len(), "tasks")
			for result := range plan.All() {
				fmt.Println(result.ID)
			}
		}
		return nil
	}
}

func TestHourlyTasksAreTheSameOnEveryHost(t *testing.T) {
	var outputs []string
	for _, zone := range []string{"UTC", "Asia/Tokyo", "America/New_York"} {
		t.Setenv("TZ", zone)
		outputs = append(outputs, testkit.Start(t, "hours").Wait(t))
	}
	require.Equal(t, []string{outputs[0], outputs[0]}, outputs[1:])
	require.True(t, strings.HasPrefix(outputs[0], "23 tasks\n"))
	require.Contains(t, outputs[0], "\n25 tasks\n")
}

func TestDaysWhoseClocksChangeAtMidnightOrByHalfAnHour(t *testing.T) {
	for _, c := range []struct {
		zone, first string
		hours       int
	}{
		{"America/Sao_Paulo", "2018-11-04T01:00:00-02:00", 23},
		{"America/Havana", "2026-11-01T00:00:00-04:00", 25},
		{"Asia/Amman", "2020-10-30T00:00:00+03:00", 25},
		{"Australia/Lord_Howe", "2026-04-05T00:00:00+11:00", 24},
		{"Australia/Lord_Howe", "2026-10-04T00:00:00+10:30", 23},
		{"Asia/Kathmandu", "2026-01-01T00:00:00+05:45", 24},
	} {
		day, err := junban.ParseDate(c.first[:10])
		require.NoError(t, err)
		hours := hoursOf(c.zone, day)
		require.Equal(t, c.first, hours[0].Format(time.RFC3339))
		require.Len(t, hours, c.hours, c.first)
		require.Equal(t, "23:00", hours[len(hours)-1].Format("15:04"))
	}
}

func TestDatesAsTextAndAsNumbers(t *testing.T) {
	var got struct{ Day junban.Date }
	require.NoError(t, json.Unmarshal([]byte(`{"Day": "2028-02-28"}`), &got))
	got.Day = got.Day.AddDays(1)
	text, err := json.Marshal(got)
	require.NoError(t, err)
	require.JSONEq(t, `{"Day": "2028-02-29"}`, string(text))
	require.ErrorContains(t, got.Day.UnmarshalText([]byte("2027-02-29")), "YYYY-MM-DD")

	require.Equal(t, "0001-01-01", junban.Date{}.String())
	require.Equal(t, junban.NewDate(1969, 11, 1), junban.NewDate(1969, 10, 32))
	require.Empty(t, junban.Days(got.Day, got.Day.AddDays(-1)))
}

func TestABackfillFillsItsHolesOldestFirst(t *testing.T) {
	dir, holes := t.TempDir(), []string{"2026-02-03", "2026-07-01", "2026-12-31"}
	var d diary
	var tasks []junban.Task
	for _, day := range junban.Days(junban.NewDate(2026, 1, 1), junban.NewDate(2026, 12, 31)) {
		task := writer(filepath.Join(dir, day.String()), "")
		if write := task.Do; slices.Contains(holes, day.String()) {
			task.Do = func(ctx context.Context) error { return errors.Join(d.note(day.String())(ctx), write(ctx)) }
		} else {
			testkit.Write(t, task.Name, "")
		}
		tasks = append(tasks, task)
	}
	require.Equal(t, 362, mustRun(t, junban.Workflow{Concurrency: 1}, tasks...).Count(skipped))
	require.Equal(t, holes, d.entries)
}
