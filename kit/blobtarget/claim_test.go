package blobtarget_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/junban/junban/kit/blobtarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"
)

// A freezingStore is an empty bucket that stops answering once frozen.
type freezingStore struct {
	countingStore
	frozen bool
}

func (s *freezingStore) Attributes(ctx context.Context, _ string) (*driver.Attributes, error) {
	if s.frozen {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return nil, errTest
}

func (s *freezingStore) ErrorCode(err error) gcerrors.ErrorCode {
	if s.frozen {
		return gcerrors.Unknown
	}
	return s.countingStore.ErrorCode(err)
}

func TestCommitGivesUpOnASilentStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(freezingStore)
		claim, err := blobtarget.New(blob.NewBucket(store), "test://").Object("out").Claim(t.Context())
		require.NoError(t, err)
		defer claim.Release()
		store.frozen = true
		assert.ErrorIs(t, claim.Commit(t.Context()), context.DeadlineExceeded)
	})
}
