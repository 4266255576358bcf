package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
)

// ErrNotResumable means that a recorded run does not allow a resume.
var ErrNotResumable = errors.New("cannot be continued")

// Resumable returns the run with this ID in the history, if a Request may resume it: by its FlowRun, in its Flow.
// One that succeeded can be resumed only to redo jobs.
func (r *Runner) Resumable(ctx context.Context, id int64, redo bool) (history.Run, error) {
	store, err := r.History()
	if err != nil {
		return history.Run{}, err
	}
	run, err := store.Get(ctx, id)
	var why string
	switch {
	case err != nil, run.CanResume, run.CanRerun && redo:
		return run, err
	case run.Flow == "":
		why = "it is a Go program's; run that again"
	case run.Status == history.Running:
		return run, flow.ErrRunning
	case run.Status == history.Missed:
		return run, fmt.Errorf("a missed time %w: it never started", ErrNotResumable)
	case run.CanRerun:
		why = "it succeeded"
	default:
		why = "it has been resumed since; continue from there"
	}
	return run, fmt.Errorf("run %s %w: %s", run.Number(), ErrNotResumable, why)
}

// TimeToResume is [ParseTime] for a request with this RunOptions.Resume. If no run is for the very time
// that a bare date means, the date finds the run for some other time of that day, such as one started by hand.
func TimeToResume(g *flow.Graph, resume, text string) (time.Time, error) {
	meant, err := ParseTime(g, text)
	day, dateErr := junban.ParseDate(strings.TrimSpace(text))
	if err != nil || dateErr != nil {
		return meant, err
	}
	runs, err := g.Runs()
	if err != nil {
		return meant, err
	}
	runs = slices.DeleteFunc(runs, func(run flow.RunInfo) bool {
		return resume != flow.Latest && run.ID != resume || junban.DateOf(run.Scheduled.In(meant.Location())) != day
	})
	if len(runs) == 0 || slices.ContainsFunc(runs, func(run flow.RunInfo) bool { return run.Scheduled.Equal(meant) }) {
		return meant, nil
	}
	if i := slices.IndexFunc(runs, func(run flow.RunInfo) bool { return !run.Scheduled.Equal(runs[0].Scheduled) }); i >= 0 {
		return meant, fmt.Errorf("runs %s and %s are for different times of %s; name a run, or the time", runs[i].ID, runs[0].ID, day)
	}
	return runs[0].Scheduled, nil
}

// JobPaths gives the RunOptions.From for jobs as a person names them: as in a report, or by the plain name of one of
// the flow's own.
func JobPaths(g *flow.Graph, names []string) (paths [][]string, err error) {
	for _, name := range names {
		path, err := g.JobPath(name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
