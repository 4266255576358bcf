//go:build !junban_nogcs

package blobtarget

import (
	"context"
	"errors"
	"strconv"
	"time"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"google.golang.org/api/googleapi"
)

type gcsService struct{}

func asGCS(store *blob.Bucket) service {
	if !store.As(new(*storage.Client)) {
		return nil
	}
	return gcsService{}
}

func (gcsService) describe(as asFunc, e *entry) {
	var attrs storage.ObjectAttrs
	var reader *storage.Reader
	if as(&attrs) {
		describeGCS(&attrs, e)
	} else if as(&reader) {
		e.version = strconv.FormatInt(reader.Attrs.Generation, 10)
	}
}

func describeGCS(attrs *storage.ObjectAttrs, e *entry) {
	e.version, e.md5, e.etag = strconv.FormatInt(attrs.Generation, 10), attrs.MD5, quoted(attrs.Etag)
}

// retrying has the library repeat a request after a 5xx or a 429, which by itself it does only
// for one with a condition. The waits outlast the limit of one change a second to a name.
func retrying(object *storage.ObjectHandle) *storage.ObjectHandle {
	return object.Retryer(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(12),
		storage.WithBackoff(gax.Backoff{Initial: 250 * time.Millisecond, Max: 4 * time.Second}))
}

func (gcsService) prepare(as asFunc) {
	var object **storage.ObjectHandle
	var copying *gcsblob.CopyObjectHandles
	if as(&object) {
		*object = retrying(*object)
	} else if as(&copying) {
		copying.Dst = retrying(copying.Dst)
	}
}

func (gcsService) write(ctx context.Context, options *blob.WriterOptions, c condition) (context.Context, func(*entry)) {
	var writer *storage.Writer
	options.BeforeWrite = func(as asFunc) error {
		var object **storage.ObjectHandle
		if !as(&object) {
			return errDriverChanged
		}
		if *object = retrying(*object); c.version != "" {
			generation, err := strconv.ParseInt(c.version, 10, 64)
			if err != nil {
				return err
			}
			*object = (*object).If(storage.Conditions{GenerationMatch: generation})
		}
		if !as(&writer) {
			return errDriverChanged
		}
		return nil
	}
	return ctx, func(e *entry) { describeGCS(writer.Attrs(), e) }
}

func (gcsService) status(err error) int {
	if response, ok := errors.AsType[*googleapi.Error](err); ok {
		return response.Code
	}
	return 0
}
