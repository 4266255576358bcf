package sqltarget

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/junban/junban"
)

// oweMarker is an insert because an update would miss a first load that another
// session has yet to commit. The new load_id names the debt.
const oweMarker = upsertMarker + `owed = TRUE, load_id = excluded.load_id`

// A claim lets the engine mark a load as due again. It locks out this process
// only, and commits nothing: the transaction in Load does both.
type claim struct {
	marker Marker
	// debt is the load_id of the owed row that this claim found or made, or "".
	// A load pays no later debt, since its task may have read older inputs.
	debt string
	owed bool
}

// Claim implements [junban.Claimer], so that a forced load stays owed across a kill.
func (m Marker) Claim(ctx context.Context) (junban.Claim, error) {
	if err := m.validate(); err != nil {
		return nil, err
	}
	c := &claim{marker: m}
	if _, held := m.database.claims.LoadOrStore(m.name, c); held {
		return nil, junban.ErrClaimed
	}
	row, _, err := m.read(ctx)
	if err != nil {
		c.Release()
		return nil, err
	}
	if row.owed {
		c.owed, c.debt = true, row.loadID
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

func (c *claim) Unfinished() bool { return c.owed }

func (c *claim) Owe(ctx context.Context) error {
	d, debt := c.marker.database, rand.Text()
	err := d.ensureTable(ctx)
	if err == nil {
		err = d.exec(ctx, oweMarker, c.marker.name, markerFormat, true, debt)
	}
	if err != nil {
		return fmt.Errorf("mark %s as owed: %w", c.marker, err)
	}
	c.owed, c.debt = true, debt
	return nil
}

// Begin owes the load only for a redo. If the task runs for another of its
// outputs, or a rival has just loaded, the load must not be repeated.
func (c *claim) Begin(ctx context.Context) (string, error) {
	if attempt, _ := junban.CurrentAttempt(ctx); attempt.Redo && !c.owed {
		return "", c.Owe(ctx)
	}
	return "", nil
}

func (*claim) Flush(context.Context) error           { return nil }
func (*claim) Commit(context.Context) error          { return nil }
func (*claim) Abort(context.Context) (string, error) { return "", nil }

func (c *claim) Release() { c.marker.database.claims.CompareAndDelete(c.marker.name, c) }
