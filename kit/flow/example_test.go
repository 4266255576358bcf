package flow_test

import (
	"context"
	"fmt"
	"log"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

func runFlow(ctx context.Context, file string, options flow.RunOptions) (*junban.Report, error) {
	graph, err := flow.Loader{AllowShell: true}.Load(file)
	if err != nil {
		return nil, err
	}
	run, err := graph.Open(options)
	if err != nil {
		return nil, err
	}
	return run.Execute(ctx, junban.Workflow{})
}

func Example() {
	report, err := runFlow(context.Background(), "nightly.yaml", flow.RunOptions{Resume: flow.Latest})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report)
}

func ExampleFlow_Tasks() {
	f, err := flow.Parse("edges.json", []byte(`[["START", "load"], ["load", "segment"]]`))
	if err != nil {
		log.Fatal(err)
	}
	tasks, err := f.Tasks(func(_ context.Context, job flow.Job) error {
		fmt.Println("doing", job.Name)
		return nil
	})
	if err == nil {
		_, err = junban.Run(context.Background(), tasks...)
	}
	fmt.Println(err)
	// Output:
	// doing load
	// doing segment
	// <nil>
}
