//go:build e2e && azurite

package blobtarget_test

import (
	"context"
	"crypto/rand"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/junban/junban/kit/internal/testserver"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
)

// TestAzure needs azurite-blob, from the npm package azurite, on the PATH. ".ci/servers azure" sees to that.
func TestAzure(t *testing.T) {
	const account, key, wrongKey = "test", "cmlnaHQ=", "d3Jvbmc="
	direct := testserver.Azurite(t, account, key)
	open := func(t *testing.T, endpoint, name, key string, create bool) fixture {
		credential, err := container.NewSharedKeyCredential(account, key)
		require.NoError(t, err)
		client, err := container.NewClientWithSharedKeyCredential(endpoint+"/"+name, credential, nil)
		require.NoError(t, err)
		if create {
			_, err := client.Create(t.Context(), nil)
			require.NoError(t, err)
		}
		raw, err := azureblob.OpenBucket(t.Context(), client, nil)
		require.NoError(t, err)
		return wrap(t, raw)
	}
	newName := func() string { return strings.ToLower(rand.Text()) }
	open(t, direct, "denied", key, true)
	testStore(t, func(t *testing.T) fixture { return open(t, direct, newName(), key, true) }, open(t, direct, "denied", wrongKey, false).bucket)
	p := newProxy(t, direct)
	testService(t, p, func(t *testing.T) fixture { return open(t, p.url, newName(), key, true) })

	t.Run("MissingBucketIsAnError", func(t *testing.T) {
		_, err := open(t, direct, "misspelt", key, false).bucket.Object("a").Exists(t.Context())
		assert.ErrorContains(t, err, "cannot find the bucket")
	})

	t.Run("HierarchicalNamespace", func(t *testing.T) {
		name := newName()
		f := open(t, p.url, name, key, true)
		p.meddle(t, hierarchical(open(t, direct, name, key, false), "/"+account+"/"+name+"/"))
		directoriesAreNoObjects(f)
	})

	t.Run("AFailureWhileACopyIsPendingIsAnError", func(t *testing.T) {
		f := open(t, p.url, newName(), key, true)
		p.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			switch {
			case r.Header.Get("x-ms-copy-source") != "":
				w.Header().Set("x-ms-copy-status", "pending")
				w.WriteHeader(http.StatusAccepted)
			case r.Method == http.MethodHead && strings.HasSuffix(r.URL.Path, "/out/1"):
				w.WriteHeader(http.StatusForbidden)
			default:
				server.ServeHTTP(w, r)
			}
		})
		assert.ErrorContains(t, f.stage(succeed, "1"), "could not follow the copy")
	})

	t.Run("NamesTellAccountsApart", func(t *testing.T) {
		// With a key, the driver does not look for credentials elsewhere. Opening sends no request.
		t.Setenv("AZURE_STORAGE_ACCOUNT", account)
		t.Setenv("AZURE_STORAGE_KEY", key)
		emulator, err := url.Parse(direct)
		require.NoError(t, err)
		for settings, want := range map[string]string{
			"":                                 "azblob://lake@test/a",
			"?storage_account=other&prefix=p/": "azblob://lake@other/p/a",
			"?localemu=true&protocol=http&domain=" + emulator.Host: "azblob://lake@test/a",
		} {
			bucket, err := blobtarget.Open(t.Context(), "azblob://lake"+settings)
			require.NoError(t, err)
			assert.Equal(t, want, bucket.Object("a").String())
			require.NoError(t, bucket.Close())
		}
	})
}

// hierarchical plays what Azurite lacks: a write makes its directories, as empty blobs
// with no slash. One cannot be written over, nor deleted while it holds anything.
func hierarchical(behind fixture, root string) meddler {
	var mu sync.Mutex
	dirs := map[string]bool{}
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		key, _ := strings.CutPrefix(r.URL.Path, root)
		inside := func(other string) bool { return strings.HasPrefix(other, key+"/") }
		if dirs[key] && (r.Method == http.MethodPut || r.Method == http.MethodDelete && slices.ContainsFunc(behind.keys(), inside)) {
			w.WriteHeader(http.StatusConflict)
			return
		} else if r.Method == http.MethodDelete {
			delete(dirs, key)
		}
		for dir := path.Dir(key); r.Method == http.MethodPut && dir != "." && !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
			assert.NoError(behind, behind.raw.WriteAll(context.Background(), dir, nil, &blob.WriterOptions{Metadata: map[string]string{"hdi_isfolder": "true"}}))
		}
		server.ServeHTTP(w, r)
	}
}

func directoriesAreNoObjects(f fixture) {
	out := f.bucket.Prefix("out")
	for _, names := range [][]string{{"1", "deep/er/2"}, {"deep"}, {"deep/3"}} {
		f.run(forced, &junban.Func{Name: "stage", Target: out, Do: func(ctx context.Context) error {
			return out.Stage(ctx, func(scratch blobtarget.Prefix) error {
				for _, name := range names {
					require.NoError(f, write(ctx, scratch.Part(name), name))
				}
				return nil
			})
		}})
		parts, err := out.Parts(f.Context())
		require.NoError(f, err)
		assert.Len(f, parts, len(names))
	}
	assert.ElementsMatch(f, []string{"out", "out/_SUCCESS", "out/deep", "out/deep/3"}, f.keys(), "no scratch directory is left")

	assert.False(f, f.exists(f.bucket.Object("out")))
	_, err := f.bucket.Object("out").Open(f.Context())
	assert.ErrorIs(f, err, fs.ErrNotExist)
	assert.NotContains(f, existAll(f, f.bucket, append(numbered("out/deep/x%d", 20, 1), "out", "out/deep")), true)
}
