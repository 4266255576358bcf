package sqltarget_test

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/sqltarget"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newSQLite makes databases with no busy timeout, which is SQLite's default.
func newSQLite(journal string) func(testing.TB) source {
	return func(t testing.TB) source {
		return source{"sqlite", filepath.Join(t.TempDir(), "db") + "?_pragma=synchronous(off)&_pragma=journal_mode(" + journal + ")"}
	}
}

func TestSQLite(t *testing.T) {
	unreachable := source{"sqlite", filepath.Join(t.TempDir(), "no such directory", "db")}
	for _, journal := range []string{"delete", "wal"} {
		t.Run(journal, func(t *testing.T) { testDatabase(t, newSQLite(journal), unreachable) })
	}
}

func TestSQLiteCommitWaitsForReaders(t *testing.T) {
	source := newSQLite("delete")(t)
	d, reader := source.open(t), source.open(t).DB()
	err := d.Marker("a").Load(t.Context(), func(*sql.Tx) error {
		reading, err := reader.Begin()
		require.NoError(t, err)
		time.AfterFunc(100*time.Millisecond, func() { _ = reading.Rollback() })
		return reading.QueryRow("SELECT count(*) FROM junban_markers").Scan(new(int))
	})
	require.NoError(t, err)

	var millis int
	require.NoError(t, d.DB().QueryRow("PRAGMA busy_timeout").Scan(&millis))
	assert.Zero(t, millis, "the connection's own setting is put back")
}

func TestSQLiteCommitsNothingAfterItsOwnRollback(t *testing.T) {
	for name, trouble := range map[string]func(*sql.Tx) error{
		"a conflict": func(tx *sql.Tx) error { _, err := tx.Exec("INSERT OR ROLLBACK INTO sales VALUES (1)"); return err },
		"a full disk": func(tx *sql.Tx) error {
			_, err := tx.Exec("PRAGMA max_page_count = 50; INSERT INTO sales VALUES (zeroblob(1000000))")
			return err
		},
		"an interrupt": func(tx *sql.Tx) error {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			_, err := tx.ExecContext(ctx, "WITH RECURSIVE up(n) AS (SELECT 10 UNION ALL SELECT n + 1 FROM up) INSERT INTO sales SELECT n FROM up")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture{T: t, d: newSQLite("wal")(t).open(t)}
			f.d.DB().SetMaxOpenConns(1)
			f.exec("CREATE TABLE sales (n UNIQUE)")
			marker := f.d.Marker("a")
			err := marker.Load(t.Context(), func(tx *sql.Tx) error {
				_, _ = tx.Exec("INSERT INTO sales VALUES (1)")
				require.Error(t, trouble(tx))
				_, _ = tx.Exec("INSERT INTO sales VALUES (2)")
				return nil
			})
			assert.ErrorContains(t, err, "its transaction ended too early")
			assert.False(t, f.exists(marker))
			assert.Zero(t, f.rows())
			f.exec("INSERT INTO sales VALUES (3)") // the connection can commit again
		})
	}
}

func TestLoadInsideALoadIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newSQLite("wal")(t).open(t)
		nested := &junban.Func{Name: "nested", Do: func(ctx context.Context) error {
			return d.Marker("a").Load(ctx, func(*sql.Tx) error { return d.Marker("b").Load(ctx, nil) })
		}}
		var log strings.Builder
		workflow := junban.Workflow{Defaults: junban.Policy{Timeout: 15 * time.Second}, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		_, err := workflow.Run(t.Context(), nested)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Contains(t, log.String(), "waiting for the database test")
	})
}

func TestBadMarkersAreRefused(t *testing.T) {
	d := newSQLite("delete")(t).open(t)
	for want, marker := range map[string]sqltarget.Marker{
		"database is nil": (*sqltarget.Database)(nil).Marker("a"),
		"is empty":        d.Marker(),
		"longer than":     d.Marker(strings.Repeat("a", 1001)),
		"no NUL":          d.Marker("a\x00b"),
		"UTF-8":           d.Marker("\xff"),
	} {
		_, checkErr := marker.Exists(t.Context())
		_, bulkErr := marker.ExistAll(t.Context(), []junban.Target{marker})
		for _, err := range []error{checkErr, bulkErr, marker.Load(t.Context(), nil)} {
			assert.ErrorContains(t, err, want)
			assert.True(t, junban.IsPermanent(err))
		}
	}
}

func BenchmarkSQLiteChecks(b *testing.B) { benchmarkChecks(b, newSQLite("wal")(b).open(b)) }

func TestAConnectionThatHasYetToSeeTheMarkersWaitsForALockedDatabase(t *testing.T) {
	ctx, nothing := t.Context(), func(*sql.Tx) error { return nil }
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "db"))
	require.NoError(t, err)
	defer db.Close()
	early, err := db.Conn(ctx)
	require.NoError(t, err)
	_, err = early.ExecContext(ctx, "CREATE TABLE sales (n)")
	require.NoError(t, err)
	d := sqltarget.SQLite(db, "test")
	require.NoError(t, d.Marker("first").Load(ctx, nothing))

	writer, err := db.Conn(ctx)
	require.NoError(t, err)
	_, err = writer.ExecContext(ctx, "BEGIN EXCLUSIVE")
	require.NoError(t, err)
	require.NoError(t, early.Close())
	time.AfterFunc(100*time.Millisecond, func() {
		_, _ = writer.ExecContext(ctx, "ROLLBACK")
		writer.Close()
	})
	require.NoError(t, d.Marker("second").Load(ctx, nothing))
}
