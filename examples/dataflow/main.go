// Dataflow passes data between tasks: one writes 1 to 10, and the next sums them.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/junban/junban"
)

// Numbers writes the numbers from 1 to Last.
type Numbers struct {
	junban.Base
	Dir  string
	Last int
}

func (n Numbers) file() junban.LocalFileTarget {
	return junban.File(n.Dir, fmt.Sprintf("numbers-%d.json", n.Last))
}

func (n Numbers) Output() junban.Target { return n.file() }

func (n Numbers) Run(ctx context.Context) error {
	var numbers []int
	for i := 1; i <= n.Last; i++ {
		numbers = append(numbers, i)
	}
	fmt.Println("wrote", numbers)
	return junban.SaveJSON(ctx, n.file(), numbers)
}

// Sum reads them through Inputs, so it need not know where they are.
type Sum struct {
	junban.Base
	Dir  string
	Last int
}

func (s Sum) Requires() []junban.Task { return []junban.Task{Numbers{Dir: s.Dir, Last: s.Last}} }

func (Sum) Run(ctx context.Context) error {
	numbers, err := junban.LoadJSON[[]int](ctx, junban.Inputs(ctx)[0].(junban.FileTarget))
	if err != nil {
		return err
	}
	sum := 0
	for _, n := range numbers {
		sum += n
	}
	fmt.Println("the sum is", sum)
	return nil
}

func main() {
	dir, err := os.MkdirTemp("", "junban-dataflow")
	if err == nil {
		_, err = junban.Run(context.Background(), Sum{Dir: dir, Last: 10})
		os.RemoveAll(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
}
