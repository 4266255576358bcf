package runner

import (
	"context"
	"path/filepath"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
)

// applyKeep prunes a flow as its `keep` says. That reads all its runs, so a flow that runs often skips some turns.
func (r *Runner) applyKeep(ctx context.Context, g *flow.Graph) error {
	keep, key := g.Flow.Timing().Keep, stateOf(g).Path()
	if last, ok := r.pruned.Load(key); keep == 0 || ctx.Err() != nil || ok && time.Since(last.(time.Time)) < min(keep/10, time.Hour) {
		return nil
	}
	r.pruned.Store(key, time.Now())
	// A run may be recorded in another directory's history, whose flow of the same name is not this one.
	beside := New(Config{Dir: filepath.Dir(g.File), State: r.config.State})
	defer beside.Close()
	for _, owner := range []*Runner{r, beside} {
		if state, err := owner.locate(); err == nil && state.Path() == g.StateDir() {
			_, err := owner.Prune(ctx, history.Retention{OlderThan: keep, Keep: 1, Flow: filepath.Base(g.File)})
			return err
		}
	}
	return nil
}
