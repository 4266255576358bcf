package stale

import (
	"context"
	"fmt"
	"slices"

	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
)

// A Decision says what a task does next.
type Decision struct {
	Action Action
	Tasks  []int32 // for Await and Wake
}

// An Action is the sort of a Decision.
type Action uint8

// The actions. After Await or Wake, call Decide again.
const (
	Proceed Action = iota
	Skipped
	Dormant // its outputs have been disposed of; it runs only if another task wants them
	Await   // wait for tasks that it needed last time
	Wake    // run the dormant requirements first
	Accept  // claim its outputs, and call Decider.Accept
)

// Decide is called once a task's requirements have finished. A task that is
// wanted has been asked for by name, or by one that has to run.
func (d *Decider) Decide(ctx context.Context, n *graph.Nodes, i int32, wanted bool) (Decision, error) {
	t := d.task(i)
	if t == nil {
		return Decision{}, nil
	}
	if t.failed() {
		err := t.more.err
		t.more.err = nil // a retry looks again
		return Decision{}, err
	}
	if wanted = wanted || t.root; n.Is(i, graph.HasOutputs) && !t.mustRun {
		if n.Is(i, graph.Accepted) && !n.Is(i, graph.External) && t.kind != Missing {
			return Decision{Action: Accept}, nil
		}
		decision, err := d.decide(ctx, n, i, wanted)
		if decision.Action != Proceed || err != nil {
			return decision, err
		}
		t.mustRun = true
	}
	var dormant []int32
	for _, requirement := range n.Edges.Of(i) {
		if d.task(requirement).disposed.Load() {
			dormant = append(dormant, requirement)
		}
	}
	if !n.Is(i, graph.HasOutputs) {
		t.setCause(Cause{}) // it may have been dormant
	}
	switch {
	case dormant == nil:
		return Decision{}, nil
	case n.Is(i, graph.NoOp) && !n.Is(i, graph.HasOutputs) && !wanted:
		return d.makeDormant(n, i), nil
	}
	return Decision{Wake, dormant}, nil
}

func (d *Decider) makeDormant(n *graph.Nodes, i int32) Decision {
	t := d.task(i)
	t.setCause(Cause{Kind: Disposed, Unchecked: t.cause().Unchecked})
	t.disposed.Store(true)
	d.Settled(n, i, false)
	return Decision{Action: Dormant}
}

func (d *Decider) decide(ctx context.Context, n *graph.Nodes, i int32, wanted bool) (_ Decision, err error) {
	t, present := d.task(i), Cause{Kind: Exists}
	if !t.finished || d.upstream(n.Edges.Of(i)).ran > t.scanned {
		if present, err = lookAgain(ctx, n, i); err != nil {
			t.setCause(present)
			return Decision{}, err
		}
	}
	disposed := present.Kind == Missing && n.Policy(i).Disposable && !wanted && d.disposal.Load()
	switch t.setCause(present); {
	case n.Is(i, graph.External) && disposed:
		return d.makeDormant(n, i), nil
	case n.Is(i, graph.External) || present.Kind != Exists && (!disposed || !anyRecord(ctx, n, i)):
		return Decision{}, d.judgeLoads(ctx, n, i)
	}
	j := judge{Decider: d, ctx: ctx, n: n}
	cause, err := j.judgeAndSave(i)
	if err == nil && !disposed && d.refuses(ctx, n, i, cause) { // look again before refusing, in case the scan is out of date
		if cause, err = lookAgain(ctx, n, i); cause.Kind == Exists {
			j.fresh = true
			cause, err = j.judgeAndSave(i)
		}
		if t.setCause(cause); err == nil && d.refuses(ctx, n, i, cause) {
			return Decision{}, refusal(n, i, cause)
		}
	}
	switch t.setCause(cause); {
	case err != nil:
		t.setCause(Cause{Kind: CheckFailed})
		return Decision{}, err
	case j.await != nil && cause.Kind == Unverified:
		return Decision{Await, j.await}, nil
	case !cause.Kind.Skips():
		return Decision{}, nil
	case disposed:
		return d.makeDormant(n, i), nil
	}
	// The record may be newer than the look at the outputs, and another run's that has yet to publish.
	for _, o := range n.Outputs(i) {
		if cause.Kind == Current && o.Probe(ctx).Unfinished {
			t.setCause(Cause{Kind: Unfinished, Subject: o.String()})
			return Decision{}, nil
		}
	}
	d.Settled(n, i, false)
	return Decision{Action: Skipped}, nil
}

