package stale

import (
	"context"
	"slices"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
)

// Resolve skips each scanned task that is up to date and has nothing upstream that
// may run. It judges them all at once, as if their requirements were skipped, and
// keeps the answers for which that turns out to be so.
func (d *Decider) Resolve(ctx context.Context, n *graph.Nodes, added graph.Batch) {
	if !n.AnyOutputs() {
		return
	}
	for _, i := range added.Roots {
		if i >= added.First {
			d.task(i).root = true
		}
	}
	for _, i := range added.Order {
		t := d.task(i)
		t.skipped = t.finished && !t.failed() && (!n.Is(i, graph.Accepted) || n.Is(i, graph.External)) && !n.Policy(i).Conditional()
	}
	d.unskipDownstream(n, added)
	writes := d.judgeAll(ctx, n, added)
	d.unskipDownstream(n, added)
	if d.saveAll(ctx, slices.DeleteFunc(writes, func(w write) bool { return !d.task(w.task).skipped })) {
		d.unskipDownstream(n, added)
	}
	now := d.clock.Add(1)
	for _, i := range added.Order {
		if t := d.task(i); !t.skipped {
			d.prepareForDecide(ctx, n, i)
		} else {
			u := d.upstream(n.Edges.Of(i))
			t.ran.Store(u.ran)
			t.sideEffect.Store(u.sideEffect)
			t.settled.Store(now)
		}
	}
}

// unskipDownstream leaves a task skipped only if nothing before it has moved since its scan, or still may.
func (d *Decider) unskipDownstream(n *graph.Nodes, added graph.Batch) {
	if len(n.Edges.Targets) == 0 {
		return
	}
	for _, i := range added.Order {
		t := d.task(i)
		for _, at := range n.Edges.Of(i) {
			if requirement := d.task(at); at >= added.First {
				t.skipped = t.skipped && requirement.skipped
			} else if settled := requirement.settled.Load(); settled == 0 || settled > t.scanned || requirement.rebuilt.Load() != 0 {
				t.skipped = false
			}
		}
	}
}

func (d *Decider) judgeAll(ctx context.Context, n *graph.Nodes, added graph.Batch) []write {
	const chunks = 256
	size := int32(len(added.Order)/chunks + 1)
	if !slices.ContainsFunc(added.Order, func(i int32) bool { return d.task(i).finished && d.Judged(n, i) }) {
		return nil
	}
	writes := make([][]write, (len(added.Order)+int(size)-1)/int(size))
	parallel.Do(context.WithoutCancel(ctx), len(writes), func(chunk int) {
		j := judge{Decider: d, ctx: ctx, n: n, beforeRun: true}
		i, end := added.First+int32(chunk)*size, min(added.First+int32(chunk+1)*size, added.End())
		defer func() { // a target may call runtime.Goexit
			for ; i < end; i++ {
				d.task(i).skipped = false
			}
			writes[chunk] = j.writes
		}()
		for ; i < end; i++ {
			if t := d.task(i); t.finished && d.Judged(n, i) {
				cause, err := j.judge(i, t.skipped)
				if t.skipped = t.skipped && err == nil && cause.Kind.Skips() && cause.Kind != Unverified; err == nil {
					t.setCause(cause)
				}
			}
		}
	})
	return slices.Concat(writes...)
}

// saveAll leaves to Decide, which will report the error, the tasks whose records cannot be saved.
func (d *Decider) saveAll(ctx context.Context, writes []write) (anyFailed bool) {
	groups := byStore(writes)
	for at, err := range parallel.Try(ctx, len(groups), func(at int) error { return save(ctx, groups[at], false) }) {
		for _, w := range groups[at] {
			if err != nil && !output.IsReadOnly(err) {
				d.task(w.task).skipped, anyFailed = false, true
			}
		}
	}
	return anyFailed
}

// prepareForDecide readies a task for Decide.
func (d *Decider) prepareForDecide(ctx context.Context, n *graph.Nodes, i int32) {
	t, hasRecord := d.task(i), false
	if recorded(n, i) {
		if t.extra().fields == nil {
			t.more.fields = appendFields(nil, n, i)
		}
		hasRecord = (t.finished || n.Policy(i).Disposable) && !t.mustRun && anyRecord(ctx, n, i)
	}
	switch kind := t.kind; {
	case t.mustRun:
	case t.finished && !kind.IsChange():
		if t.setCause(Cause{Kind: Exists}); hasRecord && d.Judged(n, i) {
			t.kind = Unverified
		}
	case kind == Missing && n.Policy(i).Disposable && !t.root && (hasRecord || n.Is(i, graph.External)):
		d.disposal.Store(true)
	case kind == Missing || kind == Unfinished:
		t.mustRun = !n.Is(i, graph.Accepted) && !d.maySkipLoad(n, i)
	}
	if t.finished && !hasRecord && recorded(n, i) && !d.canMigrate(n, i) {
		d.noteUnrecorded(n, i)
	}
}

// noteUnrecorded lets the tasks that make a task's inputs find it, if they replace those.
func (d *Decider) noteUnrecorded(n *graph.Nodes, i int32) {
	d.anyUnrecorded.Store(true)
	d.mu.Lock()
	defer d.mu.Unlock()
	for pending := []int32{i}; len(pending) > 0; pending = pending[1:] {
		for _, requirement := range n.Edges.Of(pending[0]) {
			if d.unrecorded[requirement] == nil && d.passesOn(n, requirement) {
				pending = append(pending, requirement)
			}
			set(&d.unrecorded, requirement, append(d.unrecorded[requirement], pending[0]))
		}
	}
}

// passesOn reports whether a replaced input of a task reaches its dependents, without that task being marked first.
func (d *Decider) passesOn(n *graph.Nodes, i int32) bool {
	return n.StandsForInputs(i) || n.Is(i, graph.External) || !d.task(i).finished
}

// A Step says what a task is left to do once its requirements have finished.
type Step uint8

// The steps.
const (
	Run    Step = iota
	Decide      // call Decide
	Verify      // the same, but its outputs stand if its requirements do not finish
	Skip
)

// Step returns what Resolve has left of a task.
func (d *Decider) Step(n *graph.Nodes, i int32) Step {
	t := d.task(i)
	switch {
	case t == nil:
		return Run
	case t.skipped:
		return Skip
	case t.failed():
		return Decide
	case t.finished && t.kind.Skips() && !n.Is(i, graph.External):
		return Verify
	case (t.mustRun || !n.Is(i, graph.HasOutputs)) && !d.disposal.Load():
		return Run
	}
	return Decide
}

// CanRun reports for each new task whether every External upstream of it is there, or may be made.
func (d *Decider) CanRun(n *graph.Nodes, added graph.Batch) []bool {
	can := make([]bool, len(added.Order))
	for _, i := range added.Order {
		ok := !n.Is(i, graph.External) || d.task(i).finished || len(n.Edges.Of(i)) > 0
		for _, requirement := range n.Edges.Of(i) {
			if requirement >= added.First {
				ok = ok && can[requirement-added.First]
			} else if t := d.task(requirement); n.Is(requirement, graph.HasOutputs) {
				ok = ok && t.settled.Load() != 0 && !t.disposed.Load()
			}
		}
		can[i-added.First] = ok
	}
	return can
}

// Invalidated takes note that Force has made a task's outputs unfinished, or failed to.
func (d *Decider) Invalidated(i int32, err error) {
	t := d.task(i)
	t.invalidated, t.extra().err = err == nil, err
}
