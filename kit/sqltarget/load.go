package sqltarget

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"

	"github.com/junban/junban"
)

const (
	// takeMarker returns a row if the load is due, and none if it is done. As the
	// transaction's first statement it is also the lock: PostgreSQL makes a rival
	// wait for this row, and SQLite has only one writer.
	takeMarker = upsertMarker + `owed = TRUE WHERE junban_markers.owed RETURNING load_id`
	// payMarker comes last, so that a task which commits halfway leaves the load owed.
	payMarker = upsertMarker + `owed = FALSE, load_id = excluded.load_id, loaded_at = excluded.loaded_at`
)

var errForced = errors.New("another run has forced it since this attempt began, perhaps on new inputs; run again")

// Load calls write in a transaction that also stores the marker, and commits if
// write returns nil. write must use tx for all its statements, and leave the
// commit to Load.
//
// If the marker exists, Load returns nil without calling write. If another
// process is loading, Load waits for it. A task that is forced, or stale under
// Fingerprints, loads again, so write should first delete the rows it replaces.
func (m Marker) Load(ctx context.Context, write func(tx *sql.Tx) error) error {
	if err := m.validate(); err != nil {
		return err
	}
	if err := m.load(ctx, write); err != nil {
		return fmt.Errorf("load %s: %w", m, err)
	}
	return nil
}

func (m Marker) load(ctx context.Context, write func(*sql.Tx) error) error {
	d := m.database
	if err := d.ensureTable(ctx); err != nil {
		return err
	}
	var t *transaction
	err := d.whileContended(ctx, func() (err error) {
		t, err = m.take(ctx)
		return err
	})
	if t == nil {
		return err
	}
	defer t.close()
	if err := cmp.Or(write(t.tx), ctx.Err()); err != nil {
		return err
	}
	_, err = t.tx.ExecContext(ctx, payMarker, m.name, markerFormat, false, rand.Text())
	if err == nil {
		err = t.commit(d.dialect)
	}
	if errors.Is(err, sql.ErrTxDone) && ctx.Err() == nil {
		return junban.Permanent(fmt.Errorf("the task ended the transaction itself: leave Commit and Rollback to Load: %w", err))
	}
	return err
}

// take returns a transaction that holds the marker, or nil if the load is done.
func (m Marker) take(ctx context.Context) (*transaction, error) {
	t, err := begin(ctx, m.database.db)
	if err != nil {
		return nil, err
	}
	var debt string
	err = t.tx.QueryRowContext(ctx, takeMarker, m.name, markerFormat, true, "").Scan(&debt)
	if c := m.ownClaim(ctx); err == nil && c != nil && debt != "" && debt != c.debt {
		err = errForced
	}
	if err == nil {
		return t, nil
	}
	t.close()
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return nil, err
}
