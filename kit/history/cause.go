package history

import (
	"errors"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

// A Cause is why a task stands as it does, for a program that words it itself. Kind is one of those of [flow.CauseOf],
// or one of the constants here.
type Cause struct {
	Kind      string `json:"kind"`
	Subject   string `json:"subject,omitempty"`
	Unchecked string `json:"unchecked,omitempty"` // as in junban.Cause
}

// The kinds of Cause that tell why a task did not run to its end, or waits.
const (
	CauseBlocked     = "blocked" // Subject is the task that failed upstream
	CauseCanceled    = "canceled"
	CauseInterrupted = "interrupted" // the run's process died while it ran
	CauseRetrying    = "retrying"
	CauseWaiting     = "waiting" // for what its job's `wait` tests
)

// causeOf is empty for a task that has not been judged, and for one that waits for a reason that has no kind.
func (m *model) causeOf(r *junban.Result) Cause {
	switch waits := r.State == junban.Pending && !m.isPlan; {
	case r.Reason == "":
		return Cause{}
	case r.State == junban.Blocked:
		cause := Cause{Kind: CauseBlocked}
		if upstream, ok := errors.AsType[*junban.TaskError](r.Err); ok {
			if cause.Subject = m.failed[upstream.ID]; cause.Subject == "" {
				cause.Subject = upstream.ID
			}
		}
		return cause
	case r.State == junban.Canceled:
		return Cause{Kind: CauseCanceled}
	case waits && r.Err != nil:
		return Cause{Kind: CauseRetrying}
	case waits && flow.Waiting(r.Task):
		return Cause{Kind: CauseWaiting}
	case waits:
		return Cause{}
	}
	kind, subject := flow.CauseOf(*r)
	return Cause{kind, subject, r.Cause.Unchecked}
}

// Planned returns the tasks of a flow's plan as a record would have them, requirements first, but without Requires.
// Paths in dirs are given as relative.
func Planned(plan *junban.Report, dirs ...string) []Task {
	m := newModel(new(durations), describeJob, dirs...)
	m.isPlan = true
	tasks := make([]Task, 0, plan.Len())
	for result := range plan.All() {
		e := junban.Event{Index: len(tasks), Result: result}
		t := m.add(&e)
		m.change(t, &e)
		t.Requires, t.Undecided = []int{}, flow.Undecided(result.Task)
		tasks = append(tasks, t.Task)
	}
	return tasks
}
