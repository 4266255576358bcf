package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
	"github.com/junban/junban/internal/record"
	"github.com/junban/junban/internal/stale"
)

// A hold is one attempt's claims on its outputs, and the record that they will get.
type hold struct {
	*output.Holder // it outlives the claims, since a task's stray goroutine may read it
	attempt        *Attempt
	outputs        []output.Output
	recording      *stale.Recording
	// wait is called while another run has a claim.
	wait func(why string, wait func() error) error

	claims    []output.Claim
	begun     int  // how many of claims have had their Begin
	tried     bool // to claim
	performed bool // in this process
	made      bool // and waits to be published
	note      string
}

func newHold(a *Attempt, n *graph.Nodes) *hold {
	holder := &output.Holder{Outer: output.HolderOf(a.Context), NoSync: a.Decider.NoSync}
	return &hold{Holder: holder, attempt: a, outputs: n.Outputs(a.Node)}
}

// claimable lists what to claim: each place once, in one order for all
// processes, and nothing that lies inside a directory which is claimed whole.
func claimable(outputs []output.Output) (list []output.Output) {
	if len(outputs) == 1 && outputs[0].Claimable() {
		return outputs
	} else if !slices.ContainsFunc(outputs, output.Output.Claimable) {
		return nil
	}
	byPlace, dirs := map[string]output.Output{}, map[string]bool{}
	for _, o := range outputs {
		if place := o.Place(); o.Claimable() {
			if byPlace[place.Path()] = o; place.Kind == record.Dir {
				dirs[place.Path()+"/"] = true
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(byPlace)) {
		inside := false
		for end := 0; len(dirs) > 0 && end < len(path) && !inside; end++ {
			inside = path[end] == '/' && dirs[path[:end+1]]
		}
		if !inside {
			list = append(list, byPlace[path])
		}
	}
	return list
}

// claim takes all the claims. While another run has one, it holds none.
func (h *hold) claim(ctx context.Context) error {
	wanted := claimable(h.outputs)
	for {
		busy, err := h.tryClaim(ctx, wanted)
		if busy == nil {
			return err
		}
		why, wait := "waiting for another run, which is making "+busy.String(), func() error { return h.awaitFree(ctx, busy) }
		if h.wait != nil {
			err = h.wait(why, wait)
		} else {
			h.attempt.log(slog.LevelInfo, why, "waiting")
			err = h.attempt.Host.Suspend(h.attempt, why, wait)
		}
		if err != nil {
			return err
		}
	}
}

func (h *hold) tryClaim(ctx context.Context, wanted []output.Output) (busy output.Output, err error) {
	if h.tried {
		h.Holder = &output.Holder{Outer: h.Outer, NoSync: h.NoSync}
	}
	h.tried = true
	for _, o := range wanted {
		c, err := o.Claim(ctx)
		if err == nil {
			h.claims = append(h.claims, c)
			continue
		}
		ours := errors.Is(err, output.ErrClaimed) && o.HeldBy(h.Holder)
		h.release()
		switch {
		case ours:
			return nil, deadlock(o, "which it is making itself; name each output once, and do not Run a task from within that task")
		case errors.Is(err, output.ErrClaimed):
			return o, nil
		}
		return nil, fmt.Errorf("claiming %s: %w", o, err)
	}
	return nil, nil
}

func deadlock(o output.Output, why string) error {
	return fault.Permanent(fmt.Errorf("%w: it would wait for ever for %s, %s", fault.ErrOutputConflict, o, why))
}

// awaitFree polls, since a wait for a file lock cannot be canceled. It does not
// keep the claim, which would then be held while the task waits for a worker.
func (h *hold) awaitFree(ctx context.Context, o output.Output) error {
	probing := context.WithValue(ctx, output.HolderKey{}, (*output.Holder)(nil))
	for wait := time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		for outer := Of(h.attempt.Context); outer != nil; outer = Of(outer.Context) {
			if outer.Host.Awaits(outer, o) {
				return deadlock(o, "whose task is waiting in Need for the task that started this run; do not Run a task from one that it needs")
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
		c, err := o.Claim(probing)
		if err == nil {
			c.Release()
		}
		if !errors.Is(err, output.ErrClaimed) {
			return nil
		}
	}
}

func (h *hold) unfinished() bool { return slices.ContainsFunc(h.claims, output.Claim.Unfinished) }

func (h *hold) begin(ctx context.Context) error {
	h.OtherFields = h.recording.OtherFields
	for _, c := range h.claims {
		h.begun++
		note, err := c.Begin(ctx)
		if h.add(note); err != nil {
			return fmt.Errorf("clearing the way for its outputs: %w", err)
		}
	}
	return nil
}

func (h *hold) firstAbsent(ctx context.Context) (_ output.Output, err error) {
	for _, o := range h.outputs {
		var exists bool
		if h.performed {
			exists, err = o.Present(ctx)
		} else {
			var status output.Status
			status, err = o.Status(ctx)
			exists = status >= output.Empty
		}
		if err != nil {
			return o, fmt.Errorf("checking %s: %w", o, err)
		} else if !exists {
			return o, nil
		}
	}
	return nil, nil
}

func (h *hold) verify(ctx context.Context) error {
	absent, err := h.firstAbsent(ctx)
	switch {
	case err != nil || absent == nil && h.recording == nil:
		return err
	case absent == nil:
		return h.recording.Check(ctx)
	case h.performed:
		return fmt.Errorf("%w: Run returned nil without making %s; make it there, or take it out of Output", fault.ErrMissingOutput, absent)
	}
	return fault.Permanent(fmt.Errorf("%w: the Executor reported success, but %s cannot be seen from here; "+
		"keep outputs in a store that the workers and this process share", fault.ErrMissingOutput, absent))
}

// hasWrites reports whether there is anything to publish.
func (h *hold) hasWrites() bool { return h != nil && (len(h.claims) > 0 || h.recording.Writes()) }

// waitsForDisk is false for outputs that have no claims and keep their own records: there is no flush to share.
func (h *hold) waitsForDisk() bool {
	return h.hasWrites() && !h.NoSync &&
		(len(h.claims) > 0 || slices.ContainsFunc(h.outputs, func(o output.Output) bool { return !o.Place().OwnRecord }))
}

// Publishing is flush, saving the records, and commit. The work is done, so a cancel does not stop it.

// flush puts the outputs on disk, and completes their records.
func (h *hold) flush(ctx context.Context) (err error) {
	if !h.hasWrites() {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	defer h.attempt.catch("a Claim", &err)
	switch {
	case h.NoSync || len(h.claims) == 0:
	case len(h.claims) == 1:
		err = h.claims[0].Flush(ctx)
	default:
		err = cmp.Or(parallel.Try(ctx, len(h.claims), func(i int) (err error) {
			defer h.attempt.catch("Flush", &err)
			return h.claims[i].Flush(ctx)
		})...)
	}
	if err != nil {
		return err
	}
	return h.recording.Complete(ctx)
}

// save is all that comes before commit, for an attempt that is in no batch.
func (h *hold) save(ctx context.Context) error {
	if err := h.flush(ctx); err != nil || h == nil {
		return err
	}
	return h.recording.Save()
}

// commit makes the outputs finished, or aborts if the steps before it gave an error.
func (h *hold) commit(ctx context.Context, before error) (err error) {
	if !h.hasWrites() {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	defer h.abort(ctx)
	defer h.attempt.catch("a Claim", &err)
	if err = before; err == nil {
		// From the first commit on, there is no way back. An output whose commit
		// fails stays unfinished, and the next attempt replaces it.
		h.begun = 0
	}
	for at := 0; at < len(h.claims) && err == nil; at++ {
		err = h.claims[at].Commit(ctx)
	}
	if err != nil {
		return fmt.Errorf("publishing its outputs: %w", err)
	}
	return nil
}

// abort undoes an attempt that has begun, and releases the claims.
func (h *hold) abort(ctx context.Context) {
	defer h.release()
	for _, c := range h.claims[:h.begun] {
		h.cleanUp("Abort", func() error {
			note, err := c.Abort(context.WithoutCancel(ctx))
			h.add(note)
			return err
		})
	}
}

// cleanUp makes a note of an error or a panic, which must neither change the attempt's result nor keep its other claims held.
func (h *hold) cleanUp(method string, step func() error) {
	var err error
	defer func() {
		if err != nil {
			h.add("cleaning up failed: " + err.Error())
		}
	}()
	defer h.attempt.catch(method, &err)
	err = step()
}

func (h *hold) release() {
	claims := h.claims
	h.claims, h.begun, h.made = nil, 0, false
	for _, c := range claims {
		h.cleanUp("Release", func() error { c.Release(); return nil })
	}
}

// add keeps the notes on the first few outputs; a task may have thousands.
func (h *hold) add(note string) {
	if strings.Count(h.note, "; ") < 3 {
		h.note = fault.Sentence(h.note, note)
	}
}
