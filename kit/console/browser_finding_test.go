//go:build e2e

package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// set gives a field a value as a picker would, which is the browser's own and cannot be clicked.
func (b *tab) set(css, value string) {
	b.Helper()
	b.see(css, "")
	browserEval[bool](b, `(css, value) => {
		const field = document.querySelector(css)
		field.value = value
		return ['input', 'change'].every((kind) => field.dispatchEvent(new Event(kind, {bubbles: true})))
	}`, css, value)
}

func (b *tab) back() { browserEval[bool](b, `() => (history.back(), true)`) }

func TestBrowserFiltersRunsAndGoesBack(t *testing.T) {
	s, b := browserServe(t, map[string]string{
		"f.yaml": `{name: sales, params: {REGION: us}, jobs: [{name: a, sh: 'test "$REGION" != jp'}]}`, "chain.yaml": browserChain,
	})
	require.NoError(t, s.command("run", "--at", "2026-03-01T12:00", "--param", "REGION=eu", "f.yaml").Run())
	require.Error(t, s.command("run", "--at", "2026-03-02T12:00", "--param", "REGION=jp", "f.yaml").Run())
	require.NoError(t, s.command("run", "--at", "2026-03-03T12:00", "--param", "REGION=eu west", "f.yaml").Run())
	require.NoError(t, s.command("run", "chain.yaml").Run())
	rows := func(n int) { b.Helper(); b.seeCount("tbody tr", "", n) }
	b.click("nav a", "Runs")
	rows(4)
	b.see("[name=flow]", "sales")
	b.set("[name=flow]", "f.yaml")
	rows(3)
	b.set("[name=status]", "succeeded")
	rows(2)
	b.fill("[name=params]", `"REGION=eu west"`)
	b.press(kb.Enter)
	rows(1)

	b.click("td a", "#3")
	b.seeStatus(3, "succeeded")
	b.back()
	b.see("[name=params]", "eu west")
	rows(1)
	b.back()
	rows(2)

	b.click("button", "Clear")
	rows(4)
	b.set("[name=from]", "2026-03-02")
	b.until("the address to have it", func() bool { return browserEval[bool](b, `() => location.hash.includes('from=')`) })
	b.set("[name=to]", "2026-03-02")
	rows(1)
	b.see("tbody tr", "REGION=jp")
}

func TestBrowserFindsARunByTheDayThatItShows(t *testing.T) {
	s, b := browserServe(t, map[string]string{"east.yaml": browserDaily,
		"west.yaml": `{name: west, schedule: "0 23 * * *", timezone: America/Los_Angeles, jobs: [{name: a, sh: "true"}]}`})
	for _, file := range []string{"east.yaml", "west.yaml"} {
		require.NoError(t, s.command("run", "--at", "2026-03-01..2026-03-03", file).Run())
	}
	b.visit("#/runs?from=2026-03-02&to=2026-03-02")
	b.see("tbody tr", "Mar 2, 2026, 03:00")
	b.see("tbody tr", "Mar 2, 2026, 23:00")
	assert.Equal(t, 2, b.count("tbody tr", ""))
}

// browserInView is true of a line of the log that the reader can see.
const browserInView = `(css) => {
	const [log, line] = ['[role=log]', css].map((one) => document.querySelector(one)?.getBoundingClientRect())
	return !!line && line.top >= log.top && line.bottom <= log.bottom
}`

func (b *tab) seeLine(text string) {
	b.Helper()
	b.see("[role=log] .marked", text)
	b.until("the line to be in view", func() bool { return browserEval[bool](b, browserInView, "[role=log] .marked") })
}

func TestBrowserSearchesALongLog(t *testing.T) {
	_, b := browserServe(t, map[string]string{"f.yaml": `
name: long
jobs:
  - name: a
    sh: seq -f row-%g- 200000 | sed -E 's/^row-(70|123456)-/& Timeout (a.b)/'; exit 3
`})
	b.launch("Run long")
	b.seeStatus(1, "failed")
	b.see("aside h2", "a")
	b.see("[role=log]", "row-200000-")
	b.fill("[role=search] input", "timeout (A.B)")
	b.press(kb.Enter)
	b.seeLine("row-70-")
	b.see("[role=search]", "1 / 2")
	b.press(kb.Enter)
	b.seeLine("row-123456-")
	b.see("[role=log] mark", "Timeout (a.b)")

	b.reload()
	b.see("[role=search]", "2 / 2")
	b.seeLine("row-123456-")
	b.click("button", "Show later lines")
	b.see("[role=log]", "row-124000-")
	b.click("button", "Latest")
	b.see("[role=log]", "row-200000-")

	b.click("a", "Download")
	b.until("the whole download", func() bool { return strings.Contains(b.downloaded("run-1.log"), " a: failed: ") })
	assert.Regexp(t, `^\d{4}-\S+Z row-1-\n`, b.downloaded("run-1.log")[:100])
}

func TestBrowserLeavesALiveLogStillUnderItsReader(t *testing.T) {
	s, b := browserServe(t, map[string]string{"f.yaml": `
name: live
jobs:
  - name: a
    sh: seq -f first-%g- 200; until test -e go; do sleep 0.02; done; seq -f flood-%g- 50000
`})
	b.launch("Run live")
	b.see("[role=log]", "first-200-")
	browserEval[bool](b, `() => (document.querySelector('[data-line="50"]').scrollIntoView({block: 'center'}), true)`)
	b.see("button", "Latest")
	s.write("go", "")
	b.seeStatus(1, "succeeded")
	b.see("[data-line='50']", "first-50-")
	assert.True(t, browserEval[bool](b, browserInView, "[data-line='50']"))

	b.click("button", "Latest")
	b.until("the last line", func() bool { return browserEval[bool](b, browserInView, "[data-line='50200']") })
}
