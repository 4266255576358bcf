package sqltarget

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"

	"github.com/junban/junban"
)

// A claim lets the engine mark a load as due again. It locks out this process
// only, and commits nothing: the transaction in Load does both.
type claim struct {
	marker Marker
	// row is as this claim found or made it. While it is due, its ID is that of the Force.
	// An attempt may not load after a later Force, since its task may have read older inputs.
	row   row
	begun atomic.Bool
}

// Claim implements [junban.Claimer], so that a forced load stays due across a kill.
func (m Marker) Claim(ctx context.Context) (_ junban.Claim, err error) {
	if err := m.validate(); err != nil {
		return nil, err
	}
	c := &claim{marker: m}
	if _, held := m.database.claims.LoadOrStore(m.name, c); held {
		return nil, junban.ErrClaimed
	}
	if c.row, err = m.read(ctx); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// ownClaim returns the running task's claim on m, or nil.
func (m Marker) ownClaim(ctx context.Context) *claim {
	if c, claimed := m.database.claims.Load(m.name); claimed && junban.Holds(ctx, m) {
		return c.(*claim)
	}
	return nil
}

// mayLoad reports whether this attempt may do a load that is due under an ID.
func (c *claim) mayLoad(forceID string) bool {
	return forceID == "" || c.row.due && forceID == c.row.id
}

func (c *claim) Unfinished() bool { return c.row.due }

func (c *claim) Owe(ctx context.Context) error {
	due := row{due: true, id: rand.Text(), record: c.row.record}
	if err := c.marker.store(ctx, due); err != nil {
		return fmt.Errorf("mark %s as due: %w", c.marker, err)
	}
	c.row = due
	return nil
}

// Begin makes the load due only for a redo. If the task runs for another of its
// outputs, or a rival has just loaded, the load must not be repeated.
func (c *claim) Begin(ctx context.Context) (string, error) {
	c.begun.Store(true)
	if attempt, _ := junban.CurrentAttempt(ctx); attempt.Redo && !c.row.due {
		return "", c.Owe(ctx)
	}
	return "", nil
}

// Commit has work to do only to accept a load that is due.
func (c *claim) Commit(ctx context.Context) error {
	if c.begun.Load() {
		return nil
	}
	now, err := c.marker.read(ctx)
	if err != nil || !now.due {
		return err
	}
	accepted := false
	if c.mayLoad(now.id) {
		accepted, err = c.marker.swap(ctx, now, row{id: now.id, record: now.record})
	}
	if err == nil && !accepted {
		err = errForced
	}
	if err != nil {
		return fmt.Errorf("accept %s: %w", c.marker, err)
	}
	return nil
}

func (*claim) Flush(context.Context) error           { return nil }
func (*claim) Abort(context.Context) (string, error) { return "", nil }

func (c *claim) Release() { c.marker.database.claims.CompareAndDelete(c.marker.name, c) }
