//go:build e2e

package console_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const browserChain = `# Kept by the data team.
name: chain
jobs:
  - name: a
    sh: echo a >> ran # the first
  - name: b
    sh: echo b >> ran
  - name: c
    sh: echo c >> ran
edges: [[a, b], [b, c]]
`

func browserEditChain(t *testing.T) (*site, *tab) {
	s, b := browserServe(t, map[string]string{"chain.yaml": browserChain})
	b.click("td a", "chain")
	return s, b
}

func TestBrowserRefusesACycle(t *testing.T) {
	s, b := browserEditChain(t)
	b.connect("c", "a")
	b.see("[role=alert]", "c → a → b → c")
	b.see("header button", "Saved")

	// Without its first edge, the same drag closes nothing.
	from, to := b.job("a"), b.job("b")
	b.clickAt(spot{(from.X + to.X) / 2, from.Y})
	b.click("button", "Disconnect")
	b.connect("c", "a")
	b.save()
	assert.Equal(t, [][2]string{{"b", "c"}, {"c", "a"}}, s.document("chain.yaml").Edges)
}

func TestBrowserMovesSeveralJobsAndUndoes(t *testing.T) {
	s, b := browserEditChain(t)
	first, second, third := b.job("a"), b.job("b"), b.job("c")
	b.drag(spot{first.X, first.Y - 90}, spot{second.X, second.Y + 90}, chromedp.ModifierShift)
	b.see("h2", "2 jobs selected")
	b.drag(first, spot{first.X, first.Y + 160})
	moved := b.job("a")
	assert.Greater(t, moved.Y, first.Y+100)
	assert.Equal(t, []float64{moved.Y, third.Y}, []float64{b.job("b").Y, b.job("c").Y})

	b.clickAt(third, chromedp.ModifierShift)
	b.see("h2", "3 jobs selected")
	b.press(kb.Delete)
	b.seeCount(".graph [data-job]", "", 0)
	b.click("button", "Undo")
	b.click("button", "Undo")
	assert.Equal(t, first, b.job("a"))
	b.see("header button", "Saved")
	b.click("button", "Redo")
	b.save()
	assert.Contains(t, s.read("chain.yaml"), "# Kept by the data team.")
	assert.Contains(t, s.read("chain.yaml"), "# the first")

	b.reload()
	assert.Greater(t, b.job("a").Y, b.job("c").Y+100)
	b.click("button", "Auto-layout")
	assert.Equal(t, b.job("a").Y, b.job("c").Y)
}

func TestBrowserEditsByKeyboardAlone(t *testing.T) {
	s, b := browserServe(t, map[string]string{"chain.yaml": browserChain})
	tabTo := func(css, text string) {
		t.Helper()
		b.see(css, text)
		b.until("the focus to reach "+css, func() bool {
			b.press(kb.Tab)
			return b.count(css+":focus", text) > 0
		})
	}
	tabTo("td a", "chain")
	b.press(kb.Enter)
	tabTo("[role=application]", "")
	b.press(kb.ArrowRight + kb.ArrowRight)
	b.see(browserBox("b")+".selected", "")
	b.press(kb.Delete)
	b.shortcut("n")
	b.see("[name=name]:focus", "job")
	b.press("last" + kb.Tab + "echo last")
	tabTo("[role=combobox]", "Add an earlier job")
	b.press("c" + kb.Enter)
	b.press(kb.Enter, chromedp.ModifierCtrl)
	b.see("dialog [type=submit]:focus", "Run")
	b.press(kb.Enter)

	b.seeStatus(1, "succeeded")
	saved := s.document("chain.yaml")
	assert.Equal(t, [][2]string{{"c", "last"}}, saved.Edges)
	assert.Equal(t, "echo last", saved.Jobs[2].Sh)
}

func TestBrowserAddsGoTasksAndFlows(t *testing.T) {
	s, b := browserServe(t, map[string]string{"chain.yaml": browserChain, "main.yaml": "name: main\njobs: []\n"})
	b.click("td a", "main")
	b.click(".palette button", "segmentTask")
	b.fill("[name=Limit]", "many")
	b.fill("[name=Table]", "users")
	b.see(".problems", "Limit")
	b.fill("[name=Limit]", "25")
	b.fill("[name=Day]", "2027-01-02")
	b.fill("[name=Columns]", "id\nmail")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=DryRun]"), "t"))
	b.click(".palette button", "chain")
	b.connect("segmentTask", "chain")
	b.launch("Save and run")

	b.seeStatus(1, "succeeded")
	b.see("[role=log]", "segment of users on 2027-01-02")
	b.see(browserBox("chain"), "3 / 3")
	saved := s.document("main.yaml")
	assert.Subset(t, saved.Jobs[0].With, map[string]any{"Table": "users", "Limit": 25, "Columns": []any{"id", "mail"}, "DryRun": true})
	assert.Equal(t, "chain.yaml", saved.Jobs[1].Flow)
}

