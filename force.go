package junban

import (
	"fmt"
	"slices"
)

// spreadForce marks the selected tasks, and all downstream, as forced.
func (g *graph) spreadForce(order []int32) {
	for _, i := range order {
		due := g.is(i, selected)
		for _, requirement := range g.edges.Of(i) {
			due = due || g.is(requirement, forced)
		}
		if due {
			g.mark(i, forced)
		}
	}
}

// oweForced marks the outputs of newly forced tasks as owed. It goes upstream
// level by level: a kill part of the way must not leave a task owed while what
// was made from it still counts as finished. Then it goes down again, since
// another run may meanwhile have made a task from inputs that were not yet marked.
func (r *run) oweForced(n *nodes, added batch, found *survey) {
	var levels [][]int32
	depths := make([]int32, len(added.order))
	for _, i := range slices.Backward(added.order) {
		if !n.is(i, forced) {
			continue
		}
		depth := depths[i-added.first]
		if int(depth) == len(levels) {
			levels = append(levels, nil)
		}
		if n.makes(i) {
			levels[depth] = append(levels[depth], i)
		}
		for _, requirement := range n.edges.Of(i) {
			if at := requirement - added.first; at >= 0 {
				depths[at] = max(depths[at], depth+1)
			}
		}
	}
	for up := len(levels) - 2; up >= 0; up-- {
		levels = append(levels, levels[up])
	}
	spared := map[int32]bool{}
	for _, level := range levels {
		level = slices.DeleteFunc(slices.Clone(level), func(i int32) bool { return spared[i] })
		errs := tryAll(r.ctx, len(level), "Claim", func(at int) error {
			return newMaking(r.ctx, n.outputsOf(level[at]), r.NoSync).owe(r.ctx, r.Logger)
		})
		for at, err := range errs {
			if err != nil && r.ctx.Err() == nil {
				spare(n, level[at], err, spared, found)
			}
		}
	}
}

// spare fails a task that could not be marked, and the forced tasks upstream of
// it. If those were redone, the next run would skip it though it is out of date.
func spare(n *nodes, unmarked int32, err error, spared map[int32]bool, found *survey) {
	upstreamErr := Permanent(fmt.Errorf("it was not redone, since %s, downstream, could not be marked as owed: %w", n.id(unmarked), err))
	for pending := []int32{unmarked}; len(pending) > 0; pending = pending[1:] {
		if i := pending[0]; i >= found.first && n.is(i, forced) && !spared[i] {
			spared[i], pending = true, append(pending, n.edges.Of(i)...)
			if n.makes(i) {
				found.fail(i, upstreamErr)
			}
		}
	}
	found.fail(unmarked, Permanent(err))
}

// wasOwed reports whether this run has marked a forced task as owed. If its
// outputs are finished all the same, another run has redone it since.
func (r *run) wasOwed(a *attempt) bool {
	return len(a.making.claims) > 0 && r.finding(a.node).verdict == redone
}
