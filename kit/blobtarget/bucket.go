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
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"
)

// A Bucket makes targets in one bucket. It is safe for concurrent use. A task
// holds it in a field tagged `junban:"-"`.
type Bucket struct {
	store *blob.Bucket
	root  string // what comes before a key in a target's name
	isS3  bool   // the driver is known to be s3blob

	seen   atomic.Bool // the bucket itself is known to exist
	claims sync.Map    // key to *claim, for the attempts running in this process
}

// Open opens the bucket at a gocloud.dev URL, such as
// "s3://my-bucket?region=eu-west-1". Of the query, only the "prefix" parameter
// appears in the names of targets.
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
	store, err := blob.OpenBucket(ctx, bucketURL)
	if err != nil {
		return nil, fmt.Errorf("blobtarget: %w", err)
	}
	return &Bucket{store: store, root: name + "/" + u.Query().Get("prefix"), isS3: u.Scheme == "s3"}, nil
}

// New wraps a bucket that is already open. The name, such as "gs://my-bucket",
// begins the name of each target, so it must be the same in every process and
// differ between buckets.
func New(store *blob.Bucket, name string) *Bucket {
	return &Bucket{store: store, root: strings.TrimSuffix(name, "/") + "/"}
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

// attributes returns nil for a key that is not there.
func (b *Bucket) attributes(ctx context.Context, key string) (*blob.Attributes, error) {
	attrs, err := b.store.Attributes(ctx, key)
	switch {
	case err == nil:
		b.seen.Store(true)
		return attrs, nil
	case notFound(err):
		return nil, b.confirmBucket(ctx, key)
	}
	return nil, err
}

// open reads a key, flag or no flag. If it is not there, the error is [fs.ErrNotExist].
func (b *Bucket) open(ctx context.Context, key string) (io.ReadCloser, error) {
	r, err := b.store.NewReader(ctx, key, nil)
	if notFound(err) {
		err = cmp.Or(b.confirmBucket(ctx, key), fs.ErrNotExist)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// digest downloads a key, for when the store's checksums cannot settle a comparison.
func (b *Bucket) digest(ctx context.Context, key string) (string, error) {
	hash := sha256.New()
	err := b.store.Download(ctx, key, hash, nil)
	return string(hash.Sum(nil)), err
}

// confirmBucket tells a missing key from a missing bucket, which a HEAD
// request does not. Being refused a listing shows that the bucket is there.
func (b *Bucket) confirmBucket(ctx context.Context, key string) error {
	if b.seen.Load() {
		return nil
	}
	dir, _ := path.Split(key)
	_, _, err := b.store.ListPage(ctx, blob.FirstPageToken, 1, &blob.ListOptions{Prefix: dir, Delimiter: "/"})
	if err != nil && !denied(err) {
		return fmt.Errorf("cannot find the bucket: %w", err)
	}
	b.seen.Store(true)
	return nil
}

// remove deletes a key, if it is there.
func (b *Bucket) remove(ctx context.Context, key string) error {
	if err := b.store.Delete(ctx, key); err != nil && !notFound(err) {
		return err
	}
	return nil
}

// notFound is stricter than gcerrors.NotFound, which the GCS driver also gives
// for a denied request and the Azure driver for a failed DNS look-up.
func notFound(err error) bool {
	_, unresolved := errors.AsType[*net.DNSError](err)
	return gcerrors.Code(err) == gcerrors.NotFound && !denied(err) && !unresolved
}

func denied(err error) bool {
	google, ok := errors.AsType[*googleapi.Error](err)
	return ok && google.Code == http.StatusForbidden || gcerrors.Code(err) == gcerrors.PermissionDenied
}
