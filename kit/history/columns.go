package history

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"strings"
	"time"
)

// micros is a time as the database holds it; the zero time is NULL.
func micros(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMicro()
}

func nullIfEmpty(s string) any {
	if s == "" {
		return nil
	}
	return s
}

// timeColumn reads what micros wrote.
type timeColumn struct{ to *time.Time }

func (c timeColumn) Scan(src any) error {
	if n, ok := src.(int64); ok {
		*c.to = time.UnixMicro(n).UTC()
	}
	return nil
}

// textColumn reads what nullIfEmpty wrote.
type textColumn struct{ to *string }

func (c textColumn) Scan(src any) error {
	*c.to, _ = src.(string)
	return nil
}

// jsonColumn writes a value as JSON, or reads into a pointer.
type jsonColumn struct{ value any }

func (c jsonColumn) Value() (driver.Value, error) {
	data, err := json.Marshal(c.value)
	return string(data), err
}

func (c jsonColumn) Scan(src any) error {
	if text, ok := src.(string); ok {
		return json.Unmarshal([]byte(text), c.value)
	}
	return nil
}

// collect returns a T for each row of a query; columns says where in it the row goes.
func collect[T any](tx *sql.Tx, columns func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := tx.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	var row, zero T
	into := columns(&row)
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		all, row = append(all, row), zero
	}
	return all, rows.Err()
}

func oneColumn[T any](v *T) []any { return []any{v} }

// conditions builds a WHERE clause.
type conditions struct {
	terms []string
	args  []any
}

func (c *conditions) add(wanted bool, term string, args ...any) {
	if wanted {
		c.terms, c.args = append(c.terms, term), append(c.args, args...)
	}
}

func (c *conditions) where() string {
	if len(c.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(c.terms, " AND ")
}

// sqlLimit turns "zero for no limit" into SQLite's way of saying so.
func sqlLimit(limit int) int {
	if limit <= 0 {
		return -1
	}
	return limit
}

// insertAll runs an INSERT that ends in VALUES for each row, which must append the same number of values each time.
// Rows go many to a statement, since a call into the driver costs more than a row does.
func insertAll[T any](tx *sql.Tx, insert string, rows []T, values func(args []any, row *T) []any) error {
	const rowsPerStatement = 50
	var statement *sql.Stmt // the transaction closes it
	var args []any
	for len(rows) > 0 {
		n := min(len(rows), rowsPerStatement)
		args = args[:0]
		for i := range n {
			args = values(args, &rows[i])
		}
		if statement == nil || n < rowsPerStatement {
			row := "(?" + strings.Repeat(",?", len(args)/n-1) + ")"
			var err error
			if statement, err = tx.Prepare(insert + row + strings.Repeat(","+row, n-1)); err != nil {
				return err
			}
		}
		if _, err := statement.Exec(args...); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}
