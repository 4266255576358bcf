// Package sqltarget records that a task has loaded a database, and from what, in
// the same transaction as the load itself. However often the task is killed, retried
// or run by two processes at once, its rows are committed exactly once.
//
// It works with PostgreSQL and SQLite through database/sql; the program imports
// the driver. Markers are rows of the table junban_markers, which the first
// load creates.
package sqltarget

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/junban/junban"
)

// longWait is when a task's log is told that it is waiting for a lock.
const longWait = 10 * time.Second

// A Database makes markers in one database. It is safe for concurrent use. A
// task holds it in a field tagged `junban:"-"`.
type Database struct {
	db      *sql.DB
	name    string
	dialect dialect
	tables  atomic.Pointer[[]string] // as last found; nil while there is none
	claims  sync.Map                 // marker name to *claim, for the attempts running in this process
}

// A dialect holds what differs between databases.
type dialect interface {
	// findTables names the tables of markers, as a statement would. New markers go in the first.
	// It asks the catalogue, so that no failed query passes for "missing".
	findTables(context.Context, querier) ([]string, error)
	createTable(context.Context, *sql.DB) error
	// guard is called before a task gets the transaction. The function that it returns
	// runs the statement that finishes the marker, and then commits.
	guard(*transaction) (commit func(finish func() error) error, err error)

	// contended reports whether a statement lost to another session, and may be repeated.
	contended(error) bool
	// lostSavepoint reports whether releasing a savepoint failed because its transaction is over.
	lostSavepoint(error) bool
	// explain adds the remedy to an error that has one.
	explain(error) error
}

// A deniedError is fs.ErrPermission, in the database's own words.
type deniedError struct{ error }

func (e deniedError) Unwrap() []error { return []error{e.error, fs.ErrPermission} }

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Postgres keeps markers in a PostgreSQL database. The name tells this database
// from others in the names of targets, and must be the same in every process.
// It is shown in reports and logs, so it should not be the connection string.
//
// All roles share one set of markers. It is an error if those are in a schema
// that the search_path does not lead to: use [PostgresSchema] then.
func Postgres(db *sql.DB, name string) *Database { return PostgresSchema(db, name, "") }

// PostgresSchema is [Postgres] with the markers in a schema that exists, whatever the
// role and the search_path. Its name is taken as it is, with no quoting or change of case.
func PostgresSchema(db *sql.DB, name, schema string) *Database {
	return &Database{db: db, name: name, dialect: postgres{schema}}
}

// SQLite keeps markers in an SQLite database. The name is as for [Postgres].
func SQLite(db *sql.DB, name string) *Database {
	return &Database{db: db, name: name, dialect: sqlite{}}
}

// DB returns the handle that d was made with.
func (d *Database) DB() *sql.DB { return d.db }

// Marker returns the target with the name made by joining elem with slashes,
// such as Marker("sales", day.String()).
func (d *Database) Marker(elem ...string) Marker { return Marker{d, strings.Join(elem, "/")} }

func (d *Database) findTables(ctx context.Context) (tables []string, err error) {
	if known := d.tables.Load(); known != nil {
		return *known, nil
	}
	err = d.whileContended(ctx, func() (err error) {
		tables, err = d.dialect.findTables(ctx, d.db)
		return err
	})
	if tables != nil && err == nil {
		d.tables.Store(&tables)
	}
	return tables, err
}

// tableFor returns the table to write a marker to, and creates it if there is none.
func (d *Database) tableFor(ctx context.Context, name string) (string, error) {
	tables, err := d.findTables(ctx)
	if tables == nil && err == nil {
		if err := d.whileContended(ctx, func() error { return d.dialect.createTable(ctx, d.db) }); err != nil {
			return "", fmt.Errorf("create the table junban_markers: %w", err)
		}
		tables, err = d.findTables(ctx)
	}
	switch {
	case err != nil:
		return "", err
	case tables == nil:
		return "", errors.New("the table junban_markers is gone as soon as it is made; with :memory:, each connection has a database of its own")
	case len(tables) > 1:
		rows, err := d.readRows(ctx, []string{name})
		if row, found := rows[name]; found || err != nil {
			return row.table, err
		}
	}
	return tables[0], nil
}

// whileContended calls try until it gets past other sessions, or ctx is done.
func (d *Database) whileContended(ctx context.Context, try func() error) error {
	defer time.AfterFunc(longWait, func() {
		junban.Log(ctx).WarnContext(ctx, "waiting for the database "+d.name+": another load or transaction, perhaps of this task, may hold its lock")
	}).Stop()
	for wait := time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		} else if !d.dialect.contended(err) && !d.hasOldSchema(ctx, err) {
			return d.dialect.explain(err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(wait):
		}
	}
}
