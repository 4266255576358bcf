package console

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/history"
)

const cursorsFile = ".junban/flows/s.yaml/schedule.json"

func scheduled(cron, with string) string {
	return fmt.Sprintf("{name: s, timezone: America/New_York, schedule: %q, jobs: [{name: a, task: probe, with: {%s}}]}", cron, with)
}

func at(t testing.TB, text string) time.Time {
	parsed, err := time.Parse("2006-01-02 15:04:05Z07", text)
	require.NoError(t, err)
	return parsed
}

// passAt makes one pass at a time of the test's choosing, and waits for the runs that it starts.
func (f *fixture) passAt(now time.Time) {
	require.NoError(f.t, f.scheduler.Pass(now))
	f.runner.Wait()
}

// outcomes lists each scheduled time, in UTC, with what came of it.
func (f *fixture) outcomes(layout string) (outcomes []string) {
	runs, err := f.runner.Runs(f.t.Context(), history.Filter{Trigger: history.Schedule})
	require.NoError(f.t, err)
	for _, run := range slices.Backward(runs) {
		outcome := fmt.Sprint(run.Scheduled.Format(layout), " ", run.Status)
		if run.Status == history.Missed {
			outcome += ": " + run.Error
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func TestAFlowRunsOnceOnEachDaylightSavingDay(t *testing.T) {
	for _, c := range []struct {
		cron, from string
		want       []string
	}{
		{"30 2 * * *", "2027-03-13 00:00:00Z", []string{"13 02:30 EST", "14 03:00 EDT", "15 02:30 EDT"}},
		{"30 1 * * *", "2027-11-06 00:00:00Z", []string{"06 01:30 EDT", "07 01:30 EDT", "08 01:30 EST"}},
	} {
		f := setUp(t)
		f.write("s.yaml", scheduled(c.cron, ""))
		for step := range 3 * 48 {
			f.passAt(at(t, c.from).Add(time.Duration(step) * 30 * time.Minute))
		}
		var got []string
		for _, job := range f.jobs {
			got = append(got, job.Scheduled.Format("02 15:04 MST"))
		}
		assert.Equal(t, c.want, got)
		assert.Len(t, f.outcomes(""), 3, "none was missed")
	}
}

func TestServersShareAScheduleAndAFlowNeverOverlapsItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t)
		f.write("s.yaml", scheduled("* * * * *", "Sleep: 90s"))
		f.config.Schedules = true
		first := f.another()
		f.another()
		f.another()
		time.Sleep(2*time.Minute + 45*time.Second)
		require.NoError(t, first.Close())
		time.Sleep(2 * time.Minute)
		assert.Equal(t, []string{"00:01 succeeded", "00:02 missed: the flow was still running", "00:03 succeeded",
			"00:04 missed: the flow was still running"}, f.outcomes("15:04"))
	})
}

func TestPassesAtOnceStartATimeOnce(t *testing.T) {
	f := setUp(t)
	f.write("s.yaml", scheduled("* * * * *", ""))
	servers := []*fixture{f, {Console: f.another(), t: t}, {Console: f.another(), t: t}}
	for minute := range 20 {
		var passes sync.WaitGroup
		for _, server := range servers {
			passes.Go(func() { server.passAt(at(t, "2027-01-02 00:00:00Z").Add(time.Duration(minute) * time.Minute)) })
		}
		passes.Wait()
	}
	assert.Equal(t, slices.Repeat([]string{" succeeded"}, 19), f.outcomes(""))
}

func TestTimesMissedWhileDownAreShownAndNotRun(t *testing.T) {
	f := setUp(t)
	f.write("s.yaml", scheduled("@hourly", ""))
	f.passAt(at(t, "2027-01-02 00:30:00Z"))
	f.passAt(at(t, "2027-01-02 14:00:59Z"))
	outcomes := f.outcomes("15")
	const missedListed = 10
	require.Len(t, outcomes, missedListed+1)
	assert.Equal(t, "04 missed: no server was running at that time, nor at 3 earlier times from 2027-01-01T20:00:00-05:00", outcomes[0])
	assert.Equal(t, []string{"13 missed: no server was running at that time", "14 succeeded"}, outcomes[9:])

	f.passAt(at(t, "2027-01-02 15:01:00Z"))
	assert.Len(t, f.outcomes("15"), missedListed+2)
	assert.Len(t, f.jobs, 1)
}

func TestAScheduleFollowsItsFile(t *testing.T) {
	f := setUp(t)
	step := func(text, clock string) {
		if f.write("s.yaml", text); text == "" {
			require.NoError(t, os.Remove(filepath.Join(f.dir, "s.yaml")))
		}
		f.passAt(at(t, "2027-01-02 "+clock+"Z"))
	}
	step(scheduled("0 * * * *", ""), "00:10:00")
	step(scheduled("5 * * * *", ""), "00:50:00") // 00:05 came before this schedule did
	step("", "01:05:00")                         // an editor is saving it
	step(scheduled("5 * * * *", ""), "01:05:01")
	step("jobs: [", "02:05:00")
	step(threeJobs, "03:05:00")
	step(scheduled("5 * * * *", ""), "05:30:00")
	step("", "08:00:00")
	step(scheduled("5 * * * *", ""), "08:01:00")
	outcomes := f.outcomes("15:04")
	require.Len(t, outcomes, 2)
	assert.Equal(t, "01:05 succeeded", outcomes[0])
	assert.Contains(t, outcomes[1], "02:05 missed: the flow could not start: s.yaml:")
}

func TestATimeIsNotRepeatedAfterACrashOrAClockChange(t *testing.T) {
	f := setUp(t)
	f.write("s.yaml", scheduled("@hourly", ""))
	f.passAt(at(t, "2027-01-02 00:30:00Z"))
	unsaved := f.text(cursorsFile)
	f.passAt(at(t, "2027-01-02 01:00:00Z"))
	f.write(cursorsFile, unsaved)
	for _, now := range []string{"2027-01-02 01:00:05Z", "2027-01-02 00:59:00Z", "2027-01-02 01:00:00Z"} {
		f.passAt(at(t, now))
	}
	assert.Len(t, f.outcomes(""), 1)

	f.passAt(at(t, "2026-06-01 00:30:00Z")) // the clock had been months ahead
	f.passAt(at(t, "2026-06-01 01:00:00Z"))
	assert.Equal(t, []string{"2027 succeeded", "2026 succeeded"}, f.outcomes("2006"))
}

func TestCursorsCutShortAreRebuiltAndNewerOnesRefused(t *testing.T) {
	f := setUp(t)
	f.write("s.yaml", scheduled("@hourly", ""))
	now := at(t, "2027-01-02 00:30:00Z")
	f.passAt(now)
	whole := f.text(cursorsFile)
	for size := range len(whole) {
		f.write(cursorsFile, whole[:size])
		f.passAt(now)
		require.Equal(t, whole, f.text(cursorsFile))
	}
	f.write(cursorsFile, `{"version": 3}`)
	f.config.Schedules = true
	_, err := New(f.config)
	assert.ErrorContains(t, err, "use a newer Junban")
}

func TestADraftWhoseScheduleWasRemovedMissesNothing(t *testing.T) {
	f := setUp(t)
	f.write("s.yaml", scheduled("@hourly", ""))
	f.passAt(at(t, "2027-01-02 00:30:00Z"))
	f.write("s.yaml", `{name: s, jobs: [{name: a}]}`)
	f.passAt(at(t, "2027-01-02 01:00:00Z"))
	assert.Empty(t, f.outcomes(""))
}
