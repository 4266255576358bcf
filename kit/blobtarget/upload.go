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
	// abortGrace is how long S3 has to discard the parts of an abandoned upload.
	abortGrace = 5 * time.Second
	// uploadBuffer spares each small write a hand-over to the uploading goroutine.
	uploadBuffer = 32 << 10
)

var errAbandoned = errors.New("the write was abandoned")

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
		contentType := cmp.Or(mime.TypeByExtension(path.Ext(key)), "application/octet-stream")
		uploadErr = b.store.Upload(requests, key, r, &blob.WriterOptions{ContentType: contentType})
		r.CloseWithError(uploadErr)
	}()

	// Cancelling is the one way to abandon a write that every driver honours.
	// But S3's uploader needs a live context to discard the parts it has sent,
	// which are billed for ever, and a failed read is enough to stop it.
	abandon := func() {
		if !b.isS3 {
			cancel()
		}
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
