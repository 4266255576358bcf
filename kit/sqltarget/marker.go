package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/junban/junban"
)

const (
	maxNameBytes  = 1000 // well within what PostgreSQL can index
	namesPerQuery = 500
)

// A Marker is a target that exists once its [Marker.Load] has committed.
type Marker struct {
	database *Database
	name     string
}

var (
	_ junban.BulkChecker   = Marker{}
	_ junban.Claimer       = Marker{}
	_ junban.Fingerprinter = Marker{}
	_ junban.Unrepeatable  = Marker{}
)

// A row is a stored marker.
type row struct {
	owed   bool // the load is due, as after Force
	loadID string
}

// String returns "sql:DATABASE/MARKER".
func (m Marker) String() string {
	if m.database == nil {
		return "sql:(no database)/" + m.name
	}
	return "sql:" + m.database.name + "/" + m.name
}

// Exists reports whether the load has committed, and has not been forced since.
func (m Marker) Exists(ctx context.Context) (bool, error) {
	row, found, err := m.read(ctx)
	return found && !row.owed, err
}

// Unrepeatable implements [junban.Unrepeatable]: a change does not repeat a load unasked.
func (Marker) Unrepeatable() {}

// Fingerprint is new after each load, so that a reload makes what is downstream out of date.
func (m Marker) Fingerprint(ctx context.Context) (string, error) {
	row, found, err := m.read(ctx)
	if err == nil && !found {
		err = fmt.Errorf("fingerprint %s: %w", m, fs.ErrNotExist)
	}
	return row.loadID, err
}

// BulkKey implements [junban.BulkChecker].
func (m Marker) BulkKey() any { return m.database }

// ExistAll implements [junban.BulkChecker], with one query for 500 markers.
func (m Marker) ExistAll(ctx context.Context, targets []junban.Target) ([]bool, error) {
	found := make([]bool, len(targets))
	var names []string
	var places []int
	for i, t := range targets {
		if marker, ok := t.(Marker); ok && marker.database == m.database && marker.validate() == nil {
			names, places = append(names, marker.name), append(places, i)
			continue
		}
		var err error
		if found[i], err = t.Exists(ctx); err != nil {
			return nil, err
		}
	}
	if len(names) == 0 {
		return found, nil
	}
	rows, err := m.database.readRows(ctx, names)
	if err != nil {
		return nil, fmt.Errorf("check the markers in %s: %w", m.database.name, err)
	}
	for i, name := range names {
		row, ok := rows[name]
		found[places[i]] = ok && !row.owed
	}
	return found, nil
}

func (m Marker) read(ctx context.Context) (row, bool, error) {
	if err := m.validate(); err != nil {
		return row{}, false, err
	}
	rows, err := m.database.readRows(ctx, []string{m.name})
	if err != nil {
		return row{}, false, fmt.Errorf("check %s: %w", m, err)
	}
	row, found := rows[m.name]
	return row, found, nil
}

func (m Marker) validate() error {
	var problem string
	switch {
	case m.database == nil || m.database.db == nil:
		problem = "the database is nil: set the task's field (a remote worker takes it from the registered task)"
	case m.name == "":
		problem = "the marker's name is empty"
	case len(m.name) > maxNameBytes:
		problem = fmt.Sprintf("the marker's name is longer than %d bytes", maxNameBytes)
	case !utf8.ValidString(m.name) || strings.ContainsRune(m.name, 0):
		problem = "the marker's name must be UTF-8, with no NUL"
	default:
		return nil
	}
	return junban.Permanent(fmt.Errorf("%.200q: %s", m.String(), problem))
}

var errNewerFormat = junban.Permanent(errors.New("a newer version of Junban wrote the marker: upgrade this program"))

// readRows returns those of the named markers that are stored.
func (d *Database) readRows(ctx context.Context, names []string) (map[string]row, error) {
	rows, err := d.readTable(ctx, names)
	if err != nil && d.hasTable.Swap(false) { // it may have been dropped since it was seen
		return d.readTable(ctx, names)
	}
	return rows, err
}

func (d *Database) readTable(ctx context.Context, names []string) (map[string]row, error) {
	if found, err := d.tableExists(ctx); !found {
		return nil, err
	}
	rows := make(map[string]row, len(names))
	for chunk := range slices.Chunk(names, namesPerQuery) {
		if err := d.whileContended(ctx, func() error { return d.readChunk(ctx, chunk, rows) }); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (d *Database) readChunk(ctx context.Context, names []string, into map[string]row) error {
	parameters, args := make([]string, len(names)), make([]any, len(names))
	for i, name := range names {
		parameters[i], args[i] = fmt.Sprint("$", i+1), name
	}
	result, err := d.db.QueryContext(ctx,
		"SELECT name, format, owed, load_id FROM junban_markers WHERE name IN ("+strings.Join(parameters, ",")+")", args...)
	if err != nil {
		return err
	}
	defer result.Close()
	for result.Next() {
		var name string
		var format int
		var row row
		if err := result.Scan(&name, &format, &row.owed, &row.loadID); err != nil {
			return err
		}
		if format > markerFormat {
			return fmt.Errorf("%q: %w", name, errNewerFormat)
		}
		into[name] = row
	}
	return result.Err()
}
