package history_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/history"
)

func ExampleStore_Run() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "flows")
	defer os.RemoveAll(dir)
	report := &junban.Func{Name: "report", Do: func(context.Context) error { return nil }}

	store, err := history.Open(dir)
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	_, err = store.Run(ctx, "nightly", junban.Workflow{Concurrency: 8}, report)

	runs, _ := store.Runs(ctx, history.Filter{Limit: 1})
	fmt.Println(runs[0].Name, runs[0].Status, runs[0].Tasks, err)
	// Output: nightly succeeded 1 <nil>
}
