package blobtarget

import (
	"context"
	"encoding/hex"
	"errors"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"gocloud.dev/blob"
)

type s3Service struct{ client *s3.Client }

func asS3(store *blob.Bucket) service {
	var s s3Service
	if !store.As(&s.client) {
		return nil
	}
	return s
}

func (b *Bucket) isS3() bool {
	_, is := b.service.(s3Service)
	return is
}

func (s3Service) describe(as asFunc, e *entry) {
	var head s3.HeadObjectOutput
	var listed types.Object
	var read s3.GetObjectOutput
	switch {
	case as(&listed):
		e.etag = aws.ToString(listed.ETag)
	case as(&head):
		e.etag = aws.ToString(head.ETag)
		e.answered, _ = middleware.GetServerTime(head.ResultMetadata)
	case as(&read):
		e.etag, e.tag = aws.ToString(read.ETag), read.Metadata[tagKey]
	}
	e.version = e.etag
}

func (s3Service) prepare(asFunc) {}

func (s s3Service) write(ctx context.Context, options *blob.WriterOptions, c condition) (context.Context, func(*entry)) {
	client := &watchedClient{Client: s.client}
	options.BeforeWrite = func(as asFunc) error {
		var input *transfermanager.UploadObjectInput
		var manager *transfermanager.Client
		if !as(&input) || !as(&manager) {
			return errDriverChanged
		}
		if c.version != "" {
			input.IfMatch = &c.version
		}
		*manager = *transfermanager.New(client, func(o *transfermanager.Options) {
			o.RequestChecksumCalculation = s.client.Options().RequestChecksumCalculation
		})
		return nil
	}
	return ctx, func(e *entry) {
		e.version, e.etag = client.etag, client.etag
		if sum, err := hex.DecodeString(strings.Trim(e.etag, `"`)); err == nil { // as the driver does for a HEAD
			e.md5 = sum
		}
	}
}

// A watchedClient keeps the ETag of a PUT, which the driver drops.
type watchedClient struct {
	*s3.Client
	etag string
}

func (c *watchedClient) PutObject(ctx context.Context, input *s3.PutObjectInput, options ...func(*s3.Options)) (*s3.PutObjectOutput, error) {
	output, err := c.Client.PutObject(ctx, input, options...)
	if err == nil {
		c.etag = aws.ToString(output.ETag)
	}
	return output, err
}

func (s3Service) status(err error) int {
	var response interface{ HTTPStatusCode() int }
	if errors.As(err, &response) {
		return response.HTTPStatusCode()
	}
	return 0
}

// abortUploads discards the multipart uploads to a key, or to all that is beside and below it. A killed
// process leaves them, and they are billed though no listing shows them. The output is finished
// by now, so a live rival's would be refused anyway. It does what the credentials allow.
func (s s3Service) abortUploads(ctx context.Context, store *blob.Bucket, key string, wholeDirectory bool) {
	var object *s3.GetObjectInput // only a request has the bucket's name, and the key as the driver spells it
	_, _ = store.NewReader(ctx, key, &blob.ReaderOptions{BeforeRead: func(as asFunc) error {
		as(&object)
		return errAbandoned
	}})
	if object == nil {
		return
	}
	prefix := *object.Key
	if wholeDirectory {
		prefix, _ = path.Split(prefix)
	}
	pages := s3.NewListMultipartUploadsPaginator(s.client, &s3.ListMultipartUploadsInput{Bucket: object.Bucket, Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return
		}
		for _, upload := range page.Uploads {
			if key := aws.ToString(upload.Key); key == prefix || wholeDirectory && strings.HasPrefix(key, prefix) {
				_, _ = s.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: object.Bucket, Key: &key, UploadId: upload.UploadId})
			}
		}
	}
}

func isAborted(err error) bool {
	var refusal interface{ ErrorCode() string }
	return errors.As(err, &refusal) && refusal.ErrorCode() == "NoSuchUpload"
}
