package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
)

// A run is alive while its recorder holds a lock on a file. The operating system frees the lock when the process
// dies, so there is no heartbeat to wait for, a paused process is not taken for dead, and no process ID can be reused.

const diedMessage = "the process that ran it died"

func (s *Store) lockPath(id int64) string { return s.path(fmt.Sprintf("run-%d.lock", id)) }

// holdAlive must be called before the run's row is committed.
func (s *Store) holdAlive(id int64) (release func(), err error) {
	lock := flowstate.NewLock(s.lockPath(id))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return func() {
		// IDs are not used again, so a file that is left behind does no harm.
		_ = lock.Close()
		_ = os.Remove(lock.Path())
	}, nil
}

func (s *Store) alive(id int64) (bool, error) {
	// A shared lock, or one checker would take another for the run.
	lock := flock.New(s.lockPath(id), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, err
}

// markInterrupted ends the runs whose process has died.
func (s *Store) markInterrupted(ctx context.Context) error {
	var ids []int64
	err := s.read(ctx, func(tx *sql.Tx) (err error) {
		ids, err = collect(tx, oneColumn[int64], `SELECT id FROM runs WHERE status = 'running'`)
		return err
	})
	if err != nil {
		return err
	}
	for _, id := range ids {
		alive, err := s.alive(id)
		if err != nil {
			return fmt.Errorf("checking on run %d: %w", id, err)
		}
		if alive {
			continue
		}
		if err := s.write(ctx, func(tx *sql.Tx, revision int64) error { return interrupt(tx, revision, id) }); err != nil {
			return err
		}
		_ = os.Remove(s.lockPath(id)) // another checker may have been first
	}
	return nil
}

// interrupt ends a run as of its last sign of life, unless it has ended meanwhile.
func interrupt(tx *sql.Tx, revision, id int64) error {
	runs, err := selectRuns(tx, ` WHERE id = ? AND status = 'running'`, id)
	if err != nil || len(runs) == 0 {
		return err
	}
	var ended int64
	err = tx.QueryRow(`UPDATE runs SET status = ?, error = ?, counts = ?, revision = ?, ended = updated, eta = NULL
		WHERE id = ? RETURNING ended`, Interrupted, diedMessage, jsonColumn{cancelRunning(runs[0].Counts)}, revision, id).Scan(&ended)
	if err != nil {
		return err
	}
	_, err = tx.Exec(`
		UPDATE tasks SET state = ?1, ended = ?2, error = ?3, revision = ?6 WHERE run = ?4 AND state = ?5;
		UPDATE attempts SET state = ?1, ended = ?2, error = ?3 WHERE run = ?4 AND state = ?5`,
		int(junban.Canceled), ended, diedMessage, id, int(junban.Running), revision)
	if err != nil {
		return err
	}
	groups, err := selectGroups(tx, id)
	if err != nil {
		return err
	}
	for _, g := range groups {
		cancelRunning(g.Counts)
	}
	return insertGroups(tx, id, groups)
}

func cancelRunning(c Counts) Counts {
	c[junban.Canceled] += c[junban.Running]
	c[junban.Running] = 0
	return c
}

// An Orphan is a job whose processes outlived the process that ran it.
type Orphan struct {
	Job       string `json:"job"`
	Processes []int  `json:"processes"`
}

// Orphans returns the jobs of an interrupted run that are still at work. The flow's next run stops them.
func (s *Store) Orphans(ctx context.Context, id int64) ([]Orphan, error) {
	orphans := []Orphan{}
	run, err := s.Get(ctx, id)
	if err != nil || run.Status != Interrupted || !run.CanRerun {
		return orphans, err
	}
	for job, processes := range s.state.Flow(run.Flow).Orphans(run.FlowRun) {
		orphans = append(orphans, Orphan{job, processes})
	}
	slices.SortFunc(orphans, func(a, b Orphan) int { return strings.Compare(a.Job, b.Job) })
	return orphans, nil
}
