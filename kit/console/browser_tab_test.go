//go:build e2e

package console_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// browserPatience is how long anything may take, on however loaded a machine.
const browserPatience = 90 * time.Second

var browserName = flag.String("browser", "chromium", "the browser that the tests drive: chromium or firefox")

// A driver works one browser, which can reach nothing but loopback.
type driver interface {
	navigate(url string) error
	reload() error
	resize(width, height int64) error
	// evaluate awaits an expression that gives JSON text.
	evaluate(expression string, result any) error
	screenshot() ([]byte, error)
	// stroke presses the mouse's button at the start of path, and lets it go at the end.
	stroke(path []spot, held []chromedp.Modifier) error
	press(keys string, held []chromedp.Modifier) error
	shortcut(key string) error
	write(text string) error
}

// A tab is a page in a browser, used as a person would: with real mouse and key events.
// The test fails if the page throws, or breaks its content security policy.
type tab struct {
	testing.TB
	driver    driver
	downloads string
}

type spot struct{ X, Y float64 }

func browserOpen(t testing.TB, url string) *tab {
	start := map[string]func(testing.TB, string) driver{"chromium": startChromium, "firefox": startFirefox}[*browserName]
	require.NotNil(t, start, "-browser takes chromium or firefox")
	b := &tab{TB: t, downloads: t.TempDir()}
	b.driver = start(t, b.downloads)
	t.Cleanup(func() {
		if t.Failed() {
			b.report()
		}
	})
	b.resize(1400, 860)
	b.navigate(url)
	return b
}

// report shows the page as a failed test left it. Run go test with -artifacts to keep the picture.
func (b *tab) report() {
	var text string
	if b.driver.evaluate(`JSON.stringify(location.hash + "\n" + document.body.innerText.slice(0, 2000))`, &text) == nil {
		b.Log("the page was at", strings.ReplaceAll(text, "\n", " | "))
	}
	if png, err := b.driver.screenshot(); err == nil {
		require.NoError(b, os.WriteFile(filepath.Join(b.ArtifactDir(), "page.png"), png, 0o600))
	}
}

// do is for what only Chromium can be made to do.
func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	c, ok := b.driver.(chromium)
	if !ok {
		b.Skip("this test needs Chromium")
	}
	require.NoError(b, chromedp.Do(c.ctx, steps...))
}

func (b *tab) navigate(url string) { b.Helper(); require.NoError(b, b.driver.navigate(url)) }

func (b *tab) reload() { b.Helper(); require.NoError(b, b.driver.reload()) }

func (b *tab) resize(width, height int64) {
	b.Helper()
	require.NoError(b, b.driver.resize(width, height))
}

// browserEval calls a JavaScript function in the page.
func browserEval[T any](b *tab, function string, args ...any) (result T) {
	b.Helper()
	list, err := json.Marshal(append([]any{}, args...))
	require.NoError(b, err)
	require.NoError(b, b.driver.evaluate(fmt.Sprintf("(async () => JSON.stringify(await (%s)(...%s) ?? null))()", function, list), &result))
	return result
}

func (b *tab) until(what string, done func() bool) {
	b.Helper()
	for deadline := time.Now().Add(browserPatience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("gave up waiting for %s", what)
		}
	}
}

// browserMatches finds the visible elements that match a selector and have a text in their content, value or label.
const browserMatches = `((css, text) => [...document.querySelectorAll(css)].filter((e) =>
	e.checkVisibility({visibilityProperty: true}) && [e.textContent, e.value, e.ariaLabel].some((s) => s?.includes?.(text))))`

func (b *tab) count(css, text string) int {
	b.Helper()
	return browserEval[int](b, `(css, text) => `+browserMatches+`(css, text).length`, css, text)
}

func (b *tab) see(css, text string) {
	b.Helper()
	b.until(fmt.Sprintf("%s with %q", css, text), func() bool { return b.count(css, text) > 0 })
}

func (b *tab) seeCount(css, text string, want int) {
	b.Helper()
	b.until(fmt.Sprintf("%d of %s with %q", want, css, text), func() bool { return b.count(css, text) == want })
}

