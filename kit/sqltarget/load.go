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

// takeMarker changes one row if the load is due, and none if it is done. As the
// transaction's first statement it is also the lock: PostgreSQL makes a rival
// wait for this row, and SQLite has only one writer.
const takeMarker = `INSERT INTO junban_markers (name, format, owed, load_id, loaded_at)
VALUES ($1, $2, FALSE, $3, CURRENT_TIMESTAMP)
ON CONFLICT (name) DO UPDATE
SET owed = FALSE, load_id = excluded.load_id, loaded_at = excluded.loaded_at
WHERE junban_markers.owed`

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
	restore, err := d.dialect.prepareCommit(ctx, t.conn, t.tx)
	if err == nil {
		err = t.tx.Commit()
		restore()
	}
	if errors.Is(err, sql.ErrTxDone) {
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
	var changed int64
	result, err := t.tx.ExecContext(ctx, takeMarker, m.name, markerFormat, rand.Text())
	if err == nil {
		changed, err = result.RowsAffected()
	}
	if changed == 0 {
		t.close()
		return nil, err
	}
	return t, nil
}

type transaction struct {
	conn *sql.Conn
	tx   *sql.Tx
}

func begin(ctx context.Context, db *sql.DB) (*transaction, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	// Given ctx, database/sql would roll back in the background, and Load
	// could return while its locks were still held.
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &transaction{conn, tx}, nil
}

func (t *transaction) close() {
	_ = t.tx.Rollback() // fails only after a commit, or on a dead connection
	t.conn.Close()
}
