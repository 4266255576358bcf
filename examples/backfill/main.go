// Backfill fetches a week of daily data from a flaky service that allows two
// connections, and totals it. Delete a day's file and run it again: only that
// day is fetched.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/junban/junban"
)

// A service stands in for a remote API. It turns away a third caller, and the
// first request for a weekend.
type service struct{ connections atomic.Int32 }

func (s *service) orders(day junban.Date, attempt int) (int, error) {
	defer s.connections.Add(-1)
	if s.connections.Add(1) > 2 {
		return 0, junban.Permanent(errors.New("429: too many connections"))
	}
	time.Sleep(100 * time.Millisecond)
	if weekday := day.Weekday(); attempt == 1 && (weekday == time.Saturday || weekday == time.Sunday) {
		return 0, errors.New("503: try again")
	}
	_, _, dayOfMonth := day.Date()
	return 100 + dayOfMonth, nil
}

// A handle reaches tasks through the run's context, so no task has to hand it to its requirements.
type serviceKey struct{}

func serviceOf(ctx context.Context) *service { return ctx.Value(serviceKey{}).(*service) }

// Fetch saves the number of orders of one day.
type Fetch struct {
	junban.Returns[int]
	Dir string
	Day junban.Date
}

func (f Fetch) Output() junban.Target { return junban.File(f.Dir, f.Day.String()+".json") }

func (Fetch) Policy() junban.Policy {
	return junban.Policy{Retries: 2, Backoff: 200 * time.Millisecond, Resources: map[string]int{"api": 1}}
}

func (f Fetch) Run(ctx context.Context) error {
	attempt, _ := junban.CurrentAttempt(ctx)
	orders, err := serviceOf(ctx).orders(f.Day, attempt.Number)
	if err != nil {
		return err
	}
	return f.Return(ctx, orders)
}

func main() {
	dir := flag.String("out", "out/backfill", "the directory for outputs")
	first, last := junban.NewDate(2027, time.January, 1), junban.NewDate(2027, time.January, 7)
	flag.TextVar(&first, "from", first, "the first day")
	flag.TextVar(&last, "to", last, "the last day")
	flag.Parse()
	if err := run(os.Stdout, *dir, first, last); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer, dir string, first, last junban.Date) error {
	total := &junban.Func{Name: "total", Do: func(ctx context.Context) error {
		sum := 0
		for _, day := range junban.Days(first, last) {
			orders, err := junban.Get(ctx, Fetch{Dir: dir, Day: day})
			if err != nil {
				return err
			}
			sum += orders
		}
		_, err := fmt.Fprintf(w, "%d orders from %s to %s\n", sum, first, last)
		return err
	}}
	for _, day := range junban.Days(first, last) {
		total.After = append(total.After, Fetch{Dir: dir, Day: day})
	}

	workflow := junban.Workflow{Concurrency: 8, Resources: map[string]int{"api": 2}}
	ctx := context.WithValue(context.Background(), serviceKey{}, new(service))
	report, err := workflow.Run(ctx, total)
	for result := range report.All() {
		if fetch, ok := result.Task.(Fetch); ok {
			fmt.Fprintf(w, "%s %s, attempts: %d\n", fetch.Day, result.State, result.Attempts)
		}
	}
	return err
}
