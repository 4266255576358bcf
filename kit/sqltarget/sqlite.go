package sqltarget

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"strings"
)

// Drivers share no error type, but all pass on SQLite's own words.
type sqlite struct{}

func (sqlite) contended(err error) bool { return strings.Contains(err.Error(), "database is locked") }
func (sqlite) lostSavepoint(err error) bool {
	return strings.Contains(err.Error(), "no such savepoint")
}

func (sqlite) explain(err error) error {
	if strings.Contains(err.Error(), "readonly database") {
		return deniedError{err}
	}
	return err
}

const sqliteTable = "main.junban_markers"

func (sqlite) findTables(ctx context.Context, db querier) ([]string, error) {
	rows, err := db.QueryContext(ctx, `SELECT 1 FROM main.sqlite_master WHERE type = 'table' AND name = 'junban_markers'`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if rows.Next() {
		return []string{sqliteTable}, nil
	}
	return nil, rows.Err()
}

// hasOldSchema reports whether SQLite has denied a table that is there. A connection that
// read the schema before the table was made does so while another has the database locked.
func (d *Database) hasOldSchema(ctx context.Context, err error) bool {
	if !strings.Contains(err.Error(), "no such table: "+sqliteTable) {
		return false
	}
	tables, err := d.dialect.findTables(ctx, d.db)
	return tables != nil || err != nil && d.dialect.contended(err)
}

func (sqlite) createTable(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, createStatement(sqliteTable))
	return err
}

// guard refuses every commit but Load's. Once SQLite has rolled a transaction
// back, each statement that the task goes on to run would commit by itself.
func (sqlite) guard(t *transaction) (func(func() error) error, error) {
	if err := setCommitHook(t.conn, func() { t.ended.Store(true) }); err != nil {
		return nil, err
	}
	t.onClose(func() { _ = setCommitHook(t.conn, nil) })
	return func(finish func() error) error {
		if err := finish(); err != nil {
			return err
		} else if err := setCommitHook(t.conn, nil); err != nil {
			return err
		} else if err := waitForReaders(t); err != nil {
			return err
		}
		err := t.tx.Commit()
		if err != nil {
			// SQLite keeps the transaction open, and not every driver ends it. A later
			// check on this connection would see the marker.
			_, _ = t.conn.ExecContext(t.ctx, "ROLLBACK")
		}
		return err
	}, nil
}

// setCommitHook turns commits into rollbacks and calls refused, or for nil stops doing so.
// It goes by the method's name, since each driver that has it gives the hook a type of its own.
func setCommitHook(conn *sql.Conn, refused func()) error {
	return conn.Raw(func(driverConn any) error {
		register := reflect.ValueOf(driverConn).MethodByName("RegisterCommitHook")
		if !register.IsValid() || register.Type().NumIn() != 1 {
			return nil
		}
		hookType := register.Type().In(0)
		for _, hook := range []any{func() int32 { refused(); return 1 }, func() int { refused(); return 1 }} {
			if hook := reflect.ValueOf(hook); hook.CanConvert(hookType) {
				if refused == nil {
					hook = reflect.Zero(hookType)
				}
				register.Call([]reflect.Value{hook.Convert(hookType)})
			}
		}
		return nil
	})
}

const commitWaitMillis = 30_000

// waitForReaders lets a commit wait. Outside WAL mode any reader makes COMMIT
// fail as busy, and database/sql allows no second try.
func waitForReaders(t *transaction) error {
	var millis int
	if err := t.tx.QueryRowContext(t.ctx, "PRAGMA busy_timeout").Scan(&millis); err != nil {
		return err
	}
	setTimeout := func(millis int) string { return fmt.Sprintf("PRAGMA busy_timeout = %d", millis) }
	// If this fails, the connection is broken and the pool drops it.
	t.onClose(func() { _, _ = t.conn.ExecContext(context.WithoutCancel(t.ctx), setTimeout(millis)) })
	_, err := t.tx.ExecContext(t.ctx, setTimeout(max(millis, commitWaitMillis)))
	return err
}
