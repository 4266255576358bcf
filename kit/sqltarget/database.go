// Package sqltarget records that a task has loaded a database, in the same
// transaction as the load itself. However often the task is killed, retried or
// run by two processes at once, its rows are committed exactly once.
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
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/junban/junban"
)

// markerFormat is the version of a marker row.
const markerFormat = 1

const createTable = `CREATE TABLE IF NOT EXISTS junban_markers (
	name      TEXT PRIMARY KEY,
	format    INTEGER NOT NULL,
	owed      BOOLEAN NOT NULL,
	load_id   TEXT NOT NULL,
	loaded_at TIMESTAMP WITH TIME ZONE NOT NULL
)`

// upsertMarker wants the assignments for a row that exists. All writes are
// upserts: at SERIALIZABLE, PostgreSQL may lock the whole table for the search
// that an update makes, and loads of different markers would fail each other.
const upsertMarker = `INSERT INTO junban_markers (name, format, owed, load_id, loaded_at)
VALUES ($1, $2, $3, $4, CURRENT_TIMESTAMP)
ON CONFLICT (name) DO UPDATE SET `

// longWait is when a task's log is told that it is waiting for a lock.
const longWait = 10 * time.Second

// A Database makes markers in one database. It is safe for concurrent use. A
// task holds it in a field tagged `junban:"-"`.
type Database struct {
	db       *sql.DB
	name     string
	dialect  *dialect
	hasTable atomic.Bool
	claims   sync.Map // marker name to *claim, for the attempts running in this process
}

// Postgres keeps markers in a PostgreSQL database. The name tells this database
// from others in the names of targets, and must be the same in every process.
// It is shown in reports and logs, so it should not be the connection string.
func Postgres(db *sql.DB, name string) *Database {
	return &Database{db: db, name: name, dialect: &postgres}
}

// SQLite keeps markers in an SQLite database. The name is as for [Postgres].
func SQLite(db *sql.DB, name string) *Database {
	return &Database{db: db, name: name, dialect: &sqlite}
}

// DB returns the handle that d was made with.
func (d *Database) DB() *sql.DB { return d.db }

// Marker returns the target with the name made by joining elem with slashes,
// such as Marker("sales", day.String()).
func (d *Database) Marker(elem ...string) Marker { return Marker{d, strings.Join(elem, "/")} }

// tableExists asks the catalogue, so that no failed query passes for "missing"
// and a check writes nothing.
func (d *Database) tableExists(ctx context.Context) (bool, error) {
	if d.hasTable.Load() {
		return true, nil
	}
	var found bool
	err := d.whileContended(ctx, func() error { return d.db.QueryRowContext(ctx, d.dialect.findTable).Scan(&found) })
	if found {
		d.hasTable.Store(true)
	}
	return found, err
}

func (d *Database) ensureTable(ctx context.Context) error {
	if found, err := d.tableExists(ctx); found || err != nil {
		return err
	}
	if err := d.exec(ctx, createTable); err != nil {
		// In PostgreSQL, IF NOT EXISTS fails when another session is creating the table too.
		if found, _ := d.tableExists(ctx); !found {
			return fmt.Errorf("create the table junban_markers: %w", err)
		}
	}
	return nil
}

func (d *Database) exec(ctx context.Context, query string, args ...any) error {
	return d.whileContended(ctx, func() error {
		_, err := d.db.ExecContext(ctx, query, args...)
		return err
	})
}

// whileContended calls try until it gets past other sessions, or ctx is done.
func (d *Database) whileContended(ctx context.Context, try func() error) error {
	defer time.AfterFunc(longWait, func() {
		junban.Log(ctx).WarnContext(ctx, "waiting for the database "+d.name+": another load or transaction, perhaps of this task, may hold its lock")
	}).Stop()
	for wait := time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		err := try()
		if err == nil || !d.dialect.contended(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(wait):
		}
	}
}
