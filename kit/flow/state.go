package flow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/internal/tasklog"
)

var (
	// ErrRunning means that another run of the flow is going on, in this process or another. So is one of a flow that
	// includes it, or that it includes.
	ErrRunning = flowstate.ErrRunning
	// ErrNoRun means that there is no such run to resume.
	ErrNoRun = flowstate.ErrNoRun
)

// RunInfo is what is stored about a run.
type RunInfo struct {
	ID        string            `json:"id"`      // "1", "2" and so on, for each flow file
	Started   time.Time         `json:"started"` // when it was last started or resumed
	Scheduled time.Time         `json:"scheduled"`
	TimeGiven bool              `json:"timeGiven"`        // Scheduled came from a schedule or the caller, not from the clock
	Params    map[string]string `json:"params,omitempty"` // those set over the flow's own
	Starts    int               `json:"starts"`           // 1, and one more for each resume
	Finished  bool              `json:"finished"`         // every job and on_success succeeded
}

// locate returns the state of the flow in file, and the file's path with the links to its directory followed. A run
// keeps to those two, so switching such a link cannot give it half of one release and half of another.
func locate(file, state string) (flowstate.Flow, string, error) {
	dir, err := flowstate.Locate(filepath.Dir(file), state)
	return dir.Flow(filepath.Base(file)), filepath.Join(dir.Real, filepath.Base(file)), err
}

// StateDir returns where the state of the flow, and of those beside it, is kept.
func (g *Graph) StateDir() string { return g.state.Dir.Path() }

// Runs returns the flow's stored runs, newest first.
func (g *Graph) Runs() (runs []RunInfo, err error) {
	err = g.state.Each(func(info flowstate.Info) bool {
		runs = append(runs, RunInfo(info))
		return true
	})
	return runs, err
}

// runFor returns the run that options ask for, as of this start.
func (g *Graph) runFor(options RunOptions) (RunInfo, error) {
	for name := range options.Params {
		if err := checkParamName(name); err != nil {
			return RunInfo{}, err
		}
	}
	now := time.Now()
	info := flowstate.Info{Scheduled: cmp.Or(options.Scheduled, now.Truncate(time.Second)), TimeGiven: !options.Scheduled.IsZero()}
	var err error
	switch options.Resume {
	case "":
		info.ID, err = g.state.NextID()
	case Latest:
		info, err = g.latestRun(options.Scheduled)
	default:
		if info, err = g.state.Info(options.Resume); err == nil && !options.Scheduled.IsZero() && !options.Scheduled.Equal(info.Scheduled) {
			err = fmt.Errorf("run %s is for %s; start a new run for another time", info.ID, info.Scheduled.In(g.zone).Format(time.RFC3339))
		}
	}
	if info.Params == nil {
		info.Params = map[string]string{}
	}
	maps.Copy(info.Params, options.Params)
	info.Started, info.Starts = now, info.Starts+1
	return RunInfo(info), err
}

// latestRun returns the newest run for the scheduled time, or for any if that is zero.
func (g *Graph) latestRun(scheduled time.Time) (latest flowstate.Info, err error) {
	err = g.state.Each(func(info flowstate.Info) bool {
		if scheduled.IsZero() || scheduled.Equal(info.Scheduled) {
			latest = info
		}
		return latest.ID == ""
	})
	switch {
	case err != nil || latest.ID != "":
		return latest, err
	case scheduled.IsZero():
		return latest, fmt.Errorf("%w: the flow has not run yet", ErrNoRun)
	}
	return latest, fmt.Errorf("%w: the flow has no run for %s", ErrNoRun, scheduled.In(g.zone).Format(time.RFC3339))
}

// Prune removes the state and logs of the runs of the flows in dir that last started before the given time, and
// returns how many. It leaves each flow its keep newest runs, at least one, and the one that started last.
// It looks in dir/.junban; package runner prunes state that is kept elsewhere.
func Prune(dir string, before time.Time, keep int) (removed int, err error) {
	state, err := flowstate.Locate(dir, "")
	if err != nil {
		return 0, err
	}
	old, err := state.OldRuns("", before, max(keep, 1))
	removed, removeErr := flowstate.Remove(old)
	return removed, errors.Join(err, removeErr)
}

// Log is the file that holds what one attempt at a job printed.
type Log struct {
	Start   int // which start of the run, as in RunInfo.Starts
	Attempt int
	File    string
}

// Logs is [Graph.Logs] for the flow in file, whose state is beside it.
func Logs(file, runID string, job []string) ([]Log, error) {
	state, _, err := locate(file, "")
	if err != nil {
		return nil, err
	}
	return logsOf(state, runID, job)
}

// Logs lists the logs of a job in a run, oldest first. An attempt that printed nothing has none.
func (g *Graph) Logs(runID string, job []string) ([]Log, error) { return logsOf(g.state, runID, job) }

func logsOf(state flowstate.Flow, runID string, job []string) (logs []Log, err error) {
	if !flowstate.IsID(runID) {
		return nil, fmt.Errorf("%q is not a run's ID", runID)
	}
	files, err := tasklog.List(state.LogDir(runID), tasklog.Stem(JobName(job)))
	for _, file := range files {
		logs = append(logs, Log(file))
	}
	return logs, err
}
