package history

import (
	"context"
	"database/sql"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/timeleft"
)

// estimateRuns is how many past runs are searched for durations.
const estimateRuns = 10

// durations is how long tasks took when they last succeeded.
type durations struct {
	byName map[string]time.Duration
	byType map[string]time.Duration // the mean: a task with a date in its ID has a new name every day
}

func (d *durations) known() bool { return len(d.byName) > 0 }

func (d *durations) expect(name, kind string) time.Duration {
	if took, ok := d.byName[name]; ok {
		return took
	}
	return d.byType[kind]
}

// pastDurations reads the latest runs of the same flow, or of the same name, back to one in which every task ran.
func (s *Store) pastDurations(ctx context.Context, of Run) (*durations, error) {
	type sample struct {
		name, kind string
		took       time.Duration
	}
	d := &durations{byName: map[string]time.Duration{}, byType: map[string]time.Duration{}}
	samplesOfType := map[string]time.Duration{}
	err := s.read(ctx, func(tx *sql.Tx) error {
		runs, err := selectRuns(tx, ` WHERE flow = ? AND (flow != '' OR name = ?) AND counts ->> 'succeeded' > 0
			ORDER BY id DESC LIMIT ?`, of.Flow, of.Name, estimateRuns)
		if err != nil {
			return err
		}
		for _, run := range runs {
			samples, err := collect(tx, func(s *sample) []any { return []any{&s.name, &s.kind, (*int64)(&s.took)} },
				`SELECT name, type, max(ended - started, 0) * 1000 FROM tasks WHERE run = ? AND state = ? AND ended - started NOT NULL`,
				run.ID, int(junban.Succeeded))
			if err != nil {
				return err
			}
			for _, s := range samples {
				if _, newer := d.byName[s.name]; !newer {
					d.byName[s.name] = s.took
					d.byType[s.kind] += s.took
					samplesOfType[s.kind]++
				}
			}
			if run.Counts[junban.Succeeded] == run.Tasks {
				break
			}
		}
		return nil
	})
	for kind, n := range samplesOfType {
		d.byType[kind] /= n
	}
	return d, err
}

// Estimate returns a function for Workflow.Estimate: how long a task took when it last succeeded in this workflow, or
// else the mean of its type. It returns nil if nothing has succeeded yet.
func (r *Recorder) Estimate() func(junban.Task) time.Duration {
	past, describe := r.model.past, r.model.describe
	if !past.known() {
		return nil
	}
	return func(task junban.Task) time.Duration {
		t := entry{Task: Task{Type: junban.TypeName(task)}}
		if describe != nil {
			describe(task, &t)
		}
		if t.Name == "" {
			t.Name, _ = junban.ID(task) // the engine refuses a task that has none
		}
		return past.expect(t.Name, t.Type)
	}
}

func (m *model) timeLeft(now time.Time, workers int) time.Duration {
	left := timeleft.New(len(m.numbers))
	for _, t := range m.entries {
		var own time.Duration
		switch t.State {
		case junban.Pending:
			own = t.expected
		case junban.Running:
			own = t.expected - now.Sub(t.attempt.Start)
		}
		left.Add(t.Index, t.Requires, own)
	}
	return left.With(workers)
}
