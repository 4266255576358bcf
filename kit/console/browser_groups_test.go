//go:build e2e

package console_test

import "testing"

func TestBrowserGroupsAsTheRunCounts(t *testing.T) {
	_, b := browserServe(t, map[string]string{"inner.yaml": "{name: inner, jobs: [{name: a, sh: 'true'}]}", "f.yaml": `
name: wide
jobs:
  - {name: inner, flow: inner.yaml}
  - {name: each, after: [inner], for_each: {A: [1, 2, 3, 4], B: [1, 2, 3, 4, 5]}, sh: "true"}
  - {name: last, after: [each], task: segmentTask, with: {Table: t, Day: 2026-03-02}}
`})
	b.launch("Run wide")
	b.seeStatus(1, "succeeded")
	b.click("label", "Group by type")
	b.see(browserBox("sh"), "21 / 21")
	b.seeCount(browserBox("flow"), "", 0)
	b.clickAt(b.job("sh"))
	b.click("a", "Show all 21")
	b.see(".timeline button", "each[1")
	b.seeCount(".timeline .bar", "", 21)
}
