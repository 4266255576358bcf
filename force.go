package junban

import (
	"context"
	"fmt"
	"slices"

	"github.com/junban/junban/internal/claim"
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
		if n.is(i, hasOutputs) && !n.is(i, isInput) {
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

// wasOwed reports whether this run has marked a forced task as owed. If its
// outputs are finished all the same, another run has redone it since.
func (r *run) wasOwed(a *attempt) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(a.making.claims) > 0 && r.findings.At(a.node).verdict == redone
}

// checkInputs keeps a task that is owed from being made from inputs that
// another run has forced since this one found them finished. The debt would be
// paid with old or half-written data.
func (r *run) checkInputs(ctx context.Context, n *nodes, i int32) error {
	c := check{ctx: ctx, local: claim.Checker{Own: localClaims(ctx), Above: localClaims(ctx)}}
	seen := map[int32]bool{}
	for pending := slices.Clone(n.edges.Of(i)); len(pending) > 0; pending = pending[1:] {
		if input := pending[0]; !seen[input] && len(seen) < len(n.edges.Of(i))+maxGroupedInputs {
			if seen[input] = true; !n.is(input, hasOutputs) {
				behind := n.edges.Of(input)
				pending = append(pending, behind[:min(len(behind), maxGroupedInputs)]...)
			}
			for _, output := range n.outputsOf(input) {
				if _, ok := plainLocal(output); ok {
					c.outputs = append(c.outputs, output)
				}
			}
		}
	}
	c.run()
	if at := slices.Index(c.status, claim.Unfinished); at >= 0 {
		return fmt.Errorf("its input %s is being redone by another run; run again when that has ended", c.outputs[at])
	}
	return nil
}

// maxGroupedInputs bounds the look behind requirements without outputs, which
// thousands of tasks may share.
const maxGroupedInputs = 64
