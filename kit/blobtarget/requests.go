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
	"path"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"golang.org/x/sync/errgroup"
)

const (
	parallelRequests = 16
	pageSize         = 1000    // the most that S3 and GCS return at once
	maxCopyBytes     = 5 << 30 // the most that S3 copies in one request
)

var errDriverChanged = errors.New("this version of gocloud.dev offers no way to set a write's condition; use the one that blobtarget's go.mod names")

// describe completes an entry with what only its service knows.
func (b *Bucket) describe(as asFunc, e *entry) *entry {
	if b.service != nil {
		b.service.describe(as, e)
	} else {
		e.version = fmt.Sprintf("%x %d %d", e.md5, e.size, e.modified.UnixNano())
	}
	return e
}

func (b *Bucket) prepare(as asFunc) error {
	if b.service != nil {
		b.service.prepare(as)
	}
	return nil
}

func quoted(etag string) string {
	if etag == "" || strings.HasSuffix(etag, `"`) {
		return etag
	}
	return `"` + etag + `"`
}

// stat returns nil for a key that is not there, or is a directory.
func (b *Bucket) stat(ctx context.Context, key string) (*entry, error) {
	attrs, err := withAttrs(b, func() (*blob.Attributes, error) { return b.store.Attributes(ctx, key) })
	if b.notFound(err) {
		return nil, b.confirmBucket(ctx, key)
	} else if err != nil {
		return nil, err
	}
	b.seen.Store(true)
	e := b.describe(attrs.As, &entry{md5: attrs.MD5, etag: attrs.ETag, size: attrs.Size, modified: attrs.ModTime})
	e.label = label{attrs.Metadata[tagKey], attrs.Metadata[replacedKey]}
	if e.isDir {
		return nil, nil
	} else if e.checksum() == "" {
		e.etag = quoted(e.version)
	}
	if err := b.refreshChecksum(ctx, key, e); err != nil {
		return nil, err
	}
	return e, nil
}

// open reads a key, finished or not. If it is not there, the error is [fs.ErrNotExist].
// The entry has no checksum, and no version unless the store is a known service.
func (b *Bucket) open(ctx context.Context, key string) (io.ReadCloser, *entry, error) {
	r, err := b.newReader(ctx, key)
	if b.notFound(err) {
		err = cmp.Or(b.confirmBucket(ctx, key), fs.ErrNotExist)
	}
	if err != nil {
		return nil, nil, err
	}
	e := &entry{size: r.Size(), modified: r.ModTime()}
	if b.service != nil {
		b.service.describe(r.As, e)
	}
	if e.isDir {
		r.Close()
		return nil, nil, fmt.Errorf("it is a directory: %w", fs.ErrNotExist)
	}
	return r, e, nil
}

// read returns a key's content, and a version that is no newer. That is "" if it is not there.
func (b *Bucket) read(ctx context.Context, key string) (content []byte, version string, err error) {
	var before *entry
	if b.service == nil {
		if before, err = b.stat(ctx, key); before == nil {
			return nil, "", err
		}
	}
	r, e, err := b.open(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	defer r.Close()
	content, err = io.ReadAll(r)
	return content, cmp.Or(e.version, versionOf(before)), err
}

// digest downloads a key, for when the store's checksums cannot settle a comparison.
func (b *Bucket) digest(ctx context.Context, key string) (string, error) {
	hash := sha256.New()
	err := b.store.Download(ctx, key, hash, nil)
	return string(hash.Sum(nil)), err
}

// listPages calls visit for what is under a prefix, and reports false if it gave up after most entries.
func (b *Bucket) listPages(ctx context.Context, options blob.ListOptions, most int, visit func(key string, e *entry)) (whole bool, err error) {
	options.BeforeList = b.prepare
	for token := blob.FirstPageToken; most > 0; most -= pageSize {
		page, next, err := b.store.ListPage(ctx, token, min(most, pageSize), &options)
		if err != nil {
			return false, err
		}
		b.seen.Store(true)
		for _, listed := range page {
			e := b.describe(listed.As, &entry{md5: listed.MD5, size: listed.Size, modified: listed.ModTime, isDir: listed.IsDir})
			if err := b.refreshChecksum(ctx, listed.Key, e); err != nil {
				return false, err
			}
			visit(listed.Key, e)
		}
		if token = next; len(token) == 0 {
			return true, nil
		}
	}
	return false, nil
}

// confirmBucket tells a missing key from a missing bucket, which a HEAD
// request does not. Being refused a listing shows that the bucket is there.
func (b *Bucket) confirmBucket(ctx context.Context, key string) error {
	if b.seen.Load() {
		return nil
	}
	dir, _ := path.Split(key)
	_, _, err := b.store.ListPage(ctx, blob.FirstPageToken, 1, &blob.ListOptions{Prefix: dir, Delimiter: "/"})
	if err != nil && !b.denied(err) {
		return fmt.Errorf("cannot find the bucket: %w", err)
	}
	b.seen.Store(true)
	return nil
}

// remove deletes a key, if it is there.
func (b *Bucket) remove(ctx context.Context, key string) error {
	if err := b.store.DeleteWithOptions(ctx, key, &blob.DeleteOptions{BeforeDelete: b.prepare}); err != nil && !b.notFound(err) {
		return err
	}
	return nil
}

// copy has the store copy an object where that is safe, and streams it otherwise.
// The S3 driver sends a space in the source as "+", which some stores take literally.
func (b *Bucket) copy(ctx context.Context, to, from string, size int64) (err error) {
	if size > maxCopyBytes || strings.Contains(b.nameOf(from), " ") {
		return b.upload(ctx, to, func(w io.Writer) error { return b.store.Download(ctx, from, w, nil) })
	}
	defer func() { // the Azure driver panics if a request fails while it waits for a copy
		if value := recover(); value != nil {
			err = cmp.Or(ctx.Err(), fmt.Errorf("the driver could not follow the copy to %s, and panicked: %v", to, value))
		}
	}()
	return b.store.Copy(ctx, to, from, &blob.CopyOptions{BeforeCopy: b.prepare})
}

func (b *Bucket) status(err error) int {
	if b.service == nil {
		return 0
	}
	return b.service.status(err)
}

// notFound is stricter than gcerrors.NotFound, which the GCS driver also gives
// for a denied request and the Azure driver for a failed DNS look-up.
func (b *Bucket) notFound(err error) bool {
	_, unresolved := errors.AsType[*net.DNSError](err)
	return gcerrors.Code(err) == gcerrors.NotFound && !b.denied(err) && !unresolved
}

func (b *Bucket) denied(err error) bool {
	return b.status(err) == http.StatusForbidden || gcerrors.Code(err) == gcerrors.PermissionDenied
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
}
