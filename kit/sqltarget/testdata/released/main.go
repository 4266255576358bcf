// This program wrote the directory "written" beside it: finished loads, a forced one that failed, and their
// Fingerprints. To write it again, copy this directory into a checkout of f36ed4c, and in kit/sqltarget there:
//
//	go run ./testdata/released EMPTY-DIRECTORY
package main

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"os"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/sqltarget"
	"github.com/junban/junban/kit/sqltarget/testdata/released/project"
	_ "modernc.org/sqlite"
)

func main() {
	check(os.Chdir(os.Args[1]))
	check(errors.Join(os.WriteFile("sales", []byte("sales"), 0o666), os.WriteFile("stock", []byte("stock"), 0o666)))
	db, err := sql.Open("sqlite", "db?_pragma=page_size(512)")
	check(err)
	d, workflow := sqltarget.SQLite(db, "test"), junban.Workflow{Fingerprints: "fingerprints", Concurrency: 1}
	_, report, stock := project.Tasks(d, new([]string))
	_, err = workflow.Run(context.Background(), report, stock)
	check(err)

	_, _, stock = project.Tasks(d, nil)
	workflow.Force = func(junban.Task) bool { return true }
	if _, err = workflow.Run(context.Background(), stock); err == nil {
		log.Fatal("the forced load did not fail")
	}
	check(db.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
