package junban

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/identity"
)

// The causes that errors.Is can tell apart.
var (
	ErrMissingOutput  = fault.ErrMissingOutput  // Run returned nil without making an output, or without Return
	ErrMissingInput   = fault.ErrMissingInput   // an External does not exist
	ErrOutputConflict = fault.ErrOutputConflict // two tasks make one place
	ErrInvalidTask    = fault.ErrInvalidTask    // a task has no sound identity, outputs or policy
	ErrStale          = fault.ErrStale          // a task is out of date, and its OnChange refuses to run it
)

// A TaskError is the failure of one task.
type TaskError struct {
	ID  string
	Err error
}

func (e *TaskError) Error() string { return fmt.Sprintf("%s: %v", e.ID, e.Err) }

// Unwrap returns the cause.
func (e *TaskError) Unwrap() error { return e.Err }

// A CycleError reports tasks that wait for one another.
type CycleError struct {
	Path []string // IDs, each requiring the next; the first again at the end
}

func (e *CycleError) Error() string {
	const shown = 4
	path := e.Path
	if hidden := len(path) - 2*shown; hidden > 1 {
		path = append(append(path[:shown:shown], fmt.Sprintf("(%d more)", hidden)), path[len(path)-shown:]...)
	}
	return "cycle: " + strings.Join(path, " -> ") + "; each requires the next, so remove one of these requirements"
}

// A PanicError is a panic in a method or callback that the engine called.
type PanicError struct {
	Value any
	Stack []byte

	where string
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic %s: %v", e.where, e.Value) }

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// catch, when deferred, turns a panic in the named method into *err.
func catch(method string, err *error) {
	if value := recover(); value != nil {
		*err = newPanicError(method, value)
	}
}

// skippedFrames are the functions that panic for a mistake of their caller's.
var skippedFrames = []string{"runtime.", "internal/", reflect.TypeFor[Base]().PkgPath() + ".OutputOf", reflect.TypeFor[Base]().PkgPath() + ".FileOf"}

func newPanicError(method string, value any) *PanicError {
	e := &PanicError{Value: value, Stack: debug.Stack(), where: "in " + method}
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs)])
	for panicked, more := false, true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if panicked && !slices.ContainsFunc(skippedFrames, func(prefix string) bool { return strings.HasPrefix(frame.Function, prefix) }) {
			e.where += fmt.Sprintf(" (%s:%d)", frame.File, frame.Line)
			break
		}
		panicked = panicked || frame.Function == "runtime.gopanic"
	}
	return e
}

// Permanent marks an error as one that a retry would not cure. It returns nil for nil.
func Permanent(err error) error { return fault.Permanent(err) }

// IsPermanent reports whether err, or an error that it wraps, came from [Permanent].
func IsPermanent(err error) bool { return fault.IsPermanent(err) }

// refusal gives a public type to what refuses a task or a graph.
func refusal(n *graph.Nodes, err error) error {
	if err == nil {
		return nil
	} else if cycle, ok := errors.AsType[*graph.CycleError](err); ok {
		return newCycleError(n, cycle.Path)
	} else if loop, ok := errors.AsType[*identity.LoopError](err); ok {
		err = &CycleError{Path: loop.Path}
	}
	return fmt.Errorf("%w: %w", ErrInvalidTask, err)
}

func newCycleError(n *graph.Nodes, path []int32) error {
	ids := make([]string, len(path))
	for at, i := range path {
		ids[at] = n.ID(i)
	}
	return &CycleError{ids}
}

// A needError is what Need returns when tasks have failed.
type needError struct {
	error
	depth int   // how many calls of Need it has come through
	first error // the failure that began it
}

// maxNeedDepth keeps the errors of a long chain of Need from each holding all those below.
const maxNeedDepth = 4

func newNeedError(failures []*TaskError) error {
	e := &needError{depth: 1, first: failures[0]}
	var errs []error
	for _, failure := range failures {
		below, nested := errors.AsType[*needError](failure)
		if nested && below.depth >= e.depth {
			e.depth, e.first = below.depth+1, below.first
		}
		if nested && below.depth >= maxNeedDepth {
			failure = &TaskError{failure.ID, fmt.Errorf("%d calls of Need further on: %w", below.depth, below.first)}
		}
		errs = append(errs, failure)
	}
	if e.error = fmt.Errorf("a task that it needs failed: %w", errs[0]); len(errs) > 1 {
		e.error = &fault.List{Headline: fault.Plural(len(errs), "task") + " that it needs failed:", Errs: errs}
	}
	return Permanent(e)
}

func (e *needError) Unwrap() error { return e.error }
