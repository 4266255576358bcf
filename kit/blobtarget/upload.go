package blobtarget

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"path"
	"time"

	"gocloud.dev/blob"
)

const (
	// abortGrace is how long a driver has to wind up an abandoned upload.
	abortGrace = 5 * time.Second
	// uploadBuffer spares each small write a hand-over to the uploading goroutine.
	uploadBuffer = 32 << 10
)

var errAbandoned = errors.New("the write was abandoned")

// send stores all that r gives, or nothing if a read or a write fails.
func (b *Bucket) send(ctx context.Context, key string, r io.Reader) error {
	options := &blob.WriterOptions{ContentType: cmp.Or(mime.TypeByExtension(path.Ext(key)), "application/octet-stream")}
	// S3's uploader stops at a failed read, and needs a live context to discard
	// the parts it has sent, which are billed for ever. Other drivers publish
	// what they have unless their context is canceled.
	if b.isS3 {
		return b.store.Upload(ctx, key, r, options)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w, err := b.store.NewWriter(ctx, key, options)
	if err != nil {
		return err
	}
	if _, err = io.Copy(w, r); err != nil {
		cancel()
	}
	return cmp.Or(err, w.Close())
}

// upload streams what fill writes to key, all or nothing.
func (b *Bucket) upload(ctx context.Context, key string, fill func(io.Writer) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	requests, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	r, w := io.Pipe()
	done := make(chan struct{})
	var uploadErr error
	go func() {
		defer close(done)
		uploadErr = b.send(requests, key, r)
		r.CloseWithError(uploadErr)
	}()

	abandon := func() {
		w.CloseWithError(errAbandoned)
		select {
		case <-done:
		case <-time.After(abortGrace):
			cancel()
			<-done
		}
	}
	defer abandon() // fill may panic; after a finished upload this does nothing
	stopWatching := context.AfterFunc(ctx, abandon)
	defer stopWatching()

	buffered := bufio.NewWriterSize(w, uploadBuffer)
	err := fill(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	if !stopWatching() || ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, cancel)()
	w.Close()
	<-done
	if uploadErr != nil {
		return cmp.Or(ctx.Err(), uploadErr)
	}
	return nil
}
