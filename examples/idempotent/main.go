// Idempotent runs one task twice. The second run finds its output, and skips it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/junban/junban"
)

// Greet writes a file.
type Greet struct {
	junban.Base
	Dir string
}

func (g Greet) Output() junban.Target { return junban.File(g.Dir, "greeting.txt") }

// Run writes straight to the final path. That is safe: the file does not count
// until Run has returned nil.
func (g Greet) Run(ctx context.Context) error {
	fmt.Println("writing the greeting")
	return os.WriteFile(junban.FileOf(ctx, g).Path, []byte("hello\n"), 0o666)
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "junban-idempotent")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	task := Greet{Dir: dir}
	for _, which := range []string{"first", "second"} {
		report, err := junban.Run(ctx, task)
		if err != nil {
			return err
		}
		result, _ := report.Result(task)
		fmt.Printf("%s run: %s\n", which, result.State)
	}
	return nil
}
