package flow

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/junban/junban"
)

// A job that fails leaves its earlier outputs in place. Under allow_failure the jobs after it would take those for this
// run's, so they are set aside before any of those jobs is looked at.

func (s *step) mayLeaveEarlierOutputs() bool { return s.mayFail() && len(s.resolved.Outputs) > 0 }

// clearAfterFailures takes steps that have ended.
func clearAfterFailures(ctx context.Context, steps []*step) (err error) {
	for _, s := range steps {
		if s.mayLeaveEarlierOutputs() && s.failed.Load() && !s.worked {
			err = errors.Join(err, s.setEarlierOutputsAside(ctx))
		}
	}
	return err
}

// setEarlierOutputsAside leaves those that Junban would not replace by itself either.
func (s *step) setEarlierOutputsAside(ctx context.Context) error {
	r := s.run
	r.settling.Lock()
	defer r.settling.Unlock()
	if onChange := s.onChange(); onChange != junban.Rebuild && (onChange != 0 || s.outputsAreEmpty()) {
		return nil
	}
	for _, output := range s.resolved.Outputs {
		if _, err := os.Lstat(output.Path); err != nil {
			continue
		}
		name := r.Graph.short(output.Path)
		kept, err := setAside(ctx, output.Path, false)
		if err != nil {
			return fmt.Errorf("%s failed, and its earlier %s cannot be set aside: %w", s.Name, name, err)
		}
		r.logger.Warn(fmt.Sprintf("%s failed, so its earlier %s is kept as %s, where later jobs will not take it for this run's", s.Name, name, r.Graph.short(kept)))
	}
	return nil
}
