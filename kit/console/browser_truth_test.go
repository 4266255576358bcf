//go:build e2e

package console_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/cli"
	"github.com/junban/junban/kit/history"
)

const browserAsCommand = "BROWSER_TEST_AS_COMMAND"

func init() {
	if os.Getenv(browserAsCommand) != "" {
		cli.App{Name: "junban"}.Main()
	}
}

// command is the junban command, in a process of its own.
func (s *site) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(s.t, err)
	cmd := exec.CommandContext(s.t.Context(), self, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), browserAsCommand+"=1")
	return cmd
}

func TestBrowserResumesAndRepeatsTheRunThatWasOpen(t *testing.T) {
	s, b := browserServe(t, map[string]string{"f.yaml": "name: f\njobs:\n  - {name: a, sh: exit 1}\n"})
	require.Error(t, s.command("run", "--at", "2026-03-01", "--param", "WHO=old", "f.yaml").Run())
	require.Error(t, s.command("run", "--at", "2026-03-02", "--param", "WHO=new", "f.yaml").Run())
	b.visit("#/runs/1")
	b.click("a", "Edit job")
	b.fill("[name=sh]", "echo $JUNBAN_RUN $JUNBAN_DATE $WHO >> ran")
	b.click("button", "Save and resume #1")
	b.see("dialog dd", "old")
	b.see("dialog [data-plan=pending]", "It did not finish before the run was resumed.")
	b.confirm()
	b.seeStatus(3, "succeeded")

	b.click("header a", "continues an earlier start")
	b.click(".notice a", "See how it went on")
	b.seeStatus(3, "succeeded")
	b.launch("Run again") // the flow declares no params
	b.seeStatus(4, "succeeded")
	assert.Equal(t, "1 2026-03-01 old\n3 2026-03-01 old\n", s.read("ran"))
}

func TestBrowserRepeatsOnlyTheJobsThatWereChosen(t *testing.T) {
	s, b := browserServe(t, map[string]string{"chain.yaml": browserChain})
	require.NoError(t, s.command("run", "--only", "b", "chain.yaml").Run())
	b.click("nav a", "Runs")
	b.click("tr", "only b")
	b.launch("Run again")
	b.seeStatus(2, "succeeded")
	b.see("header", "only b")
	assert.Equal(t, "b\nb\n", s.read("ran"))
}

func TestBrowserShowsWhyAFanOutOrAWaitFailed(t *testing.T) {
	s, b := browserServe(t, map[string]string{"f.yaml": `
name: f
jobs:
  - {name: each, for_each: {N: [1, 2, 3]}, sh: test $N != 2 || exit 7}
  - {name: list, sh: echo x, capture: NAMES}
  - {name: late, after: [list], for_each: {N: "${NAMES}"}, sh: exit 8}
  - {name: arrive, wait: {sh: test ! -e f.yaml, every: 20ms, timeout: 2s}}
`})
	require.Error(t, s.command("run", "f.yaml").Run())
	b.visit("#/flows/f.yaml?tab=grid")
	b.click("tr[data-job=each] a", "Failed")
	b.see("aside pre", "each[2]: ")
	b.see("aside pre", "exit status 7")
	assert.Zero(t, b.count("aside", "upstream"))
	b.click("a", "Download")
	assert.Regexp(t, `Z each\[2\]: failed: .*exit status 7\n$`, b.downloaded("run-1.log"))

	b.see("header a", "Succeeded 3")
	assert.Zero(t, b.count("header a", "Blocked"), "a fan-out is counted by its items")
	b.click("header a", "Failed 3")
	b.seeCount(".timeline button", "", 3)
	b.see(".timeline [title=arrive] .bar.tone-accent", "")
	b.click(".timeline button", "arrive")
	b.see("aside pre", "timeout of 2s")
	assert.Zero(t, b.count("main", "declares no outputs"))
}

func TestBrowserTellsOfCommandsThatOutliveTheirRun(t *testing.T) {
	s, b := browserServe(t, map[string]string{"f.yaml": `
name: f
jobs:
  - {name: load, sh: "touch begun; until test -e stop -o ! -e f.yaml; do sleep 0.05; done"}
  - {name: send, sh: "true"}
edges: [[load, send]]
`})
	run := s.command("run", "f.yaml")
	require.NoError(t, run.Start())
	b.click("nav a", "Runs")
	b.click("td a", "f")
	b.seeState("load", "running")
	b.until("the command to begin", func() bool { _, err := os.Stat(filepath.Join(s.dir, "begun")); return err == nil })
	require.NoError(t, run.Process.Kill())
	require.Error(t, run.Wait())

	b.seeState("load", "interrupted")
	b.seeState("send", "unstarted")
	b.see(".notice", "The command of load is still running")
	b.see("header", "≥ ")
	assert.Zero(t, b.count("main", "Canceled"))
	b.clickAt(b.job("load"))
	b.see("aside dd", "how it came out is not known")
	s.write("stop", "")
	b.seeCount(".notice", "still running", 0)
}

func TestBrowserShowsHooksThatFailed(t *testing.T) {
	_, b := browserServe(t, map[string]string{
		"inner.yaml": `{name: inner, jobs: [{name: a, sh: sleep 1}, {name: b, sh: "true"}], on_success: exit 4}`,
		"f.yaml":     `{name: outer, jobs: [{name: publish, flow: inner.yaml}], on_failure: "echo no pager; exit 5"}`,
	})
	b.launch("Run outer")
	b.seeStatus(1, "failed")
	b.seeState("publish", "failed")
	b.see(browserBox("publish"), "on_success failed")
	b.see(".notice strong", "on_failure failed")
	b.see(".notice", "no pager")
	b.see("aside h2", "publish")
	assert.Zero(t, b.count("aside dd", " ms"), "it took as long as its jobs")
	b.see("aside dd", " s")
}

