package blobtarget

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/junban/junban"
	"gocloud.dev/blob"
)

const (
	// Hadoop, Spark and Athena pass over names that begin with an underscore.
	markerName = "_SUCCESS"
	scratchDir = "_junban-scratch/"

	// Junban's marker is one line: "junban-prefix FORMAT PARTS SHA256".
	markerKind     = "junban-prefix"
	markerFormat   = 1
	maxMarkerBytes = 256
)

// A Prefix is a target of many parts, under a key that its task owns whole.
//
// It is finished only by its marker, an object named _SUCCESS. The marker that
// [Prefix.Stage] writes holds a digest of the parts' names and checksums, and
// counts only while they match. A marker from another tool, such as Spark, is trusted.
// A small object beside the prefix, .NAME.junban-prefix, is as for an [Object].
type Prefix struct {
	bucket *Bucket
	key    string
}

var (
	_ junban.Snapshotter = Prefix{}
	_ junban.Keeper      = Prefix{}
	_ junban.Revisioner  = Prefix{}
)

// A part is an object under a prefix, named relative to it.
type part struct {
	name     string
	size     int64
	checksum string // its Fingerprint; empty if the listing did not give it
	isDir    bool
	modified time.Time
	version  string
}

func (p part) line() string {
	return fmt.Sprintf("%d %s %d %s\n", len(p.name), p.name, p.size, p.checksum)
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
	marker, err := p.finishedMarker(ctx)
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
		fmt.Fprint(hash, part.line())
	}
	return fmt.Sprintf("%d %x", len(parts), hash.Sum(nil)), err
}

// Claim implements [junban.Claimer].
func (p Prefix) Claim(ctx context.Context) (junban.Claim, error) {
	if err := p.validate(); err != nil {
		return nil, describe("claim", p, err)
	}
	return p.place().claim(ctx, p, &prefixKind{prefix: p}, (*claim).lookLocked)
}

// Record implements [junban.Recorder].
func (p Prefix) Record(ctx context.Context) (record []byte, err error) {
	if err = p.validate(); err == nil {
		record, err = p.place().record(ctx, p.ownClaim(ctx))
	}
	return record, describe("read the record of", p, err)
}

// SwapRecord implements [junban.Recorder].
func (p Prefix) SwapRecord(ctx context.Context, old, record []byte) (swapped bool, err error) {
	if err = p.validate(); err == nil {
		swapped, err = p.place().swapRecord(ctx, p.ownClaim(ctx), old, record)
	}
	return swapped, describe("record", p, err)
}

func (p Prefix) place() place {
	return place{p.bucket, p.Key() + markerName, sibling(p.key, rolePrefix)}
}

func (p Prefix) ownClaim(ctx context.Context) *claim { return p.place().ownClaim(ctx, p) }

func (p Prefix) validate() error { return Object(p).validate() }

// object is Part for a name from a listing, which must be used as it stands.
func (p Prefix) object(name string) Object { return Object{p.bucket, p.Key() + name} }

// finishedMarker is readMarker, but takes the marker of an unfinished prefix for missing.
func (p Prefix) finishedMarker(ctx context.Context) (string, error) {
	if err := p.validate(); err != nil {
		return "", err
	} else if c := p.ownClaim(ctx); c != nil {
		if made, err := c.made(ctx); !made {
			return "", cmp.Or(err, fs.ErrNotExist)
		}
		return p.readMarker(ctx)
	}
	marker, err := p.readMarker(ctx)
	if err != nil {
		return "", err
	}
	s, err := p.place().readState(ctx)
	if s.Unfinished && err == nil {
		err = fmt.Errorf("its task has not finished: %w", fs.ErrNotExist)
	}
	return marker, err
}

// readMarker returns as much of the marker as one of ours would hold.
func (p Prefix) readMarker(ctx context.Context) (string, error) {
	r, _, err := p.bucket.open(ctx, p.Key()+markerName)
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, maxMarkerBytes))
	return string(text), err
}

func (p Prefix) writeMarker(ctx context.Context, fill func(io.Writer) error) error {
	key := p.object(markerName).key
	err := p.bucket.upload(ctx, key, fill)
	if c := p.ownClaim(ctx); c != nil && err == nil {
		var written *entry
		if written, err = p.bucket.stat(ctx, key); written == nil {
			return cmp.Or(err, errMixed)
		}
		c.wrote(written)
	}
	return err
}

// parseMarker returns the digest in a marker, or "" if that is cut short or another tool's.
func parseMarker(text string) (string, error) {
	rest, ofKind := strings.CutPrefix(text, markerKind+" ")
	number, digest, _ := strings.Cut(rest, " ")
	if format, _ := strconv.Atoi(number); ofKind && format > markerFormat {
		return "", junban.Permanent(errors.New("a newer version of Junban wrote its marker: upgrade this program"))
	}
	if digest, whole := strings.CutSuffix(digest, "\n"); ofKind && whole {
		return digest, nil
	}
	return "", nil
}

// ours reports whether Stage wrote the marker, even if it has been cut short.
func ours(marker string) bool {
	return strings.HasPrefix(marker, markerKind+" ") || marker != "" && strings.HasPrefix(markerKind, marker)
}

func (p Prefix) finishedParts(ctx context.Context) ([]part, error) {
	marker, err := p.finishedMarker(ctx)
	if err != nil {
		return nil, err
	}
	return p.partsMatching(ctx, marker)
}

func (p Prefix) partsMatching(ctx context.Context, marker string) ([]part, error) {
	recorded, err := parseMarker(marker)
	if err != nil {
		return nil, err
	}
	parts, err := p.list(ctx)
	if err != nil {
		return nil, err
	}
	junban.NoteRead(ctx, p, revisionOf(parts))
	if parts = slices.DeleteFunc(parts, part.isBookkeeping); !ours(marker) {
		return parts, nil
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

// isBookkeeping is true of all but data.
func (p part) isBookkeeping() bool {
	return p.isDir || p.name == markerName || strings.HasSuffix(p.name, flagSuffix) || strings.HasPrefix(p.name, scratchDir) ||
		p.name == witnessName || p.name == noticeName || p.role() != ""
}

// role is that of one of Junban's own objects, or of the directory that it is in.
func (p part) role() string {
	for name := range strings.SplitSeq(p.name, "/") {
		if role := roleOf(name); role != "" {
			return role
		}
	}
	return ""
}

// list returns all that is under p, in the order of the names.
func (p Prefix) list(ctx context.Context) (parts []part, err error) {
	_, err = p.bucket.listPages(ctx, blob.ListOptions{Prefix: p.Key()}, math.MaxInt, func(key string, e *entry) {
		parts = append(parts, p.partAt(key, e))
	})
	slices.SortFunc(parts, func(a, b part) int { return strings.Compare(a.name, b.name) })
	return parts, err
}

func (p Prefix) partAt(key string, e *entry) part {
	// A key that ends in a slash is a folder's placeholder, as consoles and Hadoop make.
	return part{strings.TrimPrefix(key, p.Key()), e.size, e.checksum(), e.isDir || strings.HasSuffix(key, "/"), e.modified, e.version}
}
