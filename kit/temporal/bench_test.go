//go:build e2e

package temporal_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/junban/junban"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/errgroup"
)

func bareActivity(context.Context, int) error { return nil }

func runBareWorker(ctx context.Context, c client.Client, queue string, concurrency int) error {
	w := worker.New(c, queue, worker.Options{DisableWorkflowWorker: true, MaxConcurrentActivityExecutionSize: concurrency})
	w.RegisterActivity(bareActivity)
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()
	<-ctx.Done()
	return nil
}

func (c cluster) timeBare(n, concurrency int) float64 {
	start := time.Now()
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i := range n {
		group.Go(func() error {
			options := client.StartActivityOptions{ID: rand.Text(), TaskQueue: "bare", StartToCloseTimeout: time.Minute}
			handle, err := c.client.ExecuteActivity(c.Context(), options, bareActivity, i)
			if err != nil {
				return err
			}
			return handle.Get(c.Context(), nil)
		})
	}
	require.NoError(c, group.Wait())
	return time.Since(start).Seconds()
}

func (c cluster) timeNaps(queue string, n, concurrency int, each time.Duration) float64 {
	start := time.Now()
	naps := make([]junban.Task, n)
	for i := range naps {
		naps[i] = Nap{N: int(start.UnixMicro()) + i, For: each}
	}
	executor := c.executor()
	executor.Queue = queue
	report, err := junban.Workflow{Executor: executor, Concurrency: concurrency}.Run(c.Context(), naps...)
	require.NoError(c, err)
	require.Equal(c, n, report.Count(junban.Succeeded))
	return time.Since(start).Seconds()
}

// BenchmarkThroughput sends tasks that do nothing through Junban and through
// the bare SDK, in alternating order, with one worker process for each. It
// compares the total times, since single rounds are noisy.
func BenchmarkThroughput(b *testing.B) {
	const n, concurrency, rounds = 200, 16, 16
	c := newCluster(b)
	c.startRole("worker", "junban", concurrency)
	c.startRole("bare worker", "bare", concurrency)
	var bare, ours float64
	turns := []func(){
		func() { bare += c.timeBare(n, concurrency) },
		func() { ours += c.timeNaps("junban", n, concurrency, 0) },
	}
	for round := range 1 + rounds {
		turns[round%2]()
		turns[1-round%2]()
		if round == 0 { // it warms up
			bare, ours = 0, 0
		}
	}
	b.ReportMetric(n*rounds/bare, "bare-tasks/s")
	b.ReportMetric(n*rounds/ours, "junban-tasks/s")
	b.ReportMetric(bare/ours, "junban/bare")
}

// BenchmarkScaling runs tasks that sleep for a second on one worker process and
// on four, each of which runs two at a time.
func BenchmarkScaling(b *testing.B) {
	const n, slots = 48, 2
	c := newCluster(b)
	seconds := map[int]float64{}
	for _, workers := range []int{1, 4} {
		queue := fmt.Sprint("of-", workers)
		for range workers {
			c.startRole("worker", queue, slots)
		}
		c.timeNaps(queue, 8, workers*slots, 0) // the server sets up a queue at its first use
		seconds[workers] = c.timeNaps(queue, n, workers*slots, time.Second)
		b.ReportMetric(seconds[workers], fmt.Sprintf("s/%d-workers", workers))
	}
	b.ReportMetric(seconds[1]/seconds[4], "speed-up")
}
