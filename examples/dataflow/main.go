// Dataflow passes data between tasks: one writes 1 to 10, and the next sums them.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/junban/junban"
)

// Numbers saves the numbers from 1 to Last.
type Numbers struct {
	junban.Returns[[]int]
	Dir  string
	Last int
}

func (n Numbers) Output() junban.Target {
	return junban.File(n.Dir, fmt.Sprintf("numbers-%d.json", n.Last))
}

func (n Numbers) Run(ctx context.Context) error {
	var numbers []int
	for i := 1; i <= n.Last; i++ {
		numbers = append(numbers, i)
	}
	fmt.Println("wrote", numbers)
	return n.Return(ctx, numbers)
}

// Sum has no output, so its value stays in memory.
type Sum struct {
	junban.Returns[int]
	Of Numbers
}

func (s Sum) Requires() []junban.Task { return []junban.Task{s.Of} }

func (s Sum) Run(ctx context.Context) error {
	numbers, err := junban.Get(ctx, s.Of)
	if err != nil {
		return err
	}
	sum := 0
	for _, n := range numbers {
		sum += n
	}
	return s.Return(ctx, sum)
}

func run(ctx context.Context, dir string) error {
	task := Sum{Of: Numbers{Dir: dir, Last: 10}}
	report, err := junban.Run(ctx, task)
	if err != nil {
		return err
	}
	sum, err := junban.Value(ctx, report, task)
	fmt.Println("the sum is", sum)
	return err
}

func main() {
	dir, err := os.MkdirTemp("", "junban-dataflow")
	if err == nil {
		err = run(context.Background(), dir)
		os.RemoveAll(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
}
