package junban

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban/internal/claim"
)

// A making is one attempt's hold on its outputs.
type making struct {
	outputs []Target
	noSync  bool
	outer   *making // that of the task whose context a nested run was given

	claims []Claim
	begun  int // how many of claims have had their Begin
	// These two outlive the claims, since a task's stray goroutine may read them.
	local claim.Set
	names map[string]bool // of the other claimed targets

	inputs    watch
	performed bool // in this process
	made      bool // and waits to be published
	note      string
}

func newMaking(ctx context.Context, outputs []Target, noSync bool) *making {
	m := &making{outputs: outputs, noSync: noSync, outer: currentMaking(ctx)}
	if m.outer != nil {
		m.local.Outer = &m.outer.local
	}
	return m
}

func currentMaking(ctx context.Context) *making {
	for a := currentAttempt(ctx); a != nil; a = currentAttempt(a.Context) {
		if a.making != nil {
			return a.making
		}
	}
	return nil
}

func localClaims(ctx context.Context) *claim.Set {
	if m := currentMaking(ctx); m != nil {
		return &m.local
	}
	return nil
}

// mustFlush reports whether a write is one that the engine will not flush itself.
func mustFlush(ctx context.Context, path string) bool {
	m := currentMaking(ctx)
	return m == nil || !m.noSync && !m.local.Covers(path)
}

// Holds reports whether the task that ctx belongs to has claimed c. The Exists
// of a [Claimer] asks this, to let its own task see an unfinished output.
func Holds(ctx context.Context, c Claimer) bool { return currentMaking(ctx).holds(c) }

func (m *making) holds(c Claimer) bool {
	if m == nil {
		return false
	} else if l, ok := c.(local); ok {
		return m.local.Holds(l.place().path)
	}
	return m.names[c.String()] || m.outer.holds(c)
}

// locks returns a locked file of this attempt and of each that encloses it. One
// is enough, since no other attempt starts without all of its claims.
func (m *making) locks() (files []*os.File) {
	for ; m != nil; m = m.outer {
		if file := m.local.Lock(); file != nil {
			files = append(files, file)
		}
	}
	return files
}

// claimable lists what to claim: each place once, in one order for all
// processes, and nothing that lies inside a directory which is claimed whole.
func claimable(outputs []Target) (claimers []Claimer) {
	if len(outputs) == 1 {
		if c, ok := outputs[0].(Claimer); ok {
			return []Claimer{c}
		}
		return nil
	}
	byPlace, dirs := map[string]Claimer{}, map[string]bool{}
	for _, output := range outputs {
		if c, ok := output.(Claimer); ok {
			name := c.String()
			if l, ok := c.(local); ok {
				name, _ = filepath.Abs(l.place().path)
				dirs[name] = l.place().isDir
			}
			byPlace[name] = c
		}
	}
	names := make([]string, 0, len(byPlace))
	for name := range byPlace {
		inside := false
		for dir, last := filepath.Dir(name), name; dir != last && !inside; dir, last = filepath.Dir(dir), dir {
			inside = dirs[dir]
		}
		if !inside {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		claimers = append(claimers, byPlace[name])
	}
	return claimers
}

// claim takes all the claims. While another run has one, it holds none, and
// waits through await.
func (m *making) claim(ctx context.Context, await func(why string, wait func() error) error) error {
	claimers := claimable(m.outputs)
	for {
		busy, err := m.tryClaim(ctx, claimers)
		if busy == nil {
			return err
		}
		err = await("waiting for another run, which is making "+busy.String(), func() error { return awaitFree(ctx, busy) })
		if err != nil {
			return err
		}
	}
}

func (m *making) tryClaim(ctx context.Context, claimers []Claimer) (busy Claimer, err error) {
	m.local, m.names = claim.Set{Outer: m.local.Outer}, nil
	ctx = context.WithValue(ctx, claimSetKey{}, &m.local)
	for _, claimer := range claimers {
		c, err := claimer.Claim(ctx)
		if err != nil {
			ours := errors.Is(err, ErrClaimed) && m.holds(claimer)
			m.release()
			switch {
			case ours:
				return nil, Permanent(fmt.Errorf("%w: it would wait for ever for %s, which it is making itself; "+
					"name each output once, and do not Run a task from within that task", ErrOutputConflict, claimer))
			case errors.Is(err, ErrClaimed):
				return claimer, nil
			}
			return nil, fmt.Errorf("claiming %s: %w", claimer, err)
		}
		m.claims = append(m.claims, c)
		if _, ok := claimer.(local); !ok {
			if m.names == nil {
				m.names = map[string]bool{}
			}
			m.names[claimer.String()] = true
		}
	}
	return nil, nil
}

// awaitFree polls, since a wait for a file lock cannot be canceled. It does not
// keep the claim, which would then be held while the task waits for a worker.
func awaitFree(ctx context.Context, claimer Claimer) error {
	for wait := time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
		c, err := claimer.Claim(ctx)
		if err == nil {
			c.Release()
		}
		if !errors.Is(err, ErrClaimed) {
			return nil
		}
	}
}

