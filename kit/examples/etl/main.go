// Etl is a pipeline with a command line:
//
//	go run . run Report --day 2027-01-01..2027-01-07 --workers 8
//	go run . run nightly.yaml
//	go run . serve
package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	_ "time/tzdata"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/cli"
)

// Sales fetches one region's total for a day.
type Sales struct {
	junban.Base
	Day    junban.Date `help:"the day to fetch"`
	Region string      `help:"a region's code" required:"true"`
}

func (s Sales) file() junban.LocalFileTarget {
	return junban.File("out", s.Day.String(), "sales-"+s.Region+".json")
}

// Output is the day's total, as JSON.
func (s Sales) Output() junban.Target { return s.file() }

// Run makes up a figure, where a real task would ask a database.
func (s Sales) Run(ctx context.Context) error {
	_, _, day := s.Day.Date()
	return junban.SaveJSON(ctx, s.file(), 100*day+int(s.Day.Weekday()))
}

// Report adds up a day's sales.
type Report struct {
	Day     junban.Date `help:"the day to report on"`
	Regions []string    `help:"the regions to add up"`
}

// Help describes the task in the command's help and in the console.
func (Report) Help() string { return "add up a day's sales" }

// Requires is the sales of each region.
func (r Report) Requires() (tasks []junban.Task) {
	for _, region := range r.Regions {
		tasks = append(tasks, Sales{Day: r.Day, Region: region})
	}
	return tasks
}

func (r Report) file() junban.LocalFileTarget {
	return junban.File("out", r.Day.String(), "report-"+strings.Join(r.Regions, "-")+".txt")
}

// Output is the report's text.
func (r Report) Output() junban.Target { return r.file() }

// Run writes the report.
func (r Report) Run(ctx context.Context) error {
	total := 0
	for _, region := range r.Regions {
		sales, err := junban.LoadJSON[int](ctx, Sales{Day: r.Day, Region: region}.file())
		if err != nil {
			return err
		}
		total += sales
	}
	junban.Log(ctx).Info("added up", "total", total)
	return r.file().Write(ctx, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, r.Day, total)
		return err
	})
}

func main() {
	cli.Main(Report{Regions: []string{"eu", "us"}}, Sales{})
}
