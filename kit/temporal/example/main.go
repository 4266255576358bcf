// Example counts primes, on one machine or on many. The tasks, in pipeline.go,
// are the same either way.
//
//	go run .                                            one machine, outputs in ./out
//	go run . -bucket URL -temporal HOST:PORT -worker    on each worker
//	go run . -bucket URL -temporal HOST:PORT            the coordinator
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/junban/junban/kit/registry"
	"github.com/junban/junban/kit/temporal"
	"go.temporal.io/sdk/client"
	_ "gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/s3blob"
)

var (
	bucketURL = flag.String("bucket", "file://./out?create_dir=true&no_tmp_dir=true", "where outputs go, such as s3://BUCKET?region=REGION")
	address   = flag.String("temporal", "", "the Temporal server; without it, tasks run here")
	isWorker  = flag.Bool("worker", false, "run the tasks that a coordinator sends")
	blocks    = flag.Int("blocks", 12, "how many blocks of numbers to count")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	bucket, err := blobtarget.Open(ctx, *bucketURL)
	if err != nil {
		return err
	}
	defer bucket.Close()
	if *address == "" {
		if *isWorker {
			return errors.New("-worker needs -temporal")
		}
		return count(ctx, junban.Workflow{}, bucket)
	}

	c, err := client.DialContext(ctx, client.Options{HostPort: *address, Logger: slog.Default()})
	if err != nil {
		return err
	}
	defer c.Close()
	tasks, err := registry.New(Count{Bucket: bucket}, Total{Bucket: bucket})
	if err != nil {
		return err
	}
	if *isWorker {
		return temporal.Worker{Client: c, Tasks: tasks}.Run(ctx)
	}
	workflow := junban.Workflow{Executor: &temporal.Executor{Client: c, Tasks: tasks}, Concurrency: 100}
	return count(ctx, workflow, bucket)
}

func count(ctx context.Context, workflow junban.Workflow, bucket *blobtarget.Bucket) error {
	total := Total{Blocks: *blocks, Bucket: bucket}
	workflow.Logger = slog.Default()
	report, err := workflow.Run(ctx, total)
	for result := range report.All() {
		fmt.Printf("%s %s: %s\n", result.ID, result.State, result.Reason)
	}
	if err != nil {
		return err
	}
	primes, err := junban.Value(ctx, report, total)
	if err == nil {
		fmt.Printf("%d primes below %d\n", primes, total.Blocks*blockSize)
	}
	return err
}
