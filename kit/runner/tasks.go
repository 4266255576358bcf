package runner

import (
	"context"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/accepting"
)

// AcceptTasks takes the outputs of the chosen tasks, among roots and what they require, as they are. It makes no output.
func (r *Runner) AcceptTasks(ctx context.Context, roots []junban.Task, chosen func(junban.Task) bool) (*junban.Report, error) {
	return accepting.Workflow(r.config.Workflow, chosen, func(junban.Task) bool { return false }).Run(ctx, roots...)
}

// LastFailures is [history.Store.LastFailures], and finds none where nothing has been recorded.
func (r *Runner) LastFailures(ctx context.Context, ids []string) (map[string]string, error) {
	store, err := r.existingHistory()
	if store == nil || len(ids) == 0 {
		return nil, err
	}
	return store.LastFailures(ctx, ids)
}
