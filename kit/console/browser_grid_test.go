//go:build e2e

package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const browserDaily = `
name: daily
schedule: "0 3 * * *"
timezone: Asia/Tokyo
jobs:
  - {name: fetch, sh: "echo $JUNBAN_DATE >> fetched"}
  - {name: send, after: [fetch], sh: "test ! -e down-$JUNBAN_DATE"}
`

func browserDay(day int) string { return fmt.Sprintf(`[data-at^="2026-03-%02d"]`, day) }

// seeSquare takes no job for the square of the time as a whole.
func (b *tab) seeSquare(job string, day int, state string) {
	b.Helper()
	row := ".whole"
	if job != "" {
		row = fmt.Sprintf("tr[data-job=%q]", job)
	}
	b.see(fmt.Sprintf("%s %s [data-state=%s]", row, browserDay(day), state), "")
}

func TestBrowserBackfillsARangeFromTheGrid(t *testing.T) {
	s, b := browserServe(t, map[string]string{"f.yaml": browserDaily, "down-2026-03-03": ""})
	require.Error(t, s.command("run", "--at", "2026-03-02..2026-03-04", "f.yaml").Run())
	b.click("td a", "daily")
	b.see("nav a.current", "Grid")
	b.see("th", "Times in Asia/Tokyo")
	b.set("input[type=date]", "2026-03-10")
	b.seeSquare("", 2, "succeeded")
	b.seeSquare("fetch", 3, "succeeded")
	b.seeSquare("send", 3, "failed")
	b.seeSquare("", 5, "none")
	b.seeCount(".took .bar", "", 3)

	b.click("tr[data-job=send] "+browserDay(3)+" a", "")
	b.seeStatus(2, "failed")
	b.see("aside h2", "send")
	b.back()

	require.NoError(t, os.Remove(filepath.Join(s.dir, "down-2026-03-03")))
	b.drag(b.find("tr[data-job=send] "+browserDay(2), ""), b.find(".took"+browserDay(6), ""))
	b.click("button", "Backfill")
	b.see("dialog li", "2 times will be run from the start")
	b.see("dialog li", "1 time that did not finish will be resumed")
	b.see("dialog li", "2 times that succeeded will be left alone")
	b.confirm()
	b.seeSquare("send", 6, "succeeded")
	b.see(".notice", "may have overwritten the files of fetch")
	b.seeSquare("", 3, "failed")

	b.click("button", "日本語")
	b.click("button"+browserDay(4), "")
	b.click("button"+browserDay(3), "")
	b.click("button", "バックフィル")
	b.click("dialog label", "そのまま使う")
	b.confirm()
	b.seeSquare("", 3, "succeeded")
	b.seeSquare("fetch", 3, "succeeded")
	b.seeCount(".notice", "", 0)
	assert.Equal(t, "2026-03-02\n2026-03-03\n2026-03-04\n2026-03-05\n2026-03-06\n", s.read("fetched"))
}

func TestBrowserOpensAFlowThatIsRunForDaysAtItsGrid(t *testing.T) {
	s, b := browserServe(t, map[string]string{"chain.yaml": browserChain})
	require.NoError(t, s.command("run", "--at", "2026-03-02", "chain.yaml").Run())
	b.see("td .badge", "Succeeded")
	b.click("td a", "chain")
	b.set("input[type=date]", "2026-03-10")
	b.seeSquare("b", 2, "succeeded")

	b.click(".whole "+browserDay(3), "")
	b.click("tr[data-job=c] "+browserDay(4), "")
	b.launch("Backfill")
	b.seeSquare("", 4, "succeeded")
	assert.Equal(t, strings.Repeat("a\nb\nc\n", 3), s.read("ran"))
}

func TestBrowserOpensAFlowThatCronRunsAtItsGrid(t *testing.T) {
	s, b := browserServe(t, map[string]string{"chain.yaml": browserChain})
	require.NoError(t, s.command("run", "chain.yaml").Run())
	b.see("td .badge", "Succeeded")
	b.click("td a", "chain")
	b.seeCount("tr[data-job=b] [data-state=succeeded]", "", 1)
}

func TestBrowserTakesADayDigitByDigit(t *testing.T) {
	_, b := browserServe(t, map[string]string{"f.yaml": strings.Replace(browserDaily, "0 3 * * *", "0 3 * * 5", 1)})
	b.visit("#/flows/f.yaml?tab=grid&until=2026-03-28T00:00:00Z")
	b.see("[type=date]", "2026-03-27")
	b.pick("[type=date]", kb.ArrowRight+"1")
	b.seeCount("button"+browserDay(6), "", 0)
	b.press("5")
	b.see("button"+browserDay(13), "")
	b.see("[type=date]", "2026-03-15")
}

const browserKeys = `
name: keys
jobs:
  - {name: arrive, wait: {sh: test -e file, every: 50ms}}
  - {name: tables, after: [arrive], sh: printf 'users\norders\n', capture: TABLES}
  - {name: extract, after: [tables], for_each: {TABLE: "${TABLES}", REGION: [eu, jp]}, sh: "echo $REGION-$TABLE"}
  - {name: weekly, after: [extract], if: "false", sh: "true"}
  - {name: mail, after: [weekly], sh: "true"}
  - {name: tidy, after: [extract], allow_failure: true, sh: exit 3}
`

func TestBrowserShowsWaitsFanOutsSkipsAndAllowedFailures(t *testing.T) {
	s, b := browserServe(t, map[string]string{"f.yaml": browserKeys})
	b.click("button", "Run keys")
	b.see("[data-plan=pending]", "Its items are known once TABLES has been captured.")
	b.see("[data-plan=pending]", "An “if” may yet skip it.")
	b.confirm()
	b.seeState("arrive", "waiting")
	s.write("file", "")
	b.seeStatus(1, "succeeded")

	b.seeState("tidy", "allowed")
	b.see("header a", "Failed, allowed")
	assert.Zero(t, b.count("header .tone-bad", ""))
	b.seeState("weekly", "skipped")
	b.clickAt(b.job("mail"))
	b.see("aside dd", "The “if” command of weekly said no.")

	b.see(browserBox("extract"), "4 / 4")
	b.seeCount(".graph [data-job]", "", 6)
	b.clickAt(b.job("extract"))
	b.see("aside h2", "extract")
	b.seeCount("[role=log] .text", "", 4)
	b.see("[role=log] .task", "extract[users, jp]")
	b.click("button", "Open the box")
	b.seeCount(".graph [data-job^='extract[']", "", 4)
	b.click("button", "Close the boxes")
	b.seeCount(".graph [data-job]", "", 6)

	b.click("button", "日本語")
	b.click("nav a", "タイムライン")
	b.see(".timeline [title=weekly]", "「if」の条件を満たしませんでした")
	b.see(".timeline [title=tidy]", "失敗（許容）")
	b.see(".timeline [title=arrive] .bar.tone-accent", "")
	b.see(".timeline button", "extract[orders, jp]")
}
