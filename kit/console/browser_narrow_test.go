//go:build e2e

package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// browserMisfits lists what sticks out of the window, and the texts that are printed over others.
const browserMisfits = `() => {
	const shown = (e) => e.checkVisibility({visibilityProperty: true}) && !e.closest('.graph, .palette, .visually-hidden, datalist, select, textarea')
	const misfits = [...document.querySelectorAll('.bar, .bar nav, .card, .page, header, .form')]
		.filter((e) => shown(e) && e.scrollWidth > e.clientWidth + 1).map((e) => 'too wide: ' + (e.className || e.tagName))
	const texts = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT)
	while (walker.nextNode()) {
		const node = walker.currentNode, range = document.createRange()
		if (!node.data.trim() || !shown(node.parentElement)) continue
		range.selectNode(node)
		const clip = node.parentElement.closest('.clip')?.getBoundingClientRect()
		for (const r of clip ? [clip] : range.getClientRects()) texts.push({node, r, pane: node.parentElement.closest('.form, .page, header')})
	}
	const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 6
	texts.forEach((a, i) => texts.slice(0, i).forEach((b) => {
		if (a.node.parentElement !== b.node.parentElement && a.pane === b.pane && overlap(a.r, b.r)) misfits.push(a.node.data + ' over ' + b.node.data)
	}))
	return misfits
}`

func TestBrowserFitsAPhone(t *testing.T) {
	long := strings.Repeat("customer_segment_export_", 4)
	s, b := browserServe(t, map[string]string{long + ".yaml": browserYearly(long), "夜間.yaml": browserYearly("夜間バッチ・売上データの集計と配信")})
	require.NoError(t, s.history().RecordMissed(t.Context(), long+".yaml", long, time.Date(2026, 3, 9, 18, 0, 0, 0, time.UTC), "no server was running"))
	b.resize(390, 800)
	b.launch("Run 夜間")
	b.see("[data-status=failed]", "")
	for _, otherLanguage := range []string{"日本語", "English"} {
		for _, page := range [][2]string{
			{"#/flows", "td .badge"}, {"#/schedules", "section td button"}, {"#/runs", "td .badge"},
			{"#/flows/" + long + ".yaml", "[name=schedule]"}, {"#/runs/2", ".graph [data-job]"},
			{"#/runs/2?tab=timeline", ".axis"}, {"#/flows/夜間.yaml?job=a", "[name=retries]"},
			{"#/flows/" + long + ".yaml?tab=grid", ".whole"}, {"#/runs/2?tab=log", "[role=log]"},
		} {
			b.visit(page[0])
			b.reload()
			b.see(page[1], "")
			assert.Empty(t, browserEval[[]string](b, browserMisfits), "%s, with a button for %s", page[0], otherLanguage)
		}
		b.click(".bar button", otherLanguage)
	}

	b.visit("#/flows/夜間.yaml?tab=grid")
	first := b.find(".time button", "")
	b.clickAt(first)
	assert.Equal(t, first, b.find(".time.selected button", ""), "the grid stays put for the second tap")
}
