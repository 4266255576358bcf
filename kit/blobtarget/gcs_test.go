//go:build e2e

package blobtarget_test

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"cloud.google.com/go/storage"
	"github.com/fsouza/fake-gcs-server/fakestorage"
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
	testStore(t, func(t *testing.T) fixture {
		name := strings.ToLower(rand.Text())
		server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: name})
		return open(t, server.URL(), name)
	}, open(t, forbidding.URL, "denied").bucket)

	t.Run("MissingBucketIsAnError", func(t *testing.T) {
		_, err := open(t, server.URL(), "misspelt").bucket.Object("a").Exists(t.Context())
		assert.ErrorContains(t, err, "cannot find the bucket")
	})
}
