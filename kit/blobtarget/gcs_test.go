//go:build e2e && !junban_nogcs

package blobtarget_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/storage"
	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob/gcsblob"
	"google.golang.org/api/option"
)

// TestGCS builds its clients by hand: opening a gs:// URL would ask Google's metadata server who we are.
func TestGCS(t *testing.T) {
	server, err := fakestorage.NewServerWithOptions(fakestorage.Options{Scheme: "http", Host: "127.0.0.1"})
	require.NoError(t, err)
	defer server.Stop()
	forbidding := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": {"code": 403, "message": "denied"}}`, http.StatusForbidden)
	}))
	defer forbidding.Close()
	// Should a library look for that server all the same, it stays on loopback.
	t.Setenv("GCE_METADATA_HOST", forbidding.Listener.Addr().String())

	open := func(t *testing.T, endpoint, name string) fixture {
		client, err := storage.NewClient(t.Context(),
			option.WithEndpoint(endpoint+"/storage/v1/"), option.WithHTTPClient(&http.Client{}), storage.WithJSONReads(),
			option.WithTelemetryDisabled(), storage.WithDisabledClientMetrics())
		require.NoError(t, err)
		raw, err := gcsblob.OpenBucket(t.Context(), nil, name, &gcsblob.Options{Client: client})
		require.NoError(t, err)
		return wrap(t, raw)
	}
	newBucket := func(t *testing.T, endpoint string) fixture {
		name := strings.ToLower(rand.Text())
		server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: name})
		return open(t, endpoint, name)
	}
	testStore(t, func(t *testing.T) fixture { return newBucket(t, server.URL()) }, open(t, forbidding.URL, "denied").bucket)
	p := newProxy(t, server.URL())
	testService(t, p, func(t *testing.T) fixture { return newBucket(t, p.url) })

	t.Run("EveryKindOfChangeOutlastsAnErrorAndTheLimitOnAName", func(t *testing.T) {
		f := newBucket(t, p.url)
		p.meddle(t, strictGCS())
		staging := &junban.Func{Name: "prefix", Target: f.bucket.Prefix("parts"), Do: func(ctx context.Context) error {
			return f.bucket.Prefix("parts").Stage(ctx, func(scratch blobtarget.Prefix) error { return write(ctx, scratch.Part("1"), "rows") })
		}}
		f.run(junban.Workflow{Concurrency: 2}, writer(f.bucket, "content", pass, pass), staging)
		assert.ElementsMatch(t, []string{"out", "parts/1", "parts/_SUCCESS"}, f.keys())
	})

	t.Run("MissingBucketIsAnError", func(t *testing.T) {
		_, err := open(t, server.URL(), "misspelt").bucket.Object("a").Exists(t.Context())
		assert.ErrorContains(t, err, "cannot find the bucket")
	})
}

// strictGCS fails the first change of each kind to a name, and allows one change a second to it.
func strictGCS() meddler {
	var mu sync.Mutex
	tried, changed := map[string]bool{}, map[string]time.Time{}
	refusal := func(r *http.Request) int {
		mu.Lock()
		defer mu.Unlock()
		name := r.URL.Query().Get("name")
		if at := strings.LastIndex(r.URL.Path, "/o/"); at >= 0 {
			name = r.URL.Path[at+len("/o/"):]
		}
		if !tried[r.Method+name] {
			tried[r.Method+name] = true
			return http.StatusServiceUnavailable
		} else if time.Since(changed[name]) < time.Second {
			return http.StatusTooManyRequests
		}
		changed[name] = time.Now()
		return 0
	}
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isChange(r) {
			if status := refusal(r); status != 0 {
				w.WriteHeader(status)
				return
			}
		}
		server.ServeHTTP(w, r)
	}
}
