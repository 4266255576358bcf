package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/junban/junban/kit/internal/flowstate"
)

// Retention says which runs Prune deletes: those that ended more than OlderThan ago, but for the latest Keep of each flow
// or workflow. The zero value deletes every run that has ended.
type Retention struct {
	OlderThan time.Duration
	Keep      int
	Flow      string // if set, only the runs of the flow in this file
}

// An OldRun is a run that a Retention does not keep.
type OldRun struct {
	ID            int64
	Name          string
	Flow, FlowRun string
	Start         time.Time
	LogBytes      int64 // in the history's own file; what a flow's jobs print is in that flow's state
}

const (
	pruneHold    = 200 * time.Millisecond // how long pruning goes on writing before it lets others in
	pruneYield   = 110 * time.Millisecond // longer than a waiting writer's pauses between tries
	maxScrubSize = 16 << 20               // of a database that can be rewritten in a moment
)

// Prune deletes old runs and returns how many. It works in small steps, between which others write. It touches nothing
// but the history; see also runner.Runner.Prune.
func (s *Store) Prune(ctx context.Context, r Retention) (pruned int, err error) {
	old, err := s.oldRuns(ctx, r)
	if err != nil || len(old) == 0 {
		return 0, err
	}
	if err := s.deleteLogs(old); err != nil { // first, since the rest needs room to write
		return 0, err
	}
	for since := time.Now(); pruned < len(old); {
		gone, err := s.deleteSome(ctx, old[pruned].ID)
		if err != nil {
			return pruned, err
		}
		if gone {
			pruned++
		}
		if time.Since(since) > pruneHold {
			time.Sleep(pruneYield)
			since = time.Now()
		}
	}
	s.scrub(ctx)
	return pruned, nil
}

// OldRuns returns the runs that Prune would delete from the history that OpenIn gives. It needs no room on the disk, as
// opening a history does.
func OldRuns(ctx context.Context, dir, state string, r Retention) ([]OldRun, error) {
	s, err := peek(dir, state)
	if err != nil {
		return nil, err
	}
	defer s.reader.Close()
	return s.oldRuns(ctx, r)
}

// DeleteLogs deletes the log files of runs that OldRuns gave, to make room for opening the history and pruning it.
func DeleteLogs(dir, state string, old []OldRun) error {
	located, err := flowstate.Locate(dir, state)
	if err != nil {
		return err
	}
	return (&Store{state: located}).deleteLogs(old)
}

// peek opens a history of any version only to read, and makes no file.
func peek(dir, state string) (s *Store, err error) {
	s = new(Store)
	if s.state, err = flowstate.Locate(dir, state); err != nil {
		return nil, err
	}
	if s.file, err = os.Stat(s.path(databaseFile)); err != nil {
		return nil, err
	}
	// While nobody has it open the database is whole by itself, and SQLite need not make the index of a write-ahead log.
	const indexSize = 32 << 10
	options := "mode=ro"
	if sizeOf(s.path(databaseFile+"-wal")) == 0 && sizeOf(s.path(databaseFile+"-shm")) < indexSize {
		options += "&immutable=1"
	}
	s.reader, err = s.connect(options, 1)
	return s, err
}

// oldRuns writes nothing, so it goes by the lock of a run that reads as running: on a full disk, that is how runs end.
func (s *Store) oldRuns(ctx context.Context, r Retention) (old []OldRun, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		var version int
		if err := tx.QueryRow(`PRAGMA user_version`).Scan(&version); err != nil || version == 0 {
			return err
		} else if version > schemaVersion {
			return s.tooNew(version)
		}
		var c conditions
		c.add(r.Flow != "", "flow = ?", r.Flow)
		// Missed times are counted apart, or they would push out the runs that did take place.
		old, err = collect(tx, func(o *OldRun) []any { return []any{&o.ID, &o.Name, &o.Flow, &o.FlowRun, timeColumn{&o.Start}} },
			`SELECT id, name, flow, flow_run, started FROM (
				SELECT id, name, flow, flow_run, started, coalesce(ended, updated) AS ended,
					row_number() OVER (PARTITION BY flow, iif(flow = '', name, ''), status = 'missed' ORDER BY id DESC) AS place
				FROM runs`+c.where()+`) WHERE ended <= ? AND place > ? ORDER BY id`,
			append(c.args, micros(time.Now().Add(-r.OlderThan)), r.Keep)...)
		return err
	})
	old = slices.DeleteFunc(old, func(run OldRun) bool {
		alive, aliveErr := s.alive(run.ID)
		err = errors.Join(err, aliveErr)
		return alive
	})
	for i := range old {
		old[i].LogBytes = sizeOf(s.ownLog(old[i].ID))
	}
	return old, err
}

