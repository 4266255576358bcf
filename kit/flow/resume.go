package flow

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
)

// OvertakenError refuses to resume a run whose finished jobs may have had their files overwritten by another run.
// The ways out are RunOptions.From and RunOptions.Trust.
type OvertakenError struct {
	Run  string
	Jobs []*Node // they declare no outputs, and lead to work that has yet to run
}

func (e *OvertakenError) Error() string {
	const shown = 10
	var names []string
	for _, n := range e.Jobs[:min(len(e.Jobs), shown)] {
		names = append(names, n.Name)
	}
	list := strings.Join(names, ", ")
	if len(e.Jobs) > shown {
		list += fmt.Sprintf(" and %d more", len(e.Jobs)-shown)
	}
	return fmt.Sprintf("another run has started since run %s, and may have overwritten the files of these finished jobs, "+
		"which declare no outputs: %s", e.Run, list)
}

// First returns those of the jobs that follow no other of them. Redoing these redoes all.
func (e *OvertakenError) First() (first []*Node) {
	covered := make(map[*Node]bool, len(e.Jobs)) // it is one of the jobs, or follows one
	var isCovered func(*Node) bool
	isCovered = func(n *Node) bool {
		if _, known := covered[n]; !known {
			covered[n] = slices.ContainsFunc(n.After, isCovered)
		}
		return covered[n]
	}
	for _, n := range e.Jobs { // each comes after those it follows
		if !isCovered(n) {
			first = append(first, n)
		}
		covered[n] = true
	}
	return first
}

// Check returns an [*OvertakenError] or [junban.ErrOutputConflict] if the run cannot safely be resumed with w.
// Execute checks too; call Check first to refuse a run before recording it.
func (r *Run) Check(ctx context.Context, w junban.Workflow) error {
	if err := r.refuseOldEdits(); err != nil {
		return err
	}
	if r.checked {
		return nil
	}
	w.Observer, w.Logger = nil, nil
	if err := r.refuseHiddenConflicts(ctx, w); err != nil {
		return err
	}
	if r.checked = !slices.ContainsFunc(r.steps, (*step).isSuspect); r.checked {
		return nil
	}
	plan, err := r.configure(w).Plan(ctx, r.tasks()...)
	if err != nil && (plan.Len() == 0 || ctx.Err() != nil) {
		return err
	}
	return r.checkPlan(plan)
}

func (r *Run) checkPlan(plan *junban.Report) error {
	due := make([]bool, len(r.steps))
	for result := range plan.All() {
		if n, ok := NodeOf(result.Task); ok {
			due[n.index] = result.State != junban.Skipped
		}
	}
	// The hook follows every job, and may read what any of them wrote.
	hookIsDue := r.Graph.Flow.OnSuccess != "" && (!r.Finished || slices.Contains(due, true))
	leadsToWork := make([]bool, len(r.steps))
	var suspects []*Node
	for i, s := range slices.Backward(r.steps) {
		for _, parent := range s.after {
			leadsToWork[parent.index] = leadsToWork[parent.index] || leadsToWork[i] || due[i]
		}
		if !due[i] && (leadsToWork[i] || hookIsDue) && s.isSuspect() {
			suspects = append(suspects, s.Node)
		}
	}
	if slices.Reverse(suspects); len(suspects) > 0 && !r.trust {
		return &OvertakenError{r.ID, suspects}
	}
	for _, n := range suspects { // so that a second resume does not ask again
		_ = r.steps[n.index].setStatus(flowstate.Finished)
	}
	r.checked = true
	return nil
}

// isSuspect reports a finished job whose files, if it wrote any, nothing vouches for since another run started.
func (s *step) isSuspect() bool {
	return s.entry().Status == flowstate.Suspect && s.doesWork() && !s.declaresOutputs()
}

func (s *step) declaresOutputs() (declares bool) {
	defer func() { _ = recover() }() // the engine reports a panic in Output when the job runs
	return len(s.Job.Outputs) > 0 || s.inner != nil && s.inner.Output() != nil
}
