package junban_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/junban/junban"
)

// Extract is one day's rows.
type Extract struct {
	junban.Returns[[]string]
	Day junban.Date
}

func (e Extract) Output() junban.Target { return junban.File("data", e.Day.String(), "rows.json") }

func (e Extract) Run(ctx context.Context) error {
	return e.Return(ctx, []string{"tea", "rice", "tea"})
}

// Count counts one item in one day's rows.
type Count struct {
	Day  junban.Date
	Item string
}

func (c Count) Output() junban.Target   { return junban.File("data", c.Day.String(), c.Item+".txt") }
func (c Count) Requires() []junban.Task { return []junban.Task{Extract{Day: c.Day}} }

func (c Count) Run(ctx context.Context) error {
	rows, err := junban.Get(ctx, Extract{Day: c.Day})
	if err != nil {
		return err
	}
	count := strings.Count(strings.Join(rows, " "), c.Item)
	return os.WriteFile(junban.FileOf(ctx, c).Path, fmt.Appendln(nil, count), 0o666)
}

func (Extract) Policy() junban.Policy {
	return junban.Policy{Retries: 3, Backoff: 10 * time.Second, Timeout: time.Hour}
}

// inScratchDir keeps the examples' files out of the source tree.
func inScratchDir() (leave func()) {
	home, _ := os.Getwd()
	dir, err := os.MkdirTemp("", "example")
	if err = errors.Join(err, os.Chdir(dir)); err != nil {
		panic(err)
	}
	return func() { _ = errors.Join(os.Chdir(home), os.RemoveAll(dir)) }
}

func Example() {
	defer inScratchDir()()
	ctx, day := context.Background(), junban.NewDate(2027, time.January, 2)
	for range 2 {
		report, err := junban.Run(ctx, Count{day, "tea"}, Count{day, "rice"})
		fmt.Println(report.Count(junban.Succeeded), "ran,", report.Count(junban.Skipped), "skipped,", err)
	}
	// Output:
	// 3 ran, 0 skipped, <nil>
	// 0 ran, 3 skipped, <nil>
}

func Example_changes() {
	defer inScratchDir()()
	ctx, day := context.Background(), junban.NewDate(2027, time.January, 2)
	const rows = "data/2027-01-02/rows.json"
	run := func(when string) {
		report, _ := junban.Run(ctx, Count{day, "tea"})
		result, _ := report.Result(Count{day, "tea"})
		fmt.Printf("%s: %s (%s)\n", when, result.State, filepath.ToSlash(result.Reason))
	}
	run("at first")
	run("again")
	_ = os.Chtimes(rows, time.Now(), time.Now())
	run("after a touch")
	_ = os.WriteFile(rows, []byte(`["tea"]`), 0o666)
	run("after an edit")
	// Output:
	// at first: succeeded (data/2027-01-02/tea.txt is missing)
	// again: skipped (its outputs exist, and are up to date)
	// after a touch: skipped (its outputs exist, and are up to date)
	// after an edit: succeeded (its input data/2027-01-02/rows.json changed)
}

func ExampleValue() {
	defer inScratchDir()()
	ctx, day := context.Background(), junban.NewDate(2027, time.January, 2)
	report, _ := junban.Run(ctx, Count{day, "tea"})
	rows, err := junban.Value(ctx, report, Extract{Day: day})
	fmt.Println(rows, err)
	// Output: [tea rice tea] <nil>
}

func ExampleID() {
	fmt.Println(junban.ID(Count{junban.NewDate(2027, time.January, 2), "tea"}))
	// Output: junban_test.Count(Day=2027-01-02, Item="tea") <nil>
}

func ExampleWorkflow_Plan() {
	defer inScratchDir()()
	ctx, day := context.Background(), junban.NewDate(2027, time.January, 2)
	_, _ = junban.Run(ctx, Count{day, "tea"})

	workflow := junban.Workflow{Force: func(t junban.Task) bool { return t == Extract{Day: day} }}
	plan, _ := workflow.Plan(ctx, Count{day, "tea"})
	for result := range plan.All() {
		fmt.Println(result.Type, result.State, "-", result.Reason)
	}
	// Output:
	// junban_test.Extract pending - forced
	// junban_test.Count pending - forced, being downstream of junban_test.Extract(Day=2027-01-02)
}

func ExampleTaskError() {
	load := &junban.Func{Name: "load", Do: func(context.Context) error { return errors.New("no such table") }}
	_, err := junban.Run(context.Background(), &junban.Func{Name: "publish", After: []junban.Task{load}})
	if failure, ok := errors.AsType[*junban.TaskError](err); ok {
		fmt.Println(failure.ID, "failed:", failure.Err)
	}
	// Output: load failed: no such table
}

func ExampleNeed() {
	defer inScratchDir()()
	week := &junban.Func{Name: "week", Do: func(ctx context.Context) error {
		var counts []junban.Task
		for _, day := range junban.Days(junban.NewDate(2027, 1, 1), junban.NewDate(2027, 1, 7)) {
			counts = append(counts, Count{day, "tea"})
		}
		return junban.Need(ctx, counts...)
	}}
	report, err := junban.Run(context.Background(), week)
	fmt.Println(report.Count(junban.Succeeded), err)
	// Output: 15 <nil>
}

func ExampleExec() {
	defer inScratchDir()()
	out := junban.File("sorted.txt")
	sorted := &junban.Func{Name: "sort", Target: out, Do: func(ctx context.Context) error {
		return junban.Exec(ctx, exec.Command("sort", "-o", out.Path, "words.txt"))
	}}
	_, err := junban.Run(context.Background(), sorted)
	fmt.Println(err)
}

func ExampleExecutor() {
	timed := junban.ExecutorFunc(func(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
		start := time.Now()
		outcome, err := junban.LocalExecutor{}.Execute(ctx, a)
		fmt.Println(a.ID, "took", time.Since(start).Truncate(time.Hour))
		return outcome, err
	})
	_, _ = junban.Workflow{Executor: timed}.Run(context.Background(), &junban.Func{Name: "work", Do: func(context.Context) error { return nil }})
	// Output: work took 0s
}

func ExampleDAG_WriteMermaid() {
	dag, _ := junban.NewDAG(&junban.Func{Name: "report", After: []junban.Task{&junban.Func{Name: "load"}}})
	_ = dag.WriteMermaid(os.Stdout)
	// Output:
	// flowchart LR
	//   n1["load"]
	//   n0["report"]
	//   n1 --> n0
}

func ExampleNewPool() {
	pool := junban.NewPool(8, map[string]int{"db": 2})
	w := junban.Workflow{Pool: pool, Concurrency: 4}

	var requests sync.WaitGroup
	for range 2 {
		requests.Go(func() {
			report, err := w.Run(context.Background(), &junban.Func{Name: "serve"})
			fmt.Println(report.Count(junban.Succeeded), err)
		})
	}
	requests.Wait()
	// Output:
	// 1 <nil>
	// 1 <nil>
}
