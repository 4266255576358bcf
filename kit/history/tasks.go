package history

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

// MaxGraphTasks is the most tasks that a Graph lists one by one.
const MaxGraphTasks = 5000

// A Task is one task of a run.
type Task struct {
	Index     int            `json:"index"`         // unique in the run
	Name      string         `json:"name"`          // a job's name, or a Go task's ID
	Job       string         `json:"job,omitempty"` // the job of the run's own flow that it is, or is part of
	Type      string         `json:"type"`
	Requires  []int          `json:"requires"`
	State     junban.State   `json:"state"`
	Reason    string         `json:"reason,omitempty"`
	Error     string         `json:"error,omitempty"`
	Attempts  int            `json:"attempts"`
	Start     time.Time      `json:"start,omitzero"`
	End       time.Time      `json:"end,omitzero"`
	Position  *flow.Position `json:"position,omitempty"`  // where the job was drawn when the run began
	Cause     Cause          `json:"cause,omitzero"`      // the first release recorded none
	Tries     []Attempt      `json:"tries,omitempty"`     // its attempts, if one failed and was to be retried
	Undecided bool           `json:"undecided,omitempty"` // in a plan: an `if` may yet skip it
	TaskDetail
}

// TaskDetail is what only some tasks have.
type TaskDetail struct {
	Parent    string    `json:"parent,omitempty"`   // the job that includes it, fans out into it or needs it
	Outputs   []string  `json:"outputs,omitempty"`  // the first maxOutputs; a Go task has them once it has ended
	Note      string    `json:"note,omitempty"`     // as in junban.Result
	Allowed   bool      `json:"allowed,omitempty"`  // it failed, and that does not fail the run
	Joins     bool      `json:"joins,omitempty"`    // it does no work, but stands for the tasks whose Parent it is
	Named     bool      `json:"named,omitempty"`    // it is the Go task that a job names, and that job counts for it
	WaitStart time.Time `json:"waitStart,omitzero"` // when its job's `wait` first said no
}

func (t *Task) shortenPaths(shorten func(string) string) {
	for _, text := range [...]*string{&t.Reason, &t.Error, &t.Note, &t.Cause.Subject, &t.Cause.Unchecked} {
		*text = shorten(*text)
	}
	t.Outputs = slices.Clone(t.Outputs) // an earlier batch may still hold them
	for i, output := range t.Outputs {
		t.Outputs[i] = shorten(output)
	}
}

// storedDetail is the column detail.
type storedDetail struct {
	TaskDetail
	Subject   string `json:"subject,omitempty"`
	Unchecked string `json:"unchecked,omitempty"`
}

func (d *storedDetail) isZero() bool {
	return d.Parent == "" && d.Outputs == nil && d.Note == "" && !d.Allowed && !d.Joins && !d.Named && d.WaitStart.IsZero() && d.Subject == "" && d.Unchecked == ""
}

// An Attempt is one try of a task.
type Attempt struct {
	Number int          `json:"number"`
	State  junban.State `json:"state"`
	Start  time.Time    `json:"start"`
	End    time.Time    `json:"end,omitzero"`
	Error  string       `json:"error,omitempty"`
}

// A Group sums up a run's tasks of one type. As in the run's counts, a job that stands for its parts is left out,
// as is the task that a job names.
type Group struct {
	Type     string    `json:"type"`
	Tasks    int       `json:"tasks"`
	Counts   Counts    `json:"counts"`
	Requires []string  `json:"requires"` // the other types that its tasks require; groups may form cycles
	Seconds  float64   `json:"seconds"`  // the run time of those that have ended
	Start    time.Time `json:"start,omitzero"`
	End      time.Time `json:"end,omitzero"`
}

// A Graph is a run at one moment.
type Graph struct {
	Run    Run     `json:"run"`
	Groups []Group `json:"groups"`
	Tasks  []Task  `json:"tasks"` // nil if the run has more than MaxGraphTasks
}

