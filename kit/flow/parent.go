package flow

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
)

// parentJob has a type of its own, by which a report's JSON tells it from its items.
type parentJob struct {
	Flow, Name string
	job        `junban:"-"`
}

// FansOut reports whether a task is the parent of items. It does no work, and ends when they have. If they depend on a
// capture, they join the run only when it starts, through [junban.Need].
func FansOut(t junban.Task) bool {
	s := stepOf(t)
	return s != nil && s.resolved.fansOut
}

// Failed reports whether a result is a job's own failure, and one that fails the run. One that allow_failure covers is
// not, nor that of a parent which only repeats its items'.
func Failed(result junban.Result) bool {
	return result.State == junban.Failed && !result.Allowed && stepOf(result.Task) != nil && !errors.As(result.Err, new(*itemsError))
}

type itemsError struct{ reworded }

// makeItems makes a late parent's items from the captures as they now stand. Those of an earlier call stay if they can.
func (s *step) makeItems() error {
	values, _ := s.run.capturedValues(s.captures)
	if s.batch != nil && maps.Equal(values, s.itemsFrom) {
		return nil
	}
	resolution, items, err := s.resolved.resolveLate(values)
	if err != nil {
		return err
	}
	s.run.forget(s.batch)
	batch := s.run.newSteps(resolution, s)
	s.run.link(batch)
	s.batch, s.itemsFrom, s.items = batch, values, nil
	for _, item := range items {
		s.items = append(s.items, item.step)
	}
	return nil
}

// forget takes items out of the run that were made from an earlier capture, and never started.
func (r *Run) forget(batch []*step) {
	for _, s := range batch {
		r.forget(s.batch)
		id, _ := junban.ID(s.task)
		r.mu.Lock()
		delete(r.byID, id)
		r.mu.Unlock()
	}
}

// makeKnownItems lets a plan, and the checks before a resume, see the items of the late parents whose captures are kept.
func (r *Run) makeKnownItems(steps []*step) {
	for _, s := range steps {
		if !s.resolved.isLate() {
			continue
		}
		if _, known := r.capturedValues(s.captures); known && s.makeItems() == nil { // an error is the parent's, if it is still so then
			r.makeKnownItems(s.batch)
		}
	}
}

// runItems is a late parent's work.
func (s *step) runItems(ctx context.Context) error {
	r := s.run
	if err := s.makeItems(); err != nil {
		return junban.Permanent(err)
	}
	if err := r.checkChoices(s); err != nil {
		return junban.Permanent(err)
	}
	r.markForced(s.batch)
	if err := r.settleItems(ctx, s.batch, s); err != nil {
		return junban.Permanent(err)
	}
	var tasks []junban.Task
	for _, item := range s.batch {
		if !item.leftOut || s.leftOut {
			tasks = append(tasks, item.task)
		}
	}
	if !s.leftOut { // each item now says for itself whether it is forced
		if err := s.setStatus(flowstate.Begun); err != nil {
			return junban.Permanent(fmt.Errorf("the job's start cannot be recorded: %w", err))
		}
	}
	err := junban.Need(ctx, tasks...)
	if failed := r.failedIn(err); len(failed) > 0 && ctx.Err() == nil {
		return &itemsError{reworded{"not all its items finished: " + someOf(failed) + " failed", err}}
	} else if err == nil {
		s.skippedBy, err = skipOfAll(s.items), clearAfterFailures(ctx, s.batch)
	}
	return err
}

// failedIn names the jobs whose failures an error of Need holds.
func (r *Run) failedIn(err error) (names []string) {
	switch err := err.(type) { //nolint:errorlint // each is wanted, and none that lies within one
	case *junban.TaskError:
		if n, ok := r.Node(err.ID); ok {
			return []string{n.Name}
		}
	case interface{ Unwrap() error }:
		return r.failedIn(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			names = append(names, r.failedIn(inner)...)
		}
	}
	return names
}

// gather is the rest of any parent's work, once its items have finished.
func (s *step) gather(ctx context.Context) error {
	if len(s.items) == 0 {
		junban.Log(ctx).Info("it has no items")
	}
	if s.Job.Capture == "" {
		return nil
	} else if hidden := s.itemsCaptured(); len(hidden) <= maxCaptureBytes {
		return s.keepCapture(hidden)
	}
	return junban.Permanent(fmt.Errorf("with all its items, %w", errCaptureTooLong))
}

// allSteps takes in the late items that have been made, each before its parent. Do not call it while jobs run.
func (r *Run) allSteps() (all []*step) {
	var add func([]*step)
	add = func(steps []*step) {
		for _, s := range steps {
			add(s.batch)
			all = append(all, s)
		}
	}
	add(r.steps)
	return all
}
