//go:build e2e

package console_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/internal/testserver"
)

type object = map[string]any

// firefox is driven through WebDriver BiDi.
type firefox struct {
	t       testing.TB
	conn    *websocket.Conn
	lastID  int
	context string // the tab
}

// firefoxProfile sends all that is not for loopback to a proxy of the test's own, which refuses it.
func firefoxProfile(t testing.TB, downloads string) (dir string) {
	wall := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(wall.Close)
	port := wall.Listener.Addr().(*net.TCPAddr).Port
	var prefs strings.Builder
	for name, value := range (object{
		"network.proxy.type": 1, "network.proxy.http": "127.0.0.1", "network.proxy.http_port": port, "network.proxy.ssl": "127.0.0.1",
		"network.proxy.ssl_port": port, "network.proxy.failover_direct": false, "network.proxy.allow_bypass": false,
		"network.dns.disabled": true, "network.trr.mode": 5, "network.captive-portal-service.enabled": false,
		"network.connectivity-service.enabled": false, "media.peerconnection.enabled": false,
		"intl.accept_languages": "en-US", "browser.download.folderList": 2, "browser.download.dir": downloads,
		"browser.download.alwaysOpenPanel": false, "dom.ipc.processPrelaunch.enabled": false,
	}) {
		text, err := json.Marshal(value)
		require.NoError(t, err)
		fmt.Fprintf(&prefs, "user_pref(%q, %s);\n", name, text)
	}
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "user.js"), []byte(prefs.String()), 0o600))
	return dir
}

var firefoxAddress = regexp.MustCompile(`WebDriver BiDi listening on (ws://127\.0\.0\.1:\d+)\s`)

func startFirefox(t testing.TB, downloads string) driver {
	profile := firefoxProfile(t, downloads)
	program, _ := exec.LookPath("firefox-esr")
	cmd := exec.Command(cmp.Or(os.Getenv("FIREFOX"), program, "firefox"), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	cmd.Env = append(os.Environ(), "HOME="+profile, "MOZ_CRASHREPORTER_DISABLE=1", "MOZ_DISABLE_NONLOCAL_CONNECTIONS=1")
	process := testserver.Start(t, cmd)
	testserver.Await(t, "Firefox", func() bool { return firefoxAddress.MatchString(process.Output()) })

	conn, _, err := websocket.Dial(context.Background(), firefoxAddress.FindStringSubmatch(process.Output())[1]+"/session", nil) //nolint:bodyclose // conn owns it
	require.NoError(t, err)
	conn.SetReadLimit(64 << 20)
	f := &firefox{t: t, conn: conn}
	require.NoError(t, f.call("session.new", object{"capabilities": object{"alwaysMatch": object{"acceptInsecureCerts": true}}}, nil))
	t.Cleanup(func() { // so that its other processes have left the profile before that is removed
		_, _ = f.call("browser.close", object{}, nil), conn.CloseNow()
		_ = process.Wait(t)
	})
	var created struct{ Context string }
	require.NoError(t, f.call("browsingContext.create", object{"type": "tab"}, &created))
	f.context = created.Context
	require.NoError(t, f.call("session.subscribe", object{"events": []string{"log.entryAdded"}, "contexts": []string{f.context}}, nil))
	return f
}

// call waits for a command's result, and meanwhile reports what the page has thrown.
func (f *firefox) call(method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), browserPatience)
	defer cancel()
	f.lastID++
	if err := wsjson.Write(ctx, f.conn, object{"id": f.lastID, "method": method, "params": params}); err != nil {
		return err
	}
	for {
		var m struct {
			ID             int
			Error, Message string
			Result         json.RawMessage
			Params         struct{ Level, Text string }
		}
		switch err := wsjson.Read(ctx, f.conn, &m); {
		case err != nil:
			return fmt.Errorf("%s: %w", method, err)
		case m.Params.Level == "error":
			f.t.Errorf("the page reported: %s", m.Params.Text)
		case m.ID != f.lastID:
		case m.Error != "":
			return fmt.Errorf("%s: %s: %s", method, m.Error, m.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(m.Result, result)
		}
	}
}

func (f *firefox) navigate(url string) error {
	return f.call("browsingContext.navigate", object{"context": f.context, "url": url, "wait": "complete"}, nil)
}

func (f *firefox) reload() error {
	return f.call("browsingContext.reload", object{"context": f.context, "wait": "complete"}, nil)
}

func (f *firefox) resize(width, height int64) error {
	return f.call("browsingContext.setViewport", object{"context": f.context, "viewport": object{"width": width, "height": height}}, nil)
}

func (f *firefox) evaluate(expression string, result any) error {
	var evaluated struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	if err := f.call("script.evaluate", object{"expression": expression, "target": object{"context": f.context}, "awaitPromise": true}, &evaluated); err != nil {
		return err
	}
	if evaluated.ExceptionDetails != nil {
		return errors.New(evaluated.ExceptionDetails.Text)
	}
	return json.Unmarshal([]byte(evaluated.Result.Value), result)
}

func (f *firefox) screenshot() ([]byte, error) {
	var shot struct{ Data []byte }
	err := f.call("browsingContext.captureScreenshot", object{"context": f.context}, &shot)
	return shot.Data, err
}

// WebDriver gives the keys that type nothing these private characters.
var (
	webDriverKeys = strings.NewReplacer(
		kb.Backspace, "\uE003", kb.Tab, "\uE004", kb.Enter, "\uE006", "\n", "\uE006", kb.Escape, "\uE00C", kb.Delete, "\uE017",
		kb.ArrowLeft, "\uE012", kb.ArrowUp, "\uE013", kb.ArrowRight, "\uE014", kb.ArrowDown, "\uE015")
	webDriverModifiers = map[chromedp.Modifier]string{chromedp.ModifierShift: "\uE008", chromedp.ModifierCtrl: "\uE009"}
)

func (f *firefox) perform(device string, actions []object) error {
	return f.call("input.performActions", object{"context": f.context, "actions": []object{{"type": device, "id": device, "actions": actions}}}, nil)
}

func (f *firefox) holding(held []chromedp.Modifier, device string, actions []object) error {
	keys := func(kind string) (err error) {
		for _, modifier := range held {
			err = errors.Join(err, f.perform("key", []object{{"type": kind, "value": webDriverModifiers[modifier]}}))
		}
		return err
	}
	return errors.Join(keys("keyDown"), f.perform(device, actions), keys("keyUp"))
}

func (f *firefox) stroke(path []spot, held []chromedp.Modifier) error {
	var actions []object
	for i, at := range path {
		if actions = append(actions, object{"type": "pointerMove", "x": at.X, "y": at.Y}); i == 0 {
			actions = append(actions, object{"type": "pointerDown", "button": 0})
		}
	}
	return f.holding(held, "pointer", append(actions, object{"type": "pointerUp", "button": 0}))
}

func (f *firefox) press(keys string, held []chromedp.Modifier) error {
	var actions []object
	for _, key := range webDriverKeys.Replace(keys) {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	return f.holding(held, "key", actions)
}

func (f *firefox) shortcut(key string) error { return f.press(key, nil) }

func (f *firefox) write(text string) error {
	quoted, _ := json.Marshal(text)
	return f.evaluate(fmt.Sprintf(`JSON.stringify(document.execCommand('insertText', false, %s))`, quoted), new(bool))
}
