//go:build e2e

package console_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/console"
)

const browserGates = `name: gates
jobs:
  - {name: first, task: gateTask, with: {Name: first}}
  - {name: second, task: gateTask, with: {Name: second}}
edges: [[first, second]]
`

func TestBrowserCancelsAndResumes(t *testing.T) {
	s, b := browserServe(t, map[string]string{"gates.yaml": browserGates})
	b.launch("Run gates")
	s.gate <- nil
	b.seeState("second", "running")
	b.click("button", "Cancel run")
	b.confirm()
	b.seeStatus(1, "canceled")

	b.launch("Resume")
	b.seeStatus(2, "running")
	b.seeState("first", "skipped")
	s.gate <- nil
	b.seeStatus(2, "succeeded")

	b.click("nav a", "Runs")
	b.see("tr", "continues an earlier start")
	b.click("tr", "Canceled")
	b.click("nav a", "Timeline")
	b.seeCount(".timeline .bar", "", 4) // two jobs, and their tasks
	b.click("header a", "Canceled")
	b.seeCount(".timeline .bar", "", 1) // as the header counts: the job stands for its task
	b.see(".timeline button", "second")
}

func TestBrowserRerunsFromAJob(t *testing.T) {
	s, b := browserServe(t, map[string]string{"chain.yaml": browserChain})
	b.launch("Run chain")
	b.seeStatus(1, "succeeded")
	b.clickAt(b.job("b"))
	b.click("button", "Rerun from here")
	b.confirm()
	b.seeStatus(2, "succeeded")
	assert.Equal(t, "a\nb\nc\nb\nc\n", s.read("ran"))
}

func TestBrowserShowsAFlowsOwnRunNumber(t *testing.T) {
	_, b := browserServe(t, map[string]string{"chain.yaml": browserChain, "f.yaml": `{name: fails, jobs: [{name: a, sh: "false"}]}`})
	b.launch("Run chain")
	b.seeStatus(1, "succeeded")
	b.click("nav a", "Flows")
	b.launch("Run fails")
	b.seeStatus(2, "failed")
	b.launch("Resume")
	b.seeStatus(3, "failed")
	b.see("header a[href$='/runs/2']", "continues an earlier start")
	b.see("h1", "#1")
	assert.Contains(t, browserEval[string](b, `() => document.title`), "fails #1")

	b.click("a", "Open flow")
	b.see("header a[href$='/runs/3']", "#1")
	b.click("nav a", "Flows")
	b.seeCount(".strip a", "#1 ", 3)
	b.click("nav a", "Runs")
	b.seeCount("td a", "#1", 3)
}

const browserExport = `name: export
jobs:
  - {name: export, sh: "echo $JUNBAN_RUN > data"}
  - {name: send, sh: "test -e up; cat data >> sent"}
edges: [[export, send]]
`

// browserOvertake fails run 1 of a flow named export, lets run 2 succeed, and goes back to run 1.
func browserOvertake(t *testing.T, source string) (*site, *tab) {
	s, b := browserServe(t, map[string]string{"export.yaml": source})
	b.launch("Run export")
	b.seeStatus(1, "failed")
	s.write("up", "")
	b.launch("Run again")
	b.seeStatus(2, "succeeded")
	b.visit("#/runs/1")
	b.seeStatus(1, "failed")
	return s, b
}

func TestBrowserRedoesTheJobsOfAnOvertakenRun(t *testing.T) {
	s, b := browserOvertake(t, browserExport)
	b.click("button", "Resume")
	b.see("dialog h3", "may have overwritten")
	b.see("dialog li", "export")
	b.see("dialog [type=submit]:disabled", "Resume")
	b.click("dialog button", "Cancel")
	b.seeCount("dialog", "", 0)
	assert.Equal(t, "2\n", s.read("sent"))

	b.click("button", "Resume")
	b.click("dialog label", "Run these jobs again")
	b.confirm()
	b.seeStatus(3, "succeeded")
	assert.Equal(t, "2\n1\n", s.read("sent"))
}

func TestBrowserTrustsTheFilesOfAnOvertakenRun(t *testing.T) {
	s, b := browserOvertake(t, browserExport)
	b.click("button", "日本語")
	b.click("button", "ここから再実行")
	b.see("dialog h3", "上書きした可能性")
	b.click("dialog label", "そのまま使う")
	b.confirm()
	b.seeStatus(3, "succeeded")
	b.seeState("export", "skipped")
	assert.Equal(t, "2\n2\n", s.read("sent"))
}

