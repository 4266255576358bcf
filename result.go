package junban

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/junban/junban/internal/sched"
)

// A State is where a task stands.
type State uint8

// The states. The last five are final.
const (
	Pending   State = iota // it waits, or in a plan would run
	Running                // it has a worker, or its outputs are being flushed
	Succeeded              // it ran, and made its outputs
	Skipped                // its outputs exist
	Failed                 // its last attempt failed
	Blocked                // it would have run, but a task upstream failed
	Canceled               // the run was canceled before it finished
)

var stateNames = [...]string{"pending", "running", "succeeded", "skipped", "failed", "blocked", "canceled"}

func (s State) String() string {
	if int(s) < len(stateNames) {
		return stateNames[s]
	}
	return fmt.Sprintf("State(%d)", s)
}

// MarshalText returns the state's name.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a state's name.
func (s *State) UnmarshalText(text []byte) error {
	i := slices.Index(stateNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a task state", text)
	}
	*s = State(i)
	return nil
}

// A Result is what became of one task.
type Result struct {
	Task   Task
	ID     string
	State  State
	Reason string // why it ran, would run or did not, in words
	// Err is the last attempt's error, or for a Blocked task the [*TaskError]
	// upstream. It is nil once the task has succeeded.
	Err      error
	Attempts int
	// Start is when its first attempt began and End when its last returned. They
	// are zero if it had none.
	Start, End time.Time
	Type       string // as [TypeName] gives it
}

// A standing is a copy of all that a task's Result is made from.
type standing struct {
	state State
	record
	finding
	story
	cause int32 // for a Blocked task
}

func (r *run) state(i int32) State {
	outcome := r.sched.Outcome(i)
	if outcome == sched.Unsettled || r.plan && outcome == sched.Succeeded {
		return Pending
	}
	return Succeeded + State(outcome-sched.Succeeded)
}

func (r *run) standing(i int32, state State) standing {
	s := standing{state: state, record: r.records[i], finding: r.findings.At(i)}
	if d := r.details.At(i); d != nil {
		s.story = d.story
	}
	if state == Blocked {
		s.cause, _ = r.sched.Cause(i)
		s.err = r.details.At(s.cause).err
	}
	return s
}

func (r *run) result(n *nodes, i int32, id string, s *standing) Result {
	result := Result{Task: n.task(i), ID: id, Type: n.tasks.TypeName(i), State: s.state}
	switch s.state {
	case Failed:
		result.Err = s.err
	case Pending:
		if s.retrying {
			result.Err = s.err
		}
	case Blocked:
		result.Err = n.fail(s.cause, s.err)
	case Canceled:
		if result.Err = cmp.Or(s.err, r.ctx.Err()); !errors.Is(result.Err, r.ctx.Err()) {
			result.Err = fmt.Errorf("%w; then %w", s.err, r.ctx.Err())
		}
	}
	result.Reason = r.reason(n, i, s)
	if s.attempts > 0 && !r.plan && s.state != Skipped {
		result.Attempts, result.Start = int(s.attempts), r.began.Add(s.start)
		if s.state != Running {
			result.End = r.began.Add(s.end)
		}
	}
	return result
}

func (r *run) reason(n *nodes, i int32, s *standing) string {
	var reason string
	switch s.state {
	case Skipped:
		reason = r.whySkipped(n, i, s)
	case Blocked:
		reason = n.id(s.cause) + " failed upstream"
	case Canceled:
		if reason = "the run was canceled"; errors.Is(context.Cause(r.ctx), errFailFast) {
			reason += ": " + errFailFast.Error()
		}
	case Pending:
		if reason = s.waiting; reason != "" && !r.plan {
			break
		}
		fallthrough
	default:
		if reason = whyDue(n, i, s); r.plan && s.state == Pending && n.is(i, hasSensor) {
			reason += "; it would wait until it is ready"
		}
	}
	return sentence(reason, s.note)
}

func (r *run) whySkipped(n *nodes, i int32, s *standing) string {
	switch {
	case n.is(i, isInput):
		return "it exists"
	case s.verdict != complete:
		return "another run made its outputs"
	case s.rebuilt == 0:
		return "its outputs exist"
	case r.prints != nil:
		return "its outputs exist, and its input " + n.id(s.rebuilt-1) + " was rebuilt to the same content"
	case r.plan:
		return "its outputs exist, though its input " + n.id(s.rebuilt-1) + " would be rebuilt"
	}
	return "its outputs exist, though its input " + n.id(s.rebuilt-1) + " was rebuilt in this run"
}

func whyDue(n *nodes, i int32, s *standing) string {
	switch s.verdict {
	case missing:
		return nameOf(outputAt(n.outputs.At(i), s.output)) + " is missing"
	case unfinished:
		return nameOf(outputAt(n.outputs.At(i), s.output)) + " is unfinished: an earlier run began or forced it"
	case uncheckable, complete:
		return "its outputs could not be checked"
	case stale:
		return s.stale
	case redone:
		if at := slices.IndexFunc(n.edges.Of(i), func(r int32) bool { return n.is(r, forced) }); !n.is(i, selected) {
			return "forced, being downstream of " + n.id(n.edges.Of(i)[at])
		}
		return "forced"
	}
	return "it has no outputs, so it runs every time"
}

func outputAt(t Target, at int32) Target {
	var few [4]Target
	return appendOutputs(few[:0], t)[at]
}