// Graph returns a run with the tasks that changed after the revision since; 0 gives them all.
func (s *Store) Graph(ctx context.Context, id, since int64) (g Graph, err error) {
	err = s.readRuns(ctx, func(tx *sql.Tx) error {
		if g.Run, err = selectRun(tx, id); err != nil {
			return err
		}
		if g.Groups, err = selectGroups(tx, id); err != nil || g.Run.Tasks > MaxGraphTasks {
			return err
		}
		g.Tasks, err = selectTasks(tx, id, ` WHERE run = ? AND revision > ? ORDER BY task`, id, since)
		return err
	})
	return g, err
}

// Order is an order of tasks.
type Order uint8

// The orders of tasks. Those that have not started, or ended, come last.
const (
	ByIndex    Order = iota
	ByStart          // earliest first
	ByDuration       // longest first
)

func (o Order) sql() string {
	switch o {
	case ByStart:
		return "started NULLS LAST, task"
	case ByDuration:
		return "ended - started DESC, task"
	default:
		return "task"
	}
}

// A TaskFilter chooses a page of a run's tasks. Its zero fields choose all. A Type or a State leaves out the jobs that
// stand for their parts, and the tasks that jobs name, as the counts by type and by state do.
type TaskFilter struct {
	Type          string
	State         *junban.State
	Contains      string // part of the name; the case of ASCII letters does not matter
	Order         Order
	Offset, Limit int
}

// Tasks returns the page of tasks that f chooses, and how many there are on all pages.
func (s *Store) Tasks(ctx context.Context, id int64, f TaskFilter) (tasks []Task, total int, err error) {
	var c conditions
	c.add(true, "run = ?", id)
	c.add(f.Type != "", "type = ?", f.Type)
	c.add(f.State != nil, "state = ?", f.State)
	c.add(f.Type != "" || f.State != nil,
		"detail ->> 'named' IS NOT 1 AND NOT (detail ->> 'joins' IS 1 AND name IN (SELECT coalesce(detail ->> 'parent', '') FROM tasks WHERE run = ?))", id)
	c.add(f.Contains != "", "instr(lower(name), lower(?))", f.Contains)
	err = s.readRuns(ctx, func(tx *sql.Tx) error {
		if _, err := selectRun(tx, id); err != nil {
			return err
		}
		if err := tx.QueryRow(`SELECT count(*) FROM tasks`+c.where(), c.args...).Scan(&total); err != nil {
			return err
		}
		tasks, err = selectTasks(tx, id, c.where()+` ORDER BY `+f.Order.sql()+` LIMIT ? OFFSET ?`,
			append(c.args, sqlLimit(f.Limit), f.Offset)...)
		return err
	})
	return tasks, total, err
}

// Task returns one task of a run, with its attempts in order.
func (s *Store) Task(ctx context.Context, id int64, index int) (task Task, attempts []Attempt, err error) {
	err = s.readRuns(ctx, func(tx *sql.Tx) error {
		tasks, err := selectTasks(tx, id, ` WHERE run = ? AND task = ?`, id, index)
		if err != nil {
			return err
		}
		if len(tasks) == 0 {
			return fmt.Errorf("task %d of run %d is %w", index, id, ErrNotFound)
		}
		task, attempts = tasks[0], tasks[0].Tries
		return nil
	})
	if attempts == nil {
		attempts = []Attempt{}
	}
	if len(attempts) == 0 && task.Attempts > 0 {
		attempts = []Attempt{{task.Attempts, task.State, task.Start, task.End, task.Error}}
	}
	return task, attempts, err
}

func selectTasks(tx *sql.Tx, id int64, clauses string, args ...any) ([]Task, error) {
	type row struct {
		Task
		detail  storedDetail
		retried bool
	}
	rows, err := collect(tx, func(t *row) []any {
		return []any{&t.Index, &t.State, &t.Attempts, timeColumn{&t.Start}, timeColumn{&t.End}, &t.Type, &t.Name,
			textColumn{&t.Job}, jsonColumn{&t.Position}, jsonColumn{&t.Requires}, textColumn{&t.Reason}, textColumn{&t.Error},
			textColumn{&t.Cause.Kind}, jsonColumn{&t.detail}, &t.retried}
	}, `SELECT task, state, attempts, started, ended, type, name, job, position, coalesce(requires, '[]'), reason, error, why, detail,
		EXISTS (SELECT 1 FROM attempts a WHERE a.run = tasks.run AND a.task = tasks.task) FROM tasks`+clauses, args...)
	tasks := make([]Task, len(rows))
	for i, row := range rows {
		t := &tasks[i]
		*t = row.Task
		t.TaskDetail, t.Cause.Subject, t.Cause.Unchecked = row.detail.TaskDetail, row.detail.Subject, row.detail.Unchecked
		if job := flow.JobName([]string{t.Job}); t.Parent == "" && job != t.Name { // it is of version 1
			t.Parent = job
		}
		if t.Error == diedMessage {
			t.Cause = Cause{Kind: CauseInterrupted}
		}
		if row.retried && err == nil {
			t.Tries, err = selectAttempts(tx, id, t.Index)
		}
	}
	return tasks, err
}

