package history

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/junban/junban"
)

// Status is how a run stands.
type Status string

// The statuses of a run.
const (
	Running     Status = "running"
	Succeeded   Status = "succeeded"
	Failed      Status = "failed"
	Canceled    Status = "canceled"
	Interrupted Status = "interrupted" // its process died, or was stopped
	Missed      Status = "missed"      // a scheduled time that did not run
)

// Trigger is what started a run.
type Trigger string

// The triggers of a run.
const (
	Go       Trigger = "go"
	Command  Trigger = "command"
	Console  Trigger = "console"
	Schedule Trigger = "schedule"
)

// Counts is the number of tasks in each state. A run's leave out the jobs that only stand for their parts,
// and the Go tasks that jobs name.
type Counts map[junban.State]int

// tally is Counts as a recorder keeps it.
type tally [junban.Canceled + 1]int

func (t tally) counts() Counts {
	counts := make(Counts, len(t))
	for state, n := range t {
		counts[junban.State(state)] = n
	}
	return counts
}

func (c Counts) total() (total int) {
	for _, n := range c {
		total += n
	}
	return total
}

// A Run is one start of a workflow or a flow. Resuming makes another, with a new ID and the same Number.
type Run struct {
	ID        int64             `json:"id"`
	Name      string            `json:"name"`
	Flow      string            `json:"flow,omitempty"`    // the flow's file, in the store's directory
	FlowRun   string            `json:"flowRun,omitempty"` // its flow.RunInfo.ID, which resumes share
	Status    Status            `json:"status"`
	Trigger   Trigger           `json:"trigger"`
	Start     time.Time         `json:"start"`
	End       time.Time         `json:"end,omitzero"`
	Scheduled time.Time         `json:"scheduled,omitzero"`
	ETA       time.Time         `json:"eta,omitzero"` // while it runs: when it should end, if past runs tell
	Error     string            `json:"error,omitempty"`
	Resumes   int64             `json:"resumes,omitempty"`   // the run that it continues
	ResumedBy int64             `json:"resumedBy,omitempty"` // the run that continues it
	MadeUpBy  int64             `json:"madeUpBy,omitempty"`  // if it was missed: the latest run that stood for its time
	From      string            `json:"from,omitempty"`      // the job that it was rerun from
	Params    map[string]string `json:"params,omitempty"`
	Tasks     int               `json:"tasks"`
	Counts    Counts            `json:"counts"`
	Canceling bool              `json:"canceling,omitempty"`
	CanResume bool              `json:"canResume,omitempty"` // CanRerun, and it did not succeed
	CanRerun  bool              `json:"canRerun,omitempty"`  // an ended run of a flow that no later run continues
	Revision  int64             `json:"revision"`            // the store's, when the run last changed
	RunDetail
}

// RunDetail is what only some runs have.
type RunDetail struct {
	Only        []string     `json:"only,omitempty"`    // as in Launch
	Allowed     int          `json:"allowed,omitempty"` // how many of its failed tasks do not fail it
	FailedHooks []FailedHook `json:"failedHooks,omitempty"`
	Miss        Miss         `json:"miss,omitzero"`
}

// A Miss is why a time was missed, for a program that words it itself.
type Miss struct {
	Cause   string    `json:"cause"`             // as in runner.Time
	Detail  string    `json:"detail,omitempty"`  // what else the record's Error says of it
	Earlier int       `json:"earlier,omitempty"` // how many times before it were missed too, and have no record
	Since   time.Time `json:"since,omitzero"`    // the first of those
}

// A FailedHook is an on_success or on_failure command that failed.
type FailedHook struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}

// Number is what people know the run by: a flow's run keeps the flow's own number through every resume, and any other
// has its ID. A missed time has none.
func (r Run) Number() string {
	if r.Flow != "" {
		return r.FlowRun
	}
	return strconv.FormatInt(r.ID, 10)
}

// A Filter chooses runs. Its zero fields choose all.
type Filter struct {
	Flow    string
	FlowRun string // the starts of one run of that flow
	Status  Status
	Trigger Trigger
	// From and To choose the runs that started, or are for a time, from the one up to but not including the other.
	From, To time.Time
	// Zones lists flows under the names of their zones. For their scheduled times, From and To mean what their own clocks
	// read, in that zone: so a day finds the run that is for that day.
	Zones map[string][]string
	// Params are all to be among those that a run was given: as NAME=VALUE, or as part of a name or value in any ASCII letter case.
	Params []string
	Before int64 // runs with a lower ID
	Since  int64 // runs with a higher Revision
	Limit  int
}

// Runs returns the runs that f chooses, newest first.
func (s *Store) Runs(ctx context.Context, f Filter) (runs []Run, err error) {
	var c conditions
	c.add(f.Flow != "", "flow = ?", f.Flow)
	c.add(f.FlowRun != "", "flow_run = ?", f.FlowRun)
	c.add(f.Status != "", "status = ?", f.Status)
	c.add(f.Trigger != "", "cause = ?", f.Trigger)
	if !f.From.IsZero() || !f.To.IsZero() {
		term, args := f.period()
		c.add(true, term, args...)
	}
	for _, param := range f.Params {
		name, value, exact := strings.Cut(param, "=")
		c.add(exact, "EXISTS (SELECT 1 FROM json_each(params) WHERE key = ? AND value = ?)", name, value)
		c.add(!exact, "EXISTS (SELECT 1 FROM json_each(params) WHERE instr(lower(key || '=' || value), lower(?)))", param)
	}
	c.add(f.Before != 0, "id < ?", f.Before)
	c.add(f.Since != 0, "id IN (SELECT id FROM runs WHERE revision > ?)", f.Since)
	err = s.readRuns(ctx, func(tx *sql.Tx) error {
		runs, err = selectRuns(tx, c.where()+` ORDER BY id DESC LIMIT ?`, append(c.args, sqlLimit(f.Limit))...)
		return err
	})
	return runs, err
}

