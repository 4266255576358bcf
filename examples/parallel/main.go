// Parallel runs one task, then four, then one. Each takes 5 s, and on four
// workers the six take 15 s.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/junban/junban"
)

// Step is task number N. Step 1 requires 2 to 5, which all require 6.
type Step struct {
	junban.Base
	N    int
	Demo *demo `junban:"-"` // a handle, left out of the identity
}

type demo struct {
	each  time.Duration
	start time.Time
	out   *log.Logger
}

func (s Step) Requires() []junban.Task {
	step := func(n int) Step { return Step{N: n, Demo: s.Demo} }
	switch s.N {
	case 1:
		return []junban.Task{step(2), step(3), step(4), step(5)}
	case 6:
		return nil
	}
	return []junban.Task{step(6)}
}

func (s Step) Run(ctx context.Context) error {
	s.Demo.out.Printf("%4.1fs  step %d starts", time.Since(s.Demo.start).Seconds(), s.N)
	select {
	case <-time.After(s.Demo.each):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func main() {
	each := flag.Duration("each", 5*time.Second, "how long each task takes")
	workers := flag.Int("workers", 4, "how many tasks run at once")
	flag.Parse()
	if err := run(os.Stdout, *each, *workers); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer, each time.Duration, workers int) error {
	d := &demo{each: each, start: time.Now(), out: log.New(w, "", 0)}
	report, err := junban.Workflow{Concurrency: workers}.Run(context.Background(), Step{N: 1, Demo: d})
	fmt.Fprintln(w, report)
	return err
}
