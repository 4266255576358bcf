package junban

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/junban/junban/internal/sched"
)

// Need adds tasks to the run that ctx belongs to, and waits for them. The calling
// task is not restarted, and gives back its worker and resources while it waits.
//
// It returns the failure of a needed task as a [*TaskError], or a [*CycleError],
// or whatever else would refuse a graph. These are [Permanent], since a task
// fails only once in a run.
func Need(ctx context.Context, tasks ...Task) error {
	a := currentAttempt(ctx)
	if a == nil {
		return errors.New("junban.Need was called outside a task; pass it the context that Run was given")
	}
	return a.host.need(ctx, a, tasks)
}

var errAttemptOver = errors.New("junban.Need was called after its task returned; wait for the task's goroutines in Run")

func (r *run) need(ctx context.Context, a *attempt, tasks []Task) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r.enter()
	if !r.active(a) {
		r.leave()
		return errAttemptOver
	}
	r.mu.Unlock()
	defer func() { // the run does not end before this call
		r.mu.Lock()
		r.leave()
	}()

	added, found, err := r.grow(tasks)
	if err != nil {
		return Permanent(err)
	}
	r.survey(added, &found)
	r.enter()
	r.start(added, &found)
	err = r.waitFor(ctx, a, added.roots)
	if r.prints != nil && !errors.Is(err, errAttemptOver) {
		return r.prints.noteNeeded(ctx, a, added.roots, err)
	}
	return err
}

func (r *run) grow(tasks []Task) (batch, survey, error) {
	r.growing.Lock()
	defer r.growing.Unlock()
	added, found, err := r.discover(tasks)
	if err == nil {
		r.register(added)
	}
	return added, found, err
}

func (r *run) active(a *attempt) bool {
	return !r.ended && r.bug == nil && r.sched.Active(a.node) && a.number >= r.records[a.node].attempts
}

// waitFor parks an attempt until tasks have settled. It follows an enter.
func (r *run) waitFor(ctx context.Context, a *attempt, tasks []int32) error {
	i := a.node
	if !r.active(a) {
		r.leave()
		return errAttemptOver
	}
	r.stopClock(i)
	wait, cycle := r.sched.Need(i, tasks)
	if cycle != nil {
		r.leave()
		return Permanent(r.nodes.Load().cycle(cycle))
	}
	r.feed.add(r, notice{kind: TaskNeeded, node: i, nodes: tasks})
	if wait != nil {
		resume := r.suspend(i, "waiting for the tasks that it needs")
		r.leave()
		select {
		case <-resume:
		case <-ctx.Done():
			r.enter()
			r.sched.EndWait(wait)
			r.leave()
			<-resume
			return ctx.Err()
		}
		r.enter()
	}
	defer r.leave()
	if !r.active(a) {
		return errAttemptOver
	}
	d := r.detail(i)
	d.needed = append(d.needed, tasks...)
	return r.failureAmong(tasks)
}

func (r *run) failureAmong(tasks []int32) error {
	var causes []int32
	for _, i := range tasks {
		if cause, failed := r.sched.Cause(i); failed {
			causes = append(causes, cause)
		} else if outcome := r.sched.Outcome(i); outcome != sched.Succeeded && outcome != sched.Skipped {
			return r.ctx.Err()
		}
	}
	slices.Sort(causes)
	var errs []error
	for _, cause := range slices.Compact(causes) {
		errs = append(errs, r.nodes.Load().fail(cause, r.details.At(cause).err))
	}
	switch len(errs) {
	case 0:
		return nil
	case 1:
		return Permanent(fmt.Errorf("a task that it needs failed: %w", errs[0]))
	}
	return Permanent(&listError{plural(len(errs), "task") + " that it needs failed:", errs})
}
