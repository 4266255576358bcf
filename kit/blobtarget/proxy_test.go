//go:build e2e

package blobtarget_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/junban/junban"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A proxy stands before a test's own server, to count requests and to play what the real service does.
type proxy struct {
	url      string
	requests atomic.Int64
	meddler  atomic.Pointer[meddler]
}

// A meddler answers a request, perhaps by way of the server.
type meddler func(w http.ResponseWriter, r *http.Request, server http.Handler)

func newProxy(t testing.TB, endpoint string) *proxy {
	u, err := url.Parse(endpoint)
	require.NoError(t, err)
	p, server := new(proxy), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: u.Scheme, Host: u.Host})
	server.ErrorLog = log.New(io.Discard, "", 0)           // tests cancel requests
	server.ModifyResponse = func(r *http.Response) error { // no write is recent by this clock, so no task waits for the next second
		r.Header.Set("Date", time.Now().Add(time.Minute).UTC().Format(http.TimeFormat))
		return nil
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		if meddle := p.meddler.Load(); meddle != nil {
			(*meddle)(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	p.url = front.URL + u.Path
	return p
}

func (p *proxy) meddle(t testing.TB, m meddler) {
	p.meddler.Store(&m)
	t.Cleanup(func() { p.meddler.Store(nil) })
}

func (p *proxy) count(do func()) int {
	before := p.requests.Load()
	do()
	return int(p.requests.Load() - before)
}

func isChange(r *http.Request) bool { return r.Method != http.MethodGet && r.Method != http.MethodHead }

// testService holds a cloud's store to what shows only in its requests. open's buckets are behind p.
func testService(t *testing.T, p *proxy, open func(*testing.T) fixture) {
	const n, overhead = 60, 10

	t.Run("AnObjectTakesThreeRequests", func(t *testing.T) {
		f := open(t)
		var tasks []junban.Task
		for _, key := range numbered("out/%d", n, 1) {
			object := f.bucket.Object(key)
			tasks = append(tasks, &junban.Func{Name: key, Target: object, Do: func(ctx context.Context) error { return write(ctx, object, key) }})
		}
		assert.LessOrEqual(t, p.count(func() { f.run(junban.Workflow{}, tasks...) }), 3*n+overhead)
	})

	for _, format := range []string{"%d", "day=%d/part"} {
		t.Run("AFinishedRunAsksNothingAboutEachObject", func(t *testing.T) {
			f := open(t)
			for _, key := range numbered("in/"+format, n, 1) {
				f.put(key, `"a"`)
			}
			all := f.many(format, n)
			f.rebuilds(junban.Workflow{}, all, n+1)
			assert.LessOrEqual(t, p.count(func() { f.rebuilds(junban.Workflow{}, all, 0) }), overhead)
			f.put(numbered("in/"+format, 1, 1)[0], `"A"`)
			assert.LessOrEqual(t, p.count(func() { f.rebuilds(junban.Workflow{}, all, 1) }), 3*overhead)
		})
	}

	t.Run("AKillAfterAnyChangeIsMadeGood", func(t *testing.T) { killAfterEachChange(t, p, open) })
	t.Run("APartAddedAfterAnyKillSurvives", func(t *testing.T) { partAddedAfterAnyKillSurvives(t, p, open) })
	t.Run("RivalsLeaveTrueRecords", func(t *testing.T) { rivalsLeaveTrueRecords(t, p, open) })
	t.Run("ARivalsLatePartIsNoStranger", func(t *testing.T) { latePartIsNoStranger(t, p, open(t)) })

	t.Run("ALostAnswerIsNoRival", func(t *testing.T) {
		f := open(t)
		var changes atomic.Int64
		p.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if isChange(r) && changes.Add(1)%2 == 1 {
				server.ServeHTTP(httptest.NewRecorder(), r)
				w.Header().Set("Retry-After-Ms", "1")
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			server.ServeHTTP(w, r)
		})
		f.rebuilds(junban.Workflow{}, writer(f.bucket, "content", pass, pass), 1)
		assert.True(t, f.exists(f.bucket.Object("out")))
		assert.Equal(t, []string{"out"}, f.keys())
	})

	// The rival comes after every check that the attempt could make.
	t.Run("OnlyTheConditionStopsALateWrite", func(t *testing.T) {
		f := open(t)
		for _, w := range []junban.Workflow{{}, forced} {
			var armed atomic.Bool
			rival := sync.OnceFunc(func() { _ = f.running(junban.Workflow{}, writer(f.rival(), t.TempDir(), pass, pass))(t.Context()) })
			p.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if isChange(r) && armed.Swap(false) {
					rival()
				}
				server.ServeHTTP(w, r)
			})
			f.fails(w, writer(f.bucket, "late", func(context.Context) error { armed.Store(true); return nil }, pass), "another process made it")
			assert.NotEqual(t, "late", f.get("out"))
			assert.True(t, f.exists(f.bucket.Object("out")))
		}
	})

	t.Run("AReaderOfFinishedObjectsIsNoError", func(t *testing.T) {
		f := open(t)
		f.put("out", "found")
		p.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if isChange(r) {
				w.WriteHeader(http.StatusForbidden)
			} else {
				server.ServeHTTP(w, r)
			}
		})
		f.rebuilds(junban.Workflow{}, writer(f.bucket, "content", pass, pass), 0)
	})
}
