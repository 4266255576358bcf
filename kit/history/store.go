// Package history records runs in SQLite: their graphs, attempts, times, errors and logs. Any number of processes may
// record into one directory, and read it, at once.
//
// History only describes runs. Whether a task is done is never decided from it, so it can be deleted while nothing runs.
package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/junban/junban/kit/internal/flowstate"
)

// Errors of a Store.
var (
	ErrNotFound   = errors.New("not in the history")
	ErrNotRunning = errors.New("the run has ended")
	ErrDamaged    = errors.New("the history is damaged")
	ErrUnwritable = errors.New("the disk may be full")
	ErrTooNew     = errors.New("the history was written by a newer Junban")
)

// busyTimeout is how long a write waits for that of another process.
const busyTimeout = 10 * time.Second

// A Store is the history of one directory. It is safe to use from many goroutines.
type Store struct {
	state flowstate.Dir
	file  fs.FileInfo // the database that was opened
	// Writes share one connection, so that goroutines queue for it in order instead of polling SQLite's lock.
	writer, reader *sql.DB
}

// Open opens the history in dir/.junban/history, and makes it if need be. The directory must be on a local disk.
func Open(dir string) (*Store, error) { return OpenIn(dir, "") }

// OpenIn is Open for a dir whose state is kept in the directory state, as with flow.Loader.State.
func OpenIn(dir, state string) (*Store, error) {
	located, err := flowstate.Locate(dir, state)
	if err != nil {
		return nil, err
	}
	s := &Store{state: located}
	if err := located.Make(historyDir); err != nil {
		return nil, fmt.Errorf("making the history: %w", err)
	}
	// A write takes the lock as it begins: SQLite does not wait for a reader that turns into a writer.
	if s.writer, err = s.connect("_txlock=immediate&_synchronous=NORMAL&_pragma=journal_size_limit(16777216)&_pragma=secure_delete(FAST)", 1); err != nil {
		return nil, err
	}
	if s.reader, err = s.connect("_query_only=1", 4); err != nil {
		return nil, errors.Join(err, s.writer.Close())
	}
	if err = s.prepare(); err == nil {
		s.file, err = os.Stat(s.path(databaseFile))
		os.SameFile(s.file, s.file) // Windows reads a file's ID only when it is first compared, and by its path
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// OpenExisting is Open for those who only look: if dir has no history, the error is fs.ErrNotExist and nothing is made.
func OpenExisting(dir string) (*Store, error) {
	if err := Stat(dir, ""); err != nil {
		return nil, err
	}
	return Open(dir)
}

// Stat returns fs.ErrNotExist if OpenIn would have to make the history.
func Stat(dir, state string) error {
	located, err := flowstate.Locate(dir, state)
	if err == nil {
		_, err = os.Stat(located.Path(historyDir, databaseFile))
	}
	return err
}

// Current reports whether opening the history again would give the same one. It would not once the history has been
// deleted, or a link to its directory has been switched.
func (s *Store) Current() bool {
	located, err := flowstate.Locate(s.state.Named, s.state.State)
	return err == nil && located.Path() == s.state.Path() && s.checkInPlace() == nil
}

// checkInPlace is needed because SQLite would go on with a deleted file, which nobody else sees.
func (s *Store) checkInPlace() error {
	if file, err := os.Stat(s.path(databaseFile)); err != nil || !os.SameFile(file, s.file) {
		return fmt.Errorf("%s was moved or deleted while in use", s.path(databaseFile))
	}
	return nil
}

// Close closes the store. Its recorders must be closed first.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }

func (s *Store) path(elem ...string) string {
	return s.state.Path(historyDir, filepath.Join(elem...))
}

func (s *Store) connect(options string, connections int) (*sql.DB, error) {
	path := "/" + strings.TrimPrefix(filepath.ToSlash(s.path(databaseFile)), "/")
	uri := url.URL{Scheme: "file", Path: path, RawQuery: fmt.Sprintf("_busy_timeout=%d&%s", busyTimeout.Milliseconds(), options)}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}

// prepare checks the database, or makes it. Openers take turns, because SQLite's busy handler does not cover the
// switch to write-ahead logging.
func (s *Store) prepare() error {
	turn := flowstate.NewLock(s.path("open.lock"))
	if err := turn.Lock(); err != nil {
		return fmt.Errorf("opening the history: %w", err)
	}
	defer turn.Close()

	// SQLite would let everyone read a new database, and gives its other files the same mode.
	if file, err := os.OpenFile(s.path(databaseFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, flowstate.FileMode); err == nil {
		file.Close()
	}
	if s.cutShort() {
		return s.damaged(errors.New("it was cut short"))
	}
	var version int
	if err := s.writer.QueryRow(`PRAGMA user_version`).Scan(&version); err != nil {
		return s.explain(err)
	}
	if version > schemaVersion {
		return s.tooNew(version)
	}
	for _, migration := range migrations[max(version, 0):] {
		if _, err := s.writer.Exec(migration); err != nil {
			return s.explain(err)
		}
	}
	return nil
}

func (s *Store) tooNew(version int) error {
	return fmt.Errorf("%w: %s has version %d and this program reads %d; upgrade it", ErrTooNew, s.path(databaseFile), version, schemaVersion)
}

// cutShort reports a last page that is partly gone. SQLite notices missing pages, but would fill this one with zeros.
// While there is a write-ahead log the page may be on its way, and SQLite completes it from there.
func (s *Store) cutShort() bool {
	if log, err := os.Stat(s.path(databaseFile + "-wal")); err == nil && log.Size() > 0 {
		return false
	}
	file, err := os.Stat(s.path(databaseFile))
	return err == nil && file.Size()%pageSize != 0
}

func (s *Store) damaged(cause error) error {
	return fmt.Errorf("%w (%w): delete %s to start a new one; flows, outputs and resuming do not depend on it",
		ErrDamaged, cause, s.path())
}

// explain adds the place, and the remedy if there is one, to an error of SQLite's.
func (s *Store) explain(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	if code := failure.Code() & 0xff; code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB {
		return s.damaged(err)
	} else if code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR {
		return fmt.Errorf("%s: %w; %w", s.path(databaseFile), err, ErrUnwritable)
	}
	if failure.Code() == sqlite3.SQLITE_IOERR_SHMSIZE {
		err = fmt.Errorf("there is no room on its disk to open it: %w", err)
	}
	return fmt.Errorf("%s: %w", s.path(databaseFile), err)
}

// write calls do in a transaction, with the revision that its changes are to bear.
func (s *Store) write(ctx context.Context, do func(tx *sql.Tx, revision int64) error) error {
	return s.transact(ctx, s.writer, func(tx *sql.Tx) error {
		var revision int64
		if err := tx.QueryRow(`UPDATE clock SET revision = revision + 1 RETURNING revision`).Scan(&revision); err != nil {
			return err
		}
		return do(tx, revision)
	})
}

// read calls do with a snapshot of the database.
func (s *Store) read(ctx context.Context, do func(*sql.Tx) error) error {
	return s.transact(ctx, s.reader, do)
}

func (s *Store) transact(ctx context.Context, db *sql.DB, do func(*sql.Tx) error) error {
	if err := s.checkInPlace(); err != nil {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return s.explain(err)
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // SQLite has often rolled back already
		return s.explain(err)
	}
	return s.explain(tx.Commit())
}

// Revision returns a number that grows whenever any process records something. It is cheap enough to poll.
func (s *Store) Revision(ctx context.Context) (revision int64, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT revision FROM clock`).Scan(&revision)
	return revision, s.explain(err)
}
