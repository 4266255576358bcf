package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// Retention says which runs Prune deletes: those that ended more than OlderThan ago, but for the latest Keep of each flow
// or workflow. The zero value deletes every run that has ended.
type Retention struct {
	OlderThan time.Duration
	Keep      int
}

// Prune deletes old runs, from the files' bytes too, and returns how many. It touches nothing but the history; see also
// runner.Runner.Prune.
func (s *Store) Prune(ctx context.Context, r Retention) (pruned int, err error) {
	var old []Run
	err = s.readRuns(ctx, func(tx *sql.Tx) (err error) {
		// Missed times are counted apart, or they would push out the runs that did take place.
		old, err = selectRuns(tx, ` WHERE ended <= ? AND id IN (SELECT id FROM (
			SELECT id, row_number() OVER (PARTITION BY flow, iif(flow = '', name, ''), status = 'missed' ORDER BY id DESC) AS place
			FROM runs) WHERE place > ?) ORDER BY id`, micros(time.Now().Add(-r.OlderThan)), r.Keep)
		return err
	})
	if err != nil {
		return 0, err
	}
	for _, run := range old {
		if err := s.deleteRun(ctx, run.ID); err != nil {
			return pruned, err
		}
		pruned++
	}
	return pruned, s.scrub(ctx)
}

// scrub leaves none of what was deleted in the files' bytes. SQLite's secure_delete would not reach what an earlier
// prune left, or the copies that stay behind when rows move between pages.
func (s *Store) scrub(ctx context.Context) error {
	var busy bool
	var frames, moved int
	_, err := s.writer.ExecContext(ctx, `VACUUM`)
	if err == nil {
		err = s.writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
	}
	if err == nil && busy {
		err = errors.New("another process is using the history")
	}
	if err != nil {
		return fmt.Errorf("the text of deleted runs may still be in the history's files, so prune again: %w", s.explain(err))
	}
	return nil
}

// deleteRun has a transaction to itself, so that recorders wait for one run at most.
func (s *Store) deleteRun(ctx context.Context, id int64) error {
	return s.write(ctx, func(tx *sql.Tx, _ int64) error {
		_, err := tx.Exec(`
			DELETE FROM runs WHERE id = ?1;
			DELETE FROM types WHERE run = ?1;
			DELETE FROM tasks WHERE run = ?1;
			DELETE FROM attempts WHERE run = ?1;
			DELETE FROM logs WHERE run = ?1;
			PRAGMA incremental_vacuum`, id)
		return err
	})
}
