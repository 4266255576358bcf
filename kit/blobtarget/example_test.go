package blobtarget_test

import (
	"context"
	"fmt"
	"log"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
)

type CountUsers struct {
	junban.Returns[int]
	Bucket *blobtarget.Bucket `junban:"-"`
}

func (t CountUsers) Output() junban.Target { return t.Bucket.Object("stats", "users.json") }

func (t CountUsers) Requires() []junban.Task {
	return []junban.Task{junban.External(t.Bucket.Object("users.json"))}
}

func (t CountUsers) Run(ctx context.Context) error {
	users, err := junban.LoadJSON[[]string](ctx, t.Bucket.Object("users.json"))
	if err != nil {
		return err
	}
	return t.Return(ctx, len(users))
}

func ExampleObject() {
	ctx := context.Background()
	bucket, err := blobtarget.Open(ctx, "mem://lake") // or "s3://lake?region=eu-west-1"
	if err != nil {
		log.Fatal(err)
	}
	defer bucket.Close()

	task := CountUsers{Bucket: bucket}
	for _, users := range [][]string{{"ann"}, {"ann"}, {"ann", "bo"}} {
		_ = junban.SaveJSON(ctx, bucket.Object("users.json"), users)
		report, _ := junban.Run(ctx, task)
		result, _ := report.Result(task)
		fmt.Printf("%s (%s)\n", result.State, result.Reason)
	}
	// Output:
	// succeeded (mem://lake/stats/users.json is missing)
	// skipped (its outputs exist, and are up to date)
	// succeeded (its input mem://lake/users.json changed)
}

type Export struct {
	junban.Base
	Table  string
	Bucket *blobtarget.Bucket `junban:"-"`
}

func (t Export) prefix() blobtarget.Prefix { return t.Bucket.Prefix("export", t.Table) }

func (t Export) Output() junban.Target { return t.prefix() }

func (t Export) Run(ctx context.Context) error {
	return t.prefix().Stage(ctx, func(scratch blobtarget.Prefix) error {
		for i := range 2 {
			if err := junban.SaveJSON(ctx, scratch.Part(fmt.Sprintf("part-%d.json", i)), i); err != nil {
				return err
			}
		}
		return nil
	})
}

func ExamplePrefix() {
	ctx := context.Background()
	bucket, err := blobtarget.Open(ctx, "mem://lake") // or "s3://lake?region=eu-west-1"
	if err != nil {
		log.Fatal(err)
	}
	defer bucket.Close()

	task := Export{Table: "users", Bucket: bucket}
	if _, err := junban.Run(ctx, task); err != nil {
		log.Fatal(err)
	}
	fmt.Println(task.prefix().Parts(ctx))
	// Output: [mem://lake/export/users/part-0.json mem://lake/export/users/part-1.json] <nil>
}
