//go:build e2e

package console_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/console"
)

// TestBrowser draws a flow of three jobs, runs it, sees a job fail, fixes it, resumes, copies the flow and exports it.
func TestBrowser(t *testing.T) {
	s, b := browserServe(t, nil)
	b.click("button", "New flow")
	b.fill("dialog [name=name]", "Nightly")
	b.confirm()

	middle := b.find(".graph", "")
	draw := func(name, command string, dx, dy float64) {
		b.drag(b.find(".palette button", "Shell command"), spot{middle.X + dx, middle.Y + dy})
		b.see("[name=name]:focus", "job")
		b.write(name)
		b.fill("[name=sh]", command)
		b.see(browserBox(name), command)
	}
	draw("ジョブ１", "echo 1 >> ran", -180, -80)
	draw("ジョブ２", "echo waiting; until [ -e go ]; do sleep 0.05; done; echo no such table; exit 3", -180, 80)
	draw("ジョブ３", "echo 3 >> ran", 180, 0)
	b.connect("ジョブ１", "ジョブ３")
	b.connect("ジョブ２", "ジョブ３")

	b.launch("Save and run")
	b.seeState("ジョブ１", "succeeded")
	b.seeState("ジョブ２", "running")
	b.seeState("ジョブ３", "pending")
	b.see("[role=log]", "waiting")
	drawn := s.document("nightly.yaml")
	assert.Equal(t, [][2]string{{"ジョブ１", "ジョブ３"}, {"ジョブ２", "ジョブ３"}}, drawn.Edges)
	assert.InDelta(t, 360, drawn.Jobs[2].Position.X-drawn.Jobs[0].Position.X, 1)

	s.write("go", "")
	b.seeState("ジョブ２", "failed")
	b.seeState("ジョブ３", "blocked")
	b.seeStatus(1, "failed")
	b.see("aside h2", "ジョブ２")
	b.see("[role=log]", "no such table")

	b.click("a", "Edit job")
	b.see("[name=name]", "ジョブ２")
	b.fill("[name=sh]", "echo 2 >> ran")
	b.launch("Save and resume")
	b.seeStatus(2, "succeeded")
	b.seeState("ジョブ１", "skipped")
	b.seeState("ジョブ３", "succeeded")
	assert.Equal(t, "1\n2\n3\n", s.read("ran"))

	b.click("a", "Open flow")
	b.choose("Copy flow")
	b.confirm()
	b.see("h1", "Nightly copy")
	original, copied := s.document("nightly.yaml"), s.document("nightly-copy.yaml")
	assert.Equal(t, original.Jobs, copied.Jobs)
	assert.Equal(t, original.Edges, copied.Edges)

	b.choose("Export to Digdag")
	b.see("dialog pre", "_parallel")
	b.confirm()
	assert.Regexp(t, `(?s)\+group_0:.*_parallel:.*echo 1 >> ran.*echo 2 >> ran.*echo 3 >> ran`, b.downloaded("nightly-copy.dig"))
}

func TestBrowserRemembersLanguageAndTheme(t *testing.T) {
	_, b := browserServe(t, nil)
	background := func() string {
		return browserEval[string](b, `() => getComputedStyle(document.body).backgroundColor`)
	}
	b.click("button", "Theme")
	b.see("button", "Theme: dark")
	dark := background()
	b.click("button", "Theme")
	b.see("button", "Theme: light")
	light := background()
	assert.NotEqual(t, dark, light)
	b.click("button", "日本語")

	b.reload()
	b.see("html[lang=ja] h1", "フロー")
	b.see("button", "テーマ: ライト")
	assert.Equal(t, light, background())
}

func TestBrowserKeepsMarkupAsText(t *testing.T) {
	const markup = `<img src=x id=injected>`
	_, b := browserServe(t, map[string]string{
		"a #1 100%.yaml": strings.ReplaceAll(`{name: "M", jobs: [{name: "M", sh: "echo 'M'; exit 1"}]}`, "M", markup),
	})
	b.click("td a", markup)
	b.see(browserBox(markup), markup)
	assert.Zero(t, b.count("#injected", ""))
	b.click("header button", "Run")
	b.see("[data-plan] dt", markup)
	assert.Zero(t, b.count("#injected", ""))
	b.confirm()
	b.seeStatus(1, "failed")
	b.see("aside pre", markup)
	b.see("[role=log] .text", markup)
	assert.Zero(t, b.count("#injected", ""))
}

