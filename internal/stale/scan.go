package stale

import (
	"context"
	"fmt"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
	"github.com/junban/junban/internal/record"
)

// Scan finds out which of a range of tasks have finished outputs.
//
// It reads records before it looks at outputs. An old record with a new output
// only leads to another look under the claim; the reverse would be a wrong skip.
func (d *Decider) Scan(ctx context.Context, n *graph.Nodes, from, to int32) {
	if !n.AnyOutputs() {
		return
	}
	scanned := func(i int32) []output.Output {
		if n.Is(i, graph.Forced) && !n.Is(i, graph.External) {
			return nil
		}
		return n.Outputs(i)
	}
	outputs := n.OutputsOfRange(from, to)
	found, compared := make([]output.Check, 0, len(outputs)), d.compared(n, from, to)
	var stores storeSet
	for i := from; i < to; i++ {
		for _, o := range scanned(i) {
			if found = append(found, output.Check{WantStamp: compared[i-from] && len(n.Outputs(i)) == 1}); !n.Is(i, graph.External) {
				stores.add(o)
			}
		}
	}
	if len(found) < len(outputs) {
		outputs = make([]output.Output, 0, len(found))
		for i := from; i < to; i++ {
			outputs = append(outputs, scanned(i)...)
		}
	}
	now := d.clock.Load()
	parallel.Do(ctx, len(stores.list), func(job int) { _ = stores.list[job].Refresh() }) // Load gives the error
	checkAll(ctx, outputs, found)
	for i := from; i < to; i++ {
		t, count := d.task(i), len(scanned(i))
		if t.scanned, t.mustRun = now, count == 0 && n.Is(i, graph.Forced); count == 0 {
			continue
		}
		if count == 1 && found[0].Status == output.Finished {
			t.kind, t.stamp = Exists, found[0].Stamp
		} else if cause, err := presence(ctx, n, i, found[:count]); err != nil {
			t.kind, t.extra().err = CheckFailed, err
		} else {
			t.setCause(cause)
		}
		t.finished, found = t.kind == Exists, found[count:]
	}
}

// A storeSet lists the stores of outputs, each once.
type storeSet struct {
	list []output.Store
	has  map[output.Store]bool
}

func (s *storeSet) add(o output.Output) {
	if store, _ := o.Records(); store != nil && !s.has[store] {
		set(&s.has, store, true)
		s.list = append(s.list, store)
	}
}

// compared reports for each of a range of tasks whether a record will be compared with its outputs.
func (d *Decider) compared(n *graph.Nodes, from, to int32) []bool {
	compared := make([]bool, to-from)
	for i := from; i < min(to, n.Len()); i++ {
		if len(n.Edges.Of(i)) == 0 || n.Is(i, graph.Forced) || !d.Judged(n, i) {
			continue
		}
		for _, requirement := range n.Edges.Of(i) {
			if requirement >= from {
				compared[requirement-from] = true
			}
		}
	}
	return compared
}

// Finished reports whether the scan found all of a task's outputs.
func (d *Decider) Finished(i int32) bool {
	t := d.task(i)
	return t != nil && t.finished
}

// checkAll gives each Scanner its outputs, and checks the others one by one.
func checkAll(ctx context.Context, outputs []output.Output, found []output.Check) {
	type job struct {
		scanner output.Scanner
		members []int32
	}
	var jobs []job
	var last output.Scanner
	jobOf, at := map[output.Scanner]int{}, 0
	for i, o := range outputs {
		if scanner := o.Scanner(); scanner == nil || scanner != last {
			var known bool
			if at, known = jobOf[scanner]; !known || scanner == nil {
				at, jobs = len(jobs), append(jobs, job{scanner: scanner})
				jobOf[scanner] = at
			}
			last = scanner
		}
		if i == 0 && last != nil { // it most likely has them all
			jobs[at].members = make([]int32, 0, len(outputs))
		}
		jobs[at].members = column.Append(jobs[at].members, int32(i))
	}
	errs := parallel.Try(ctx, len(jobs), func(at int) error {
		switch j := jobs[at]; {
		case j.scanner == nil:
			var err error
			found[j.members[0]].Status, err = outputs[j.members[0]].Status(ctx)
			return err
		case len(j.members) == len(outputs):
			j.scanner.Scan(ctx, outputs, found)
		default:
			some, checks := make([]output.Output, len(j.members)), make([]output.Check, len(j.members))
			for at, i := range j.members {
				some[at], checks[at] = outputs[i], found[i]
			}
			j.scanner.Scan(ctx, some, checks)
			for at, i := range j.members {
				found[i] = checks[at]
			}
		}
		return nil
	})
	for at, err := range errs {
		for member := 0; err != nil && member < len(jobs[at].members); member++ {
			found[jobs[at].members[member]].Fail(err)
		}
	}
}

// presence returns Exists, or why a task's outputs cannot be used.
func presence(ctx context.Context, n *graph.Nodes, i int32, found []output.Check) (Cause, error) {
	cause, external := Cause{Kind: Exists}, n.Is(i, graph.External)
	for at, check := range found {
		o := n.Outputs(i)[at]
		if check.Status == output.Empty && !external {
			var err error
			check.Status, err = statusOfEmpty(ctx, o)
			check.Fail(err)
		}
		switch status := check.Status; {
		case check.Err != nil:
			return Cause{Kind: CheckFailed}, fmt.Errorf("checking %s: %w", o, *check.Err)
		case status == output.Enclosed && !external:
			return Cause{Kind: CheckFailed}, fault.Permanent(fmt.Errorf("%w: %s lies inside another task's directory, and %s", fault.ErrOutputConflict, o, o.Explain()))
		case status == output.Missing && cause.Kind == Exists:
			cause = Cause{Kind: Missing, Subject: o.String()}
		case (status == output.Unfinished || status == output.Enclosed) && cause.Kind != Unfinished:
			cause = Cause{Kind: Unfinished, Subject: o.String()}
		}
	}
	return cause, nil
}

// statusOfEmpty does not take an empty directory for a result, unless its record does.
func statusOfEmpty(ctx context.Context, o output.Output) (output.Status, error) {
	store, key := o.Records()
	encoded, err := store.Load(ctx, key)
	if encoded != "" && record.FlagsOf(encoded).Is(record.MayBeEmpty) {
		return output.Finished, err
	}
	return output.Missing, err
}

// lookAgain is the scan of one task.
func lookAgain(ctx context.Context, n *graph.Nodes, i int32) (Cause, error) {
	if err := refresh(n, i); err != nil {
		return Cause{Kind: CheckFailed}, err
	}
	found := make([]output.Check, 0, 1)
	for _, o := range n.Outputs(i) {
		status, err := o.Status(ctx)
		if found = append(found, output.Check{Status: status}); err != nil {
			found[len(found)-1].Fail(err)
			break
		}
	}
	return presence(ctx, n, i, found)
}

func refresh(n *graph.Nodes, i int32) error {
	var last output.Store
	for _, o := range n.Outputs(i) {
		if store, _ := o.Records(); store != nil && store != last && !n.Is(i, graph.External) {
			if err := store.Refresh(); err != nil {
				return err
			}
			last = store
		}
	}
	return nil
}
