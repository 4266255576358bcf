//go:build e2e

package blobtarget_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/junban/junban/kit/internal/testserver"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	_ "gocloud.dev/blob/s3blob"
)

// multipartBytes is enough for S3's uploader to send several parts.
const multipartBytes = 40 << 20

// TestMain also plays a process that hangs with an object and a prefix half written.
func TestMain(m *testing.M) {
	if testserver.Role() == "" {
		os.Exit(m.Run())
	}
	bucket, err := blobtarget.Open(context.Background(), os.Args[1])
	if err == nil {
		_, err = junban.Run(context.Background(), objectAndPrefix(bucket, "dead", func() {
			fmt.Println("midway")
			time.Sleep(time.Hour)
		}))
	}
	panic(err)
}

func objectAndPrefix(bucket *blobtarget.Bucket, part string, midway func()) junban.Task {
	object, prefix := bucket.Object("object"), bucket.Prefix("out")
	return &junban.Func{Name: "task", Target: junban.Targets{object, prefix}, Do: func(ctx context.Context) error {
		return prefix.Stage(ctx, func(scratch blobtarget.Prefix) error {
			if err := write(ctx, scratch.Part(part), "rows"); err != nil {
				return err
			}
			return object.Write(ctx, func(w io.Writer) error {
				_, err := w.Write(make([]byte, multipartBytes))
				midway()
				return err
			})
		})
	}}
}

// An s3Bucket is the bucket "test" on a server of its own.
type s3Bucket struct {
	server testserver.S3Server
	client *s3.Client
}

func startS3(t testing.TB) s3Bucket {
	s := s3Bucket{server: testserver.S3(t)}
	s.server.CreateBucket(t, "test")
	_, raw := openBoth(t, s.server.URL("test"))
	require.True(t, raw.As(&s.client))
	testserver.Await(t, "a first write", func() bool { return raw.WriteAll(t.Context(), "first", []byte("x"), nil) == nil })
	return s
}

func (s s3Bucket) newURL() string { return s.server.URL("test") + "&prefix=" + rand.Text() + "/" }

// uploads returns the keys of the multipart uploads that have not ended.
func (s s3Bucket) uploads(t *testing.T) (keys []string) {
	list, err := s.client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: new("test")})
	require.NoError(t, err)
	for _, upload := range list.Uploads {
		keys = append(keys, *upload.Key)
	}
	return keys
}

func openBoth(t testing.TB, url string) (*blobtarget.Bucket, *blob.Bucket) {
	bucket, err := blobtarget.Open(t.Context(), url)
	require.NoError(t, err)
	raw, err := blob.OpenBucket(t.Context(), strings.TrimSuffix(url, "&conditional_writes=false"))
	require.NoError(t, err)
	t.Cleanup(func() { bucket.Close(); raw.Close() })
	return bucket, raw
}

func openFixture(t *testing.T, url string) fixture {
	bucket, raw := openBoth(t, url)
	return fixture{t, bucket, raw}
}

