//go:build e2e

package console_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/console"
)

func mayDoAll(*http.Request, console.Action) error { return nil }

func TestBrowserChangesOnlyWhatWasEdited(t *testing.T) {
	asSaved := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	const source = `---
name:     night   # 🚀 𠮷
description: >
  Folded over
  two lines.
x-defaults: &defaults {retries: 2}
jobs:
  # The first.
  - &base
    name: a
    sh: echo a   # quick
    timeout: 10m # on Mondays

  # The second.
  - name: b
    <<: *defaults
    sh: 'echo b'

  # The third.
  - <<: *base
    name: c
    sh: echo c
edges:
  - [a, b] # rows
  - [b, c]
`
	s, b := browserServe(t, map[string]string{"night.yaml": asSaved(source)})
	saved := func(file string, changes ...string) {
		t.Helper()
		assert.Equal(t, asSaved(strings.NewReplacer(changes...).Replace(source)), s.read(file))
	}
	b.click("td a", "night")
	b.clickAt(b.job("b"))
	b.fill("[name=name]", "load")
	b.fill("[name=sh]", "./load.sh")
	b.save()
	edits := []string{"name: b", "name: load", "echo b", "./load.sh", ", b]", ", load]", "[b,", "[load,"}
	saved("night.yaml", edits...)

	b.clickAt(b.job("a"))
	b.fill("[name=timeout]", "x")
	b.press(kb.Backspace)
	b.save()
	saved("night.yaml", append(edits, "timeout: 10m #", "timeout: #", "echo c\n", "echo c\n    timeout: 10m\n")...)

	b.click("button", "Undo")
	b.clickAt(b.job("load"))
	b.press(kb.Delete)
	b.save()
	assert.NotContains(t, s.read("night.yaml"), "The second.")
	b.click("button", "Undo")
	b.save()
	saved("night.yaml", edits...)

	b.click("button", "Back to flow settings")
	b.fill("[name=concurrency]", "3")
	b.see("header button", "Save and run")
	b.choose("Copy flow")
	b.confirm()
	b.see("h1", "night copy")
	saved("night-copy.yaml", append(edits, "night   #", "night copy   #", "x-defaults", "concurrency: 3\nx-defaults")...)
}

func TestBrowserCountsTypingAsAnEdit(t *testing.T) {
	s, b := browserEditChain(t)
	for _, field := range []string{"[name=outputs]", "[name=name]", "[name=timeout]"} {
		s.write("chain.yaml", browserChain)
		b.see(browserBox("b"), "echo b")
		b.clickAt(b.job("a"))
		b.fill(field, "5m")
		b.see("header button", "Save and run")
		s.write("chain.yaml", strings.Replace(browserChain, "echo b", "echo theirs", 1))
		b.see(".notice", "your changes cannot be saved")
		b.see(field+":focus", "5m")

		// With the edit undone, the screen still shows the old version, so that may not seem to run.
		b.click("button", "Undo")
		b.see(".notice", "the version before")
		b.click("header button", "Run")
		b.see(".toast", "Someone else has just changed")
		assert.Zero(t, b.count("dialog", ""))
		b.see(browserBox("b"), "echo theirs")
	}
}

func TestBrowserKnowsItsOwnSaveWhenTheReplyIsLost(t *testing.T) {
	s, config := browserSite(t, map[string]string{"chain.yaml": browserChain})
	config.Shell, config.Authorize = true, mayDoAll
	var down, losing atomic.Bool
	s.mount(config, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut && losing.CompareAndSwap(true, false) {
				down.Store(true)
				next.ServeHTTP(httptest.NewRecorder(), r)
			}
			if down.Load() {
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(w, r)
		})
	})
	b := browserOpen(t, s.url)
	b.click("td a", "chain")
	b.clickAt(b.job("b"))
	b.fill("[name=sh]", "echo first")
	losing.Store(true)
	b.press("s", chromedp.ModifierCtrl)
	b.see(".toast", "does not answer")
	require.Contains(t, s.read("chain.yaml"), "echo first")

	b.fill("[name=sh]", "echo second")
	down.Store(false)
	b.save()
	assert.Zero(t, b.count(".notice", "omeone else"))
	assert.Equal(t, strings.Replace(browserChain, "echo b >> ran", "echo second", 1), s.read("chain.yaml"))
}

func TestBrowserRefusesABadNumberAtItsField(t *testing.T) {
	s, b := browserEditChain(t)
	b.clickAt(b.job("a"))
	for _, number := range []string{"1.5", "-1"} {
		b.fill("[name=retries]", number)
		b.see(".invalid [role=alert]", "whole number")
		b.click("header button", "Save")
		b.see(".toast", "Retries: Enter a whole number")
	}
	assert.Equal(t, browserChain, s.read("chain.yaml"))
	b.fill("[name=retries]", "３")
	b.save()
	assert.Contains(t, s.read("chain.yaml"), "# the first\n    retries: 3\n")
}

func TestBrowserLosesNothingOnTheWayInOrOut(t *testing.T) {
	s, b := browserServe(t, map[string]string{
		"夜間バッチ.yaml": "name: 夜間バッチ\nparams: {SQL: \"select 1\\nfrom t\"}\njobs: [{name: a, sh: 'echo \"$SQL\" > ran'}]\n",
	})
	b.click("button", "Import")
	b.fill("dialog [name=source]", `[["a","b"],["b","c","d"]]`)
	b.see("dialog [role=alert]", "two names")
	b.see("dialog [type=submit]:disabled", "")
	b.click("dialog button", "Cancel")

	b.click("td a", "夜間バッチ")
	b.choose("Export to Digdag")
	b.see("dialog pre", "sh>")
	name := strings.TrimPrefix(browserEval[string](b, `() => document.querySelector('dialog [type=submit]').innerText`), "Download ")
	assert.Regexp(t, `^[\w-]+\.dig$`, name)
	b.confirm()
	assert.Contains(t, b.downloaded(name), "sh>")

	b.choose("Run with parameters")
	b.see("dialog [name=SQL]", "select 1\nfrom t")
	b.fill("dialog [name=SQL]", "select 2\nfrom u")
	b.click("dialog [type=submit]", "")
	b.see("dialog h2", "Run 夜間バッチ")
	b.confirm()
	b.seeStatus(1, "succeeded")
	assert.Equal(t, "select 2\nfrom u\n", s.read("ran"))
}

func TestBrowserWarnsBeforeDeletingAnIncludedList(t *testing.T) {
	s, b := browserServe(t, map[string]string{
		"list.json": `[["START", "a"], ["a", "b"]]`, "outer.yaml": "name: outer\njobs: [{name: all, flow: list.json}]\n",
	})
	b.click("td a", "list")
	b.job("b")
	b.choose("Delete flow")
	b.see("dialog .notice", "will not run without it: outer.yaml")
	b.confirm()
	b.see("tr", "1 problem")
	assert.NoFileExists(t, filepath.Join(s.dir, "list.json"))
}
