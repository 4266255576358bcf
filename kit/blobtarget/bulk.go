package blobtarget

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/junban/junban"
	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"
)

const (
	parallelRequests = 16
	pageSize         = 1000 // the most that S3 and GCS return at once
	minKeysToList    = 16   // S3 prices a listing as 12.5 HEADs
	minKeysPerShard  = 50   // on average, when a long listing is split to run in parallel
	entriesPerKey    = 8    // a listing is given up after this many entries for each key asked about
	listingRounds    = 3    // and is then tried on narrower prefixes, this many times in all
)

// BulkKey implements [junban.BulkChecker].
func (o Object) BulkKey() any { return o.bucket }

// ExistAll implements [junban.BulkChecker]. Keys that are many and close
// together are checked by listing, and the rest one by one. It reads at most 24
// entries for each key asked about, however large the bucket.
func (o Object) ExistAll(ctx context.Context, targets []junban.Target) ([]bool, error) {
	var keys []string
	for _, t := range targets {
		if object, ok := t.(Object); ok && object.bucket == o.bucket && object.listable() && object.ownClaim(ctx) == nil {
			keys = append(keys, object.key)
		}
	}
	listed := o.bucket.checkByListing(ctx, keys)

	found := make([]bool, len(targets))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, t := range targets {
		if object, ok := t.(Object); ok && object.bucket == o.bucket {
			if found[i], ok = listed[object.key]; ok {
				continue
			}
		}
		group.Go(func() (err error) {
			found[i], err = t.Exists(ctx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return found, nil
}

// listable reports whether a listing gives the key back as it is. Drivers
// escape awkward characters as __0xNN__, and unescape what merely looks so.
func (o Object) listable() bool {
	return o.validate() == nil && !strings.Contains(o.key, "__0x") && !strings.ContainsFunc(o.key, unicode.IsControl)
}

// checkByListing answers for those keys that listing can settle cheaply.
func (b *Bucket) checkByListing(ctx context.Context, keys []string) map[string]bool {
	slices.Sort(keys)
	answers := make(map[string]bool, len(keys))
	groups := shard(slices.Compact(keys))
	for range listingRounds {
		groups = slices.DeleteFunc(groups, func(keys []string) bool { return len(keys) < minKeysToList })
		listings := make([]map[string]bool, len(groups))
		var requests errgroup.Group
		requests.SetLimit(parallelRequests)
		for i, keys := range groups {
			requests.Go(func() (err error) {
				listings[i], err = b.listAround(ctx, keys)
				return err
			})
		}
		// A listing may be refused where HEAD is not. If the store is at
		// fault, the checks that follow will say so.
		refused := requests.Wait() != nil

		var narrower [][]string
		for i, present := range listings {
			if present == nil {
				narrower = append(narrower, splitKeys(groups[i])...)
				continue
			}
			for _, key := range groups[i] {
				answers[key] = present[key] && !present[key+flagSuffix]
			}
		}
		if refused {
			break
		}
		groups = narrower
	}
	return answers
}

// shard splits sorted keys that fill more than a page, because the pages of one
// listing can only be fetched in turn. It stops short of making many small groups.
func shard(keys []string) (groups [][]string) {
	if len(keys) <= pageSize {
		return [][]string{keys}
	}
	parts, requests := splitKeys(keys), 0
	for _, part := range parts {
		if requests++; len(part) < minKeysToList {
			requests += len(part) // they would be checked one by one
		}
	}
	if requests > len(keys)/minKeysPerShard {
		return [][]string{keys}
	}
	for _, part := range parts {
		groups = append(groups, shard(part)...)
	}
	return groups
}

// listAround lists the common prefix of the sorted keys, or returns nil if too
// much is under it. Only a listing that ends proves anything: S3's directory
// buckets, and some other stores, do not list in the order of the keys.
func (b *Bucket) listAround(ctx context.Context, keys []string) (map[string]bool, error) {
	options := &blob.ListOptions{Prefix: commonPrefix(keys)}
	if !slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(key[len(options.Prefix):], "/") }) {
		options.Delimiter = "/"
	}
	present := make(map[string]bool, len(keys))
	token := blob.FirstPageToken
	for allowance := entriesPerKey * len(keys); allowance > 0; allowance -= pageSize {
		page, next, err := b.store.ListPage(ctx, token, min(allowance, pageSize), options)
		if err != nil {
			return nil, err
		}
		b.seen.Store(true)
		for _, entry := range page {
			present[entry.Key] = !entry.IsDir
		}
		if token = next; len(token) == 0 {
			return present, nil
		}
	}
	return nil, nil
}

// commonPrefix returns the longest run of whole characters that begins all the sorted keys.
func commonPrefix(keys []string) string {
	first, last := keys[0], keys[len(keys)-1]
	for i, r := range first {
		if other, size := utf8.DecodeRuneInString(last[i:]); size == 0 || other != r {
			return first[:i]
		}
	}
	return first
}

// splitKeys groups the sorted keys by the character after their common prefix.
func splitKeys(keys []string) [][]string {
	shared := len(commonPrefix(keys))
	next := func(key string) string {
		_, size := utf8.DecodeRuneInString(key[shared:])
		return key[shared : shared+size]
	}
	var groups [][]string
	start := 0
	for i, key := range keys {
		if next(key) != next(keys[start]) {
			groups = append(groups, keys[start:i])
			start = i
		}
	}
	return append(groups, keys[start:])
}
