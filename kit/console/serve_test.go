package console

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serve runs Serve on a free port until stop, or the end of the test.
func serve(t testing.TB, config Config) (base, token string, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	urls, done := make(chan string), make(chan struct{})
	go func() {
		defer close(done)
		defer close(urls)
		assert.NoError(t, Serve(ctx, config, "", func(url string) { urls <- url }))
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	url := <-urls
	require.Regexp(t, `^http://127\.0\.0\.1:[1-9]\d*/\?token=\w{16,}$`, url)
	base, token, _ = strings.Cut(url, "/?token=")
	return base, token, stop
}

func statusOf(t *testing.T, client *http.Client, url string, headers ...string) int {
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := client.Do(r)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, contentPolicy, response.Header.Get("Content-Security-Policy"))
	return response.StatusCode
}

func TestServeAsksForItsTokenAndItsOwnName(t *testing.T) {
	base, token, _ := serve(t, Config{Dir: t.TempDir(), Hosts: []string{"flows.example"}})
	_, othersToken, _ := serve(t, Config{Dir: t.TempDir()})
	client := http.DefaultClient
	for _, path := range []string{"/", "/?token=", "/?token=" + othersToken, "/index.html", "/api/events", "/api/flows?token=" + token} {
		assert.Equal(t, http.StatusUnauthorized, statusOf(t, client, base+path), path)
	}
	for _, wrong := range []string{"Bearer", "Bearer " + othersToken, "Bearer " + token[1:], "Basic " + token, token} {
		assert.Equal(t, http.StatusUnauthorized, statusOf(t, client, base+"/api/flows", "Authorization", wrong))
	}
	for host, want := range map[string]int{
		"": 200, "localhost:9": 200, "[::1]:80": 200, "Flows.Example": 200,
		"other.example": 403, "localhost.other.example": 403, "127.0.0.1.other.example": 403, "192.0.2.1": 403,
	} {
		assert.Equal(t, want, statusOf(t, client, base+"/api/flows", "Authorization", "Bearer "+token, "Host", host), host)
	}
}

func TestTheTokenIsSwappedForACookie(t *testing.T) {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	var cookie *http.Cookie
	browser := &http.Client{Jar: jar, CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		assert.Equal(t, "/", r.URL.RequestURI())
		cookie = r.Response.Cookies()[0]
		return nil
	}}
	var bases []string
	for range 2 {
		base, token, _ := serve(t, Config{Dir: t.TempDir()})
		assert.Equal(t, http.StatusUnauthorized, statusOf(t, browser, base+"/api/flows"))
		assert.Equal(t, http.StatusOK, statusOf(t, browser, base+"/?token="+token))
		assert.Equal(t, []any{true, http.SameSiteLaxMode}, []any{cookie.HttpOnly, cookie.SameSite})
		assert.NotContains(t, cookie.Value, token)
		bases = append(bases, base)
	}
	for _, base := range bases {
		assert.Equal(t, http.StatusOK, statusOf(t, browser, base+"/api/flows"))
	}
}

func TestServeStopsWithAStreamOpen(t *testing.T) {
	base, token, stop := serve(t, Config{Dir: t.TempDir(), Token: "a_token_of_the_users"})
	require.Equal(t, "a_token_of_the_users", token)
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, base+"/api/events", nil)
	require.NoError(t, err)
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
	stop()
	events, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(events), "event: runs\n")
}

func TestServeStopsWithAnUploadStalled(t *testing.T) {
	admitted := make(chan struct{})
	base, token, stop := serve(t, Config{Dir: t.TempDir(), Authorize: func(*http.Request, Action) error { close(admitted); return nil }})
	conn, err := net.Dial("tcp", strings.TrimPrefix(base, "http://"))
	require.NoError(t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "PUT /api/flows/a.yaml HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: 9\r\n\r\n{", token)
	require.NoError(t, err)
	<-admitted
	stop()
	answer, _ := io.ReadAll(conn)
	assert.NotContains(t, string(answer), "201 Created")
}

func TestServeSaysWhyItCannotStart(t *testing.T) {
	base, _, _ := serve(t, Config{Dir: t.TempDir()})
	ready := func(string) { t.Error("it started") }
	assert.ErrorContains(t, Serve(t.Context(), Config{Dir: t.TempDir()}, "8080", ready), "HOST:PORT")
	assert.ErrorContains(t, Serve(t.Context(), Config{Dir: t.TempDir()}, strings.TrimPrefix(base, "http://"), ready), "bind")
	assert.ErrorContains(t, Serve(t.Context(), Config{Dir: t.TempDir(), Token: "short"}, "", ready), "at least 16")
}

func TestACookieAloneChangesNothingAndABrowsersReadsNothing(t *testing.T) {
	base, token, _ := serve(t, Config{Dir: t.TempDir()})
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	ask := func(method, path, header, value string) (status int, cookie, key string) {
		r, err := http.NewRequestWithContext(t.Context(), method, base+path, strings.NewReader(`{"source": "jobs: []"}`))
		require.NoError(t, err)
		r.Header.Set(header, value)
		response, err := client.Do(r)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		cookie, _, _ = strings.Cut(response.Header.Get("Set-Cookie"), ";")
		_, key, _ = strings.Cut(response.Header.Get("Location"), "#key=")
		return response.StatusCode, cookie, key
	}
	_, reader, noKey := ask("GET", "/?token="+token, "Accept", "*/*")
	_, browser, key := ask("GET", "/?token="+token, "Sec-Fetch-Dest", "document")
	_, remoteBrowser, _ := ask("GET", "/?token="+token, "Upgrade-Insecure-Requests", "1")
	assert.Empty(t, noKey)
	assert.Equal(t, browser, remoteBrowser)
	_, cookieValue, _ := strings.Cut(browser, "=")

	for _, c := range []struct {
		cookie, method, path string
		want                 int
	}{
		{reader, "GET", "/", 200}, {reader, "GET", "/api/flows", 200}, {reader, "PUT", "/api/flows/a.yaml", 401},
		{browser, "GET", "/", 200}, {browser, "GET", "/favicon.svg", 200},
		{browser, "GET", "/api/flows", 401}, {browser, "GET", "/%61pi/flows", 401}, {browser, "GET", "/api/events", 401},
		{browser, "PUT", "/api/flows/a.yaml", 401}, {browser, "PUT", "/api/flows/a.yaml?key=" + cookieValue, 401},
		{"", "GET", "/api/flows?key=" + key, 401},
		{browser, "GET", "/api/flows?key=" + key, 200}, {browser, "PUT", "/api/flows/a.yaml?key=" + key, 201},
	} {
		status, newCookie, newKey := ask(c.method, c.path, "Cookie", c.cookie)
		assert.Equal(t, []any{c.want, "", ""}, []any{status, newCookie, newKey}, c)
	}
}
