package blobtarget

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// witnessName is an empty object in each scratch prefix. It is deleted
	// before the rest, so while it stands the scratch parts are all there.
	witnessName = "_junban-attempt"
	// maxCopyBytes is the most that S3 copies in one request.
	maxCopyBytes = 5 << 30
	cleanUpGrace = 10 * time.Second
)

var errOvertaken = errors.New("another process finished the same prefix meanwhile, and cleared this attempt's parts")

// Stage lends fill an empty scratch prefix, to write with [Prefix.Part] or to
// hand to an outside tool. If fill returns nil, the store copies those parts
// into p, all else under p is deleted, and the marker is written. If fill
// fails, p stays as it was.
func (p Prefix) Stage(ctx context.Context, fill func(scratch Prefix) error) error {
	if err := p.validate(); err != nil {
		return describe("write", p, err)
	}
	scratch := Prefix{p.bucket, p.Key() + scratchDir + rand.Text()}
	err := scratch.object(witnessName).Write(ctx, func(io.Writer) error { return nil })
	if err != nil {
		return err
	}
	if err = fill(scratch); err == nil {
		err = p.publish(ctx, scratch)
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpGrace)
		defer cancel()
		_ = scratch.deleteWhere(ctx, func(part) bool { return true }) // the next success clears what this leaves
	}
	return describe("write", p, err)
}

func (p Prefix) publish(ctx context.Context, scratch Prefix) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	parts, err := scratch.list(ctx)
	if err != nil {
		return err
	}
	if witness, err := p.bucket.attributes(ctx, scratch.object(witnessName).key); err != nil {
		return err
	} else if witness == nil {
		return errOvertaken
	}
	parts = slices.DeleteFunc(parts, func(part part) bool { return part.isBookkeeping() || part.name == witnessName })

	marker := p.object(markerName)
	if err := p.bucket.remove(ctx, marker.key); err != nil {
		return err
	}
	keep := map[string]bool{markerName + flagSuffix: true}
	for _, part := range parts {
		keep[part.name] = true
	}
	err = inParallel(ctx, parts, func(ctx context.Context, _ int, part part) error {
		return p.bucket.copy(ctx, p.Key()+part.name, scratch.Key()+part.name, part.size)
	})
	if err != nil {
		return err
	}
	if err := p.deleteWhere(ctx, func(part part) bool { return !keep[part.name] }); err != nil {
		return err
	}
	return marker.Write(ctx, func(w io.Writer) error {
		_, err := io.WriteString(w, markerFor(parts))
		return err
	})
}

// deleteWhere deletes the objects under p that doomed picks, witnesses first.
func (p Prefix) deleteWhere(ctx context.Context, doomed func(part) bool) error {
	parts, err := p.list(ctx)
	if err != nil {
		return err
	}
	var witnesses, others []string
	for _, part := range parts {
		switch key := p.Key() + part.name; {
		case !doomed(part) || strings.HasSuffix(key, "/"): // some stores refuse to delete a folder that is in use
		case path.Base(key) == witnessName:
			witnesses = append(witnesses, key)
		default:
			others = append(others, key)
		}
	}
	remove := func(ctx context.Context, _ int, key string) error { return p.bucket.remove(ctx, key) }
	if err := inParallel(ctx, witnesses, remove); err != nil {
		return err
	}
	return inParallel(ctx, others, remove)
}

// copy has the store copy an object where that is safe, and streams it otherwise.
// The S3 driver sends a space in the source as "+", which some stores take literally.
func (b *Bucket) copy(ctx context.Context, to, from string, size int64) error {
	if size <= maxCopyBytes && !strings.Contains(b.nameOf(from), " ") {
		return b.store.Copy(ctx, to, from, nil)
	}
	return b.upload(ctx, to, func(w io.Writer) error { return b.store.Download(ctx, from, w, nil) })
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
}
