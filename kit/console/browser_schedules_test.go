//go:build e2e

package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// browserYearly has a schedule whose time will not come during a test.
func browserYearly(name string) string {
	return fmt.Sprintf("name: %s\ntimezone: Asia/Tokyo\nschedule: 0 3 1 %d *\njobs: [{name: a, sh: 'echo $JUNBAN_DATE >> ran; exit 1'}]\n", name, time.Now().AddDate(0, 6, 0).Month())
}

func browserScheduled(t *testing.T, files map[string]string, front func(http.Handler) http.Handler) (*site, *tab) {
	s, config := browserSite(t, files)
	config.Shell, config.Schedules, config.Authorize = true, true, mayDoAll
	s.mount(config, front)
	return s, browserOpen(t, s.url+"#/schedules")
}

func asItIs(h http.Handler) http.Handler { return h }

func TestBrowserPausesAndResumesASchedule(t *testing.T) {
	inFile := browserYearly("held") + "paused: true\n"
	s, b := browserScheduled(t, map[string]string{"daily.yaml": browserYearly("daily"), "held.yaml": inFile}, asItIs)
	b.see("[data-file='daily.yaml']", fmt.Sprintf("1, %d, 03:00 GMT+9", time.Now().AddDate(0, 6, 0).Year()))
	b.click("button", "Pause the schedule of daily")
	b.see("[data-file='daily.yaml'] .badge", "Paused")
	b.click("nav a", "Flows")
	b.seeCount("td small", "Paused", 2)
	b.click("nav a", "Schedules")

	b.click("button", "Resume the schedule of daily")
	b.click("button", "Resume the schedule of held")
	b.seeCount("td", "03:00 GMT+9", 2)
	assert.Equal(t, browserYearly("held"), s.read("held.yaml"))
	assert.Equal(t, browserYearly("daily"), s.read("daily.yaml"))

	b.visit("#/flows/held.yaml")
	b.click("[name=paused]", "")
	b.save()
	b.see("header .badge", "Paused")
	assert.Contains(t, s.read("held.yaml"), "paused: true")
}

func TestBrowserTellsTheTruthAboutMissedTimes(t *testing.T) {
	var starts atomic.Int32
	slowLink := make(chan struct{})
	s, b := browserScheduled(t, map[string]string{"daily.yaml": browserYearly("daily"), "often.yaml": browserYearly("often")},
		func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/runs") && !r.URL.Query().Has("dryRun") {
					starts.Add(1)
					select {
					case <-slowLink:
					case <-t.Context().Done():
					}
				}
				next.ServeHTTP(w, r)
			})
		})
	store, missed := s.history(), time.Date(2026, 3, 9, 18, 0, 0, 0, time.UTC)
	require.NoError(t, store.RecordMissed(t.Context(), "daily.yaml", "daily", missed, "no server was running"))
	for i := range 30 {
		require.NoError(t, store.RecordMissed(t.Context(), "often.yaml", "often", missed.Add(time.Duration(i+1)*time.Minute), "no server was running"))
	}

	// The time is Tokyo's on every page, wherever the browser is.
	const daily, inTokyo = "section[aria-label=daily] ", "Mar 10, 2026, 03:00 GMT+9"
	b.see("section[aria-label=often]", "03:30")
	b.click(daily+"a", inTokyo)
	b.see("header", inTokyo)
	b.visit("#/runs?flow=daily.yaml")
	b.see("h1", "Runs")
	b.see("td", inTokyo)
	assert.Zero(t, b.count("td", "18:00"))
	b.click("nav a", "Schedules")

	b.click(daily+"button", "Run it now")
	b.see("dialog dd", inTokyo)
	b.see("[data-plan=pending] dt", "a")
	button := b.find("dialog [type=submit]", "")
	b.clickAt(button)
	b.see("dialog [type=submit]:disabled", "")
	b.clickAt(spot{button.X + 10, button.Y})
	close(slowLink)
	b.see("[data-status=failed]", "")
	assert.EqualValues(t, 1, starts.Load())
	b.click("nav a", "Schedules")
	b.see(daily+"a", "Failed")
	assert.Zero(t, b.count(daily+"a", "Made up"))

	s.write("daily.yaml", browserYearly("daily")+"  oops: [\n")
	b.see("[data-file='daily.yaml']", "Cannot start")
	b.see("[data-file='daily.yaml']", "At 03:00")
	b.click("nav a", "Flows")
	b.see("tr:has(.badge.tone-warn[title])", "At 03:00")
	b.visit("#/runs?flow=daily.yaml&from=2026-03-10&to=2026-03-10")
	b.reload()
	b.seeCount("tbody tr", inTokyo, 2)
}
