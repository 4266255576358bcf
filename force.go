package junban

import "slices"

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
// was made from it still counts as finished.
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
		if n.is(i, hasOutputs) && !n.is(i, isInput) {
			levels[depth] = append(levels[depth], i)
		}
		for _, requirement := range n.edges.Of(i) {
			if at := requirement - added.first; at >= 0 {
				depths[at] = max(depths[at], depth+1)
			}
		}
	}
	for _, level := range levels {
		errs := make([]error, len(level))
		inParallel(r.ctx, len(level), func(at int) {
			errs[at] = errGoexit
			errs[at] = newMaking(r.ctx, n.outputsOf(level[at]), r.NoSync).owe(r.ctx)
		})
		for at, err := range errs {
			if err != nil {
				found.fail(level[at], err)
			}
		}
	}
}