func selectAttempts(tx *sql.Tx, id int64, index int) ([]Attempt, error) {
	return collect(tx, func(a *Attempt) []any {
		return []any{&a.Number, &a.State, timeColumn{&a.Start}, timeColumn{&a.End}, textColumn{&a.Error}}
	}, `SELECT number, state, started, ended, error FROM attempts WHERE run = ? AND task = ? ORDER BY number`, id, index)
}

func insertTasks(tx *sql.Tx, id, revision int64, tasks []Task) error {
	return insertAll(tx, `INSERT OR REPLACE INTO tasks VALUES `, tasks, func(args []any, t *Task) []any {
		var position, requires, detail any
		if t.Position != nil {
			position = jsonColumn{t.Position}
		}
		if len(t.Requires) > 0 {
			requires = jsonColumn{t.Requires}
		}
		if stored := (storedDetail{t.TaskDetail, t.Cause.Subject, t.Cause.Unchecked}); !stored.isZero() {
			detail = jsonColumn{stored}
		}
		return append(args, id, int64(t.Index), revision, int64(t.State), int64(t.Attempts), micros(t.Start), micros(t.End),
			t.Type, t.Name, nullIfEmpty(t.Job), position, requires, nullIfEmpty(t.Reason), nullIfEmpty(t.Error), nullIfEmpty(t.Cause.Kind), detail)
	})
}

type taskAttempt struct {
	task int
	Attempt
}

func insertAttempts(tx *sql.Tx, id int64, attempts []taskAttempt) error {
	return insertAll(tx, `INSERT OR REPLACE INTO attempts VALUES `, attempts, func(args []any, a *taskAttempt) []any {
		return append(args, id, a.task, a.Number, int64(a.State), micros(a.Start), micros(a.End), nullIfEmpty(a.Error))
	})
}

func selectGroups(tx *sql.Tx, id int64) ([]Group, error) {
	groups, err := collect(tx, func(g *Group) []any {
		return []any{&g.Type, jsonColumn{&g.Counts}, jsonColumn{&g.Requires}, &g.Seconds, timeColumn{&g.Start}, timeColumn{&g.End}}
	}, `SELECT type, counts, requires, seconds, started, ended FROM types WHERE run = ? ORDER BY type`, id)
	for i := range groups {
		groups[i].Tasks = groups[i].Counts.total()
	}
	return withoutEmpty(groups), err
}

// withoutEmpty drops a type that has only jobs which stand for their parts. What required it requires what it did.
func withoutEmpty(groups []Group) []Group {
	for _, empty := range groups {
		for i := 0; empty.Tasks == 0 && i < len(groups); i++ {
			if g := &groups[i]; slices.Contains(g.Requires, empty.Type) {
				types := slices.Concat(g.Requires, empty.Requires)
				slices.Sort(types)
				g.Requires = slices.DeleteFunc(slices.Compact(types), func(name string) bool { return name == empty.Type || name == g.Type })
			}
		}
	}
	return slices.DeleteFunc(groups, func(g Group) bool { return g.Tasks == 0 })
}

func insertGroups(tx *sql.Tx, id int64, groups []Group) error {
	return insertAll(tx, `INSERT OR REPLACE INTO types VALUES `, groups, func(args []any, g *Group) []any {
		return append(args, id, g.Type, jsonColumn{g.Counts}, jsonColumn{g.Requires}, g.Seconds, micros(g.Start), micros(g.End))
	})
}
