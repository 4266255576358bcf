package blobtarget_test

import (
	"context"
	"fmt"
	"log"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
)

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

func Example() {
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