func TestBrowserMountedForAReader(t *testing.T) {
	s, config := browserSite(t, map[string]string{"a.yaml": `{name: Segments, jobs: [{name: users, task: segmentTask, with: {Table: mail}}]}`})
	config.Authorize = func(_ *http.Request, action console.Action) error {
		if action != console.View {
			return os.ErrPermission
		}
		return nil
	}
	s.mount(config, func(h http.Handler) http.Handler { return h })
	b := browserOpen(t, s.url)

	b.see("td a", "Segments")
	assert.Zero(t, b.count("button", "New flow"))
	b.click("td a", "Segments")
	b.clickAt(b.job("users"))
	b.see("[name=Table]:disabled", "mail")
	b.see("header .badge", "View only")
	assert.Equal(t, "0px", browserEval[string](b, `() => getComputedStyle(document.querySelector('[name=Table]')).borderWidth`))
	assert.Zero(t, b.count("[name=Limit], [role=combobox][placeholder^=Add], fieldset button", ""), "nothing invites an edit")
	assert.Zero(t, b.count(".palette, header button.primary", ""))
	assert.Empty(t, browserEval[[]string](b,
		`(base) => performance.getEntriesByType('resource').map((e) => e.name).filter((url) => !url.startsWith(base))`, s.url))
}

func TestBrowserImportsDrawflow(t *testing.T) {
	const export = `{"drawflow": {
		"Home": {"data": {"1": {"id": 1, "name": "only", "inputs": {}, "outputs": {}, "pos_x": 0, "pos_y": 0}}},
		"Sales": {"data": {
			"1": {"id": 1, "name": "load", "html": "<b>x</b>", "pos_x": 40, "pos_y": 60, "inputs": {},
				"outputs": {"output_1": {"connections": [{"node": "2", "output": "input_1"}]}}},
			"2": {"id": 2, "name": "send", "pos_x": 400, "pos_y": 90, "outputs": {},
				"inputs": {"input_1": {"connections": [{"node": "1", "input": "output_1"}]}}}}}}}`
	path := filepath.Join(t.TempDir(), "sales.json")
	require.NoError(t, os.WriteFile(path, []byte(export), 0o600))
	s, b := browserServe(t, nil)

	b.click("button", "Import")
	s.write("shift-jis.txt", "[[\"\x93\x8c\x8b\x9e\", \"b\"]]")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{filepath.Join(s.dir, "shift-jis.txt")}))
	b.see("dialog", "not UTF-8")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{path}))
	b.see("dialog", "Found 1 job.")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=module]"), "S"))
	b.see("dialog", "Found 2 jobs.")
	b.confirm()

	b.job("send")
	imported := s.document("sales.yaml")
	assert.Contains(t, imported.Edges, [2]string{"load", "send"})
	assert.Equal(t, &spot{400, 90}, imported.Jobs[1].Position)
}

func TestBrowserLeavesNoWayInWithAnotherLocalServer(t *testing.T) {
	s, b := browserServe(t, map[string]string{"chain.yaml": browserChain})
	b.see("td a", "chain")
	assert.Equal(t, "#/flows", browserEval[string](b, `() => location.search + location.hash`))

	var cookies atomic.Value
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cookies.Store(r.Header.Get("Cookie"))
		_, _ = w.Write([]byte("<p>another program"))
	}))
	defer other.Close()
	b.navigate(other.URL)
	require.Contains(t, cookies.Load(), "junban-")
	assert.Zero(t, browserEval[int](b, `() => localStorage.length`))
	base, _, _ := strings.Cut(s.url, "?")
	for method, path := range map[string]string{http.MethodGet: "api/flows", http.MethodPost: "api/flows/chain.yaml/runs"} {
		r, err := http.NewRequestWithContext(t.Context(), method, base+path, nil)
		require.NoError(t, err)
		r.Header.Set("Cookie", cookies.Load().(string))
		response, err := http.DefaultClient.Do(r)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, http.StatusUnauthorized, response.StatusCode, path)
	}

	b.navigate(base)
	b.launch("Run chain")
	b.seeStatus(1, "succeeded")
	b.click("a", "Download")
	b.until("the log's download", func() bool {
		_, err := os.Stat(filepath.Join(b.downloads, "run-1.log"))
		return err == nil
	})
}
