package blobtarget

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"time"

	"gocloud.dev/blob"
)

// The names of the metadata that an attempt puts on an object.
const (
	tagKey      = "junban_attempt"
	replacedKey = "junban_replaced"
)

// A label is that metadata. A listing does not give it.
type label struct {
	tag      string // as in the state that the attempt worked under
	replaced string // in S3, the checksum of the object that the write was to replace
}

func (l label) metadata() map[string]string {
	metadata := map[string]string{tagKey: l.tag, replacedKey: l.replaced}
	maps.DeleteFunc(metadata, func(_, value string) bool { return value == "" })
	return metadata
}

// An entry is what a store says of one object. Nil stands for none.
type entry struct {
	// version is what a condition names. In S3 it stays when the same bytes are written again.
	version  string
	md5      []byte
	etag     string // quoted
	size     int64
	modified time.Time
	answered time.Time // by the store's clock, if its times are too coarse to tell writes apart
	isDir    bool
	label
}

// checksum is the object's Fingerprint, or "" if a listing did not give that.
func (e *entry) checksum() string {
	switch {
	case e == nil:
		return ""
	case len(e.md5) > 0:
		return "md5:" + hex.EncodeToString(e.md5)
	case e.etag != "":
		return "etag:" + e.etag
	}
	return ""
}

// stamp changes when an object is written again, as nearly as a store can tell.
func (e *entry) stamp() string {
	if e == nil {
		return ""
	}
	return fmt.Sprint(e.version, " ", e.modified.UnixNano())
}

// A condition is what must be at a key for a write to replace it. The zero value is none.
type condition struct {
	absent  bool
	version string
}

// still is the condition that a key has a version, or for "" has nothing.
func still(version string) condition { return condition{version == "", version} }

func versionOf(e *entry) string {
	if e == nil {
		return ""
	}
	return e.version
}

// asFunc reaches the types of a driver's own library, as gocloud.dev's As methods do.
type asFunc = func(any) bool

// A service does for one cloud what gocloud.dev has no portable way to do.
type service interface {
	// describe fills in an entry from attributes, a listing or a reader.
	describe(as asFunc, e *entry)
	// prepare is called before a listing, a copy or a deletion.
	prepare(as asFunc)
	// write sets up a write. The function that it returns describes the result
	// of one that was sent in a single request.
	write(ctx context.Context, options *blob.WriterOptions, c condition) (context.Context, func(*entry))
	// status returns the HTTP status behind an error, or 0.
	status(error) int
}

// serviceOf returns nil for a driver such as memblob or fileblob.
func serviceOf(store *blob.Bucket) service {
	for _, recognise := range []func(*blob.Bucket) service{asS3, asGCS, asAzure} {
		if s := recognise(store); s != nil {
			return s
		}
	}
	return nil
}
