package junban

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/graph"
)

func TestAStuckSchedulerIsReportedAsABug(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		victim := &Func{Name: "victim"}
		saboteur := &Func{Name: "saboteur", Do: func(ctx context.Context) error {
			r := attempt.Of(ctx).Host.(*run)
			r.mu.Lock()
			r.sched.Demand(1, []graph.Demand{{Resource: 0, Amount: 2}}) // more than there will ever be
			r.mu.Unlock()
			return Need(ctx, victim)
		}}
		_, err := Workflow{Concurrency: 1, Resources: map[string]int{"r": 1}}.Run(t.Context(), saboteur, victim)
		require.ErrorContains(t, err, "this is a bug")
	})
}
