package runner

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

// ErrBusy refuses a background run while too many wait for their turn already.
var ErrBusy = errors.New("too many runs are waiting to start")

// What background work takes of the process's open files, with some to spare.
const (
	plentyOfFiles   = 1 << 20
	filesPerRun     = 10
	filesPerCommand = 8
	filesPerSpare   = 64 // for each of so many, a hook may run outside a run, and a run may wait with its lock held
)

// slots admits background runs in the order that they ask: as many as Config.MaxRuns, and as have files enough.
type slots struct {
	runs            *semaphore.Weighted
	total, smallest int64
	waiting, alerts *semaphore.Weighted
}

func newSlots(maxRuns, files int) *slots {
	spare := int64(max(files/filesPerSpare, 4))
	s := &slots{total: int64(max(files*5/8, 1)), waiting: semaphore.NewWeighted(spare), alerts: semaphore.NewWeighted(spare)}
	if runs := min(int64(maxRuns), s.total); runs > 0 {
		s.smallest = s.total / runs
		s.total = s.smallest * runs
	}
	s.runs = semaphore.NewWeighted(s.total)
	return s
}

// weight is what a run takes that has so many commands at once.
func (s *slots) weight(width int) int64 {
	return min(max(filesPerRun+filesPerCommand*int64(max(width, 1)), s.smallest), s.total)
}

// tryAcquire returns nil if the run has to wait.
func (s *slots) tryAcquire(width int) (release func()) {
	if !s.runs.TryAcquire(s.weight(width)) {
		return nil
	}
	return func() { s.runs.Release(s.weight(width)) }
}

// widthOf returns the most commands that a flow of so many jobs can have at once.
func widthOf(f *flow.Flow, jobs int) int {
	if slices.ContainsFunc(f.Jobs, func(j flow.Job) bool { return j.Sh == "" || len(j.ForEach) > 0 }) {
		return f.Workers()
	}
	return min(f.Workers(), jobs)
}

// awaitingSlot makes the run wait for a slot once it is executed, where it can be seen and canceled. It calls waited then.
func (run *Run) awaitingSlot(width int, waited func()) *Run {
	execute, slots := run.execute, run.runner.slots
	run.execute = func(ctx context.Context, w junban.Workflow) (*junban.Report, error) {
		err := slots.runs.Acquire(ctx, slots.weight(width))
		if waited(); err != nil {
			return new(junban.Report), context.Cause(ctx)
		}
		defer slots.runs.Release(slots.weight(width))
		return execute(ctx, w)
	}
	return run
}
