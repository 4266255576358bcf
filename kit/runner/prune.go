package runner

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/flowstate"
)

// Pruned is what Prune deleted, or would delete.
type Pruned struct {
	Records  int         // in the history: one for each start, resume or missed time
	FlowRuns int         // whose state or logs it deleted
	Runs     []PrunedRun // the runs of both, oldest first
}

// A PrunedRun is a run that is old.
type PrunedRun struct {
	Workflow string // a flow's file, or the name of a Go workflow
	Number   string // empty for a missed time
	Start    time.Time
	LogBytes int64
}

// Prune deletes old runs: their logs, their state and their records in the history. That a time succeeded is kept.
// It holds up no run, and works on a full disk, since it deletes logs before it writes anything.
func (r *Runner) Prune(ctx context.Context, retention history.Retention) (Pruned, error) {
	flowRuns, records, err := r.oldRuns(ctx, retention)
	pruned := Pruned{Runs: listPruned(flowRuns, records)}
	logsErr := history.DeleteLogs(r.config.Dir, r.config.State, records)
	var stateErr, historyErr error
	pruned.FlowRuns, stateErr = flowstate.Remove(flowRuns)
	if len(records) > 0 {
		pruned.Records, historyErr = r.pruneHistory(ctx, retention)
	}
	return pruned, errors.Join(err, logsErr, stateErr, historyErr)
}

func (r *Runner) pruneHistory(ctx context.Context, retention history.Retention) (int, error) {
	store, release, err := r.holdHistory()
	if err != nil {
		return 0, err
	}
	defer release()
	return store.Prune(ctx, retention)
}

// PlanPrune reports what Prune would delete, and writes nothing.
func (r *Runner) PlanPrune(ctx context.Context, retention history.Retention) (Pruned, error) {
	flowRuns, records, err := r.oldRuns(ctx, retention)
	return Pruned{Records: len(records), FlowRuns: len(flowRuns), Runs: listPruned(flowRuns, records)}, err
}

// oldRuns gives what it can beside an error, so that a damaged history keeps nobody from freeing space.
func (r *Runner) oldRuns(ctx context.Context, retention history.Retention) ([]flowstate.OldRun, []history.OldRun, error) {
	state, err := r.locate()
	if err != nil {
		return nil, nil, err
	}
	flowRuns, stateErr := state.OldRuns(retention.Flow, time.Now().Add(-retention.OlderThan), retention.Keep)
	records, err := history.OldRuns(ctx, r.config.Dir, r.config.State, retention)
	if err != nil {
		records = nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return flowRuns, records, errors.Join(stateErr, err)
}

// listPruned joins a flow's run and its records.
func listPruned(flowRuns []flowstate.OldRun, records []history.OldRun) (runs []PrunedRun) {
	type key struct{ file, number string }
	listed := map[key]int{}
	for _, run := range flowRuns {
		listed[key{run.Flow.File, run.ID}] = len(runs)
		runs = append(runs, PrunedRun{run.Flow.File, run.ID, run.Started, run.LogBytes})
	}
	for _, record := range records {
		switch i, ok := listed[key{record.Flow, record.FlowRun}]; {
		case ok:
			runs[i].LogBytes += record.LogBytes
		case record.Flow != "":
			runs = append(runs, PrunedRun{record.Flow, record.FlowRun, record.Start, record.LogBytes})
		default:
			runs = append(runs, PrunedRun{record.Name, strconv.FormatInt(record.ID, 10), record.Start, record.LogBytes})
		}
	}
	slices.SortStableFunc(runs, func(a, b PrunedRun) int { return a.Start.Compare(b.Start) })
	return runs
}
