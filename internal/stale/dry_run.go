package stale

import (
	"context"

	"github.com/junban/junban/internal/graph"
)

// A dry run decides as a run does, with two differences. It keeps no records, and it
// cannot know what a task that would run is going to make, return or ask of Need.

// mayChange takes a task that would be rebuilt, plus one, and returns the cause for those made from it.
func (j *judge) mayChange(rebuilt int32) (_ Cause, unknown bool) {
	if !j.DryRun || rebuilt == 0 {
		return Cause{}, false
	}
	return Cause{Kind: InputMayChange, Subject: j.name(rebuilt)}, true
}

// WouldKeep says what running a task would keep of the outputs that it replaces.
func (d *Decider) WouldKeep(ctx context.Context, n *graph.Nodes, i int32) (kept []string) {
	if !n.Makes(i) || !recorded(n, i) {
		return nil
	}
	r := Recording{judge: d.newJudge(ctx, n, i)}
	_ = r.readPrevious() // the decision has reported it
	for _, o := range n.Outputs(i) {
		if words := o.WouldKeep(ctx, r.OtherFields); words != "" {
			kept = append(kept, words)
		}
	}
	return kept
}
