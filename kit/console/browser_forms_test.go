//go:build e2e

package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
)

// addPair adds a row to the map that is labelled so, and leaves the focus in its value.
func (b *tab) addPair(label, name string) {
	b.Helper()
	b.click(fmt.Sprintf("[aria-label=%q] button", label), "Add")
	b.see("input.key:focus", "")
	b.write(name)
	b.press(kb.Tab)
}

// pick chooses from a list by typing the start of a choice.
func (b *tab) pick(css, start string) {
	b.Helper()
	b.see(css, "")
	browserEval[any](b, `(css) => document.querySelector(css).focus()`, css)
	b.press(start)
}

func TestBrowserHasAFormForEveryKey(t *testing.T) {
	s, b := browserServe(t, map[string]string{"keys.yaml": `name: keys
jobs:
  - name: tables
    sh: echo users
  - name: extract
    after: [tables] # the list
    sh: echo "$TABLE $REGION" >> ran
  - name: weekly
    sh: exit 1
`})
	b.click("td a", "keys")
	b.click("summary", "Dates and secrets")
	b.addPair("Dates", "DAY")
	b.fill(`[name="date.shift"]`, "-1d")
	b.click("summary", "Time limits")
	b.fill("[name=keep]", "30d")
	b.fill("[name=grace]", "60s")
	b.click("summary", "More settings")
	b.addPair("Resources", "db")

	b.clickAt(b.job("tables"))
	b.fill("[name=name]", "list")
	b.click("summary", "More settings")
	b.fill("[name=capture]", "TABLES")

	b.clickAt(b.job("extract"))
	b.see(`[aria-label="Runs after"] li`, "list")
	b.click("summary", "Fan out")
	b.addPair("For each", "REGION")
	b.write("eu\njp")
	b.see(browserBox("extract")+".stacked .tags", "× 2")
	b.click("button", "Open the box")
	b.see(browserBox("extract")+" li", "extract[jp]")
	b.addPair("For each", "TABLE")
	b.press("${TABLES}")
	b.see(browserBox("extract")+" li", "extract[jp, ${TABLES}]")
	b.click("button", "Close the box")
	b.see(browserBox("extract")+".stacked .tags", "× ?")
	assert.Zero(t, b.count(".graph li", ""))
	b.click("summary", "More settings")
	b.addPair("Resources", "db")

	b.clickAt(b.job("weekly"))
	b.click("summary", "Conditions")
	b.fill("[name=if]", "test -s ran")
	b.fill(`[name="wait.sh"]`, "test -e ran")
	b.fill(`[name="wait.every"]`, "1s")
	b.click("summary", "More settings")
	b.pick("[name=allow_failure]", "The run g")
	b.connect("extract", "weekly")
	b.seeCount(browserBox("weekly")+" .tags [role=img]", "", 3)

	b.save()
	assert.Equal(t, `name: keys
keep: 30d
grace: 60s
dates:
  DAY: {format: '%Y%m%d', shift: -1d}
resources:
  db: 1
jobs:
  - name: list
    sh: echo users
    capture: TABLES
  - name: extract
    after: [list] # the list
    for_each:
      REGION: [eu, jp]
      TABLE: ${TABLES}
    sh: echo "$TABLE $REGION" >> ran
    resources:
      db: 1
  - name: weekly
    after: [extract]
    if: test -s ran
    wait: {sh: test -e ran, every: 1s}
    sh: exit 1
    allow_failure: true
`, s.read("keys.yaml"))

	b.click(".palette button", "Wait")
	b.see(".problems", "Give this job a command")
	b.fill(`[name="wait.sh"]`, "test -e keys.yaml")
	b.see(browserBox("wait"), "test -e keys.yaml")
	b.save()
	b.seeCount(".problems", "", 0)
}
