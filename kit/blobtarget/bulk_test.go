package blobtarget_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"
)

// A countingStore is a read-only driver that counts requests. It lists in the
// order of its keys, which need not be sorted.
type countingStore struct {
	driver.Bucket
	keys                  []string
	listErr               error
	heads, pages, entries atomic.Int64
}

func (*countingStore) As(any) bool { return false }

func (s *countingStore) Attributes(_ context.Context, key string) (*driver.Attributes, error) {
	if s.heads.Add(1); slices.Contains(s.keys, key) {
		return &driver.Attributes{}, nil
	}
	return nil, errTest
}

func (s *countingStore) ErrorCode(err error) gcerrors.ErrorCode {
	if err == s.listErr { //nolint:errorlint // the driver's own error
		return gcerrors.PermissionDenied
	}
	return gcerrors.NotFound
}

func (s *countingStore) ListPaged(_ context.Context, o *driver.ListOptions) (*driver.ListPage, error) {
	var all []*driver.ListObject
	for _, key := range s.keys {
		if rest, ok := strings.CutPrefix(key, o.Prefix); ok && (o.Delimiter == "" || !strings.Contains(rest, o.Delimiter)) {
			all = append(all, &driver.ListObject{Key: key})
		}
	}
	start, _ := strconv.Atoi(string(o.PageToken))
	end := min(start+o.PageSize, len(all))
	page := &driver.ListPage{Objects: all[start:end]}
	if end < len(all) {
		page.NextPageToken = []byte(strconv.Itoa(end))
	}
	s.pages.Add(1)
	s.entries.Add(int64(end - start))
	return page, s.listErr
}

func (s *countingStore) check(t *testing.T, keys []string) {
	t.Helper()
	found := existAll(t, blobtarget.New(blob.NewBucket(s), "test://"), keys)
	for i, key := range keys {
		require.Equal(t, slices.Contains(s.keys, key) && !slices.Contains(s.keys, key+".junban-owed"), found[i], key)
	}
}

func existAll(t testing.TB, bucket *blobtarget.Bucket, keys []string) []bool {
	targets := make([]junban.Target, len(keys))
	for i, key := range keys {
		targets[i] = bucket.Object(key)
	}
	found, err := bucket.Object("any").ExistAll(t.Context(), targets)
	require.NoError(t, err)
	return found
}

func numbered(format string, n, step int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf(format, i*step)
	}
	return keys
}

func TestManyKeysAreCheckedByListing(t *testing.T) {
	for _, format := range []string{"out/%05d", "out/day=%d/part"} {
		store := &countingStore{keys: append(numbered(format, 1500, 1), numbered("other/%d", 500, 1)...)}
		store.check(t, numbered(format, 2000, 1))
		assert.LessOrEqual(t, store.pages.Load()+store.heads.Load(), int64(2*2000/100))
	}
}

func TestFewKeysDoNotListAHugePrefix(t *testing.T) {
	for asked, most := range map[int]int64{5: 0, 50: 48 * 50} {
		store := &countingStore{keys: numbered("out/%05d", 50_000, 1)}
		store.check(t, numbered("out/%05d", asked, 997))
		assert.LessOrEqual(t, store.entries.Load(), most)
	}
}

func TestClustersInAHugeBucketAreListedApart(t *testing.T) {
	asked := append(numbered("a/%d", 100, 1), numbered("z/%d", 100, 1)...)
	store := &countingStore{keys: append(numbered("m/%d", 20_000, 1), asked...)}
	store.check(t, asked)
	assert.Zero(t, store.heads.Load())
}

func TestDeniedListingFallsBackToSingleChecks(t *testing.T) {
	store := &countingStore{keys: numbered("out/%d", 50, 2), listErr: fmt.Errorf("denied")}
	store.check(t, numbered("out/%d", 100, 1))
}

func FuzzBulkCheck(f *testing.F) {
	for seed := range uint64(50) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		randomKeys := func(most int, suffixes ...string) (keys []string) {
			for range random.IntN(most) {
				key := ""
				for range 1 + random.IntN(5) {
					key += []string{"a", "b/c", "é", "è", "-"}[random.IntN(5)]
				}
				keys = append(keys, key+suffixes[random.IntN(len(suffixes))])
			}
			return keys
		}
		store := &countingStore{keys: randomKeys(1500, "", "", ".junban-owed")}
		asked := randomKeys([]int{150, 4000}[seed%10/9], "")
		store.check(t, asked)
		assert.LessOrEqual(t, store.entries.Load(), int64(48*len(asked)+16))
	})
}

func listingAgreesOnAwkwardKeys(f fixture) {
	keys := append(numbered("k/%d", 20, 1), "k/a b", "k/a+b", "k/100%", "k/順番", "k/__0x41__", "k/a\x01b", "k/a../b", "k/a&<b")
	for _, key := range keys {
		f.put(key, "content")
	}
	f.put("k/0.junban-owed", "")
	keys = append(keys, "k/A", "k/missing")
	for i, found := range existAll(f, f.bucket, keys) {
		assert.Equal(f, i > 0 && i < len(keys)-2, found, keys[i])
	}
}