// finished is the check under the lock.
func (m *making) finished(ctx context.Context) (bool, error) {
	if len(m.outputs) == 0 || slices.ContainsFunc(m.claims, Claim.Unfinished) {
		return false, nil
	}
	if absent, err := m.firstAbsent(ctx); absent != nil {
		return false, err
	}
	for _, output := range m.outputs {
		if place, ok := plainLocal(output); ok { // it may lie in another run's unfinished directory
			if exists, err := place.exists(ctx); !exists {
				return false, err
			}
		}
	}
	return true, nil
}

func (m *making) firstAbsent(ctx context.Context) (_ Target, err error) {
	for _, output := range m.outputs {
		var exists bool
		if place, ok := plainLocal(output); ok && m.performed {
			exists, err = claim.Present(place.path, place.isDir)
		} else {
			exists, err = finishedTarget(ctx, output)
		}
		if err != nil {
			return output, fmt.Errorf("checking %s: %w", output, err)
		} else if !exists {
			return output, nil
		}
	}
	return nil, nil
}

func (m *making) verify(ctx context.Context) error {
	absent, err := m.firstAbsent(ctx)
	switch {
	case err != nil:
		return err
	case absent == nil:
		return m.inputs.check()
	case m.performed:
		return fmt.Errorf("%w: Run returned nil without making %s; make it there, or take it out of Output", ErrMissingOutput, absent)
	}
	return Permanent(fmt.Errorf("%w: the Executor reported success, but %s cannot be seen from here; "+
		"keep outputs in a store that the workers and this process share", ErrMissingOutput, absent))
}

func (m *making) begin(ctx context.Context) error {
	for _, c := range m.claims {
		m.begun++
		note, err := c.Begin(ctx)
		if m.add(note); err != nil {
			return fmt.Errorf("clearing the way for its outputs: %w", err)
		}
	}
	return nil
}

// owe marks the outputs as unfinished, without running the task.
func (m *making) owe(ctx context.Context, log *slog.Logger) error {
	defer m.release()
	err := m.claim(ctx, func(why string, wait func() error) error {
		cmp.Or(log, silent).InfoContext(engineLine(ctx), why, "event", "waiting")
		return wait()
	})
	if err != nil {
		return err
	}
	for _, c := range m.claims {
		if err := c.Owe(ctx); err != nil {
			return fmt.Errorf("marking its outputs as owed: %w", err)
		}
	}
	return nil
}

// needsFlush reports whether publish may wait for a disk.
func (m *making) needsFlush() bool { return m != nil && len(m.claims) > 0 && !m.noSync }

// publish makes the outputs finished. The work is done, so a cancel does not stop it.
func (m *making) publish(ctx context.Context) (err error) {
	if m == nil || len(m.claims) == 0 {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	defer m.abort(ctx)
	defer catch("a Claim", &err)
	if !m.noSync {
		if err := m.flush(ctx); err != nil {
			return fmt.Errorf("publishing its outputs: %w", err)
		}
	}
	// From the first commit on, there is no way back. An output whose commit
	// fails stays unfinished, and the next attempt sets it aside.
	m.begun = 0
	for _, c := range m.claims {
		if err := c.Commit(ctx); err != nil {
			return fmt.Errorf("publishing its outputs: %w", err)
		}
	}
	return nil
}

func (m *making) flush(ctx context.Context) error {
	if len(m.claims) == 1 {
		return m.claims[0].Flush(ctx)
	}
	return cmp.Or(tryAll(ctx, len(m.claims), "Flush", func(i int) error { return m.claims[i].Flush(ctx) })...)
}

// abort undoes an attempt that has begun, and releases the claims.
func (m *making) abort(ctx context.Context) {
	if m == nil || m.claims == nil {
		return
	}
	defer m.release()
	for _, c := range m.claims[:m.begun] {
		note, err := c.Abort(context.WithoutCancel(ctx))
		if m.add(note); err != nil {
			m.add("cleaning up failed: " + err.Error())
		}
	}
}

func (m *making) release() {
	claims := m.claims
	m.claims, m.begun, m.made = nil, 0, false
	for _, c := range claims {
		c.Release()
	}
}

// add keeps the notes on the first few outputs; a task may have thousands.
func (m *making) add(note string) {
	if strings.Count(m.note, "; ") < 3 {
		m.note = sentence(m.note, note)
	}
}

// sentence joins the clauses that are not empty.
func sentence(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}