func TestBrowserAsksAgainWhenARedoNeedsOtherFiles(t *testing.T) {
	s, b := browserOvertake(t, strings.Replace(browserExport, "edges: [", `  - {name: rates, sh: "echo $JUNBAN_RUN > rates"}
  - {name: report, sh: "cat data rates > report"}
edges: [[export, report], [rates, report], `, 1))
	b.click("button", "Resume")
	b.click("dialog label", "Run these jobs again")
	b.see("dialog li", "rates")
	b.see("dialog [type=submit]:disabled", "")
	b.click("dialog label", "Trust their files")
	b.confirm()
	b.seeStatus(3, "succeeded")
	assert.Equal(t, "1\n2\n", s.read("report"))
}

func TestBrowserRunsWithParameters(t *testing.T) {
	s, b := browserServe(t, map[string]string{"p.yaml": `{name: p, params: {REGION: eu}, jobs: [{name: a, sh: "echo $REGION > ran"}]}`})
	b.click("td a", "p")
	b.choose("Run with parameters")
	b.fill("dialog [name=REGION]", "東京")
	b.click("dialog [type=submit]", "")
	b.see("dialog dd", "東京")
	b.confirm()
	b.seeStatus(1, "succeeded")
	assert.Equal(t, "東京\n", s.read("ran"))
}

func TestBrowserPagesThroughALongLog(t *testing.T) {
	_, b := browserServe(t, map[string]string{"l.yaml": `{name: long, jobs: [{name: a, sh: "seq -f line-%g- 1200"}]}`})
	b.launch("Run long")
	b.seeStatus(1, "succeeded")
	b.do(chromedp.Reload())
	b.see("[role=log]", "line-1200-")
	assert.Zero(t, b.count("[role=log]", "line-1-"))
	b.click("button", "Show earlier lines")
	b.seeCount("[role=log] .text", "line-", 1200)
}

func TestBrowserSurvivesABrokenConnection(t *testing.T) {
	s, config := browserSite(t, map[string]string{"gates.yaml": browserGates})
	config.Authorize = func(*http.Request, console.Action) error { return nil }
	var down, refused atomic.Bool
	server := s.mount(config, func(h http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if down.Load() && r.URL.Path == "/api/events" {
				refused.Store(true)
				http.Error(w, "bad gateway", http.StatusBadGateway)
				return
			}
			h.ServeHTTP(w, r)
		})
	})
	b := browserOpen(t, s.url)
	b.launch("Run gates")
	b.seeState("first", "running")
	b.seeCount("[role=log] .text", "at the gate", 1)

	server.CloseClientConnections()
	s.gate <- nil
	b.seeState("second", "running")

	// A proxy's error page, unlike a broken connection, makes the browser give up.
	down.Store(true)
	server.CloseClientConnections()
	b.see(".notice", "Reconnecting")
	s.gate <- nil
	b.until("the browser to be refused", refused.Load)
	down.Store(false)
	b.seeStatus(1, "succeeded")
	b.seeState("second", "succeeded")
	b.seeCount(".notice", "Reconnecting", 0)
	b.seeCount("[role=log] .text", "at the gate", 2)
}

func TestBrowserShowsARunFromGo(t *testing.T) {
	s, b := browserServe(t, nil)
	b.click("nav a", "Runs")
	b.see("h2", "No runs yet")
	task := gateTask{Name: "load", Gate: s.gate}
	s.runInGo("import", junban.Workflow{}, task)
	b.click("tr", "From Go code")
	b.see("[data-state=running]", "load")
	b.see("h1", "#1")
	s.gate <- assert.AnError
	b.see("[data-state=failed]", "load")
	b.see("aside pre", assert.AnError.Error())
}

func TestBrowserMakesUpAMissedTime(t *testing.T) {
	s, b := browserServe(t, map[string]string{
		"daily.yaml": `{name: daily, schedule: "0 3 * * *", timezone: Asia/Tokyo, jobs: [{name: a, sh: "echo $JUNBAN_DATE > ran"}]}`,
	})
	b.click("nav a", "Schedules")
	b.see(".notice", "No time has been missed")
	missed := time.Date(2026, 3, 9, 18, 0, 0, 0, time.UTC)
	require.NoError(t, s.history().RecordMissed(t.Context(), "daily.yaml", "daily", missed, "no server was running"))
	b.see("tr", "Mar 10, 2026, 03:00")
	b.click("nav a", "Runs")
	b.see("h1", "Runs")
	b.see("tr", "no server was running")
	assert.Zero(t, b.count("tr", "#"), "a missed time has no number")
	b.click("nav a", "Schedules")

	b.launch("Run it now")
	b.seeStatus(2, "succeeded")
	assert.Equal(t, "2026-03-10\n", s.read("ran"))
	b.click("nav a", "Schedules")
	b.see("td a", "Made up by #1")
	assert.Zero(t, b.count("button", "Run it now"))
}
