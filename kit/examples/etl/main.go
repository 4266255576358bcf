// Etl is a pipeline with a command line:
//
//	go run . run Report --day 2027-01-01..2027-01-07 --workers 8
//	go run . run nightly.yaml
//	go run . serve
package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
	_ "time/tzdata"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/cli"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/runner"
)

// Sales is one region's total for a day.
type Sales struct {
	junban.Returns[int]
	Day    junban.Date `help:"the day to fetch"`
	Region string      `help:"a region's code" required:"true"`
}

func (s Sales) Output() junban.Target { return out(s.Day, "sales-"+s.Region+".json") }

func (s Sales) Run(ctx context.Context) error { return s.Return(ctx, madeUpSales(s.Day)) }

// Report adds up a day's sales.
type Report struct {
	Day     junban.Date `help:"the day to report on"`
	Regions []string    `help:"the regions to add up"`
}

func (r Report) Output() junban.Target {
	return out(r.Day, "report-"+strings.Join(r.Regions, "-")+".txt")
}

func (r Report) Requires() (tasks []junban.Task) {
	for _, region := range r.Regions {
		tasks = append(tasks, Sales{Day: r.Day, Region: region})
	}
	return tasks
}

func (r Report) Run(ctx context.Context) error {
	total := 0
	for _, region := range r.Regions {
		sales, err := junban.Get(ctx, Sales{Day: r.Day, Region: region})
		if err != nil {
			return err
		}
		total += sales
	}
	return os.WriteFile(junban.FileOf(ctx, r).Path, fmt.Appendln(nil, r.Day, total), 0o666)
}

// Help describes the task in the command's help and in the console.
func (Report) Help() string { return "add up a day's sales" }

func out(day junban.Date, name string) junban.Target { return junban.File("out", day.String(), name) }

// madeUpSales is where a real task would ask a database.
func madeUpSales(day junban.Date) int {
	_, _, dayOfMonth := day.Date()
	return 100*dayOfMonth + int(day.Weekday())
}

func main() {
	regions := []string{"eu", "us"}
	cli.App{
		Tasks: []junban.Task{Report{Regions: regions}, Sales{}},
		Schedules: []runner.Tasks{{
			Name: "report", Cron: "0 3 * * *", Catchup: 72 * time.Hour,
			Roots: func(at time.Time) ([]junban.Task, error) {
				return []junban.Task{Report{Day: junban.DateOf(at).AddDays(-1), Regions: regions}}, nil
			},
			OnFailure: func(_ context.Context, e flow.Event) error {
				_, err := fmt.Println("page someone:", e.Kind, e.Time, e.Reason)
				return err
			},
		}},
	}.Main()
}
