package stale

import (
	"context"
	"fmt"
	"slices"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// A load is an output that is finished by its task itself, together with its record.
// A task that runs leaves a finished load as it is, unless it runs for a change or
// by force. The load's record must then stay that of what was loaded.

func isLoad(o output.Output) bool {
	place := o.Place()
	return place.OwnRecord && place.Unrepeatable
}

// maySkipLoad reports whether a task that runs for one output could leave another out of date.
func (d *Decider) maySkipLoad(n *graph.Nodes, i int32) bool {
	outputs := n.Outputs(i)
	return len(outputs) > 1 && slices.ContainsFunc(outputs, isLoad) && d.Judged(n, i) && !n.Is(i, graph.Accepted)
}

// judgeLoads makes a change to a finished load the cause of a task that has to run anyway.
func (d *Decider) judgeLoads(ctx context.Context, n *graph.Nodes, i int32) error {
	if !d.maySkipLoad(n, i) {
		return nil
	}
	j := d.newJudge(ctx, n, i)
	for _, o := range n.Outputs(i) {
		if !isLoad(o) {
			continue
		}
		encoded, err := load(ctx, o, &j.record)
		if err != nil {
			return err
		} else if encoded == "" {
			continue
		}
		cause, err := j.compareLoad(o)
		if err != nil {
			return err
		} else if !cause.Kind.IsChange() {
			continue
		}
		if status, err := o.Status(ctx); err != nil {
			return err
		} else if status == output.Finished {
			return d.changed(ctx, n, i, cause)
		}
	}
	return nil
}

// compareLoad judges the record at hand, which is o's.
func (j *judge) compareLoad(o output.Output) (Cause, error) {
	switch j.store, _ = o.Records(); {
	case j.record.Is(record.Dirty):
		return dirtyCause(&j.record), nil
	case j.record.Is(record.Secondary):
		return current, nil
	}
	return j.compare(&j.record, true)
}

// changed makes a change the reason why a task runs, unless its policy refuses that.
func (d *Decider) changed(ctx context.Context, n *graph.Nodes, i int32, cause Cause) error {
	if d.task(i).setCause(cause); d.refuses(ctx, n, i, cause) {
		return refusal(n, i, cause)
	}
	return nil
}

// A drafted is an output that may store this attempt's record itself.
type drafted struct {
	output.Output
	draft string
	asked bool   // it has asked for the draft
	was   string // its record when the task returned
	stays bool   // that is another attempt's, and is not to be replaced
}

// Draft returns the record that the named output would get if the task ended now.
func (r *Recording) Draft(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.draft == nil {
		return ""
	}
	if j := r.judge; !r.draftsFresh {
		r.draftsFresh = true
		r.draft.writes(j.n, j.node, func(at int, record *record.Record) {
			if o := j.n.Outputs(j.node)[at]; o.Place().OwnRecord {
				if r.drafts[o.String()] == nil {
					set(&r.drafts, o.String(), &drafted{Output: o})
				}
				r.drafts[o.String()].draft = record.Encode()
			}
		})
	}
	d := r.drafts[name]
	if d == nil {
		return ""
	}
	d.asked = true
	return d.draft
}

// checkDraftsLocked fails if the task has passed over a load that is out of date.
func (r *Recording) checkDraftsLocked(ctx context.Context) (err error) {
	j := r.judge
	for _, d := range r.drafts {
		if !d.asked {
			continue
		}
		store, _ := d.Records()
		if err := store.Refresh(); err != nil {
			return err
		} else if d.was, err = load(ctx, d, &j.record); err != nil {
			return err
		} else if d.was == "" || j.record.Generation == r.draft.Generation || j.n.Is(j.node, graph.Accepted) {
			continue
		}
		earlier := r.replaced[j.record.Generation]
		cause, err := j.compareLoad(d)
		switch d.stays = cause.Kind.IsChange(); {
		case err != nil:
			return err
		case !d.stays || j.n.Policy(j.node).OnChange == graph.Keep || j.Prune && earlier:
		case !j.Prune && j.refuses(ctx, j.n, j.node, cause):
			return refusal(j.n, j.node, cause)
		default:
			return fmt.Errorf("another attempt has made %s, and since that began, %s; run again", d, cause.Words(j.n.Policy(j.node).Recipe, false))
		}
	}
	return nil
}

// guardDrafts keeps writes from replacing the record of a load that this attempt did not do.
func (r *Recording) guardDrafts(writes []write) []write {
	if r.drafts == nil {
		return writes
	}
	byStore := map[output.Store]*drafted{}
	for _, d := range r.drafts {
		if store, _ := d.Records(); d.asked {
			byStore[store] = d
		}
	}
	kept := writes[:0]
	for _, w := range writes {
		if d := byStore[w.store]; d != nil {
			if w.Guarded, w.Was = true, d.was; d.stays || w.Record == d.was {
				continue
			}
		}
		kept = append(kept, w)
	}
	return kept
}