// A browserFileTask is a Go task with an output.
type browserFileTask struct {
	junban.Base
	Path string
}

func (f browserFileTask) Output() junban.Target { return junban.File(f.Path) }

func (f browserFileTask) Run(context.Context) error {
	return os.WriteFile(f.Path, []byte("made"), 0o600)
}

func TestBrowserSaysWhyInBothLanguages(t *testing.T) {
	s, b := browserServe(t, map[string]string{"in.txt": "one"})
	s.write("f.yaml", fmt.Sprintf(`
name: why
jobs:
  - {name: build, sh: cp in.txt built.txt, inputs: [in.txt], outputs: [built.txt]}
  - {name: native, task: browserFileTask, with: {Path: %q}}
  - {name: flaky, retries: 2, backoff: 20ms, sh: "test $JUNBAN_ATTEMPT = 3"}
`, filepath.Join(s.dir, "made.txt")))
	b.click("button", "Run why")
	b.see("[data-plan=pending]", "Its output built.txt is missing.")
	b.confirm()
	b.seeStatus(1, "succeeded")

	s.write("in.txt", "two")
	b.click("button", "Run again")
	b.see("[data-plan=pending]", "Its input in.txt changed.")
	assert.Equal(t, "one", s.read("built.txt"), "a plan runs nothing")
	b.confirm()
	b.seeStatus(2, "succeeded")
	b.seeState("native", "skipped")
	b.clickAt(b.job("native"))
	b.see("aside dd", "Its outputs are up to date.")
	b.see("aside code", "made.txt")
	b.clickAt(b.job("build"))
	b.see("aside dd", "Its input in.txt changed.")
	b.see("aside code", "built.txt")

	b.click("button", "日本語")
	b.see("aside dd", "入力 in.txt が変更されました")
	b.click("nav a", "タイムライン")
	b.seeCount(".timeline [title=flaky] .bar.tone-bad", "", 2)
	b.seeCount(".timeline [title=flaky] .bar.tone-good", "", 1)
	b.see(".timeline [title=native]", "出力は最新です")
}

func TestBrowserWordsAMissedTimeFromItsCause(t *testing.T) {
	s, b := browserServe(t, map[string]string{"f.yaml": browserDaily})
	at := time.Date(2026, 3, 9, 18, 0, 0, 0, time.UTC)
	miss := history.Miss{Cause: "down", Earlier: 4, Since: at.AddDate(0, 0, -4)}
	require.NoError(t, s.history().RecordMiss(t.Context(), "f.yaml", "daily", at, "words that no page knows", miss))
	b.click("nav a", "Runs")
	b.see("tr", "No server was running at that time. So too at 4 earlier times, from Fri, Mar 6")
	b.click("button", "日本語")
	b.see("tr", "その時刻にサーバーが動いていませんでした。")
}

func TestBrowserExplainsACancel(t *testing.T) {
	_, b := browserServe(t, map[string]string{"f.yaml": `{name: f, jobs: [{name: a, sh: sleep 600}, {name: b, sh: "true"}], edges: [[a, b]]}`})
	b.launch("Run f")
	b.seeState("a", "running")
	b.click("button", "Cancel run")
	b.confirm()
	b.seeStatus(1, "canceled")
	b.clickAt(b.job("a"))
	b.see("aside dd", "canceled while this was running")
	assert.Zero(t, b.count("main", "context canceled"))
	b.clickAt(b.job("b"))
	b.see("aside dd", "canceled before this began")
}

func TestBrowserOpensNinetyJobsAtASizeThatCanBeRead(t *testing.T) {
	var text strings.Builder
	for i := range 90 {
		fmt.Fprintf(&text, "  - {name: step-%d, sh: 'test %[1]d != 71 -o -e fixed'}\n", i)
	}
	text.WriteString("edges:\n")
	for i := range 87 {
		fmt.Fprintf(&text, "  - [step-%d, step-%d]\n", i, i+3)
	}
	s, b := browserServe(t, map[string]string{"f.yaml": "name: many\njobs:\n" + text.String()})
	b.launch("Run many")
	b.seeStatus(1, "failed")
	b.find(browserBox("step-71")+" strong", "step-71")
	assert.Zero(t, b.count(".graph .tiny", ""))

	b.click("a", "Edit job")
	b.see("[name=name]", "step-71")
	b.job("step-71")
	b.back()
	b.click("a", "Open flow")
	b.see(".palette", "")
	b.job("step-0")
	assert.Zero(t, b.count(".graph .tiny", ""), "nor in the editor")
	b.back()

	s.write("fixed", "")
	b.launch("Resume")
	b.seeStatus(2, "succeeded")
	b.click("button", "Show all")
	b.see(".graph .tiny", "")
	fill := func(job string) string {
		return browserEval[string](b, `(css) => getComputedStyle(document.querySelector(css)).backgroundColor`, browserBox(job))
	}
	assert.Equal(t, "rgb(255, 255, 255)", fill("step-0"), "a skipped job is hollow")
	assert.NotEqual(t, fill("step-0"), fill("step-71"))
}
