// Package project is a workflow that both the first release and this one can run.
// It works in the current directory.
package project

import (
	"context"
	"database/sql"
	"errors"
	"os"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/sqltarget"
)

// Tasks returns a load of the file "sales", a report on that, and a load of the file
// "stock". Each appends its name to ran, or fails if that is nil.
func Tasks(d *sqltarget.Database, ran *[]string) (sales, report, stock junban.Task) {
	note := func(name string) error {
		if ran == nil {
			return errors.New("it fails")
		}
		*ran = append(*ran, name)
		return nil
	}
	load := func(name string) junban.Task {
		marker := d.Marker(name)
		return &junban.Func{Name: name, Target: marker, After: []junban.Task{junban.External(junban.File(name))}, Do: func(ctx context.Context) error {
			return marker.Load(ctx, func(*sql.Tx) error { return note(name) })
		}}
	}
	sales = load("sales")
	report = &junban.Func{Name: "report", Target: junban.File("report"), After: []junban.Task{sales}, Do: func(context.Context) error {
		return errors.Join(note("report"), os.WriteFile("report", []byte("report"), 0o666))
	}}
	return sales, report, load("stock")
}