// find waits until a match is enabled, at rest and not covered, and gives its centre.
func (b *tab) find(css, text string) spot {
	b.Helper()
	var found []spot
	b.until(fmt.Sprintf("%s with %q to be within reach", css, text), func() bool {
		found = browserEval[[]spot](b, `async (css, text) => {
			const centres = () => `+browserMatches+`(css, text).filter((e) => !e.matches(':disabled')).flatMap((e) => {
				if (!e.closest('.graph')) e.scrollIntoView({block: 'nearest'})
				const r = e.getBoundingClientRect(), X = r.x + r.width / 2, Y = r.y + r.height / 2
				return e.contains(document.elementFromPoint(X, Y)) ? [{X, Y}] : []
			})
			const before = JSON.stringify(centres())
			await new Promise(requestAnimationFrame)
			return JSON.stringify(centres()) === before ? centres() : []
		}`, css, text)
		return len(found) > 0
	})
	return found[0]
}

func (b *tab) clickAt(at spot, held ...chromedp.Modifier) {
	b.Helper()
	require.NoError(b, b.driver.stroke([]spot{at}, held))
}

func (b *tab) click(css, text string) { b.Helper(); b.clickAt(b.find(css, text)) }

func (b *tab) drag(from, to spot, held ...chromedp.Modifier) {
	b.Helper()
	const steps = 8
	path := make([]spot, steps+1)
	for i := range path {
		part := float64(i) / steps
		path[i] = spot{from.X + (to.X-from.X)*part, from.Y + (to.Y-from.Y)*part}
	}
	require.NoError(b, b.driver.stroke(path, held))
}

func (b *tab) press(keys string, held ...chromedp.Modifier) {
	b.Helper()
	require.NoError(b, b.driver.press(keys, held))
}

// shortcut presses a key that the page takes for itself. press would type its character even so.
func (b *tab) shortcut(key string) {
	b.Helper()
	require.NoError(b, b.driver.shortcut(key))
}

// write enters text where the focus is, as an input method does.
func (b *tab) write(text string) {
	b.Helper()
	require.NoError(b, b.driver.write(text))
}

// fill replaces the text of a field.
func (b *tab) fill(css, text string) {
	b.Helper()
	b.click(css, "")
	browserEval[bool](b, `() => (document.activeElement.select(), true)`)
	b.write(text)
}

// visit follows a link within the page.
func (b *tab) visit(hash string) {
	b.Helper()
	b.see("main h1", "")
	browserEval[string](b, `(hash) => location.hash = hash`, hash)
}

func (b *tab) downloaded(name string) string {
	b.Helper()
	var data []byte
	b.until("the download of "+name, func() bool {
		data, _ = os.ReadFile(filepath.Join(b.downloads, name))
		return len(data) > 0
	})
	return string(data)
}

func browserBox(name string) string { return fmt.Sprintf(".graph [data-job=%q]", name) }

func (b *tab) job(name string) spot { b.Helper(); return b.find(browserBox(name), "") }

func (b *tab) seeState(job, state string) {
	b.Helper()
	b.see(fmt.Sprintf("%s[data-state=%s]", browserBox(job), state), "")
}

// seeStatus waits for the page of the history's record id. That is not the run's number, which resumes share.
func (b *tab) seeStatus(id int, status string) {
	b.Helper()
	b.until(fmt.Sprint("the page of record ", id), func() bool {
		return browserEval[string](b, `() => location.hash.split('?')[0]`) == fmt.Sprint("#/runs/", id)
	})
	b.see("[data-status="+status+"]", "")
}

func (b *tab) connect(from, to string) {
	b.Helper()
	b.drag(b.find(browserBox(from)+" .source", ""), b.job(to))
}

func (b *tab) save() {
	b.Helper()
	b.press("s", chromedp.ModifierCtrl)
	b.see("header button", "Saved")
}

func (b *tab) choose(action string) {
	b.Helper()
	b.click("button", "More actions")
	b.click(".popup button", action)
}

func (b *tab) confirm() {
	b.Helper()
	b.click("dialog [type=submit]", "")
	b.seeCount("dialog", "", 0)
}

// launch presses a button that starts a run, and agrees to its plan.
func (b *tab) launch(button string) {
	b.Helper()
	b.click("button", button)
	b.confirm()
}
