package blobtarget

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/junban/junban"
	"gocloud.dev/blob"
)

// maxKeyBytes leaves room for a flag's suffix in the 1,024 bytes that stores allow.
const maxKeyBytes = 1000

// An Object is a [junban.FileTarget] at one key of a [Bucket].
//
// While a task is making it, and after that task has failed or been killed, a
// small object named KEY.junban-owed stands beside it and it does not exist.
type Object struct {
	bucket *Bucket
	key    string
}

var (
	_ junban.FileTarget    = Object{}
	_ junban.BulkChecker   = Object{}
	_ junban.Claimer       = Object{}
	_ junban.Fingerprinter = Object{}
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
	// The flag is read second. It is raised before a write, so if it is down
	// now, whatever was seen a moment ago has been committed.
	if attrs, err := o.bucket.attributes(ctx, o.key); attrs == nil {
		return false, err
	}
	owed, err := o.owed(ctx)
	return !owed && err == nil, err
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
	r, err := o.bucket.open(ctx, o.key)
	if err != nil || o.ownClaim(ctx) != nil {
		return r, err
	}
	owed, err := o.owed(ctx)
	if owed {
		err = fmt.Errorf("its task has not finished: %w", fs.ErrNotExist)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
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
	c := o.ownClaim(ctx)
	if c == nil {
		return o.bucket.upload(ctx, o.key, fill)
	}
	hash := sha256.New()
	var refusal error
	err := o.bucket.upload(ctx, o.key, func(w io.Writer) error {
		if err := fill(io.MultiWriter(w, hash)); err != nil {
			return err
		}
		refusal = c.mayPublish(ctx)
		return refusal
	})
	if errors.Is(refusal, errOvertaken) {
		var theirs string
		if theirs, err = o.bucket.digest(ctx, o.key); err == nil && theirs != string(hash.Sum(nil)) {
			err = refusal
		}
	}
	if err == nil {
		c.written.Store(true)
	}
	return err
}

// Fingerprint returns the store's checksum of the object, without reading it.
// Where the store keeps none, it is the ETag, which may change at every write.
func (o Object) Fingerprint(ctx context.Context) (string, error) {
	if err := o.validate(); err != nil {
		return "", describe("fingerprint", o, err)
	}
	attrs, err := o.bucket.attributes(ctx, o.key)
	if attrs == nil && err == nil {
		err = fs.ErrNotExist
	}
	if err != nil {
		return "", describe("fingerprint", o, err)
	}
	if len(attrs.MD5) > 0 {
		return md5Fingerprint(attrs.MD5), nil
	}
	if attrs.ETag != "" {
		return "etag:" + attrs.ETag, nil
	}
	return "version:" + version(attrs), nil
}

// md5Fingerprint is empty if sum is.
func md5Fingerprint(sum []byte) string {
	if len(sum) == 0 {
		return ""
	}
	return "md5:" + hex.EncodeToString(sum)
}

// version changes when an object is written again, as nearly as a store can tell.
func version(attrs *blob.Attributes) string {
	return fmt.Sprint(attrs.ETag, " ", attrs.Size, " ", attrs.ModTime.UnixNano())
}

func (o Object) validate() error {
	var problem string
	switch {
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
