package sqltarget

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/junban/junban"
)

var errForced = errors.New("another run has forced it since this attempt began, perhaps on new inputs; run again")

// Load calls write in a transaction that also stores the marker, with the record of
// the task's inputs, and commits if write returns nil. write must use tx for all its
// statements, return their errors, and leave the commit to Load.
//
// If the marker exists, Load returns nil without calling write. If another process
// is loading, Load waits for it. A task that is forced, or out of date with an
// OnChange of Rebuild, loads again, so write should first delete the rows it replaces.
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
	table, err := d.tableFor(ctx, m.name)
	if err != nil {
		return err
	}
	junban.DraftRecord(ctx, m) // so that the engine checks the record of a load that is found to be done
	var t *transaction
	err = d.whileContended(ctx, func() (err error) {
		t, err = m.take(ctx, table)
		return err
	})
	if t == nil {
		return err
	}
	defer t.close()
	err = m.fill(ctx, t, table, write)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(err, sql.ErrTxDone) || t.ended.Load():
		return junban.Permanent(fmt.Errorf("its transaction ended too early: leave Commit and Rollback to Load, and return the error "+
			"of any statement that rolls it back, as one does in SQLite for ON CONFLICT ROLLBACK, an interrupt or a full disk: %w", err))
	}
	return d.dialect.explain(err)
}

// take returns a transaction that holds the marker, or nil if the load is done. Its first
// statement is the lock: PostgreSQL makes a rival wait for this row, and SQLite has only one writer.
func (m Marker) take(ctx context.Context, table string) (*transaction, error) {
	t, err := begin(ctx, m.database.db)
	if err != nil {
		return nil, err
	}
	var loadID string
	query, args := row{table: table, due: true}.upsert(m.name, `owed = TRUE WHERE junban_markers.owed RETURNING load_id`)
	err = t.tx.QueryRowContext(ctx, query, args...).Scan(&loadID)
	forceID, _, _ := strings.Cut(loadID, " ")
	if c := m.ownClaim(ctx); err == nil && c != nil && !c.mayLoad(forceID) {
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

// fill finishes the marker last, so that a task which commits halfway leaves the load due.
func (m Marker) fill(ctx context.Context, t *transaction, table string, write func(*sql.Tx) error) error {
	dialect := m.database.dialect
	commit, err := dialect.guard(t)
	if err != nil {
		return err
	}
	// database/sql does not notice when a transaction ends behind its back. A savepoint ends with it.
	if _, err := t.tx.ExecContext(ctx, "SAVEPOINT junban_load"); err != nil {
		return err
	} else if err := cmp.Or(write(t.tx), ctx.Err()); err != nil {
		return err
	} else if _, err := t.tx.ExecContext(ctx, "RELEASE SAVEPOINT junban_load"); err != nil {
		t.ended.CompareAndSwap(false, dialect.lostSavepoint(err))
		return err
	}
	return commit(func() error {
		done := row{table: table, id: rand.Text(), record: junban.DraftRecord(ctx, m)}
		query, args := done.upsert(m.name, replaceRow+`, loaded_at = excluded.loaded_at`)
		_, err := t.tx.ExecContext(ctx, query, args...)
		return err
	})
}
