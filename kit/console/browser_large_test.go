//go:build e2e

package console_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

// browserWideFlow has about 2,100 jobs and 6,000 edges: a few sources, a wide level that compares them, and a sink.
func browserWideFlow() string {
	const sources, pairs = 120, 2000
	var jobs, edges strings.Builder
	for i := range sources {
		fmt.Fprintf(&jobs, "  - {name: project-%d, sh: 'true'}\n", i)
	}
	for i := range pairs {
		fmt.Fprintf(&jobs, "  - {name: diff-%d, sh: 'true'}\n", i)
		fmt.Fprintf(&edges, "  - [project-%[2]d, diff-%[1]d]\n  - [project-%[3]d, diff-%[1]d]\n  - [diff-%[1]d, join]\n", i, i%sources, (i+1)%sources)
	}
	return "name: wide\njobs:\n" + jobs.String() + "  - {name: join, sh: 'true'}\nedges:\n" + edges.String()
}

type browserShard struct {
	junban.Base
	N int
}

func (s browserShard) Run(context.Context) error {
	if s.N == 777 {
		return assert.AnError
	}
	return nil
}

func (s *site) runManyShards() {
	shards := make([]junban.Task, 99_999)
	for i := range shards {
		shards[i] = browserShard{N: i}
	}
	s.runInGo("shards", junban.Workflow{}, &junban.Func{Name: "merge", After: shards})
}

func TestBrowserEditsALargeFlow(t *testing.T) {
	s, b := browserServe(t, map[string]string{"wide.yaml": browserWideFlow()})
	b.click("td a", "wide")
	b.see(`[data-boxes="2121"]`, "")
	b.shortcut("/")
	b.press("diff-1234" + kb.Enter)
	b.job("diff-1234")
	assert.Less(t, b.count(".graph [data-job]", ""), 200)
	b.fill("[name=sh]", "echo changed")
	b.save()
	assert.Equal(t, "echo changed", s.document("wide.yaml").Jobs[120+1234].Sh)
}

func TestBrowserGroupsALargeRun(t *testing.T) {
	s, b := browserServe(t, nil)
	s.runManyShards()
	b.click("nav a", "Runs")
	b.click("td a", "shards")
	b.seeStatus(1, "failed")
	b.see(".graph", "100,000 tasks, grouped by type")
	b.seeCount(".graph [data-job]", "", 2)
	b.see("aside h2", "N=777")
	b.click(".graph [data-job]", "1 of 99,999 failed")
	b.click("aside a", "Failed")
	b.click(".timeline button", "N=777")
	b.see("aside pre", assert.AnError.Error())
}

// browserWhenShown resolves, with the time in Unix milliseconds, once a selector matches and that frame is painted.
const browserWhenShown = `(async (css) => {
	while (!document.querySelector(css)) await new Promise(requestAnimationFrame)
	await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))
	return Date.now()
})`

func browserReport(b *testing.B, ms []float64) {
	slices.Sort(ms)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms[len(ms)/2], "median-ms")
	b.ReportMetric(ms[len(ms)-1], "worst-ms")
}

// browserTimeLoads times a fresh load of the page until a selector's match is painted.
func browserTimeLoads(b *testing.B, page *tab, css string) {
	page.see(css, "")
	var ms []float64
	for b.Loop() {
		time.Sleep(500 * time.Millisecond) // Reloaded back to back, Chromium stalls now and then before it even connects.
		page.do(chromedp.Reload())
		ms = append(ms, browserEval[float64](page, `async (css) => await `+browserWhenShown+`(css) - performance.timeOrigin`, css))
	}
	browserReport(b, ms)
}

// BenchmarkBrowserLargeFlow measures a generated flow, or the file that JUNBAN_BENCH_FLOW names.
func BenchmarkBrowserLargeFlow(b *testing.B) {
	text := browserWideFlow()
	if path := os.Getenv("JUNBAN_BENCH_FLOW"); path != "" {
		data, err := os.ReadFile(path)
		require.NoError(b, err)
		text = string(data)
	}
	open := func(b *testing.B) *tab {
		_, page := browserServe(b, map[string]string{"large.yaml": text})
		page.visit("#/flows/large.yaml")
		return page
	}
	// keys times the frame that follows each key, after the keys that set the scene.
	keys := func(scene []string, repeated ...string) func(*testing.B) {
		return func(b *testing.B) {
			page := open(b)
			page.click("[role=application]", "")
			timeKey := func(key string) float64 {
				start := time.Now()
				page.press(key)
				return browserEval[float64](page, browserWhenShown, "body") - float64(start.UnixMilli())
			}
			for _, key := range scene {
				timeKey(key)
			}
			var ms []float64
			for b.Loop() {
				ms = append(ms, timeKey(repeated[len(ms)%len(repeated)]))
			}
			browserReport(b, ms)
		}
	}
	b.Run("open", func(b *testing.B) { browserTimeLoads(b, open(b), ".graph canvas:not([width='0'])") })
	b.Run("zoom", keys([]string{kb.Escape, "0"}, "+", "-"))
	b.Run("select", keys([]string{kb.ArrowRight}, kb.ArrowDown))
	b.Run("type", keys([]string{kb.ArrowRight, kb.Enter, kb.Tab}, "x"))
}

func BenchmarkBrowserOpenLargeRun(b *testing.B) {
	s, page := browserServe(b, nil)
	s.runManyShards()
	page.click("nav a", "Runs")
	page.click("tr", "Failed")
	browserTimeLoads(b, page, ".graph [data-job]")
}

// BenchmarkBrowserLiveChange times a task's return until its new state is painted. Give it -benchtime=50x or fewer.
func BenchmarkBrowserLiveChange(b *testing.B) {
	const tasks = 50
	measure := func(b *testing.B, s *site, page *tab) {
		page.see("[data-state=running]", "")
		var ms []float64
		for b.Loop() {
			require.Less(b, len(ms), tasks)
			// Changes come out of step with any polling.
			time.Sleep(time.Duration(100+37*len(ms)%100) * time.Millisecond)
			name := browserEval[string](page, `() => document.querySelector('[data-state=running]').dataset.job`)
			browserEval[bool](page, `(css) => !!(window.shown = `+browserWhenShown+`(css))`, browserBox(name)+"[data-state=succeeded]")
			start := time.Now()
			s.gate <- nil
			ms = append(ms, browserEval[float64](page, `() => window.shown`)-float64(start.UnixMilli()))
		}
		browserReport(b, ms)
	}
	b.Run("console", func(b *testing.B) {
		text := "name: gates\nconcurrency: 1\njobs:\n"
		for i := range tasks {
			text += fmt.Sprintf("  - {name: g%d, task: gateTask, with: {Name: g%[1]d}}\n", i)
		}
		s, page := browserServe(b, map[string]string{"gates.yaml": text})
		page.launch("Run gates")
		measure(b, s, page)
	})
	b.Run("elsewhere", func(b *testing.B) {
		s, page := browserServe(b, nil)
		var roots []junban.Task
		for i := range tasks {
			roots = append(roots, gateTask{Name: fmt.Sprint(i), Gate: s.gate})
		}
		s.runInGo("gates", junban.Workflow{Concurrency: 1}, roots...)
		page.click("nav a", "Runs")
		page.click("td a", "gates")
		measure(b, s, page)
	})
}
