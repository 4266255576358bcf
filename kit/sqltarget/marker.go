package sqltarget

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/junban/junban"
)

const maxNameBytes = 1000 // well within what PostgreSQL can index

// A Marker is a target that exists once its [Marker.Load] has committed.
type Marker struct {
	database *Database
	name     string
}

var (
	_ junban.Claimer       = Marker{}
	_ junban.Fingerprinter = Marker{}
	_ junban.Recorder      = Marker{}
	_ junban.Snapshotter   = Marker{}
	_ junban.Unrepeatable  = Marker{}
)

// String returns "sql:DATABASE/MARKER".
func (m Marker) String() string {
	if m.database == nil {
		return "sql:(no database)/" + m.name
	}
	return "sql:" + m.database.name + "/" + m.name
}

// Exists reports whether the load has committed, and has not been forced since.
func (m Marker) Exists(ctx context.Context) (bool, error) {
	row, err := m.read(ctx)
	if row.acceptable() {
		c := m.ownClaim(ctx)
		return c != nil && !c.begun.Load(), nil
	}
	return row.finished(), err
}

// Unrepeatable implements [junban.Unrepeatable]: a change does not repeat a load unasked.
func (Marker) Unrepeatable() {}

// Fingerprint is new after each load, so that a reload makes what is downstream out of date.
func (m Marker) Fingerprint(ctx context.Context) (string, error) {
	row, err := m.read(ctx)
	if err == nil && row.table == "" {
		err = fmt.Errorf("fingerprint %s: %w", m, fs.ErrNotExist)
	}
	return row.id, err
}

// Record implements [junban.Recorder].
func (m Marker) Record(ctx context.Context) ([]byte, error) {
	row, err := m.read(ctx)
	return row.record, err
}

// SwapRecord implements [junban.Recorder].
func (m Marker) SwapRecord(ctx context.Context, old, record []byte) (bool, error) {
	was, err := m.read(ctx)
	if err != nil || !bytes.Equal(was.record, old) {
		return false, err
	}
	swapped, err := m.swap(ctx, was, row{due: !was.finished(), id: was.id, record: record})
	if err != nil {
		return false, fmt.Errorf("record %s: %w", m, err)
	}
	return swapped, nil
}

// BulkKey implements [junban.BulkChecker].
func (m Marker) BulkKey() any { return m.database }

// ExistAll implements [junban.BulkChecker], with one query for 500 markers.
func (m Marker) ExistAll(ctx context.Context, targets []junban.Target) ([]bool, error) {
	snapshots, err := m.SnapshotAll(ctx, targets, junban.SnapshotOptions{})
	if err != nil {
		return nil, err
	}
	found := make([]bool, len(targets))
	for i, snapshot := range snapshots {
		if snapshot != nil {
			found[i] = snapshot.Exists
		} else if found[i], err = targets[i].Exists(ctx); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// SnapshotAll implements [junban.Snapshotter], likewise.
func (m Marker) SnapshotAll(ctx context.Context, targets []junban.Target, _ junban.SnapshotOptions) ([]*junban.Snapshot, error) {
	snapshots := make([]*junban.Snapshot, len(targets))
	var names []string
	var places []int
	for i, t := range targets {
		if marker, ok := t.(Marker); ok && marker.database == m.database && marker.validate() == nil {
			names, places = append(names, marker.name), append(places, i)
		}
	}
	if len(names) == 0 {
		return snapshots, nil
	}
	rows, err := m.database.readRows(ctx, names)
	if err != nil {
		return nil, fmt.Errorf("check the markers in %s: %w", m.database.name, err)
	}
	for i, name := range names {
		row := rows[name]
		snapshots[places[i]] = &junban.Snapshot{Exists: row.finished(), Unfinished: row.acceptable(), Record: row.record, Fingerprint: row.id}
	}
	return snapshots, nil
}

func (m Marker) read(ctx context.Context) (row, error) {
	if err := m.validate(); err != nil {
		return row{}, err
	}
	rows, err := m.database.readRows(ctx, []string{m.name})
	if err != nil {
		return row{}, fmt.Errorf("check %s: %w", m, err)
	}
	return rows[m.name], nil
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