func TestBrowserKeepsTypingWithItsJob(t *testing.T) {
	s, b := browserEditChain(t)
	b.clickAt(b.job("a"))
	b.fill("[name=name]", "b")
	b.press(kb.Enter)
	b.see("[role=alert]", "is taken")
	b.fill("[name=name]", "first")
	b.clickAt(b.job("c"))
	b.fill("[name=name]", "third")
	b.save()
	assert.Equal(t, [][2]string{{"first", "b"}, {"b", "third"}}, s.document("chain.yaml").Edges)
}

func TestBrowserLosesNobodysChange(t *testing.T) {
	s, b := browserEditChain(t)
	b.job("a")
	s.write("chain.yaml", strings.Replace(browserChain, "echo b", "echo seen", 1))
	b.see(browserBox("b"), "echo seen")

	b.clickAt(b.job("a"))
	b.fill("[name=sh]", "echo mine")
	theirs := strings.Replace(browserChain, "echo b", "echo theirs", 1)
	s.write("chain.yaml", theirs)
	b.see(".notice", "Someone else has changed this file")
	b.click("header button", "Save")
	b.see(".toast", "Nothing was changed")
	b.click("button", "Save as a copy")
	b.confirm()
	b.see("h1", "chain copy")
	assert.Equal(t, theirs, s.read("chain.yaml"))
	assert.Equal(t, "echo mine", s.document("chain-copy.yaml").Jobs[0].Sh)
}

func TestBrowserAsksBeforeLeavingEdits(t *testing.T) {
	s, b := browserEditChain(t)
	b.fill("[name=schedule]", "0 3 1 1 *")
	b.see(".panel", fmt.Sprintf("Jan 1, %d, 03:00", time.Now().UTC().Add(-3*time.Hour).Year()+1))
	b.click("nav a", "Schedules")
	b.click("dialog button", "Cancel")
	b.see("h1", "chain")
	b.click("nav a", "Schedules")
	b.confirm()
	b.see("h1", "Schedules")
	b.see("td", fmt.Sprintf("Jan 1, %d, 03:00", time.Now().UTC().Add(-3*time.Hour).Year()+1))

	b.click("td a", "chain")
	b.choose("Delete flow")
	b.confirm()
	b.see("h2", "No flows yet")
	assert.NoFileExists(t, filepath.Join(s.dir, "chain.yaml"))
}

func TestBrowserMendsAnUnreadableFile(t *testing.T) {
	s, b := browserServe(t, map[string]string{"chain.yaml": "name: chain\njobs: [\n"})
	b.click("td a", "chain")
	b.see(".problems", "")
	b.fill(".source textarea", browserChain)
	b.save()
	assert.Equal(t, browserChain, s.read("chain.yaml"))
	b.click("nav a", "Editor")
	b.job("c")
}

func TestBrowserKeepsALongNumber(t *testing.T) {
	s, b := browserServe(t, map[string]string{
		"ids.yaml": "name: ids\njobs:\n  - {name: a, task: segmentTask, with: {Limit: 9007199254740993}}\n",
	})
	b.click("td a", "ids")
	b.clickAt(b.job("a"))
	b.see("[name=Limit]", "9007199254740993")
	b.fill("[name=Table]", "users")
	b.save()
	assert.EqualValues(t, map[string]any{"Limit": 9007199254740993, "Table": "users"}, s.document("ids.yaml").Jobs[0].With)
}

func TestBrowserKeepsKeysThatHaveNoForm(t *testing.T) {
	const source = `name: keys
shell: /bin/sh -c
on_change: keep
dates:
  DAY: {format: "%Y%m%d", shift: -1d}
jobs:
  - name: a
    sh: echo before
    shell: sh -eu -c
    inputs: [keys.yaml, "sql/*.sql"]
    outputs: ["out/${DAY}.csv"]
    reuse: true
    on_change: refuse
  - {name: b, sh: echo b, outputs: [b.csv], reuse: false}
edges: [[a, b]]
`
	s, b := browserServe(t, map[string]string{"keys.yaml": source})
	b.click("td a", "keys")
	b.fill("[name=name]", "edited")
	b.clickAt(b.job("a"))
	b.fill("[name=sh]", "echo after")
	b.fill("[name=name]", "first") // a renamed job cannot take its keys from the file's old text
	b.save()

	var want, saved map[string]any
	edits := strings.NewReplacer("name: keys", "name: edited", "before", "after", "name: a", "name: first", "[a,", "[first,")
	require.NoError(t, yaml.Unmarshal([]byte(edits.Replace(source)), &want))
	require.NoError(t, yaml.Unmarshal([]byte(s.read("keys.yaml")), &saved))
	assert.Equal(t, want, saved)
}

func TestBrowserKeepsAMistypedKey(t *testing.T) {
	_, b := browserServe(t, map[string]string{"typo.yaml": "name: typo\njobs:\n  - {name: a, sh: 'true', retrys: 2}\n"})
	b.click("td a", "typo")
	b.see(".problems li", "retrys")
	b.see(".source textarea", "retrys: 2")
	assert.Zero(t, b.count("nav a", "Editor"), "saving the graph would drop the key")
}
