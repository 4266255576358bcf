package attempt

import (
	"context"
	"fmt"
	"time"

	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/stale"
)

// Perform claims, checks again, runs and verifies. After a success that was no
// skip, the claims are still held, to be published or aborted.
func (a *Attempt) Perform(ctx context.Context, task any, timeout time.Duration) (outcome Outcome, err error) {
	h, n := a.hold, a.Host.Nodes()
	h.abort(ctx) // a wrapper may try twice
	h.performed, h.note = true, ""
	defer func() {
		if !h.made {
			h.abort(ctx)
		}
		outcome.Note = h.note
	}()
	if len(h.outputs) > 0 {
		if run, err := a.prepare(ctx, n); !run || err != nil {
			return Outcome{Skipped: err == nil}, err
		}
	}
	if err := a.run(ctx, n, task, timeout); err != nil {
		return outcome, err
	}
	err = h.verify(ctx)
	h.made = err == nil
	return outcome, err
}

func (a *Attempt) prepare(ctx context.Context, n *graph.Nodes) (run bool, err error) {
	h := a.hold
	if err := h.claim(ctx); err != nil {
		return false, err
	}
	if !h.unfinished() {
		if run, err := a.confirm(ctx, n); !run || err != nil {
			return false, err
		}
	}
	if h.recording, err = a.Decider.Record(ctx, n, a.Node); err != nil {
		return false, err
	}
	return true, h.begin(ctx)
}

func (a *Attempt) confirm(ctx context.Context, n *graph.Nodes) (run bool, err error) {
	return a.Decider.Confirm(ctx, n, a.Node, func(tasks []int32) error { return a.Host.WaitFor(ctx, a, tasks) })
}

// Work is the whole of an attempt on a remote worker.
func (a *Attempt) Work(ctx context.Context, task any, timeout time.Duration) (Outcome, error) {
	a.hold = newHold(a, a.Host.Nodes())
	outcome, err := a.Perform(ctx, task, timeout)
	if err == nil && !outcome.Skipped {
		err = a.hold.commit(ctx, a.hold.save(ctx))
		outcome.Note = a.hold.note
		for _, kept := range a.hold.Kept {
			outcome.Note = fault.Sentence(outcome.Note, kept)
		}
	}
	return outcome, err
}

// delegate has the Executor make the attempt, and then checks the outputs from here.
func (a *Attempt) delegate(n *graph.Nodes) (outcome Outcome, err error) {
	h := newHold(a, n)
	a.hold = h
	redo := a.Decider.Redo(n, a.Node)
	cell := n.Value(a.Node)
	if cell != nil {
		cell.Open(a.Number) // an executor may call Run itself
		defer cell.Close()
	}
	if len(h.outputs) == 0 {
		outcome, err = a.Execute(a, redo)
		if h.note = outcome.Note; err == nil {
			err = a.Err()
		}
		if err == nil && cell != nil && !cell.Close() {
			err = fault.Permanent(fmt.Errorf("%w: the Executor reported success, but the task's value is not in this process; "+
				"give the task a file as its Output", fault.ErrMissingOutput))
		}
		return outcome, err
	}
	// A worker cannot see the records in a Fingerprints directory, and so cannot judge by them.
	redo = redo || a.Decider.Fingerprints != nil
	for check := redo && !n.Is(a.Node, graph.Forced); ; check, redo = false, true {
		if check {
			if run, err := a.confirm(a, n); !run || err != nil {
				return Outcome{Skipped: err == nil}, err
			}
		}
		if h.recording, err = a.Decider.Record(a, n, a.Node); err != nil {
			return outcome, err
		}
		outcome, err = a.Execute(a, redo)
		if h.note = outcome.Note; err != nil || h.made || h.performed && outcome.Skipped {
			return outcome, err
		}
		if good, err := a.verifyRemote(n, outcome, redo); good || err != nil {
			return outcome, err
		}
	}
}

// verifyRemote reports false for outputs that a worker found, or made for another run, and that are out of date.
func (a *Attempt) verifyRemote(n *graph.Nodes, outcome Outcome, redo bool) (good bool, err error) {
	a.hold.performed = false
	if err := a.Err(); err != nil {
		return false, err
	} else if err := a.hold.verify(a); err != nil || redo {
		return true, err
	} else if !outcome.Skipped {
		if agrees, err := a.hold.recording.Agrees(); agrees || err != nil || !a.Decider.Judged(n, a.Node) {
			return agrees, err
		}
	}
	run, err := a.confirm(a, n)
	return !run, err
}

// accept reports false, and leaves the task to run, if an output is not there.
func (a *Attempt) accept(n *graph.Nodes) (accepted bool, err error) {
	h := newHold(a, n)
	a.hold = h
	defer h.release()
	if err := h.claim(a); err != nil {
		return false, err
	} else if present, err := a.canAccept(h); !present {
		return false, err
	} else if err := a.Decider.Accept(a, n, a.Node); err != nil {
		return false, err
	}
	for _, c := range h.claims {
		if c.Unfinished() {
			if err := c.Commit(a); err != nil {
				return false, fmt.Errorf("accepting its outputs: %w", err)
			}
		}
	}
	return true, nil
}

func (a *Attempt) canAccept(h *hold) (bool, error) {
	h.performed = true
	absent, err := h.firstAbsent(a)
	if absent != nil && err == nil {
		a.Decider.MustRun(a.Node, stale.Cause{Kind: stale.Missing, Subject: absent.String()})
	}
	return absent == nil, err
}
