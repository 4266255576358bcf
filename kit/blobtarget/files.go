package blobtarget

import (
	"bytes"
	"context"
	"crypto/md5"
	"errors"
	"io"
	"os"
	"time"

	"gocloud.dev/blob"
)

// alwaysReadBytes is the size up to which reading a file costs little more than opening it.
const alwaysReadBytes = 64 << 10

// isFiles reports whether a store is a directory, as with file://.
func isFiles(store *blob.Bucket) bool { return store.As(new(os.FileInfo)) }

// withAttrs repeats a request that finds KEY.attrs empty, as the driver leaves it for a moment in each write.
// After a kill it stays so, and the error is returned a second later.
func withAttrs[T any](b *Bucket, request func() (T, error)) (T, error) {
	for wait := time.Millisecond; ; wait *= 2 {
		answer, err := request()
		if !b.files || !errors.Is(err, io.EOF) || wait > time.Second {
			return answer, err
		}
		time.Sleep(wait)
	}
}

func (b *Bucket) newReader(ctx context.Context, key string) (*blob.Reader, error) {
	return withAttrs(b, func() (*blob.Reader, error) { return b.store.NewReader(ctx, key, nil) })
}

// refreshChecksum corrects the entry of a file that has been edited. The driver
// keeps the checksum and the metadata of its own last write, in KEY.attrs.
func (b *Bucket) refreshChecksum(ctx context.Context, key string, e *entry) error {
	if !b.files || len(e.md5) == 0 {
		return nil
	}
	r, err := b.newReader(ctx, key)
	if b.notFound(err) { // it has just been deleted
		return nil
	} else if err != nil {
		return err
	}
	defer r.Close()
	if e.size > alwaysReadBytes && isAsWritten(r) {
		return nil
	}
	hash := md5.New()
	if _, err := io.Copy(hash, r); err != nil {
		return err
	} else if sum := hash.Sum(nil); !bytes.Equal(sum, e.md5) {
		e.md5, e.label = sum, label{}
	}
	return nil
}

// isAsWritten reports whether KEY.attrs was written just after the file, as the driver does it.
func isAsWritten(r *blob.Reader) bool {
	var source io.Reader
	r.As(&source)
	file, ok := source.(*os.File)
	if !ok {
		return false
	}
	attrs, err := os.Stat(file.Name() + ".attrs")
	if err != nil {
		return false
	}
	lag := attrs.ModTime().Sub(r.ModTime())
	return lag >= 0 && lag < time.Second
}
