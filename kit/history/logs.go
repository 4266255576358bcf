package history

import (
	"context"
	"database/sql"
	"iter"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"
)

// NoTask is the Task of a line that the run itself logged, or one of a flow's hooks.
const NoTask = -1

// TimeLayout is how a line's time is written in a log that is printed or downloaded.
const TimeLayout = "2006-01-02T15:04:05.000Z07:00"

// A Line is one line of a run's log.
type Line struct {
	N       int64     `json:"n"`              // counts the run's lines, from 1
	Task    int       `json:"task"`           // an Index, or NoTask
	Name    string    `json:"name,omitempty"` // the task's, unless the filter names a task that has no parts
	Time    time.Time `json:"time"`
	Attempt int       `json:"attempt,omitempty"`
	Level   string    `json:"level"`
	Stream  string    `json:"stream,omitempty"` // set on a command's output
	Text    string    `json:"text"`
	Note    Note      `json:"note,omitempty"` // set on a line that is the history's own
}

// A Note is what a line says that no task logged.
type Note string

// The notes.
const (
	Retrying Note = "retrying" // the attempt failed, and another follows
	Lost     Note = "lost"     // it stands for lines that are no longer in their file
)

// A LogFilter chooses lines. Its zero fields choose all.
type LogFilter struct {
	Task          *int   // for a job that includes a flow or fans out, the lines of those jobs too
	Job           string // the same, by a job's name
	Contains      string // part of the text, in any letter case
	After, Before int64  // lines with an N between these
	Limit         int    // with one, long lines may be fewer: a page ends once it holds 1 MiB
	Tail          bool   // past the Limit, keep the last lines instead of the first
}

const maxPageBytes = 1 << 20

// Log returns the lines of a run that f chooses, oldest first, and whether the limit left some out.
func (s *Store) Log(ctx context.Context, id int64, f LogFilter) (lines []Line, more bool, err error) {
	return s.logInto(ctx, id, f, []Line{})
}

func (s *Store) logInto(ctx context.Context, id int64, f LogFilter, room []Line) (lines []Line, more bool, err error) {
	page := logPage{LogFilter: f, lines: room[:0], wanted: strings.ToLower(f.Contains)}
	err = s.read(ctx, func(tx *sql.Tx) error {
		if _, err := selectRun(tx, id); err != nil {
			return err
		}
		return s.fill(tx, id, &page)
	})
	if f.Tail {
		slices.Reverse(page.lines)
	}
	return page.lines, page.more, err
}

// Lines yields all the lines that f chooses, oldest first, whatever its Limit and Tail. It reads a page at a time, so
// that neither a long log nor a slow reader holds memory or the database.
func (s *Store) Lines(ctx context.Context, id int64, f LogFilter) iter.Seq2[Line, error] {
	f.Limit, f.Tail = 10_000, false
	return func(yield func(Line, error) bool) {
		var lines []Line
		for f, more := f, true; more; {
			var err error
			if lines, more, err = s.logInto(ctx, id, f, lines); err != nil {
				yield(Line{}, err)
				return
			}
			for _, line := range lines {
				if f.After = line.N; !yield(line, nil) {
					return
				}
			}
		}
	}
}

// Failures returns those with an error among the tasks whose lines are a task's log, in the order that they ended.
func (s *Store) Failures(ctx context.Context, id int64, task int) (failed []Task, err error) {
	err = s.readRuns(ctx, func(tx *sql.Tx) error {
		tasks, err := tasksOfLog(tx, id, LogFilter{Task: &task})
		if err != nil {
			return err
		}
		failed, err = selectTasks(tx, id, ` WHERE run = ? AND error != '' AND task IN (SELECT value FROM json_each(?)) ORDER BY ended NULLS LAST, task`,
			id, jsonColumn{tasks})
		return err
	})
	return failed, err
}

