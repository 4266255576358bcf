package stale

import (
	"errors"
	"io/fs"

	"github.com/junban/junban/internal/fingerprint"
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
	r.Home = j.store.Home()
	r.Inputs, r.Passed, r.Needed = relative(r.Inputs, r.Home), relative(r.Passed, r.Home), relative(r.Needed, r.Home)
	cause, err := j.compare(r, true, true)
	return r, cause, err
}
