package sqltarget

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/junban/junban"
)

const namesPerQuery = 500

// The formats of a row. The record shares the column load_id, because a new column
// would need the table's owner, and a lock that waits for every load.
const (
	plainFormat    = 1 // load_id is an ID
	recordedFormat = 2 // it is an ID, a space, and the record in base64
)

func createStatement(table string) string {
	return `CREATE TABLE IF NOT EXISTS ` + table + ` (
	name      TEXT PRIMARY KEY,
	format    INTEGER NOT NULL,
	owed      BOOLEAN NOT NULL,
	load_id   TEXT NOT NULL,
	loaded_at TIMESTAMP WITH TIME ZONE NOT NULL
)`
}

// A row is a stored marker. Its table is empty if there is none.
type row struct {
	table  string
	due    bool   // the load has to be done, as after Force; its column is "owed"
	id     string // new with each load, and each time that one is made due
	record []byte
}

func (r row) finished() bool { return r.table != "" && !r.due }

// acceptable reports whether the load is due, though an earlier one's rows are there.
func (r row) acceptable() bool { return r.due && len(r.record) > 0 }

func (r row) encode() (format int, loadID string) {
	if len(r.record) == 0 {
		return plainFormat, r.id
	}
	return recordedFormat, r.id + " " + base64.StdEncoding.EncodeToString(r.record)
}

var errNewerFormat = junban.Permanent(errors.New("a newer version of Junban wrote the marker: upgrade this program"))

func (r *row) decode(format int, loadID string) (err error) {
	switch r.id = loadID; {
	case format > recordedFormat:
		return errNewerFormat
	case format == recordedFormat:
		id, record, _ := strings.Cut(loadID, " ")
		r.id = id
		if r.record, err = base64.StdEncoding.DecodeString(record); err != nil {
			return junban.Permanent(fmt.Errorf("its load_id in %s is damaged; set it to any word, and its format to 1, to take the load as it is: %w", r.table, err))
		}
	}
	return nil
}

// replaceRow is the assignment that replaces all of a row but its time.
const replaceRow = `format = excluded.format, owed = excluded.owed, load_id = excluded.load_id`

// upsert returns the statement that stores r, given the assignments for a row that exists.
// All writes are upserts. An update would miss a first load that another session has yet
// to commit, and at SERIALIZABLE, PostgreSQL may lock the whole table for its search.
func (r row) upsert(name, assignments string, more ...any) (query string, args []any) {
	format, loadID := r.encode()
	return `INSERT INTO ` + r.table + ` (name, format, owed, load_id, loaded_at) VALUES ($1, $2, $3, $4, CURRENT_TIMESTAMP)
ON CONFLICT (name) DO UPDATE SET ` + assignments, append([]any{name, format, r.due, loadID}, more...)
}

// store writes a marker's row.
func (m Marker) store(ctx context.Context, r row) error {
	_, err := m.upsert(ctx, r, replaceRow)
	return err
}

// swap is store, unless the marker's row is no longer old.
func (m Marker) swap(ctx context.Context, old, r row) (bool, error) {
	_, loadID := old.encode()
	return m.upsert(ctx, r, replaceRow+` WHERE junban_markers.load_id = $5 AND junban_markers.owed = $6`, loadID, !old.finished())
}

func (m Marker) upsert(ctx context.Context, r row, assignments string, more ...any) (written bool, err error) {
	d := m.database
	if r.table, err = d.tableFor(ctx, m.name); err != nil {
		return false, err
	}
	query, args := r.upsert(m.name, assignments, more...)
	err = d.whileContended(ctx, func() error {
		result, err := d.db.ExecContext(ctx, query, args...)
		if err != nil {
			return err
		}
		count, err := result.RowsAffected()
		written = count > 0
		return err
	})
	return written, err
}

// readRows returns those of the named markers that are stored.
func (d *Database) readRows(ctx context.Context, names []string) (map[string]row, error) {
	rows, err := d.readTables(ctx, names)
	if err != nil && d.tables.Swap(nil) != nil { // one may have been dropped or moved since it was seen
		return d.readTables(ctx, names)
	}
	return rows, err
}

func (d *Database) readTables(ctx context.Context, names []string) (map[string]row, error) {
	tables, err := d.findTables(ctx)
	if err != nil {
		return nil, err
	}
	rows := make(map[string]row, len(names))
	for _, table := range slices.Backward(tables) { // so that the first one's rows stand
		for chunk := range slices.Chunk(names, namesPerQuery) {
			if err := d.whileContended(ctx, func() error { return d.readChunk(ctx, table, chunk, rows) }); err != nil {
				return nil, fmt.Errorf("read %s: %w", table, err)
			}
		}
	}
	return rows, nil
}

func (d *Database) readChunk(ctx context.Context, table string, names []string, into map[string]row) error {
	parameters, args := make([]string, len(names)), make([]any, len(names))
	for i, name := range names {
		parameters[i], args[i] = fmt.Sprint("$", i+1), name
	}
	result, err := d.db.QueryContext(ctx,
		"SELECT name, format, owed, load_id FROM "+table+" WHERE name IN ("+strings.Join(parameters, ",")+")", args...)
	if err != nil {
		return err
	}
	defer result.Close()
	for result.Next() {
		var name, loadID string
		var format int
		row := row{table: table}
		if err := result.Scan(&name, &format, &row.due, &loadID); err != nil {
			return err
		} else if err := row.decode(format, loadID); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
		into[name] = row
	}
	return result.Err()
}
