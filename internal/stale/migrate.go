package stale

import (
	"errors"
	"io/fs"

	"github.com/junban/junban/internal/fingerprint"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// migrate judges the task at hand by what a Fingerprints directory holds in format 1.
// The cause is zero if that is nothing.
func (j *judge) migrate() (*record.Record, Cause, error) {
	if j.Fingerprints == nil {
		return nil, Cause{}, nil
	}
	r, err := j.Fingerprints.Convert(j.ctx, j.n.Outputs(j.node))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, Cause{}, nil
	case errors.Is(err, fingerprint.ErrIncomplete):
		return nil, Cause{Kind: RecordIncomplete, Subject: err.Error()}, nil
	case err != nil:
		return nil, Cause{}, err
	}
	moveInto(r, j.store)
	cause, err := j.compare(r, true)
	return r, cause, err
}

func moveInto(r *record.Record, store output.Store) {
	r.Home = store.Home()
	r.Inputs, r.Passed, r.Needed = relative(r.Inputs, r.Home), relative(r.Passed, r.Home), relative(r.Needed, r.Home)
}

func (d *Decider) canMigrate(n *graph.Nodes, i int32) bool {
	return d.Fingerprints != nil && d.Fingerprints.Has(n.Outputs(i))
}

// complete gives a migrated record that is current the inputs which format 1 left out.
func (j *judge) complete(r *record.Record) error {
	if j.DryRun {
		return nil
	}
	now, err := j.draft()
	if err == nil {
		r.Inputs, r.Passed, r.Needed = now.Inputs, now.Passed, absolute(r.Needed, j.store.Home())
		r.Flags, j.updated = r.Flags&^record.Migrated, true
		moveInto(r, j.store)
	}
	return err
}

// migrateInput checks by format 1 an output that was needed, and moves that record
// into its ledger now: its own task is not seen for as long as the parent is skipped.
func (c *neededChecker) migrateInput(in *input) (Cause, error) {
	if c.Fingerprints == nil {
		return current, nil
	}
	r, err := c.Fingerprints.ConvertInput(c.ctx, in.output)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return current, nil
	case errors.Is(err, fingerprint.ErrIncomplete):
		return Cause{Kind: InputChanged, Subject: in.name}, nil
	case err != nil:
		return Cause{}, err
	}
	store, key := in.output.Records()
	moveInto(r, store)
	for _, list := range [][]record.Input{r.Inputs, r.Passed, r.Needed} {
		if cause, _, err := c.entries(list, source{r.Home, r.Home, []string{in.place}}); err != nil || cause.Kind != Current {
			return cause, err
		}
	}
	if c.DryRun || c.await != nil { // after a wait, it is checked again
		return current, nil
	}
	err = save(c.ctx, []write{{store: store, Change: output.Change{Key: key, Record: r.Encode(), Guarded: true}}}, false)
	if output.IsReadOnly(err) {
		err = nil
	}
	return current, err
}
