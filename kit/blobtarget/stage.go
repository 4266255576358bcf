package blobtarget

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// Two empty objects in each scratch prefix let processes notice each other.
const (
	// The witness is deleted before the rest, so while it stands the scratch
	// parts are all there, and no other process has cleared the prefix.
	witnessName = "_junban-attempt"
	// The notice is written before the first copy into place, and deleted after
	// the rest. While it stands, its writer may overwrite a part.
	noticeName = "_junban-publishing"
)

const (
	// maxCopyBytes is the most that S3 copies in one request.
	maxCopyBytes = 5 << 30
	cleanUpGrace = 10 * time.Second
)

var errMixed = errors.New("another process is publishing other parts to it at the same time; run again")

// Stage lends fill an empty scratch prefix, to write with [Prefix.Part] or to
// hand to an outside tool. If fill returns nil, the store copies those parts
// into p, all else under p is deleted, and the marker is written. If fill
// fails, p stays as it was.
//
// If two processes stage p at once, either may fail, and a mix of their parts is
// never finished.
func (p Prefix) Stage(ctx context.Context, fill func(scratch Prefix) error) error {
	if err := p.validate(); err != nil {
		return describe("write", p, err)
	}
	s := staging{place: p, scratch: Prefix{p.bucket, p.Key() + scratchDir + rand.Text()}}
	err := s.touch(ctx, witnessName)
	if err == nil {
		err = fill(s.scratch)
	}
	if err == nil {
		err = s.publish(ctx)
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpGrace)
		defer cancel()
		// A rival may have yet to see the notice. The next success clears what this leaves.
		_ = s.scratch.deleteWhere(ctx, func(part part) bool { return part.name != noticeName })
	}
	return describe("write", p, err)
}

// A staging is one call of [Prefix.Stage].
type staging struct{ place, scratch Prefix }

func (s staging) touch(ctx context.Context, name string) error {
	return s.place.bucket.upload(ctx, s.scratch.Key()+name, func(io.Writer) error { return nil })
}

func (s staging) publish(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	marker := s.place.object(markerName)
	if c := marker.ownClaim(ctx); c != nil {
		if err := c.mayPublish(ctx); err != nil {
			return err
		}
	}
	parts, err := s.scratch.listData(ctx)
	if err != nil {
		return err
	}
	keep := map[string]bool{markerName + flagSuffix: true}
	for _, part := range parts {
		keep[part.name] = true
	}
	digest, err := s.copyIntoPlace(ctx, parts, keep)
	if notFound(err) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("a part has gone, perhaps because %w: %v", errMixed, err) //nolint:errorlint // this is no "missing"
	} else if err != nil {
		return err
	}
	if err := s.place.deleteWhere(ctx, func(part part) bool { return !keep[part.name] }); err != nil {
		return err
	}
	return marker.write(ctx, writeNote(markerKind, digest))
}

// copyIntoPlace returns the digest of the copies, once it is sure that all are
// its own. A marker with that digest is void if any is overwritten later.
func (s staging) copyIntoPlace(ctx context.Context, parts []part, names map[string]bool) (string, error) {
	bucket := s.place.bucket
	rivalBefore, err := s.findRival(ctx)
	if err != nil {
		return "", err
	}
	if err := s.touch(ctx, noticeName); err != nil {
		return "", err
	}
	if err := bucket.remove(ctx, s.place.Key()+markerName); err != nil {
		return "", err
	}
	err = inParallel(ctx, parts, func(ctx context.Context, _ int, part part) error {
		return bucket.copy(ctx, s.place.Key()+part.name, s.scratch.Key()+part.name, part.size)
	})
	if err != nil {
		return "", err
	}

	copies, err := s.place.listData(ctx)
	if err != nil {
		return "", err
	}
	copies = slices.DeleteFunc(copies, func(part part) bool { return !names[part.name] })
	if !slices.EqualFunc(parts, copies, func(a, b part) bool { return a.name == b.name && a.size == b.size }) {
		return "", errMixed
	}
	digest, err := s.place.digest(ctx, copies)
	if err != nil {
		return "", err
	}
	rivalAfter, err := s.findRival(ctx)
	if err == nil && (rivalBefore || rivalAfter) {
		err = s.compare(ctx, parts, copies)
	}
	return digest, err
}

// findRival reports whether another process, live or dead, has begun to copy
// its parts into place. It fails if one has cleared this attempt's parts.
func (s staging) findRival(ctx context.Context) (bool, error) {
	all := Prefix{s.place.bucket, path.Dir(s.scratch.key)}
	entries, err := all.list(ctx)
	if err != nil {
		return false, err
	}
	// The witness is read second, so that no notice can have been deleted unseen.
	if witness, err := all.bucket.attributes(ctx, s.scratch.Key()+witnessName); witness == nil {
		return false, cmp.Or(err, errOvertaken)
	}
	return slices.ContainsFunc(entries, func(entry part) bool {
		return path.Base(entry.name) == noticeName && all.Key()+entry.name != s.scratch.Key()+noticeName
	}), nil
}

// compare makes sure that the copies hold the bytes of the parts. It downloads
// those whose checksums differ, as they may for equal bytes: a copy of a
// multipart upload gets a new one.
func (s staging) compare(ctx context.Context, parts, copies []part) error {
	return inParallel(ctx, parts, func(ctx context.Context, i int, part part) error {
		if part.checksum == copies[i].checksum {
			return nil
		}
		want, err := s.place.bucket.digest(ctx, s.scratch.Key()+part.name)
		if err != nil {
			return err
		}
		got, err := s.place.bucket.digest(ctx, s.place.Key()+part.name)
		if err == nil && got != want {
			return errMixed
		}
		return err
	})
}

// deleteWhere deletes the objects under p that doomed picks: witnesses first, and notices last.
func (p Prefix) deleteWhere(ctx context.Context, doomed func(part) bool) error {
	parts, err := p.list(ctx)
	if err != nil {
		return err
	}
	var witnesses, others, notices []string
	for _, part := range parts {
		switch key := p.Key() + part.name; {
		case !doomed(part) || strings.HasSuffix(key, "/"): // some stores refuse to delete a folder that is in use
		case path.Base(key) == witnessName:
			witnesses = append(witnesses, key)
		case path.Base(key) == noticeName:
			notices = append(notices, key)
		default:
			others = append(others, key)
		}
	}
	for _, keys := range [][]string{witnesses, others, notices} {
		err := inParallel(ctx, keys, func(ctx context.Context, _ int, key string) error { return p.bucket.remove(ctx, key) })
		if err != nil {
			return err
		}
	}
	return nil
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