// sizeOf is 0 for a file that is not there.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func (s *Store) deleteLogs(old []OldRun) error {
	for _, run := range old {
		for _, path := range []string{s.ownLog(run.ID), s.lockPath(run.ID)} {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

const pruneRows, pruneBytes = 2000, 4 << 20 // the most that one step deletes

// deletions take a run and a number of rows. Log rows go from the end, where their pages most often are, so few must move.
var deletions = []string{
	`DELETE FROM logs WHERE rowid IN (SELECT rowid FROM logs WHERE run = ?1 ORDER BY last DESC LIMIT ?2)`,
	`DELETE FROM log_files WHERE run = ?1 AND file IN (SELECT file FROM log_files WHERE run = ?1 LIMIT ?2)`,
	`DELETE FROM attempts WHERE (run, task, number) IN (SELECT run, task, number FROM attempts WHERE run = ?1 LIMIT ?2)`,
	`DELETE FROM tasks WHERE run = ?1 AND task IN (SELECT task FROM tasks WHERE run = ?1 LIMIT ?2)`,
}

// deleteSome deletes part of a run, and gives the room back to the disk. The run's own row goes last, so that the next
// prune finishes what this one could not.
func (s *Store) deleteSome(ctx context.Context, id int64) (gone bool, err error) {
	err = s.write(ctx, func(tx *sql.Tx, _ int64) (err error) {
		if gone, err = deleteRows(tx, id); err != nil {
			return err
		}
		_, err = tx.Exec(`PRAGMA incremental_vacuum`)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("deleting record %d: %w", id, err)
	}
	// The file shrinks only now, and the write-ahead log starts over instead of growing.
	_, err = s.writer.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`)
	return gone, s.explain(err)
}

func deleteRows(tx *sql.Tx, id int64) (gone bool, err error) {
	var longest int64 // rows of version 1 hold their text
	err = tx.QueryRow(`SELECT coalesce(max(size), 0) FROM (SELECT length(lines) AS size FROM logs WHERE run = ? ORDER BY last DESC LIMIT ?)`,
		id, pruneRows).Scan(&longest)
	if err != nil {
		return false, err
	}
	left := min(pruneRows, 1+pruneBytes/(1+longest))
	for _, deletion := range deletions {
		result, err := tx.Exec(deletion, id, left)
		if err != nil {
			return false, err
		}
		n, err := result.RowsAffected()
		if left -= n; err != nil || left == 0 {
			return false, err
		}
	}
	_, err = tx.Exec(`DELETE FROM types WHERE run = ?1; DELETE FROM runs WHERE id = ?1`, id)
	return err == nil, err
}

// scrub rewrites a small database. Deleted rows have been overwritten, but SQLite may leave a copy of one behind when it
// moves rows between pages. The pruning itself is done, so a lack of room, or a long reader, is no error.
func (s *Store) scrub(ctx context.Context) {
	conn, err := s.writer.Conn(ctx)
	if err != nil {
		return
	}
	defer conn.Close()
	if sizeOf(s.path(databaseFile)) <= maxScrubSize {
		_, _ = conn.ExecContext(ctx, `VACUUM`)
	}
	// Writers wait for as long as this waits for readers.
	_, _ = conn.ExecContext(ctx, `PRAGMA busy_timeout = 200; PRAGMA wal_checkpoint(TRUNCATE)`)
	_, _ = conn.ExecContext(context.WithoutCancel(ctx), fmt.Sprint(`PRAGMA busy_timeout = `, busyTimeout.Milliseconds()))
}
