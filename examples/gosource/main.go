// Gosource analyses Go source, by default the standard library's: one task per
// package, in the order of the real import graph, and then a report.
//
// Run it twice, and the second run does nothing. Edit a file, and it analyses that
// package again, then whatever reads a result that has changed, and says why. Kill
// it at any moment, and the next run ends with the same bytes.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/junban/junban"
)

func main() {
	module := flag.String("module", "", "the `directory` of a Go module to analyse instead of the standard library")
	out := flag.String("out", filepath.Join("out", "gosource"), "the `directory` for outputs")
	workers := flag.Int("workers", 0, "how many tasks run at once (default: one per CPU)")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; name a module with -module", flag.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, *module, *out, *workers)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, w io.Writer, module, out string, workers int) error {
	tree, err := loadTree(ctx, module, out)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "Analysing %s: %d packages\n\n", tree.title, len(tree.packages))

	last := Report{tree.title, tree}
	outcome, err := junban.Workflow{Concurrency: workers}.Run(ctx, last)
	if err != nil {
		return err
	}
	text, err := junban.FileOf(ctx, last).Open(ctx)
	if err != nil {
		return err
	}
	defer text.Close()
	if _, err := io.Copy(w, text); err != nil {
		return err
	}
	printReasons(w, outcome)
	fmt.Fprintf(w, "\n%s\n\nThe report is %s, and each package's result is under %s\n", outcome, last.Output(), filepath.Join(tree.out, "packages"))
	return nil
}

// printReasons says why the first few tasks ran.
func printReasons(w io.Writer, outcome *junban.Report) {
	const most = 10
	ran := 0
	for result := range outcome.All() {
		if result.State != junban.Succeeded {
			continue
		}
		if ran++; ran == 1 {
			fmt.Fprintln(w, "\nWhat ran, and why:")
		}
		if ran <= most {
			fmt.Fprintf(w, "  %s: %s\n", result.ID, result.Reason)
		}
	}
	if ran > most {
		fmt.Fprintf(w, "  and %d more\n", ran-most)
	}
}
