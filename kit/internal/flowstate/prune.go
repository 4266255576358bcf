package flowstate

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"time"
)

// An OldRun is a run that pruning removes.
type OldRun struct {
	Flow Flow
	Info
	LogBytes int64
	onlyLogs bool // the rest stays, so that no number is used twice and the next resume knows what ran last
}

// OldRuns returns the runs that last started before the given time, but for the keep newest of each flow, oldest first.
// A file, if given, names the only flow to look at. After an error it still returns the runs that it could read.
func (d Dir) OldRuns(file string, before time.Time, keep int) (old []OldRun, err error) {
	if file != "" {
		return d.Flow(file).oldRuns(before, keep)
	}
	flows, err := d.Flows()
	for _, f := range flows {
		runs, flowErr := f.oldRuns(before, keep)
		old, err = append(old, runs...), errors.Join(err, flowErr)
	}
	return old, err
}

func (f Flow) oldRuns(before time.Time, keep int) (old []OldRun, err error) {
	numbers, err := f.numbers()
	last, lastErr := f.startedLast()
	if err := errors.Join(err, lastErr); err != nil {
		return nil, err
	}
	newer := 0
	for _, n := range numbers {
		id := strconv.Itoa(n)
		info, readErr := f.Info(id)
		run := OldRun{Flow: f, Info: info, onlyLogs: newer == 0 || id == last}
		switch run.ID = id; {
		case errors.Is(readErr, ErrNoRun): // half removed, or if it is the newest, perhaps beginning
			if newer > 0 {
				old = append(old, run)
			}
			continue
		case readErr != nil:
			err = errors.Join(err, readErr)
			continue
		}
		if newer++; newer <= keep || !info.Started.Before(before) {
			continue
		}
		if run.LogBytes = sizeOf(f.LogDir(id)); !run.onlyLogs || run.LogBytes > 0 && !f.IsRunning(id) {
			old = append(old, run)
		}
	}
	slices.Reverse(old)
	return old, err
}

func sizeOf(dir string) (size int64) {
	entries, _ := os.ReadDir(dir) // whoever removes it reports what is wrong
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}

// IsRunning reports whether the run with this ID may be going on.
func (f Flow) IsRunning(id string) bool {
	active, err := f.Active()
	return err != nil || active != nil && active.Run == id
}

// Remove removes old runs, and returns how many. It takes no lock, so no run waits for it.
func Remove(old []OldRun) (removed int, err error) {
	// All logs go first: on a full disk they make room for the rest.
	for _, run := range old {
		if !run.startedSince() {
			err = errors.Join(err, os.RemoveAll(run.Flow.LogDir(run.ID)))
		}
	}
	for _, run := range old {
		if run.startedSince() {
			continue
		}
		if removeErr := run.removeState(); removeErr != nil {
			err = errors.Join(err, removeErr)
		} else {
			removed++
		}
	}
	return removed, err
}

// startedSince reports a run that has been resumed since it was found to be old.
func (r OldRun) startedSince() bool {
	now, err := r.Flow.Info(r.ID)
	return err == nil && now.Starts != r.Starts
}

func (r OldRun) removeState() error {
	if err := r.forgetReason(); err != nil || r.onlyLogs {
		return err
	}
	if err := r.Flow.importTimes(); err != nil {
		return err
	}
	// run.json goes first, so that a run that is half removed cannot be resumed.
	return errors.Join(os.RemoveAll(r.Flow.Path("runs", r.ID, "run.json")), os.RemoveAll(r.Flow.Path("runs", r.ID)))
}

// forgetReason takes the run's text out of what is kept of its time: a reason ends with the last line that a job printed.
func (r OldRun) forgetReason() error {
	isOwn := func(t Time) bool { return t.Run == r.ID && t.State == Failed }
	if t, _ := r.Flow.Time(r.Scheduled); !isOwn(t) { // a damaged day must not keep a run from being pruned
		return nil
	}
	return r.Flow.UpdateTimes([]time.Time{r.Scheduled}, func(t *Time) {
		if !isOwn(*t) {
			return
		}
		if t.Reason = "its log has been pruned"; len(t.Jobs) > 0 {
			t.Reason = "job " + t.Jobs[0] + ": " + t.Reason
		}
	})
}
