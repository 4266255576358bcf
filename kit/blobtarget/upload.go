package blobtarget

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"mime"
	"net/http"
	"path"
	"sync"
	"time"

	"github.com/junban/junban"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

const (
	// abortGrace is how long a driver has to wind up an abandoned upload.
	abortGrace = 5 * time.Second
	// uploadBuffer spares each small write a hand-over to the uploading goroutine.
	uploadBuffer = 32 << 10
	// smallBytes is the most that is held in memory, to be sent in one request that can be repeated.
	smallBytes = 4 << 20
)

var (
	errAbandoned = errors.New("the write was abandoned")
	errConflict  = errors.New("another process has written it meanwhile")
)

// A body is what is to be written. Only a large one has a rest.
type body struct {
	start []byte
	rest  io.Reader
}

func readBody(r io.Reader) (body, error) {
	start, err := io.ReadAll(io.LimitReader(r, smallBytes+1))
	if len(start) > smallBytes {
		return body{start, r}, err
	}
	return body{start: start}, err
}

func (b body) drain() (err error) {
	if b.rest != nil {
		_, err = io.Copy(io.Discard, b.rest)
	}
	return err
}

func (b *Bucket) put(ctx context.Context, key string, content []byte, c condition) (*entry, error) {
	written, err := b.send(ctx, key, body{start: content}, label{}, c)
	if written == nil && err == nil {
		if written, err = b.stat(ctx, key); written == nil && err == nil {
			err = errConflict
		}
	}
	return written, err
}

// send stores all of a body, or nothing if a read or a write fails. If the condition does
// not hold, the error is errConflict. The entry is nil if it would take another request.
func (b *Bucket) send(ctx context.Context, key string, content body, l label, c condition) (*entry, error) {
	if c != (condition{}) && !b.conditional {
		return b.sendAfterCheck(ctx, key, content, l, c)
	}
	options := &blob.WriterOptions{ContentType: cmp.Or(mime.TypeByExtension(path.Ext(key)), "application/octet-stream"), IfNotExist: c.absent}
	options.Metadata = l.metadata()
	var r io.Reader = bytes.NewReader(content.start)
	small := content.rest == nil && len(content.start) <= smallBytes
	if small {
		options.BufferSize = len(content.start) + 1 // the drivers would take 8 MiB or more
	} else if content.rest != nil {
		r = io.MultiReader(r, content.rest)
	}
	var result func(*entry)
	if b.service != nil {
		ctx, result = b.service.write(ctx, options, c)
	}
	if err := b.stream(ctx, key, r, options); err != nil {
		return nil, b.explainWrite(err, c)
	} else if !small || result == nil {
		return nil, nil
	}
	written := &entry{size: int64(len(content.start)), label: l}
	if result(written); written.version == "" {
		return nil, nil
	}
	return written, nil
}

func (b *Bucket) explainWrite(err error, c condition) error {
	isS3 := b.isS3()
	switch status := b.status(err); {
	case c == condition{}:
	case gcerrors.Code(err) == gcerrors.FailedPrecondition || status == http.StatusPreconditionFailed:
		return errConflict
	case isS3 && (status == http.StatusConflict || status == http.StatusNotFound && c.version != "" || isAborted(err)): // a write at that moment, a deletion, or a rival's commit
		return errConflict
	case isS3 && status == http.StatusNotImplemented:
		return junban.Permanent(fmt.Errorf("the store seems to have no conditional writes; add %s=false to its URL: %w", conditionsParameter, err))
	}
	return err
}

// checking keeps the writers in this process from coming between a check and its write.
var checking [64]sync.Mutex

// sendAfterCheck is send for a store that takes no conditions. A large body is checked at its end.
func (b *Bucket) sendAfterCheck(ctx context.Context, key string, content body, l label, c condition) (*entry, error) {
	var refusal error
	check := func() error {
		now, err := b.stat(ctx, key)
		if refusal = err; err == nil && versionOf(now) != c.version {
			refusal = errConflict
		}
		return refusal
	}
	if content.rest != nil {
		content.rest = io.MultiReader(content.rest, atEOF(check))
		_, err := b.send(ctx, key, content, l, condition{})
		if err != nil {
			err = cmp.Or(refusal, err)
		}
		return nil, err
	}
	lock := &checking[crc32.ChecksumIEEE([]byte(key))%uint32(len(checking))]
	lock.Lock()
	defer lock.Unlock()
	if err := check(); err != nil {
		return nil, err
	}
	written, err := b.send(ctx, key, content, l, condition{})
	if written == nil && err == nil {
		return b.stat(ctx, key)
	}
	return written, err
}

// atEOF is an empty reader that fails if its function does.
type atEOF func() error

func (f atEOF) Read([]byte) (int, error) { return 0, cmp.Or(f(), io.EOF) }

func (b *Bucket) stream(ctx context.Context, key string, r io.Reader, options *blob.WriterOptions) error {
	// S3's uploader stops at a failed read, and needs a live context to discard
	// the parts it has sent, which are billed for ever. Other drivers publish
	// what they have unless their context is canceled.
	if b.isS3() {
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
	return pipe(ctx, fill, func(ctx context.Context, r io.Reader) error {
		content, err := readBody(r)
		if err == nil {
			_, err = b.send(ctx, key, content, label{}, condition{})
		}
		return err
	})
}

// pipe has send read what fill writes. The reader ends with an error unless fill succeeds before ctx is done.
func pipe(ctx context.Context, fill func(io.Writer) error, send func(context.Context, io.Reader) error) error {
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
		uploadErr = send(requests, r)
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
