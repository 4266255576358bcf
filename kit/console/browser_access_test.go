//go:build e2e

package console_test

import (
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/console"
	"github.com/junban/junban/kit/internal/testserver"
)

func TestBrowserKeepsAnEditorFromStartingJobsBySchedule(t *testing.T) {
	s, config := browserSite(t, map[string]string{
		"chain.yaml": browserChain, "part.yaml": strings.Replace(browserChain, "chain", "part", 1),
		"nightly.yaml": "name: nightly\nschedule: 0 3 * * *\njobs: [{name: a, flow: part.yaml}]\n",
	})
	config.Shell = true
	config.Authorize = func(_ *http.Request, action console.Action) error {
		if action == console.Run {
			return os.ErrPermission
		}
		return nil
	}
	s.mount(config, asItIs)
	b := browserOpen(t, s.url+"#/flows/part.yaml")
	b.see(".notice", "The schedule of nightly.yaml starts these jobs")
	b.see("[name=name]:disabled", "part")

	b.visit("#/flows/chain.yaml")
	b.see("h1", "chain")
	b.fill("[name=schedule]", "* * * * *")
	b.see(".invalid", "only those who may run flows")
	b.click("nav a", "Source")
	b.fill(".source textarea", browserChain+"schedule: '* * * * *'\n")
	b.click("header button", "Save")
	b.see(".toast", "only those who may run flows")
	assert.Equal(t, browserChain, s.read("chain.yaml"))
}

func TestBrowserTellsASignedOutVisitorToSignIn(t *testing.T) {
	s, config := browserSite(t, map[string]string{"a.yaml": `{name: Segments, jobs: [{name: users, task: segmentTask}]}`})
	var signedIn, redirecting atomic.Bool
	config.Authorize = func(*http.Request, console.Action) error {
		if !signedIn.Load() {
			return console.ErrUnauthenticated
		}
		return nil
	}
	server := s.mount(config, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if redirecting.Load() {
				http.Redirect(w, r, "/sign-in", http.StatusFound)
				return
			}
			next.ServeHTTP(w, r)
		})
	})
	b := browserOpen(t, s.url)
	b.see("p", "You are not signed in")
	b.see("p[lang=ja]", "サインイン")

	signedIn.Store(true)
	b.reload()
	b.see("td a", "Segments")
	for _, lapse := range []func(lapsed bool){func(lapsed bool) { signedIn.Store(!lapsed) }, redirecting.Store} {
		lapse(true)
		server.CloseClientConnections()
		b.see(".notice", "Sign in again")
		assert.Zero(t, b.count("main", "junban serve"))
		lapse(false)
		b.seeCount(".notice", "", 0)
	}
}

func TestBrowserSaysWhenTheServerHasGone(t *testing.T) {
	s, config := browserSite(t, nil)
	stop := s.serve(config)
	b := browserOpen(t, s.url)
	b.see("h2", "No flows yet")
	stop()
	b.see(".notice", "open the new address")
}

func TestBrowserBehindATLSProxy(t *testing.T) {
	s, config := browserSite(t, map[string]string{
		"slow.yaml": "name: slow\njobs:\n  - name: a\n    sh: echo before # first\n",
	})
	config.Shell, config.Hosts = true, []string{"console.localhost"}
	s.serve(config)
	direct, err := url.Parse(s.url)
	require.NoError(t, err)
	// As in docs/http-api.md.
	port := testserver.Nginx(t, `location /junban/ {
		proxy_pass http://`+direct.Host+`/;
		proxy_set_header Host $http_host;
		proxy_set_header X-Forwarded-Proto $scheme;
		client_max_body_size 32m;
	}`)
	b := browserOpen(t, "https://console.localhost:"+port+"/junban/?"+direct.RawQuery)

	b.click("td a", "slow")
	b.clickAt(b.job("a"))
	b.fill("[name=sh]", "echo live; until [ -e go ]; do sleep 0.05; done")
	b.launch("Save and run")
	b.seeState("a", "running")
	b.see("[role=log] .text", "live")
	s.write("go", "")
	b.seeStatus(1, "succeeded")
	b.click("a", "Download")
	assert.Contains(t, b.downloaded("run-1.log"), "live")
	assert.Equal(t, "https:/junban/", browserEval[string](b, `() => location.protocol + location.pathname + location.search`))
}
