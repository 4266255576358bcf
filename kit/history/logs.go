package history

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"
)

// NoTask is the Task of a line that the run itself logged, or one of a flow's hooks.
const NoTask = -1

// A Line is one line of a run's log.
type Line struct {
	N       int64     `json:"n"`              // counts the run's lines, from 1
	Task    int       `json:"task"`           // an Index, or NoTask
	Name    string    `json:"name,omitempty"` // the task's, when the filter names no task
	Time    time.Time `json:"time"`
	Attempt int       `json:"attempt,omitempty"`
	Level   string    `json:"level"`
	Stream  string    `json:"stream,omitempty"` // set on a command's output
	Text    string    `json:"text"`
}

// A LogFilter chooses lines. Its zero fields choose all.
type LogFilter struct {
	Task          *int
	After, Before int64 // lines with an N between these
	Limit         int   // with one, long lines may be fewer: a page ends once it holds 1 MiB
	Tail          bool  // past the Limit, keep the last lines instead of the first
}

const maxPageBytes = 1 << 20

// A chunk is consecutive lines that differ only in their text.
type chunk struct {
	Line        // the first, without its text
	last  int64 // the last one's N
	lines []byte
}

// Log returns the lines of a run that f chooses, oldest first, and whether the limit left some out.
func (s *Store) Log(ctx context.Context, id int64, f LogFilter) (lines []Line, more bool, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		if _, err := selectRun(tx, id); err != nil {
			return err
		}
		lines, more, err = selectLines(tx, id, f)
		return err
	})
	if f.Tail {
		slices.Reverse(lines)
	}
	return lines, more, err
}

// selectLines gives a tail newest first.
func selectLines(tx *sql.Tx, id int64, f LogFilter) (lines []Line, more bool, err error) {
	var c conditions
	c.add(true, "run = ?", id)
	c.add(f.Task != nil, "task = ?", f.Task)
	c.add(f.After > 0, "last > ?", f.After)
	c.add(f.Before > 0, "first < ?", f.Before)
	c.add(f.Before > 0, "last < ?", f.Before+maxChunkLines) // follows from the above, and can use the index
	order, each := " ORDER BY last", slices.All[[]string]
	if f.Tail {
		order, each = " ORDER BY last DESC", slices.Backward
	}
	name := `NULL`
	if f.Task == nil {
		name = `(SELECT name FROM tasks t WHERE t.run = logs.run AND t.task = logs.task)`
	}
	rows, err := tx.Query(`SELECT first, task, `+name+`, attempt, time, level, stream, lines FROM logs`+c.where()+order, c.args...)
	if err != nil {
		return nil, false, err
	}
	defer rows.Close()

	lines = []Line{}
	for size := 0; rows.Next(); {
		var first int64
		var line Line
		var joined string
		if err := rows.Scan(&first, &line.Task, textColumn{&line.Name}, &line.Attempt, timeColumn{&line.Time},
			&line.Level, &line.Stream, &joined); err != nil {
			return nil, false, err
		}
		for i, text := range each(strings.Split(strings.TrimSuffix(joined, "\n"), "\n")) {
			line.N, line.Text = first+int64(i), text
			if line.N <= f.After || f.Before > 0 && line.N >= f.Before {
				continue
			}
			if f.Limit > 0 && (len(lines) == f.Limit || size >= maxPageBytes) {
				return lines, true, nil
			}
			lines, size = append(lines, line), size+len(text)
		}
	}
	return lines, false, rows.Err()
}

func insertChunks(tx *sql.Tx, id int64, chunks []chunk) error {
	return insertAll(tx, `INSERT INTO logs VALUES `, chunks, func(args []any, c *chunk) []any {
		return append(args, id, c.N, c.last, int64(c.Task), int64(c.Attempt), micros(c.Time), c.Level, c.Stream, c.lines)
	})
}
