package attempt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
)

// InvalidateForced marks the outputs of newly forced tasks as unfinished, so that if this
// run is killed, a plain one finishes the job. It marks only what can run.
//
// It goes upstream level by level: a kill part of the way must not leave a task
// marked while what was made from it still counts as finished. Then it goes down
// again for the tasks that have no records to show that another run has meanwhile
// made them from inputs that were not yet marked.
func (r *Runner) InvalidateForced(n *graph.Nodes, added graph.Batch) {
	if !n.AnyOutputs() {
		return
	}
	levels := forcedLevels(n, added, r.Decider.CanRun(n, added))
	for up := len(levels) - 2; up >= 0; up-- {
		levels = append(levels, slices.DeleteFunc(slices.Clone(levels[up]), func(i int32) bool { return r.Decider.Judged(n, i) }))
	}
	failed := map[int32]bool{}
	for _, level := range levels {
		level = slices.DeleteFunc(level, func(i int32) bool { return failed[i] })
		for at, err := range parallel.Try(r, len(level), func(at int) error { return r.invalidate(n, level[at]) }) {
			if err == nil {
				r.Decider.Invalidated(level[at], nil)
			} else if r.Err() == nil {
				r.failUpstream(n, added, level[at], err, failed)
			}
		}
	}
}

// forcedLevels lists the tasks to mark by their distance from the downstream end.
func forcedLevels(n *graph.Nodes, added graph.Batch, canRun []bool) (levels [][]int32) {
	depths := make([]int32, len(added.Order))
	for _, i := range slices.Backward(added.Order) {
		if !n.Is(i, graph.Forced) {
			continue
		}
		depth := depths[i-added.First]
		if n.Makes(i) && canRun[i-added.First] && slices.ContainsFunc(n.Outputs(i), output.Output.Claimable) {
			if int(depth) == len(levels) {
				levels = append(levels, nil)
			}
			levels[depth] = append(levels[depth], i)
			depth++
		}
		for _, requirement := range n.Edges.Of(i) {
			if at := requirement - added.First; at >= 0 {
				depths[at] = max(depths[at], depth)
			}
		}
	}
	return levels
}

func (r *Runner) invalidate(n *graph.Nodes, i int32) (err error) {
	defer r.catch("Claim", &err)
	a := &Attempt{Runner: r, Node: i}
	h := newHold(a, n)
	a.hold, h.wait = h, func(why string, wait func() error) error { // it has no worker to give back
		cmp.Or(r.Logger, Silent).InfoContext(EngineLine(r), why, "event", "waiting")
		return wait()
	}
	defer h.release()
	if err := h.claim(a); err != nil {
		return err
	}
	for _, c := range h.claims {
		if err := c.Owe(a); err != nil {
			return fmt.Errorf("marking its outputs as unfinished: %w", err)
		}
	}
	return nil
}

// failUpstream fails a task that could not be marked, and the forced tasks upstream of
// it. If those were redone, the next run could skip it though it is out of date.
func (r *Runner) failUpstream(n *graph.Nodes, added graph.Batch, culprit int32, err error, failed map[int32]bool) {
	upstreamErr := fault.Permanent(fmt.Errorf("it was not redone, since %s, downstream, could not be marked as unfinished: %w", n.ID(culprit), err))
	for pending := []int32{culprit}; len(pending) > 0; pending = pending[1:] {
		if i := pending[0]; i >= added.First && n.Is(i, graph.Forced) && !failed[i] {
			failed[i], pending = true, append(pending, n.Edges.Of(i)...)
			if n.Makes(i) {
				r.Decider.Invalidated(i, upstreamErr)
			}
		}
	}
	r.Decider.Invalidated(culprit, fault.Permanent(err))
}
