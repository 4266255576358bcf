//go:build e2e && azurite

package blobtarget_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/junban/junban/kit/internal/testserver"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob/azureblob"
)

// TestAzure needs azurite-blob, from the npm package azurite, on the PATH:
//
//	go test -tags e2e,azurite -run Azure
func TestAzure(t *testing.T) {
	const account, key, wrongKey = "test", "cmlnaHQ=", "d3Jvbmc="
	url := testserver.Azurite(t, account, key)
	open := func(t *testing.T, name, key string, create bool) fixture {
		credential, err := container.NewSharedKeyCredential(account, key)
		require.NoError(t, err)
		client, err := container.NewClientWithSharedKeyCredential(url+"/"+name, credential, nil)
		require.NoError(t, err)
		if create {
			_, err := client.Create(t.Context(), nil)
			require.NoError(t, err)
		}
		raw, err := azureblob.OpenBucket(t.Context(), client, nil)
		require.NoError(t, err)
		return wrap(t, raw)
	}
	open(t, "denied", key, true)
	testStore(t, func(t *testing.T) fixture { return open(t, strings.ToLower(rand.Text()), key, true) }, open(t, "denied", wrongKey, false).bucket)

	t.Run("MissingBucketIsAnError", func(t *testing.T) {
		_, err := open(t, "misspelt", key, false).bucket.Object("a").Exists(t.Context())
		assert.ErrorContains(t, err, "cannot find the bucket")
	})
}
