package blobtarget

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/junban/junban"
	"gocloud.dev/blob"
)

const (
	// Hadoop, Spark and Athena pass over names that begin with an underscore.
	markerName = "_SUCCESS"
	scratchDir = "_junban-scratch/"

	markerKind = "junban-prefix"
)

// A Prefix is a target of many parts, under a key that its task owns whole.
//
// It is finished only by its marker, an object named _SUCCESS. The marker that
// [Prefix.Stage] writes holds a digest of the parts' names and checksums, and
// counts only while they match. A marker from another tool, such as Spark, is trusted.
type Prefix struct {
	bucket *Bucket
	key    string
}

var (
	_ junban.Claimer       = Prefix{}
	_ junban.Fingerprinter = Prefix{}
)

// A part is an object under a prefix, named relative to it.
type part struct {
	name     string
	size     int64
	checksum string // its Fingerprint; empty if the listing did not give it
}

// Key returns the prefix within its bucket, with a slash at the end.
func (p Prefix) Key() string { return p.key + "/" }

// String returns the prefix's URL, with a slash at the end.
func (p Prefix) String() string { return p.bucket.nameOf(p.Key()) }

// Part returns the object under p that is named by joining elem with slashes.
func (p Prefix) Part(elem ...string) Object {
	return p.bucket.Object(append([]string{p.key}, elem...)...)
}

// Exists reports whether the prefix is finished.
func (p Prefix) Exists(ctx context.Context) (bool, error) {
	marker, err := p.readMarker(ctx)
	if err == nil && ours(marker) {
		_, err = p.partsMatching(ctx, marker)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, describe("check", p, err)
}

// Parts returns the parts in the order of their names, without the marker. If
// the prefix is not finished, the error is [fs.ErrNotExist].
func (p Prefix) Parts(ctx context.Context) ([]Object, error) {
	parts, err := p.finishedParts(ctx)
	if err != nil {
		return nil, describe("list", p, err)
	}
	objects := make([]Object, len(parts))
	for i, part := range parts {
		objects[i] = p.object(part.name)
	}
	return objects, nil
}

// Fingerprint returns a digest of the parts' names and the store's checksums.
func (p Prefix) Fingerprint(ctx context.Context) (string, error) {
	parts, err := p.finishedParts(ctx)
	if err != nil {
		return "", describe("fingerprint", p, err)
	}
	digest, err := p.digest(ctx, parts)
	return digest, describe("fingerprint", p, err)
}

// digest sums up the parts. It keeps in parts what it has to ask the store for.
func (p Prefix) digest(ctx context.Context, parts []part) (string, error) {
	err := inParallel(ctx, parts, func(ctx context.Context, i int, part part) (err error) {
		if part.checksum == "" {
			parts[i].checksum, err = p.object(part.name).Fingerprint(ctx)
		}
		return err
	})
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d %s %d %s\n", len(part.name), part.name, part.size, part.checksum)
	}
	return fmt.Sprintf("%d %x", len(parts), hash.Sum(nil)), err
}

// Claim implements [junban.Claimer], by claiming the marker.
func (p Prefix) Claim(ctx context.Context) (junban.Claim, error) {
	if err := p.validate(); err != nil {
		return nil, describe("claim", p, err)
	}
	return p.object(markerName).Claim(ctx)
}

func (p Prefix) validate() error { return Object(p).validate() }

// object is Part for a name from a listing, which must be used as it stands.
func (p Prefix) object(name string) Object { return Object{p.bucket, p.Key() + name} }

// markerOf returns the prefix that o would finish.
func (o Object) markerOf() (Prefix, bool) {
	return Prefix{o.bucket, path.Dir(o.key)}, path.Base(o.key) == markerName
}

// readMarker returns as much of the marker as one of ours would hold.
func (p Prefix) readMarker(ctx context.Context) (string, error) {
	if err := p.validate(); err != nil {
		return "", err
	}
	marker := p.object(markerName)
	if c := marker.ownClaim(ctx); c != nil {
		if made, err := c.made(ctx); err != nil {
			return "", err
		} else if !made {
			return "", fs.ErrNotExist
		}
	}
	return readNote(marker.open(ctx))
}

// ours reports whether Stage wrote the marker, even if it has been cut short.
func ours(marker string) bool {
	return strings.HasPrefix(marker, markerKind+" ") || marker != "" && strings.HasPrefix(markerKind, marker)
}

func (p Prefix) finishedParts(ctx context.Context) ([]part, error) {
	marker, err := p.readMarker(ctx)
	if err != nil {
		return nil, err
	}
	return p.partsMatching(ctx, marker)
}

func (p Prefix) partsMatching(ctx context.Context, marker string) ([]part, error) {
	recorded, err := parseNote(markerKind, marker)
	if err != nil {
		return nil, err
	}
	parts, err := p.listData(ctx)
	if err != nil || !ours(marker) {
		return parts, err
	}
	digest, err := p.digest(ctx, parts)
	if err == nil && digest != recorded {
		err = fmt.Errorf("its parts are not those that its marker records: %w", fs.ErrNotExist)
	}
	return parts, err
}

func (p Prefix) listData(ctx context.Context) ([]part, error) {
	parts, err := p.list(ctx)
	return slices.DeleteFunc(parts, part.isBookkeeping), err
}

// isBookkeeping is true of all but data. A name that is empty or ends in a
// slash is a folder's placeholder, as consoles and Hadoop make.
func (p part) isBookkeeping() bool {
	return p.name == markerName || p.name == "" || strings.HasSuffix(p.name, "/") ||
		strings.HasSuffix(p.name, flagSuffix) || strings.HasPrefix(p.name, scratchDir) ||
		p.name == witnessName || p.name == noticeName
}

// list returns all that is under p, in the order of the names.
func (p Prefix) list(ctx context.Context) ([]part, error) {
	var parts []part
	entries := p.bucket.store.List(&blob.ListOptions{Prefix: p.Key()})
	for {
		entry, err := entries.Next(ctx)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection, not the end
			slices.SortFunc(parts, func(a, b part) int { return strings.Compare(a.name, b.name) })
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		parts = append(parts, part{strings.TrimPrefix(entry.Key, p.Key()), entry.Size, md5Fingerprint(entry.MD5)})
	}
}