// MustRun makes a task run, when it cannot wait for what it needed or be accepted.
func (d *Decider) MustRun(i int32, cause Cause) {
	t := d.task(i)
	t.mustRun = true
	t.setCause(cause)
}

// refuses reports whether a change is one that the task's policy leaves to a person.
func (d *Decider) refuses(ctx context.Context, n *graph.Nodes, i int32, cause Cause) bool {
	onChange := n.Policy(i).OnChange
	if !cause.Kind.IsChange() || cause.Kind == InputMayChange {
		return false
	} else if onChange != graph.Unset || d.Fingerprints != nil {
		return onChange == graph.Refuse
	}
	allEmpty := true
	for _, o := range n.Outputs(i) {
		if o.Place().Unrepeatable {
			return true
		} else if allEmpty {
			look, _ := o.Look(ctx, output.Reading{WantEmpty: true})
			allEmpty = look.EmptyFile
		}
	}
	return allEmpty
}

func refusal(n *graph.Nodes, i int32, cause Cause) error {
	recipe := n.Policy(i).Recipe
	if recipe != nil && recipe.WaysOut != "" {
		return fault.Permanent(fmt.Errorf("%w: %s, and %s", fault.ErrStale, cause.Words(recipe, false), recipe.WaysOut))
	}
	why := "its OnChange is Refuse"
	if n.Policy(i).OnChange == graph.Unset {
		why = "its outputs are empty files or markers, which may stand for work that is not safe to repeat"
	}
	return fault.Permanent(fmt.Errorf("%w: %s, and %s; run it again with Force, take it as it is with Accept, or set its OnChange to Rebuild or Keep",
		fault.ErrStale, cause.Words(recipe, false), why))
}

// Redo reports whether a task is to run even if its outputs exist.
func (d *Decider) Redo(n *graph.Nodes, i int32) bool {
	t := d.task(i)
	return n.Is(i, graph.Forced) || t != nil && t.kind.IsChange()
}

// Confirm reports whether a task that was found out of date still has to run, now that it has
// its claims and none was unfinished. Another run may have made its outputs,
// and needed tasks that this one has yet to check; await waits for those.
func (d *Decider) Confirm(ctx context.Context, n *graph.Nodes, i int32, await func([]int32) error) (run bool, err error) {
	t := d.task(i)
	if n.Is(i, graph.Forced) && !t.invalidated {
		return true, nil
	} else if outputs := n.Outputs(i); t.kind == Missing && len(outputs) == 1 { // if it still is, its record need not be read
		if status, err := outputs[0].Status(ctx); status == output.Missing && err == nil {
			return true, nil
		}
	}
	present, err := lookAgain(ctx, n, i)
	if err != nil && !d.Redo(n, i) {
		return false, err
	} else if present.Kind != Exists {
		return true, nil
	}
	j := judge{Decider: d, ctx: ctx, n: n, fresh: true}
	cause, err := j.judgeAndSave(i)
	for awaited := []int32(nil); err == nil && cause.Kind == Unverified && !slices.Equal(j.await, awaited) && await(j.await) == nil; {
		awaited = j.await
		cause, err = j.judgeAndSave(i)
	}
	if err == nil && cause.Kind.IsChange() && !d.Redo(n, i) { // another run has made them, from other inputs
		err = d.changed(ctx, n, i, cause)
	}
	if err != nil || !cause.Kind.Skips() || cause.Kind == Unverified {
		return true, err
	}
	d.MadeElsewhere(i)
	return false, nil
}

// MadeElsewhere takes note that another run has made a task's outputs.
func (d *Decider) MadeElsewhere(i int32) {
	if t := d.task(i); t != nil {
		t.setCause(Cause{Kind: MadeElsewhere})
	}
}

// Exclude skips a task whose condition does not hold.
func (d *Decider) Exclude(n *graph.Nodes, i int32, subject string) {
	if t := d.task(i); t != nil {
		t.setCause(Cause{Kind: Excluded, Subject: subject})
	}
	d.GoOnWithout(n, i, false)
}

// GoOnWithout is Settled for a task that has not made its outputs.
func (d *Decider) GoOnWithout(n *graph.Nodes, i int32, ran bool) {
	if t := d.task(i); t != nil {
		t.unmade.Store(true)
	}
	d.Settled(n, i, ran)
}
