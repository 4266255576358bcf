package sqltarget_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/sqltarget"
)

type LoadSales struct {
	junban.Base
	Day       junban.Date
	Warehouse *sqltarget.Database `junban:"-"`
}

func (t LoadSales) marker() sqltarget.Marker { return t.Warehouse.Marker("sales", t.Day.String()) }

func (t LoadSales) Output() junban.Target { return t.marker() }

func (t LoadSales) Run(ctx context.Context) error {
	return t.marker().Load(ctx, func(tx *sql.Tx) error {
		// Force loads again, so replace the day's rows.
		if _, err := tx.ExecContext(ctx, "DELETE FROM sales WHERE day = $1", t.Day.String()); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO sales VALUES ($1, $2)", t.Day.String(), 42)
		return err
	})
}

func Example() {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection to :memory: is a database of its own
	if _, err := db.Exec("CREATE TABLE sales (day TEXT, total INTEGER)"); err != nil {
		log.Fatal(err)
	}

	task := LoadSales{Day: junban.NewDate(2027, 1, 2), Warehouse: sqltarget.SQLite(db, "warehouse")}
	all := func(junban.Task) bool { return true }
	for _, workflow := range []junban.Workflow{{}, {}, {Force: all}} {
		report, _ := workflow.Run(context.Background(), task)
		result, _ := report.Result(task)
		fmt.Printf("%s (%s)\n", result.State, result.Reason)
	}
	// Output:
	// succeeded (sql:warehouse/sales/2027-01-02 is missing)
	// skipped (its outputs exist, and are up to date)
	// succeeded (forced)
}