func (s *Store) fill(tx *sql.Tx, id int64, page *logPage) error {
	f := page.LogFilter
	tasks, err := tasksOfLog(tx, id, f)
	if err != nil {
		return err
	}
	var c conditions
	c.add(true, "run = ?", id)
	if len(tasks) == 1 {
		c.add(true, "task = ?", tasks[0])
	} else { // the sign keeps SQLite to the index that gives the lines in order
		c.add(tasks != nil, "+task IN (SELECT value FROM json_each(?))", jsonColumn{tasks})
	}
	c.add(f.After > 0, "last > ?", f.After)
	c.add(f.Before > 0, "first < ?", f.Before)
	c.add(f.Before > 0, "last < ?", f.Before+maxChunkLines) // follows from the above, and can use the index
	order := " ORDER BY last"
	if f.Tail {
		order += " DESC"
	}
	name := `NULL`
	if f.Task == nil || len(tasks) > 1 {
		name = `(SELECT name FROM tasks t WHERE t.run = logs.run AND t.task = logs.task)`
	}
	rows, err := tx.Query(`SELECT first, last, task, `+name+`, attempt, time, level, stream, note, lines, at, size, crc,
		(SELECT path FROM log_files f WHERE f.run = logs.run AND f.file = logs.file) FROM logs`+c.where()+order, c.args...)
	if err != nil {
		return err
	}
	defer rows.Close()

	files := logReader{store: s, run: id}
	defer files.close()
	for !page.more && rows.Next() {
		var c chunk
		var text, path string
		if err := rows.Scan(&c.N, &c.last, &c.Task, textColumn{&c.Name}, &c.Attempt, timeColumn{&c.Time},
			&c.Level, &c.Stream, &c.Note, &text, &c.at, &c.size, &c.crc, textColumn{&path}); err != nil {
			return err
		}
		if text == "" { // or it is a row of version 1
			if text, err = files.read(path, &c); err != nil {
				return err
			}
		}
		page.addChunk(&c, text)
	}
	return rows.Err()
}

// tasksOfLog returns the tasks whose lines f chooses, or nil for all. The jobs that a job includes or fans out into have
// names that go on from its own, and the Go tasks that it needs log as the job.
func tasksOfLog(tx *sql.Tx, id int64, f LogFilter) ([]int, error) {
	job := f.Job
	if f.Task != nil {
		names, err := collect(tx, oneColumn[string],
			`SELECT name FROM tasks WHERE run = ? AND task = ? AND (type = 'flow' OR detail ->> 'joins')`, id, *f.Task)
		if err != nil || len(names) == 0 {
			return []int{*f.Task}, err
		}
		job = names[0]
	}
	if job == "" {
		return nil, nil
	}
	return collect(tx, oneColumn[int], `SELECT task FROM tasks WHERE run = ?1 AND
		(name = ?2 OR substr(name, 1, length(?2) + 1) IN (?2 || '/', ?2 || '['))`, id, job)
}

// A logPage collects the lines that a filter chooses. It has a tail newest first.
type logPage struct {
	LogFilter
	wanted string // Contains, in lower case
	lines  []Line
	split  []string // of the chunk at hand
	size   int
	more   bool
}

// addChunk takes no text for lines that are lost.
func (p *logPage) addChunk(c *chunk, text string) {
	if text == "" {
		p.addLost(c)
		return
	}
	if !p.matches(text) {
		return
	}
	each := slices.All[[]string]
	if p.Tail {
		each = slices.Backward
	}
	line := c.Line
	p.split = slices.AppendSeq(p.split[:0], splitLines(text))
	for i, text := range each(p.split) {
		if line.N, line.Text = c.N+int64(i), strings.TrimSuffix(text, "\n"); p.matches(line.Text) {
			if p.wanted != "" {
				line.Text = strings.Clone(line.Text) // or each match would hold on to its whole chunk
			}
			p.add(line)
		}
	}
}

// addLost gives one line for each stretch of lost ones, under the number from which the next page goes on.
func (p *logPage) addLost(c *chunk) {
	line := c.Line
	line.Level, line.Text, line.Note = slog.LevelWarn.String(), lostText, Lost
	if p.Tail {
		line.N = max(c.N, p.After+1)
	} else if line.N = c.last; p.Before > 0 {
		line.N = min(c.last, p.Before-1)
	}
	switch last := len(p.lines) - 1; {
	case p.wanted != "":
	case last >= 0 && p.lines[last].Note == Lost:
		p.lines[last].N = line.N
	default:
		p.add(line)
	}
}

const lostText = "[lines are missing here: their log file was deleted, changed or not fully written]"

func (p *logPage) add(line Line) {
	switch {
	case line.N <= p.After || p.Before > 0 && line.N >= p.Before:
	case p.Limit > 0 && (len(p.lines) == p.Limit || p.size >= maxPageBytes):
		p.more = true
	default:
		p.lines, p.size = append(p.lines, line), p.size+len(line.Text)
	}
}

// A terminal's colours are not shown, so they must not come between the letters of a match.
var colours = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")

func (p *logPage) matches(text string) bool {
	if p.wanted == "" {
		return true
	}
	if strings.Contains(text, "\x1b") {
		text = colours.ReplaceAllString(text, "")
	}
	return strings.Contains(strings.ToLower(text), p.wanted)
}
