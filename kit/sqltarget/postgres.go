package sqltarget

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// postgres keeps markers in its schema, or if that is empty, where they are found.
type postgres struct{ schema string }

func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

// Above READ COMMITTED, waiting for another session's marker ends in a serialization failure.
func (postgres) contended(err error) bool { return sqlState(err) == "40001" }

func (postgres) lostSavepoint(err error) bool {
	return sqlState(err) == "25P01" || sqlState(err) == "3B001"
}

func (postgres) explain(err error) error {
	switch sqlState(err) {
	case "42P05", "26000":
		return fmt.Errorf("%w; a pooler such as PgBouncer seems to move prepared statements between sessions: with pgx, "+
			"add default_query_exec_mode=exec to the connection string, or set max_prepared_statements in PgBouncer 1.21 or later", err)
	case "42501", "25006":
		return deniedError{err}
	}
	return err
}

func (p postgres) findTables(ctx context.Context, db querier) ([]string, error) {
	c, err := readCatalogue(ctx, db)
	if err != nil {
		return nil, err
	}
	return c.tables(p.schema)
}

// createLock is the key of an advisory lock: "junban" in ASCII, as a number.
const createLock = "117052595659118"

// createTable looks again under a lock, since a rival may choose another schema.
func (p postgres) createTable(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only after the commit
	if _, err := tx.ExecContext(ctx, "SELECT pg_catalog.pg_advisory_xact_lock("+createLock+")"); err != nil {
		return err
	}
	c, err := readCatalogue(ctx, tx)
	if err != nil {
		return err
	} else if tables, err := c.tables(p.schema); tables != nil || err != nil {
		return err
	}
	table, err := c.newTable(p.schema)
	if err != nil {
		return err
	} else if _, err := tx.ExecContext(ctx, createStatement(table)); err != nil {
		return err
	}
	return tx.Commit()
}

// guard finishes the marker under the role that began it, since a load may SET LOCAL ROLE.
func (postgres) guard(t *transaction) (func(func() error) error, error) {
	const getRole, setRole = "SELECT pg_catalog.current_setting('role')", "SELECT pg_catalog.set_config('role', $1, TRUE)"
	var before, after string
	err := t.tx.QueryRowContext(t.ctx, getRole).Scan(&before)
	become := func(role string) (err error) {
		if before != after {
			_, err = t.tx.ExecContext(t.ctx, setRole, role)
		}
		return err
	}
	return func(finish func() error) error {
		if err := t.tx.QueryRowContext(t.ctx, getRole).Scan(&after); err != nil {
			return err
		} else if err := become(before); err != nil {
			return err
		} else if err := finish(); err != nil {
			return err
		} else if err := become(after); err != nil { // for deferred triggers
			return err
		}
		return t.tx.Commit()
	}, err
}
