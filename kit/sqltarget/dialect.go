package sqltarget

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// A dialect holds what differs between databases.
type dialect struct {
	findTable string
	// contended reports whether a statement lost to another session, and may be repeated.
	contended func(error) bool
	// prepareCommit is called at the end of a load, and restore after its commit.
	prepareCommit func(context.Context, *sql.Conn, *sql.Tx) (restore func(), err error)
}

var postgres = dialect{
	findTable: `SELECT to_regclass('junban_markers') IS NOT NULL`,
	contended: func(err error) bool {
		// Above READ COMMITTED, waiting for another session's marker ends in a serialization failure.
		var coded interface{ SQLState() string }
		return errors.As(err, &coded) && coded.SQLState() == "40001"
	},
	prepareCommit: func(context.Context, *sql.Conn, *sql.Tx) (func(), error) { return func() {}, nil },
}

var sqlite = dialect{
	findTable: `SELECT count(*) > 0 FROM sqlite_master WHERE type = 'table' AND name = 'junban_markers'`,
	// Drivers share no error type, but all pass on SQLite's own words for SQLITE_BUSY.
	contended:     func(err error) bool { return strings.Contains(err.Error(), "database is locked") },
	prepareCommit: waitForReaders,
}

const commitWaitMillis = 30_000

// waitForReaders lets a commit wait. Outside WAL mode any reader makes COMMIT
// fail as busy, and database/sql allows no second try.
func waitForReaders(ctx context.Context, conn *sql.Conn, tx *sql.Tx) (restore func(), err error) {
	var millis int
	if err := tx.QueryRowContext(ctx, "PRAGMA busy_timeout").Scan(&millis); err != nil {
		return nil, err
	}
	setTimeout := func(millis int) string { return fmt.Sprintf("PRAGMA busy_timeout = %d", millis) }
	if _, err := tx.ExecContext(ctx, setTimeout(max(millis, commitWaitMillis))); err != nil {
		return nil, err
	}
	// If this fails, the connection is broken and the pool drops it.
	return func() { _, _ = conn.ExecContext(context.WithoutCancel(ctx), setTimeout(millis)) }, nil
}
