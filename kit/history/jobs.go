package history

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/junban/junban"
)

// A FlowRun is one run of a flow, over all its starts.
type FlowRun struct {
	Last    Run     // its last start
	Seconds float64 // that they have taken together
	Jobs    map[string]JobRun
}

// A JobRun is what came of one of a flow's own jobs in a run.
type JobRun struct {
	Run  int64 `json:"run"` // the start that tells of it
	Task Task  `json:"task"`
	// Parts has one task for each state among those that do its work, with their first start and last end.
	Parts []Task `json:"parts"`
}

// FlowRun returns the run of the flow in file with this number, or nil if it is not in the history. It has the first
// limit jobs. One that a resume left alone is as the start before left it. One that did not finish, and was
// renamed or removed before the resume, is left out: the run no longer waits for it.
func (s *Store) FlowRun(ctx context.Context, file, number string, limit int) (run *FlowRun, err error) {
	err = s.readRuns(ctx, func(tx *sql.Tx) error {
		starts, err := selectRuns(tx, ` WHERE flow = ? AND flow_run = ? ORDER BY id DESC`, file, number)
		if err != nil || len(starts) == 0 {
			return err
		}
		run = &FlowRun{Last: starts[0], Jobs: map[string]JobRun{}}
		for _, start := range slices.Backward(OfOneRun(starts)) {
			if start.End.IsZero() {
				start.End = time.Now()
			}
			run.Seconds += start.End.Sub(start.Start).Seconds()
			jobs, err := selectJobs(tx, start.ID, limit)
			if err != nil {
				return err
			}
			maps.DeleteFunc(run.Jobs, func(name string, earlier JobRun) bool {
				return len(jobs) > 0 && earlier.unfinished() && !slices.ContainsFunc(jobs, func(j JobRun) bool { return j.Task.Name == name })
			})
			for _, job := range jobs {
				if _, known := run.Jobs[job.Task.Name]; !known || !job.leftAlone() {
					run.Jobs[job.Task.Name] = job
				}
			}
		}
		return nil
	})
	return run, err
}

// OfOneRun takes records that share a number, newest first, and keeps those of the newest run. Any before its first
// start are of another run, whose state was deleted.
func OfOneRun(starts []Run) []Run {
	if first := slices.IndexFunc(starts, func(start Run) bool { return start.Resumes == 0 }); first >= 0 {
		return starts[:first+1]
	}
	return starts
}

func (j JobRun) unfinished() bool {
	return j.Task.State != junban.Succeeded && j.Task.State != junban.Skipped && !j.Task.Allowed
}

func (j JobRun) leftAlone() bool {
	own := j.Task
	if own.Cause.Kind == junban.Excluded.String() {
		return own.Cause.Subject == "" // or an `if` has decided anew
	}
	worked := slices.ContainsFunc(j.Parts, func(part Task) bool { return part.State != junban.Skipped })
	return !worked && (own.State == junban.Skipped || own.Joins && own.State == junban.Succeeded)
}

// isOwnJob picks the tasks that are jobs of the run's own flow. A name with a slash in it is quoted.
const isOwnJob = `name IN (job, json_quote(job))`

func selectJobs(tx *sql.Tx, id int64, limit int) ([]JobRun, error) {
	own, err := selectTasks(tx, id, ` WHERE run = ? AND `+isOwnJob+` ORDER BY task LIMIT ?`, id, sqlLimit(limit))
	if err != nil {
		return nil, err
	}
	parts, err := collect(tx, func(t *Task) []any {
		return []any{&t.Job, &t.State, &t.Allowed, textColumn{&t.Cause.Kind}, &t.Attempts, timeColumn{&t.Start}, timeColumn{&t.End}}
	}, `SELECT job, state, detail ->> 'allowed' IS 1 AS allowed, iif(why = ?, why, NULL) AS waits, max(attempts), min(started), max(ended)
		FROM tasks WHERE run = ? AND NOT `+isOwnJob+` AND detail ->> 'joins' IS NOT 1 GROUP BY job, state, allowed, waits`, CauseWaiting, id)
	partsOf := map[string][]Task{}
	for _, part := range parts {
		part.Requires = []int{}
		partsOf[part.Job] = append(partsOf[part.Job], part)
	}
	jobs := make([]JobRun, len(own))
	for i, t := range own {
		t.Requires, t.Position, t.Outputs, t.Tries, t.Error = []int{}, nil, nil, nil, "" // a grid of these must stay small
		jobs[i] = JobRun{id, t, append([]Task{}, partsOf[t.Job]...)}
	}
	return jobs, err
}