// period is the condition of From, To and Zones.
func (f Filter) period() (term string, args []any) {
	ends := func(from, to time.Time) []any {
		return []any{cmp.Or(micros(from), any(int64(math.MinInt64))), cmp.Or(micros(to), any(int64(math.MaxInt64)))}
	}
	const scheduled = " THEN scheduled >= ? AND scheduled < ?"
	var cases strings.Builder
	args = ends(f.From, f.To)
	for name, flows := range f.Zones {
		if zone, err := time.LoadLocation(name); err == nil { // or those flows have no zone to go by
			cases.WriteString(" WHEN flow IN (SELECT value FROM json_each(?))" + scheduled)
			args = append(append(args, jsonColumn{flows}), ends(sameClockIn(zone, f.From), sameClockIn(zone, f.To))...)
		}
	}
	term = "(status != 'missed' AND started >= ? AND started < ? OR CASE" + cases.String() + " WHEN true" + scheduled + " END)"
	return term, append(args, ends(f.From, f.To)...)
}

func sameClockIn(zone *time.Location, t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}

// Get returns one run, or ErrNotFound.
func (s *Store) Get(ctx context.Context, id int64) (run Run, err error) {
	err = s.readRuns(ctx, func(tx *sql.Tx) error {
		run, err = selectRun(tx, id)
		return err
	})
	return run, err
}

// readRuns is read, after marking the runs whose process has died.
func (s *Store) readRuns(ctx context.Context, do func(*sql.Tx) error) error {
	if err := s.markInterrupted(ctx); err != nil {
		return err
	}
	return s.read(ctx, do)
}

// Cancel asks a run to stop, whichever process has it, and does not wait. Only a run inside Recorder.Run obeys.
func (s *Store) Cancel(ctx context.Context, id int64) error {
	if err := s.markInterrupted(ctx); err != nil {
		return err
	}
	return s.write(ctx, func(tx *sql.Tx, revision int64) error {
		run, err := selectRun(tx, id)
		if err != nil {
			return err
		}
		if run.Status != Running {
			return ErrNotRunning
		}
		_, err = tx.Exec(`UPDATE runs SET canceling = 1, revision = ? WHERE id = ?`, revision, id)
		return err
	})
}

func selectRun(tx *sql.Tx, id int64) (Run, error) {
	runs, err := selectRuns(tx, ` WHERE id = ?`, id)
	if err != nil {
		return Run{}, err
	}
	if len(runs) == 0 {
		return Run{}, fmt.Errorf("run %d is %w", id, ErrNotFound)
	}
	return runs[0], nil
}

func selectRuns(tx *sql.Tx, clauses string, args ...any) ([]Run, error) {
	runs, err := collect(tx, func(r *Run) []any {
		return []any{&r.ID, &r.Revision, &r.Name, &r.Flow, &r.FlowRun, &r.Status, &r.Trigger,
			timeColumn{&r.Start}, timeColumn{&r.End}, timeColumn{&r.Scheduled}, timeColumn{&r.ETA},
			&r.Error, &r.Resumes, &r.From, jsonColumn{&r.Params}, jsonColumn{&r.Counts}, &r.Canceling, &r.CanRerun, &r.MadeUpBy,
			&r.ResumedBy, jsonColumn{&r.RunDetail}}
	}, `SELECT id, revision, name, flow, flow_run, status, cause, started, ended, scheduled, eta,
		error, resumes, from_job, params, counts, canceling AND status = 'running',
		flow_run != '' AND status != 'running' AND NOT continued, iif(status = 'missed', continued, 0),
		coalesce((SELECT id FROM runs later WHERE runs.continued AND runs.flow_run != '' AND
			(later.flow, later.flow_run, later.resumes) = (runs.flow, runs.flow_run, runs.id)), 0), detail FROM runs`+clauses, args...)
	for i := range runs {
		r := &runs[i]
		r.Tasks, r.CanResume = r.Counts.total(), r.CanRerun && r.Status != Succeeded
	}
	return runs, err
}

// insertRun adds r, and gives it its ID.
func insertRun(tx *sql.Tx, revision int64, r *Run) error {
	return tx.QueryRow(`INSERT INTO runs (revision, name, flow, flow_run, status, cause, started, updated, ended,
		scheduled, error, resumes, from_job, params, counts, detail) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?) RETURNING id`,
		revision, r.Name, r.Flow, r.FlowRun, r.Status, r.Trigger, micros(r.Start), micros(r.Start), micros(r.End),
		micros(r.Scheduled), r.Error, r.Resumes, r.From, jsonColumn{r.Params}, jsonColumn{tally{}.counts()}, jsonColumn{r.RunDetail},
	).Scan(&r.ID)
}
