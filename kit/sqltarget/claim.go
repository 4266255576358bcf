package sqltarget

import (
	"context"
	"fmt"

	"github.com/junban/junban"
)

// A claim lets the engine mark a load as due again. It locks and commits
// nothing: the transaction in Load does both.
type claim struct {
	marker Marker
	owed   bool
}

// Claim implements [junban.Claimer], so that a forced load stays owed across a kill.
func (m Marker) Claim(ctx context.Context) (junban.Claim, error) {
	row, _, err := m.read(ctx)
	if err != nil {
		return nil, err
	}
	return &claim{m, row.owed}, nil
}

func (c *claim) Unfinished() bool { return c.owed }

func (c *claim) Owe(ctx context.Context) error {
	d := c.marker.database
	found, err := d.tableExists(ctx)
	if found {
		err = d.exec(ctx, "UPDATE junban_markers SET owed = TRUE WHERE name = $1", c.marker.name)
	}
	if err != nil {
		return fmt.Errorf("mark %s as owed: %w", c.marker, err)
	}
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
func (*claim) Release()                              {}
