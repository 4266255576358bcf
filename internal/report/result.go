package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/sched"
	"github.com/junban/junban/internal/stale"
)

// A State is numbered as in the root package, which documents it.
type State uint8

// The states.
const (
	Pending State = iota
	Running
	Succeeded
	Skipped
	Failed
	Blocked
	Canceled
)

// StateNames has the name of each state.
var StateNames = [...]string{"pending", "running", "succeeded", "skipped", "failed", "blocked", "canceled"}

// MarshalText returns the state's name.
func (s State) MarshalText() ([]byte, error) { return []byte(StateNames[s]), nil }

// ErrFailFast is the cause of a cancel by FailFast.
var ErrFailFast = errors.New("another task failed, and FailFast is set")

// A Result is what became of one task.
type Result struct {
	Node       int32
	ID, Type   string
	State      State
	Cause      stale.Cause
	Reason     string
	Note       string
	Err        error
	Allowed    bool
	Attempts   int
	Start, End time.Time
}

// A Snapshot is a copy of all that a Result is made from.
type Snapshot struct {
	state State
	times
	Status
	cause    stale.Cause
	upstream int32 // the failure that a Blocked task is behind
}

// State returns where a task stands, unless it is running.
func (l *Log) State(n *graph.Nodes, i int32) State {
	switch outcome := l.Sched.Outcome(i); {
	case outcome == sched.Unsettled || outcome == sched.Succeeded && l.Decider.DryRun:
		return Pending
	case outcome == sched.Skipped && l.allowed(i):
		return Failed
	case outcome == sched.Skipped && l.mayHaveRun(n, i):
		return Blocked
	default:
		return Succeeded + State(outcome-sched.Succeeded)
	}
}

func (l *Log) allowed(i int32) bool {
	d := l.details.At(i)
	return d != nil && d.Allowed
}

// mayHaveRun picks out a finished task whose record could not be checked, since an input could not be made.
func (l *Log) mayHaveRun(n *graph.Nodes, i int32) bool {
	upstream, failed := l.Sched.Cause(i)
	return failed && n.Makes(upstream) && l.Decider.Cause(n, i).Kind == stale.Unverified
}

// Snapshot is cheap enough to take under the run's lock; the words are found later.
func (l *Log) Snapshot(n *graph.Nodes, i int32, state State) Snapshot {
	s := Snapshot{state: state, times: l.times.At(i), cause: l.Decider.Cause(n, i)}
	if d := l.details.At(i); d != nil {
		s.Status = d.Status
	}
	if state == Blocked {
		s.upstream, _ = l.Sched.Cause(i)
		s.Err = l.details.At(s.upstream).Err
	}
	return s
}

// Result needs no lock.
func (l *Log) Result(n *graph.Nodes, i int32, id string, s *Snapshot) Result {
	result := Result{Node: i, ID: id, Type: n.Tasks.TypeName(i), State: s.state, Cause: s.cause}
	if n.Is(i, graph.External) && s.state == Skipped && s.cause.Kind != stale.Disposed {
		result.Cause = stale.Cause{Kind: stale.Exists}
	}
	switch s.state {
	case Failed:
		result.Err, result.Allowed = s.Err, s.Allowed
	case Pending:
		if s.Retrying {
			result.Err = s.Err
		}
	case Blocked:
		result.Err = l.WrapError(n, i, l.TaskError(n.ID(s.upstream), s.Err))
	case Canceled:
		canceled := l.WrapError(n, i, l.Ctx.Err())
		if result.Err = cmp.Or(s.Err, canceled); !errors.Is(result.Err, l.Ctx.Err()) {
			result.Err = fmt.Errorf("%w; then %w", s.Err, canceled)
		}
	}
	result.Note = s.Note
	for _, kept := range s.Kept[:min(len(s.Kept), shownKept)] {
		result.Note = fault.Sentence(result.Note, kept)
	}
	if hidden := len(s.Kept) - shownKept; hidden > 0 {
		result.Note += fmt.Sprintf("; and %d more likewise", hidden)
	}
	result.Reason = fault.Sentence(l.reason(n, i, s), result.Note)
	if l.didRun(s.attempts, s.state) {
		result.Attempts, result.Start = int(s.attempts), l.Began.Add(s.start)
		if s.state != Running {
			result.End = l.Began.Add(s.end)
		}
	}
	return result
}

func (l *Log) didRun(attempts int32, state State) bool {
	return attempts > 0 && !l.Decider.DryRun && state != Skipped
}

func (l *Log) reason(n *graph.Nodes, i int32, s *Snapshot) string {
	dryRun := l.Decider.DryRun
	switch {
	case s.state == Skipped && n.Is(i, graph.External) && s.cause.Kind == stale.Disposed:
		return "it is gone, and no task that has to run wants it"
	case s.state == Skipped && n.Is(i, graph.External):
		return "it exists"
	case s.state == Blocked:
		return n.Name(s.upstream) + " failed upstream"
	case s.state == Canceled && errors.Is(context.Cause(l.Ctx), ErrFailFast):
		return "the run was canceled: " + ErrFailFast.Error()
	case s.state == Canceled:
		return "the run was canceled"
	case s.state == Pending && s.Waiting != "" && !dryRun:
		return s.Waiting
	case s.state == Pending && dryRun && n.Is(i, graph.Sensor):
		return s.cause.Words(n.Policy(i).Recipe, dryRun) + "; it would wait until it is ready"
	}
	return s.cause.Words(n.Policy(i).Recipe, dryRun)
}
