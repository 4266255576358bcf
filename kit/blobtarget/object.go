package blobtarget

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/junban/junban"
)

// maxKeyBytes leaves room for the names of Junban's own objects in the 1,024 bytes that stores allow.
const maxKeyBytes = 1000

// An Object is a [junban.FileTarget] at one key of a [Bucket].
//
// A small object beside it, .NAME.junban-made, has its record and says whether it is finished.
// It is not while a task is making it, or after that task has failed or been killed.
type Object struct {
	bucket *Bucket
	key    string
}

var (
	_ junban.FileTarget  = Object{}
	_ junban.Snapshotter = Object{}
	_ junban.Keeper      = Object{}
	_ junban.Revisioner  = Object{}
)

// Key returns the object's key in its bucket.
func (o Object) Key() string { return o.key }

// String returns the object's URL, without the bucket's settings.
func (o Object) String() string { return o.bucket.nameOf(o.key) }

// Exists reports whether the object is there and finished. A request that is
// denied or fails, and a bucket that is not there, are errors.
func (o Object) Exists(ctx context.Context) (bool, error) {
	found, err := o.exists(ctx)
	return found, describe("check", o, err)
}

func (o Object) exists(ctx context.Context) (bool, error) {
	if err := o.validate(); err != nil {
		return false, err
	}
	if c := o.ownClaim(ctx); c != nil {
		return c.made(ctx)
	}
	e, err := o.bucket.stat(ctx, o.key)
	if e == nil {
		return false, err
	}
	s, err := o.place().readState(ctx) // second, for the reason that look gives
	return !s.given(e).Unfinished && err == nil, err
}

// Open streams the object. If it does not exist, the error is [fs.ErrNotExist].
func (o Object) Open(ctx context.Context) (io.ReadCloser, error) {
	r, err := o.open(ctx)
	return r, describe("open", o, err)
}

func (o Object) open(ctx context.Context) (io.ReadCloser, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	r, e, err := o.bucket.open(ctx, o.key)
	if err != nil || o.ownClaim(ctx) != nil {
		return r, err
	}
	s, err := o.place().readState(ctx)
	if s.Unfinished && err == nil {
		err = fmt.Errorf("its task has not finished: %w", fs.ErrNotExist)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	junban.NoteRead(ctx, o, o.bucket.revision(e))
	return r, nil
}

// Write streams what fill writes to the store, which publishes it only if fill
// returns nil before ctx is done. Otherwise an earlier object stays as it was.
//
// A task's write never replaces what another process has finished since the
// attempt began. It succeeds if the bytes are the same, and fails otherwise.
func (o Object) Write(ctx context.Context, fill func(io.Writer) error) error {
	return describe("write", o, o.write(ctx, fill))
}

func (o Object) write(ctx context.Context, fill func(io.Writer) error) error {
	if err := o.validate(); err != nil {
		return err
	}
	if c := o.ownClaim(ctx); c != nil {
		return pipe(ctx, fill, c.send)
	} else if prefix := (Prefix{o.bucket, path.Dir(o.key)}); path.Base(o.key) == markerName {
		return prefix.writeMarker(ctx, fill)
	}
	return o.bucket.upload(ctx, o.key, fill)
}

// Fingerprint returns the store's checksum of the object, without reading it.
// Where the store keeps none, it is the ETag, which may change at every write.
func (o Object) Fingerprint(ctx context.Context) (string, error) {
	if err := o.validate(); err != nil {
		return "", describe("fingerprint", o, err)
	}
	e, err := o.bucket.stat(ctx, o.key)
	if e == nil && err == nil {
		err = fs.ErrNotExist
	}
	return e.checksum(), describe("fingerprint", o, err)
}

// Claim implements [junban.Claimer].
func (o Object) Claim(ctx context.Context) (junban.Claim, error) {
	if err := o.validate(); err != nil {
		return nil, describe("claim", o, err)
	}
	return o.place().claim(ctx, o, objectKind{}, (*claim).lookLocked)
}

// Record implements [junban.Recorder].
func (o Object) Record(ctx context.Context) (record []byte, err error) {
	if err = o.validate(); err == nil {
		record, err = o.place().record(ctx, o.ownClaim(ctx))
	}
	return record, describe("read the record of", o, err)
}

// SwapRecord implements [junban.Recorder].
func (o Object) SwapRecord(ctx context.Context, old, record []byte) (swapped bool, err error) {
	if err = o.validate(); err == nil {
		swapped, err = o.place().swapRecord(ctx, o.ownClaim(ctx), old, record)
	}
	return swapped, describe("record", o, err)
}

func (o Object) place() place { return place{o.bucket, o.key, sibling(o.key, roleMade)} }

func (o Object) ownClaim(ctx context.Context) *claim { return o.place().ownClaim(ctx, o) }

func (o Object) validate() error {
	var problem string
	switch role := roleOf(path.Base(o.key)); {
	case o.bucket == nil:
		problem = "the *blobtarget.Bucket is nil: set the task's field (a remote worker takes it from the registered task)"
	case o.key == "":
		problem = "the key is empty"
	case o.key == ".." || strings.HasPrefix(o.key, "../"):
		problem = "the key leads out of the bucket"
	case len(o.key) > maxKeyBytes:
		problem = fmt.Sprintf("the key is longer than %d bytes", maxKeyBytes)
	case !utf8.ValidString(o.key):
		problem = "the key is not UTF-8"
	case strings.HasSuffix(o.key, flagSuffix):
		problem = "keys that end in " + flagSuffix + " are reserved"
	case role != "" && !strings.HasPrefix(role, roleKept):
		problem = "names that begin with a dot and hold " + roleInfix + " are reserved"
	default:
		return nil
	}
	return junban.Permanent(errors.New(problem))
}

func describe(action string, t junban.Target, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", action, t, err)
}
