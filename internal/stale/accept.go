package stale

import (
	"context"
	"math"
	"slices"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/record"
)

// Accept records a task's outputs as current, and as bytes that Junban only found.
func (d *Decider) Accept(ctx context.Context, n *graph.Nodes, i int32) error {
	j := d.newJudge(ctx, n, i)
	if j.store == nil {
		return nil
	}
	draft, err := j.draft()
	if err == nil {
		err = refresh(n, i)
	}
	if err != nil {
		return err
	}
	outputs := n.Outputs(i)
	previous := make([]record.Record, len(outputs))
	draft.Generation = newGeneration()
	for at, o := range slices.Backward(outputs) {
		if encoded, err := load(ctx, o, &previous[at]); err != nil {
			return err
		} else if store, _ := o.Records(); encoded != "" && previous[at].Generation != "" && !previous[at].Is(record.Secondary) {
			draft.Generation, draft.Needed = previous[at].Generation, j.currentNeeded(&previous[at], store.Home())
			draft.keepLeaders(&previous[at])
		}
	}
	return save(ctx, draft.writes(n, i, func(at int, r *record.Record) {
		r.Flags |= directoryFlags(ctx, outputs[at])
		j.addFoundContent(at, r)
	}), !d.NoSync)
}

// Accepted is Settled for a task whose outputs are taken as they are.
func (d *Decider) Accepted(n *graph.Nodes, i int32) {
	d.task(i).setCause(Cause{Kind: Accepted})
	d.Settled(n, i, false)
}

// currentNeeded returns what a task needed, at absolute places and with today's digests.
func (j *judge) currentNeeded(r *record.Record, home string) (needed []record.Input) {
	c := neededChecker{judge: j}
	for pending := slices.Clip(r.Needed); len(pending) > 0; pending = pending[1:] {
		e := pending[0]
		if e.Members != nil {
			pending = append(pending, e.Members...)
			continue
		}
		if e.Place, e.Digest, e.Stamp = j.locate(e, home, r.Home), (record.Digest{}), 0; e.Kind == record.File || e.Kind == record.Dir {
			e, _ = j.entry(c.foundInput(&e, e.Place, nil), math.MaxUint32) // an unknown digest is filled in later
		}
		needed = append(needed, e)
	}
	return needed
}
