// Package report keeps what happens to each task of a run, and tells of it: as
// results, events, a summary, JSON, a trace, or a drawing of the graph.
//
// The pool writes a Log, in log.go. result.go makes a task's Result from that.
package report

import (
	"context"
	"time"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/sched"
	"github.com/junban/junban/internal/stale"
)

// A Log is the history of one run. Until the run has ended, the run's lock guards it.
type Log struct {
	Ctx     context.Context
	Began   time.Time
	Sched   *sched.Scheduler
	Decider *stale.Decider
	// TaskError wraps a task's error with its ID.
	TaskError func(id string, err error) error
	// WrapError is the Workflow's, for the errors that no attempt gave.
	WrapError func(n *graph.Nodes, i int32, err error) error

	Clock time.Duration // since Began, as last read
	Order []int32       // requirements first
	Bug   error

	times   column.Sparse[times]
	details column.Sparse[*Detail]
}

// times is what every task has of its past, counted from Began.
type times struct {
	start, end time.Duration
	attempts   int32
}

// A Detail is the rest, which only a task with an eventful life has.
type Detail struct {
	Status
	Failures  int32
	Needed    []int32
	intervals []interval // when it held a worker, if that is not simply from start to end
}

// A Status is the part of a Detail that goes into a Result.
type Status struct {
	Err      error
	Note     string
	Kept     []string
	Waiting  string // why it has given its worker back
	Retrying bool   // it waits out a backoff
	Allowed  bool   // it has failed, which does not fail the run
}

type interval struct{ start, end time.Duration }

// Add takes in new tasks, requirements first.
func (l *Log) Add(order []int32) {
	if l.Order == nil {
		l.Order = order
	} else {
		l.Order = append(l.Order, order...)
	}
}

// Detail returns a task's Detail, and makes one if it has none.
func (l *Log) Detail(i int32) *Detail {
	d := l.details.At(i)
	if d == nil {
		d = new(Detail)
		l.details.Set(i, d)
	}
	return d
}

// Counts returns how many attempts a task has had, and how many of its jobs have failed.
func (l *Log) Counts(i int32) (attempts, failures int32) {
	if d := l.details.At(i); d != nil {
		failures = d.Failures
	}
	return l.times.At(i).attempts, failures
}

// timesOf makes room for all at once, but only in a run that starts a task.
func (l *Log) timesOf(i int32) *times {
	if int(i) >= len(l.times) {
		l.times = column.Extend(l.times, len(l.Order))
	}
	return &l.times[i]
}

// Start notes that a task has been given a worker, for a new attempt or to go on with one.
func (l *Log) Start(i int32, resumed bool) {
	if t := l.timesOf(i); !resumed {
		if t.attempts++; t.attempts == 1 {
			t.start = l.Clock
		}
	}
	if d := l.details.At(i); d != nil {
		if d.Waiting, d.Retrying = "", false; d.intervals != nil {
			d.intervals = append(d.intervals, interval{l.Clock, l.Clock})
		}
	}
}

// Stop notes the time at which an attempt lets go of its worker.
func (l *Log) Stop(i int32) {
	if !l.Sched.Attempting(i) {
		return
	}
	l.timesOf(i).end = l.Clock
	if d := l.details.At(i); d != nil && d.intervals != nil {
		d.intervals[len(d.intervals)-1].end = l.Clock
	}
}

// SinceStart returns how long ago a task first had a worker.
func (l *Log) SinceStart(i int32) time.Duration { return l.Clock - l.timesOf(i).start }

// Pause notes that a task is giving its worker back, and will want one again.
// It reports whether the reason is new.
func (l *Log) Pause(i int32, why string) (changed bool) {
	l.Stop(i)
	d, t := l.Detail(i), l.times.At(i)
	if d.intervals == nil && t.attempts > 0 {
		d.intervals = []interval{{t.start, t.end}}
	}
	changed, d.Waiting = d.Waiting != why, why
	return changed
}
