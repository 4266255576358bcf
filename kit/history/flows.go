package history

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/echo"
)

// A Launch is how a flow's run came about.
type Launch struct {
	Trigger   Trigger
	From      string    // the job that it is rerun from, if any
	Only      []string  // the only jobs that it may run, if it is of some
	Scheduled time.Time // the time that it stands for, if it was given one; a resume keeps it
}

// RecordFlow begins the record of an opened run of a flow. Pass run.Execute to the recorder's Run.
func (s *Store) RecordFlow(ctx context.Context, run *flow.Run, l Launch) (*Recorder, error) {
	file, err := s.nameOf(run.Graph)
	if err != nil {
		return nil, err
	}
	row := Run{Name: run.Graph.Flow.Name, Flow: filepath.ToSlash(file), FlowRun: run.ID, Params: run.Params,
		Trigger: l.Trigger, From: l.From, Scheduled: l.Scheduled, RunDetail: RunDetail{Only: l.Only}}
	r, err := s.begin(ctx, row, describeJob, func(tx *sql.Tx, revision int64, row *Run) error {
		return supersede(tx, revision, row, run.Starts > 1)
	}, s.state.Named, s.state.State, filepath.Dir(run.Graph.File))
	if err != nil {
		return nil, err
	}
	r.setWorkers(run.Graph.Flow.Workers())
	return r, nil
}

// RecordLaunch is Record for a run that was started for a time, as by a schedule.
func (s *Store) RecordLaunch(ctx context.Context, name string, l Launch) (*Recorder, error) {
	return s.begin(ctx, Run{Name: name, Trigger: l.Trigger, Scheduled: l.Scheduled}, nil, nil)
}

// nameOf returns a flow's path from the store's directory, of which the flow may be in another release by now.
func (s *Store) nameOf(g *flow.Graph) (string, error) {
	if g.StateDir() == s.state.Path() {
		return filepath.Base(g.File), nil
	}
	dir, err := filepath.EvalSymlinks(s.state.Real)
	if err != nil {
		return "", err
	}
	return filepath.Rel(dir, g.File)
}

// supersede makes row the one record by which its flow run can be resumed.
func supersede(tx *sql.Tx, revision int64, row *Run, resumed bool) error {
	var earlier int64
	var scheduled time.Time
	err := tx.QueryRow(`UPDATE runs SET continued = 1, revision = ? WHERE flow = ? AND flow_run = ? AND NOT continued
		RETURNING id, scheduled`, revision, row.Flow, row.FlowRun).Scan(&earlier, timeColumn{&scheduled})
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if resumed {
		row.Resumes = earlier
		if row.Scheduled.IsZero() {
			row.Scheduled = scheduled
		}
	}
	return err
}

// RecordMissed records that the flow in file, of that name, did not run at a scheduled time, and why.
func (s *Store) RecordMissed(ctx context.Context, file, name string, scheduled time.Time, why string) error {
	return s.RecordMiss(ctx, file, name, scheduled, why, Miss{})
}

// RecordMiss is RecordMissed with the cause as data too.
func (s *Store) RecordMiss(ctx context.Context, file, name string, scheduled time.Time, why string, miss Miss) error {
	now := time.Now()
	shorten := echo.Within(s.state.Named, s.state.Real, s.state.State)
	why, miss.Detail = shorten(why), shorten(miss.Detail)
	row := Run{Name: name, Flow: file, Status: Missed, Trigger: Schedule, Start: now, End: now, Scheduled: scheduled, Error: why}
	row.Miss = miss
	return s.write(ctx, func(tx *sql.Tx, revision int64) error { return insertRun(tx, revision, &row) })
}

// makeUp notes run on the record of the missed time that it stands for, if there is one.
func makeUp(tx *sql.Tx, revision int64, run *Run) error {
	if run.Scheduled.IsZero() || run.Trigger == Schedule {
		return nil
	}
	_, err := tx.Exec(`UPDATE runs SET continued = ?, revision = ? WHERE status = 'missed' AND flow = ? AND scheduled = ?`,
		run.ID, revision, run.Flow, micros(run.Scheduled))
	return err
}

func describeJob(task junban.Task, t *entry) {
	node, ok := flow.NodeOf(task)
	if !ok {
		return
	}
	t.Name, t.Job, t.isJob = node.Name, node.TopJob(), true
	t.Joins = flow.FansOut(task) || node.Job.Flow != "" && node.Command == ""
	t.isGoJob = node.Job.Task != "" && !t.Joins
	switch {
	case node.Parent != nil:
		t.Parent = node.Parent.Name
	case len(node.Path) > 1:
		t.Parent = flow.JobName(node.Path[:len(node.Path)-1])
	default:
		t.Position = node.Job.Position
	}
	switch {
	case node.Job.Task != "":
		t.Type = node.Job.Task
	case node.Job.Flow != "":
		t.Type = "flow"
	default:
		t.Type = "sh"
	}
}

// failedHooks finds the hooks' errors among all that a run returned.
func failedHooks(err error) (hooks []FailedHook) {
	switch err := err.(type) { //nolint:errorlint // each is wanted, not only the first
	case *flow.HookError:
		return []FailedHook{{err.Hook, errorText(err.Err)}}
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			hooks = append(hooks, failedHooks(inner)...)
		}
	}
	return hooks
}

// isHook reports the names under which a flow's hooks log. They are not tasks.
func isHook(taskID string) bool {
	return taskID == "on_success" || strings.HasPrefix(taskID, "on_failure")
}
