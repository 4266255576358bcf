package blobtarget

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// Revision implements [junban.Revisioner], by the object's generation or ETag and its modification
// time. In S3 it waits for up to a second if the object has just been written, and not by a task.
func (o Object) Revision(ctx context.Context) (string, error) {
	if err := o.validate(); err != nil {
		return "", describe("check", o, err)
	}
	e, err := o.bucket.stat(ctx, o.key)
	if e == nil {
		return "", describe("check", o, err)
	} else if e.tag == "" { // otherwise the next write has another tag, or none
		err = awaitNextSecond(ctx, e)
	}
	return o.bucket.revision(e), describe("check", o, err)
}

// revision uses only what both stat and open tell.
func (b *Bucket) revision(e *entry) string {
	switch {
	case b.service == nil:
		return fmt.Sprint(e.size, e.modified.UnixNano())
	case b.isS3():
		return e.stamp() + " " + e.tag
	}
	return e.version
}

// awaitNextSecond returns once a write would get a later time than e's. S3's
// times are in whole seconds, and the same bytes get the same ETag again.
func awaitNextSecond(ctx context.Context, e *entry) error {
	if e == nil || e.answered.IsZero() || e.answered.After(e.modified) {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Second):
		return nil
	}
}

// Revision implements [junban.Revisioner], by one listing of the parts and
// the marker. In S3 it waits for up to a second if a part has just been written.
func (p Prefix) Revision(ctx context.Context) (string, error) {
	if err := p.validate(); err != nil {
		return "", describe("check", p, err)
	}
	parts, err := p.list(ctx)
	revision := revisionOf(parts)
	if parts = slices.DeleteFunc(parts, part.isBookkeeping); len(parts) > 0 && err == nil && p.bucket.isS3() {
		var e *entry
		newest := slices.MaxFunc(parts, func(a, b part) int { return a.modified.Compare(b.modified) })
		if e, err = p.bucket.stat(ctx, p.Key()+newest.name); err == nil {
			err = awaitNextSecond(ctx, e)
		}
	}
	return revision, describe("check", p, err)
}

// revisionOf takes all that is under a prefix.
func revisionOf(parts []part) string {
	hash, empty := sha256.New(), true
	for _, part := range parts {
		if !part.isBookkeeping() || part.name == markerName {
			fmt.Fprintln(hash, part.line(), part.version, part.modified.UnixNano())
			empty = false
		}
	}
	if empty {
		return ""
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
