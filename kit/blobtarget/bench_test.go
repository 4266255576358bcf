//go:build e2e

package blobtarget_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"
)

const benchConcurrency = 16

// A bench is an empty bucket, through Junban and through the SDK alone.
type bench struct {
	*testing.B
	bucket *blobtarget.Bucket
	raw    *blob.Bucket
}

func newBench(b *testing.B, url string) bench {
	bucket, raw := openBoth(b, url)
	return bench{b, bucket, raw}
}

func (b bench) each(keys []string, do func(key string) error) {
	var group errgroup.Group
	group.SetLimit(benchConcurrency)
	for _, key := range keys {
		group.Go(func() error { return do(key) })
	}
	require.NoError(b, group.Wait())
}

func (b bench) put(keys []string) {
	b.each(keys, func(key string) error { return b.raw.WriteAll(b.Context(), key, []byte("content"), nil) })
}

func (b bench) list(prefixes ...string) {
	for _, prefix := range prefixes {
		for token := blob.FirstPageToken; len(token) > 0; {
			_, next, err := b.raw.ListPage(b.Context(), token, 1000, &blob.ListOptions{Prefix: prefix})
			require.NoError(b, err)
			token = next
		}
	}
}

// run has a task for each key. If there are inputs, each task requires one.
func (b bench) run(keys, inputs []string, wantRuns int) {
	var tasks []junban.Task
	for i, key := range keys {
		object := b.bucket.Object(key)
		task := &junban.Func{Name: key, Target: object, Do: func(ctx context.Context) error { return write(ctx, object, "content") }}
		if tasks = append(tasks, task); inputs != nil {
			task.After = []junban.Task{junban.External(b.bucket.Object(inputs[i]))}
		}
	}
	report, err := junban.Workflow{Concurrency: benchConcurrency}.Run(b.Context(), tasks...)
	require.NoError(b, err)
	require.Equal(b, wantRuns, report.Count(junban.Succeeded))
}

// compare times each way of doing one job in turn, and reports the medians.
func (b bench) compare(jobs map[string]func()) {
	times := map[string][]float64{}
	for range 11 {
		for name, job := range jobs {
			start := time.Now()
			job()
			times[name] = append(times[name], time.Since(start).Seconds())
		}
	}
	for name, seconds := range times {
		slices.Sort(seconds)
		b.ReportMetric(seconds[len(seconds)/2], "s/"+name)
	}
}

func BenchmarkS3(b *testing.B) {
	s := startS3(b)
	b.Run("Check2000", func(b *testing.B) { benchCheck(newBench(b, s.newURL()), 2000) })
	for _, n := range []int{2000, 20_000} {
		b.Run(fmt.Sprint("WithInputs", n), func(b *testing.B) { benchWithInputs(newBench(b, s.newURL()), n) })
	}
	b.Run("Make200", func(b *testing.B) { benchMake(newBench(b, s.newURL())) })
	b.Run("Make200At20ms", func(b *testing.B) {
		p := newProxy(b, s.server.Endpoint)
		p.meddle(b, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			time.Sleep(20 * time.Millisecond)
			server.ServeHTTP(w, r)
		})
		benchMake(newBench(b, strings.Replace(s.newURL(), s.server.Endpoint, p.url, 1)))
	})
}

func benchCheck(b bench, n int) {
	keys := numbered("out/%d", n, 1)
	b.run(keys, nil, n)
	b.compare(map[string]func(){
		"HEAD": func() {
			b.each(keys, func(key string) error { _, err := b.raw.Exists(b.Context(), key); return err })
		},
		"Exists": func() {
			b.each(keys, func(key string) error { _, err := b.bucket.Object(key).Exists(b.Context()); return err })
		},
		"SDK-list": func() { b.list("out/") },
		"ExistAll": func() { require.NotContains(b, existAll(b, b.bucket, keys), false) },
		"Run":      func() { b.run(keys, nil, 0) },
	})
}

func benchWithInputs(b bench, n int) {
	keys, inputs := numbered("out/%d", n, 1), numbered("in/%d", n, 1)
	b.put(inputs)
	b.run(keys, inputs, n)
	b.compare(map[string]func(){
		"SDK-list": func() { b.list("in/", "out/") },
		"Run":      func() { b.run(keys, inputs, 0) },
	})
}

func benchMake(b bench) {
	const n = 200
	b.compare(map[string]func(){
		"PUT": func() { b.put(numbered(rand.Text()+"/%d", n, 1)) },
		"Run": func() { b.run(numbered(rand.Text()+"/%d", n, 1), nil, n) },
	})
}
