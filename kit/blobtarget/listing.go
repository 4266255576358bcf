package blobtarget

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"
)

const (
	minKeysToList   = 16  // S3 prices a listing as 12.5 HEADs
	minKeysPerShard = 150 // on average, when a long listing is split to run in parallel
	entriesPerKey   = 8   // a listing is given up after this many entries for each key asked about
	listingRounds   = 3   // and is then tried on narrower prefixes, this many times in all
)

// listable reports whether a listing gives the key back as it is. Drivers
// escape awkward characters as __0xNN__, and unescape what merely looks so.
func (o Object) listable() bool {
	return !strings.Contains(o.key, "__0x") && !strings.ContainsFunc(o.key, unicode.IsControl)
}

// findByListing answers for those keys that listing can settle cheaply, with nil for one
// that is missing. The first release's flags come with them, since they add only a suffix.
func (b *Bucket) findByListing(ctx context.Context, keys []string) map[string]*entry {
	slices.Sort(keys)
	answers := make(map[string]*entry, len(keys))
	groups := shard(slices.Compact(keys))
	for range listingRounds {
		groups = slices.DeleteFunc(groups, func(keys []string) bool { return len(keys) < minKeysToList })
		listings := make([]map[string]*entry, len(groups))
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
				if answers[key] = present[key]; present[key+flagSuffix] != nil {
					answers[key+flagSuffix] = present[key+flagSuffix]
				}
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
func (b *Bucket) listAround(ctx context.Context, keys []string) (map[string]*entry, error) {
	options := blob.ListOptions{Prefix: commonPrefix(keys)}
	if !slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(key[len(options.Prefix):], "/") }) {
		options.Delimiter = "/"
	}
	present := make(map[string]*entry, len(keys))
	whole, err := b.listPages(ctx, options, entriesPerKey*len(keys), func(key string, e *entry) {
		if !e.isDir {
			present[key] = e
		}
	})
	if !whole {
		return nil, err
	}
	return present, nil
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
