//go:build e2e

package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// browserPatience is how long anything may take, on however loaded a machine.
const browserPatience = 90 * time.Second

// A tab is a page in Chromium, used as a person would: with real mouse and key events.
// The test fails if the page throws, or breaks its content security policy.
type tab struct {
	testing.TB
	ctx       context.Context
	downloads string
}

type spot struct{ X, Y float64 }

func browserOpen(t testing.TB, url string) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("accept-lang", "en-US"), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(browserPatience))
	if path := os.Getenv("CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	downloads := t.TempDir()
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &tab{TB: t, ctx: ctx, downloads: downloads}

	messages, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Type == "error" && m.Source != "network" {
				t.Errorf("the page reported: %s", m)
			}
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			b.report()
		}
		closeTab()
		stopBrowser()
		<-watched
	})

	b.do(chromedp.EmulateViewport(1400, 860))
	_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads,
	})
	require.NoError(t, err)
	b.do(chromedp.Navigate(url))
	return b
}

// report shows the page as a failed test left it. Run go test with -artifacts to keep the picture.
func (b *tab) report() {
	ctx, cancel := context.WithTimeout(b.ctx, browserPatience)
	defer cancel()
	if text, err := chromedp.Run(ctx, chromedp.Evaluate[string](`location.hash + "\n" + document.body.innerText.slice(0, 2000)`)); err == nil {
		b.Log("the page was at", strings.ReplaceAll(text, "\n", " | "))
	}
	if png, err := chromedp.Run(ctx, chromedp.CaptureScreenshot()); err == nil {
		require.NoError(b, os.WriteFile(filepath.Join(b.ArtifactDir(), "page.png"), png, 0o600))
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.ctx, steps...))
}

// browserEval calls a JavaScript function in the page.
func browserEval[T any](b *tab, function string, args ...any) T {
	b.Helper()
	list, err := json.Marshal(append([]any{}, args...))
	require.NoError(b, err)
	ctx, cancel := context.WithTimeout(b.ctx, browserPatience)
	defer cancel()
	result, err := chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, list), chromedp.EvalAwaitPromise))
	require.NoError(b, err)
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
	b.do(chromedp.MouseClickXY(at.X, at.Y, chromedp.ButtonModifiers(held...)))
}

func (b *tab) click(css, text string) { b.Helper(); b.clickAt(b.find(css, text)) }

func (b *tab) drag(from, to spot, held ...chromedp.Modifier) {
	b.Helper()
	const steps = 8
	mouse := func(kind input.DispatchMouseEventType, part float64) {
		x, y := from.X+(to.X-from.X)*part, from.Y+(to.Y-from.Y)*part
		b.do(chromedp.MouseEvent(kind, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1), chromedp.ButtonModifiers(held...)))
	}
	mouse(chromedp.MousePressed, 0)
	for i := range steps {
		mouse(chromedp.MouseMoved, float64(i+1)/steps)
	}
	mouse(chromedp.MouseReleased, 1)
}

func (b *tab) press(keys string, held ...chromedp.Modifier) {
	b.Helper()
	b.do(chromedp.KeyEvent(keys, chromedp.KeyModifiers(held...)))
}

// shortcut presses a key that the page takes for itself. press would type its character even so.
func (b *tab) shortcut(key string) {
	b.Helper()
	for _, kind := range []input.DispatchKeyEventType{input.DispatchKeyEventTypeKeyDown, input.DispatchKeyEventTypeKeyUp} {
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kind, Key: key})
		require.NoError(b, err)
	}
}

// write enters text where the focus is, as an input method does.
func (b *tab) write(text string) {
	b.Helper()
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(b, err)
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