func TestS3(t *testing.T) {
	s := startS3(t)
	open := func(t *testing.T) fixture { return openFixture(t, s.newURL()) }
	testStore(t, open, openFixture(t, s.newURL()+"&anonymous=true").bucket)

	p := newProxy(t, s.server.Endpoint)
	proxiedURL := func() string { return strings.Replace(s.newURL(), s.server.Endpoint, p.url, 1) }
	testService(t, p, func(t *testing.T) fixture { return openFixture(t, proxiedURL()) })

	t.Run("ADelayedWriteOverTheSameBytesIsFoundOut", func(t *testing.T) {
		f := openFixture(t, proxiedURL())
		task := writer(f.bucket, "same", pass, pass)
		f.run(junban.Workflow{}, task)
		deliver := make(chan func(), 1)
		p.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if !isChange(r) || !strings.HasSuffix(r.URL.Path, "/out") {
				server.ServeHTTP(w, r)
				return
			}
			body, _ := io.ReadAll(r.Body)
			delayed := r.Clone(t.Context())
			delayed.Body = io.NopCloser(bytes.NewReader(body))
			deliver <- func() { server.ServeHTTP(httptest.NewRecorder(), delayed) }
			w.WriteHeader(http.StatusForbidden)
		})
		f.fails(forced, writer(f.bucket, "late", pass, pass), "403")
		p.meddler.Store(nil)
		f.run(junban.Workflow{}, task)
		(<-deliver)()
		require.Equal(t, "late", f.get("out"))
		assert.False(t, f.exists(task.Output()))
		f.rebuilds(junban.Workflow{}, task, 1)
		assert.Equal(t, "same", f.get("out"))
	})

	t.Run("AReadOfAVersionThatIsThenDeletedIsSeen", func(t *testing.T) {
		s.server.CreateBucket(t, "versioned")
		_, err := s.client.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{Bucket: new("versioned"),
			VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled}})
		require.NoError(t, err)
		f := openFixture(t, s.server.URL("versioned"))
		f.put("in", `"a"`)
		task := derive(f.bucket.Object("out"), junban.External(f.bucket.Object("in")), strings.ToUpper)
		do := task.Do
		task.Do = func(ctx context.Context) error {
			put, err := s.client.PutObject(ctx, &s3.PutObjectInput{Bucket: new("versioned"), Key: new("in"), Body: strings.NewReader(`"b"`)})
			if err = cmp.Or(err, do(ctx)); err == nil {
				_, err = s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: new("versioned"), Key: new("in"), VersionId: put.VersionId})
			}
			return err
		}
		f.rebuilds(junban.Workflow{}, task, 1)
		task.Do = do
		f.rebuilds(junban.Workflow{}, task, 1)
		assert.Equal(t, `"A"`, f.get("out"))
	})

	t.Run("AStoreWithoutConditionsIsExplained", func(t *testing.T) {
		p.meddle(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != "" {
				w.WriteHeader(http.StatusNotImplemented)
			} else {
				server.ServeHTTP(w, r)
			}
		})
		f := openFixture(t, proxiedURL())
		f.fails(junban.Workflow{}, writer(f.bucket, "content", pass, pass), "add conditional_writes=false")
		url := proxiedURL() + "&conditional_writes=false"
		f = openFixture(t, url)
		f.run(junban.Workflow{}, writer(f.bucket, "content", pass, pass))
		first := f.running(junban.Workflow{}, writer(openFixture(t, url).bucket, "first", pass, pass))
		f.fails(forced, writer(f.bucket, "late", first, pass), "another process made it")
	})

	t.Run("MissingBucketIsAnError", func(t *testing.T) {
		_, err := openFixture(t, s.server.URL("misspelt")).bucket.Object("a").Exists(t.Context())
		assert.ErrorContains(t, err, "cannot find the bucket")
	})

	t.Run("LargeObjectStreams", func(t *testing.T) {
		object, sent, received := open(t).bucket.Object("large"), sha256.New(), sha256.New()
		require.NoError(t, object.Write(t.Context(), func(w io.Writer) error {
			_, err := io.CopyN(io.MultiWriter(w, sent), rand.Reader, multipartBytes)
			return err
		}))
		r, err := object.Open(t.Context())
		require.NoError(t, err)
		defer r.Close()
		_, err = io.Copy(received, r)
		require.NoError(t, err)
		assert.Equal(t, sent.Sum(nil), received.Sum(nil))
		fingerprint, err := object.Fingerprint(t.Context())
		require.NoError(t, err)
		assert.Regexp(t, `^etag:"\w+-\d+"$`, fingerprint)
	})

	t.Run("CanceledUploadLeavesNoParts", func(t *testing.T) {
		f := open(t)
		uploads := func() int { return len(s.uploads(t)) }
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		before := uploads()
		err := f.bucket.Object("large").Write(ctx, func(w io.Writer) error {
			_, err := w.Write(make([]byte, multipartBytes))
			assert.Equal(t, before+1, uploads(), "the write is streamed")
			cancel()
			return err
		})
		assert.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, before, uploads())
		assert.Empty(t, f.keys())
	})

	t.Run("KilledWriterPublishesNothing", func(t *testing.T) {
		url := s.newURL()
		f := openFixture(t, url)
		child := testserver.Start(t, testserver.Self(t, "writer", url))
		testserver.Await(t, "the write", func() bool { return strings.Contains(child.Output(), "midway") })
		child.Kill()
		assert.NotContains(t, f.keys(), "object")
		assert.False(t, f.exists(f.bucket.Prefix("out")))
		_, dir, _ := strings.Cut(url, "&prefix=")
		for _, key := range []string{"object-neighbour", "out-neighbour", "out/_junban-scratch/KILLED/part"} {
			_, err := s.client.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: new("test"), Key: new(dir + key)})
			require.NoError(t, err)
		}
		require.Contains(t, s.uploads(t), dir+"object")

		_, err := junban.Run(t.Context(), objectAndPrefix(f.bucket, "live", func() {}))
		require.NoError(t, err)
		left := slices.DeleteFunc(s.uploads(t), func(key string) bool { return !strings.HasPrefix(key, dir) })
		assert.ElementsMatch(t, []string{dir + "object-neighbour", dir + "out-neighbour"}, left)
		assert.ElementsMatch(t, []string{"object", "out/live", "out/_SUCCESS"}, f.keys())
	})
}
