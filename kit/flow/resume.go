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
	var names []string
	for _, n := range e.Jobs {
		names = append(names, n.Name)
	}
	return fmt.Sprintf("another run has started since run %s, and may have overwritten the files of these finished jobs, "+
		"which declare no outputs: %s", e.Run, someOf(names))
}

func someOf(names []string) string {
	const shown = 10
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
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
	if r.checked = !slices.ContainsFunc(r.allSteps(), (*step).mayBeOverwritten); r.checked {
		return nil
	}
	plan, err := r.configure(w).Plan(ctx, roots(r.allSteps())...)
	if err != nil && (plan.Len() == 0 || ctx.Err() != nil) {
		return err
	}
	return r.checkPlan(plan)
}

func (r *Run) checkPlan(plan *junban.Report) error {
	due := map[*step]bool{}
	for result := range plan.All() {
		if s := stepOf(result.Task); s != nil && result.State != junban.Skipped && s.batch == nil { // its items speak for a late parent
			due[s] = true
		}
	}
	// The hook follows every job, and may read what any of them wrote.
	hookIsDue := r.Graph.Flow.OnSuccess != "" && len(r.options.Only) == 0 && (!r.Finished || len(due) > 0)
	leadsToWork := map[*step]bool{}
	var suspects []*Node
	for _, s := range slices.Backward(r.allSteps()) {
		for _, parent := range slices.Concat(s.after, s.items) {
			leadsToWork[parent] = leadsToWork[parent] || leadsToWork[s] || due[s]
		}
		if !due[s] && (leadsToWork[s] || hookIsDue) && s.mayBeOverwritten() {
			suspects = append(suspects, s.Node)
		}
	}
	if slices.Reverse(suspects); len(suspects) > 0 && !r.options.Trust {
		return &OvertakenError{r.ID, suspects}
	}
	for _, n := range suspects { // so that a second resume does not ask again
		_ = r.stepOf(n).setStatus(flowstate.Finished)
	}
	r.checked = true
	return nil
}

// mayBeOverwritten reports a finished job whose files, if it wrote any, nothing vouches for since another run started.
func (s *step) mayBeOverwritten() bool {
	return s.entry().Status == flowstate.Suspect && s.doesWork() && !s.declaresOutputs()
}

func (s *step) declaresOutputs() (declares bool) {
	defer func() { _ = recover() }() // the engine reports a panic in Output when the job runs
	return len(s.resolved.Outputs) > 0 || s.inner != nil && s.inner.Output() != nil
}
