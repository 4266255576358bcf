// Package blobtarget keeps the outputs of tasks in object storage: S3, Google
// Cloud Storage, Azure Blob Storage, or any other driver of gocloud.dev/blob.
// The program imports the driver it needs:
//
//	import _ "gocloud.dev/blob/s3blob"
//
// An [Object] is one file. A [Prefix] is many parts that are finished together.
package blobtarget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"gocloud.dev/blob"
)

// conditionsParameter is the part of a bucket's URL that is not for its driver.
const conditionsParameter = "conditional_writes"

// A Bucket makes targets in one bucket. It is safe for concurrent use. A task
// holds it in a field tagged `junban:"-"`.
type Bucket struct {
	store       *blob.Bucket
	root        string  // what comes before a key in a target's name
	service     service // nil for any but the three clouds
	files       bool    // it is a directory, whose files anyone may edit
	conditional bool    // the store itself checks the condition of a write

	seen    atomic.Bool // the bucket itself is known to exist
	claims  sync.Map    // a state's key to *claim, for the attempts running in this process
	indexes sync.Map    // a state's key to *index, for the runs in this process
}

// Open opens the bucket at a gocloud.dev URL, such as
// "s3://my-bucket?region=eu-west-1". Of the query, only the "prefix" parameter
// appears in the names of targets. Those in Azure name the storage account too,
// as "azblob://CONTAINER@ACCOUNT/KEY".
//
// For a store with S3's interface but not its conditional writes, add
// "conditional_writes=false". Each condition is then checked by a request of its own.
func Open(ctx context.Context, bucketURL string) (*Bucket, error) {
	u, err := url.Parse(bucketURL)
	if err != nil {
		// The URL is left out, as it may hold a secret.
		return nil, fmt.Errorf("blobtarget: the bucket's URL is not valid: %w", errors.Unwrap(err))
	}
	if mux := blob.DefaultURLMux(); !mux.ValidBucketScheme(u.Scheme) {
		return nil, fmt.Errorf(`blobtarget: no driver for the scheme %q (imported: %v): give a URL such as s3://BUCKET, and import its driver, as in import _ "gocloud.dev/blob/s3blob"`,
			u.Scheme, mux.BucketSchemes())
	}
	name := u.Scheme + "://" + u.Host + strings.TrimSuffix(u.Path, "/")
	if u.Host != "" && strings.Trim(u.Path, "/") != "" && u.Scheme != "file" {
		// The cloud drivers ignore the path, and would write to the top of the bucket.
		return nil, fmt.Errorf("blobtarget: %s: a bucket's URL has no path: write %s://%s?prefix=%s/",
			name, u.Scheme, u.Host, strings.Trim(u.Path, "/"))
	}
	query := u.Query()
	conditional, err := strconv.ParseBool(cmp.Or(query.Get(conditionsParameter), "true"))
	if err != nil {
		return nil, fmt.Errorf("blobtarget: %s: %s must be true or false", name, conditionsParameter)
	} else if query.Has(conditionsParameter) {
		query.Del(conditionsParameter)
		bucketURL, _, _ = strings.Cut(bucketURL, "?")
		bucketURL += "?" + query.Encode()
	}
	store, err := blob.OpenBucket(ctx, bucketURL)
	if err != nil {
		return nil, fmt.Errorf("blobtarget: %w", err)
	}
	b := New(store, name)
	if azure, ok := b.service.(azureService); ok {
		name += "@" + azure.account()
	}
	if b.service == nil && u.Scheme == "gs" {
		return nil, errors.Join(fmt.Errorf("blobtarget: %s: this program was built with the tag junban_nogcs", name), store.Close())
	}
	b.root, b.conditional = name+"/"+query.Get("prefix"), b.conditional && conditional
	return b, nil
}

// New wraps a bucket that is already open. The name, such as "gs://my-bucket",
// begins the name of each target, so it must be the same in every process and
// differ between buckets.
func New(store *blob.Bucket, name string) *Bucket {
	s := serviceOf(store)
	return &Bucket{store: store, root: strings.TrimSuffix(name, "/") + "/", service: s, files: isFiles(store), conditional: s != nil}
}

// Close closes the underlying bucket.
func (b *Bucket) Close() error { return b.store.Close() }

// Object returns the target for the key made by joining elem with slashes.
func (b *Bucket) Object(elem ...string) Object { return Object{b, joinKey(elem)} }

// Prefix returns the target for all that is under the key made by joining elem
// with slashes.
func (b *Bucket) Prefix(elem ...string) Prefix { return Prefix{b, joinKey(elem)} }

// joinKey gives each place one spelling, so that the engine sees conflicts.
func joinKey(elem []string) string {
	key := path.Clean(strings.TrimLeft(strings.Join(elem, "/"), "/"))
	if key == "." {
		return ""
	}
	return key
}

func (b *Bucket) nameOf(key string) string {
	if b == nil {
		return "(no bucket)/" + key
	}
	return b.root + key
}
