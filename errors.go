package junban

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// The causes that errors.Is can tell apart.
var (
	ErrMissingOutput  = errors.New("missing output")  // Run returned nil without making an output
	ErrMissingInput   = errors.New("missing input")   // an External does not exist
	ErrOutputConflict = errors.New("output conflict") // two tasks make one place
	ErrInvalidTask    = errors.New("invalid task")    // a task has no sound identity, outputs or policy
)

var errGoexit = errors.New("runtime.Goexit was called, perhaps by t.FailNow; return an error instead")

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

func newPanicError(method string, value any) *PanicError {
	e := &PanicError{Value: value, Stack: debug.Stack(), where: "in " + method}
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs)])
	for panicked, more := false, true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if panicked && !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			e.where += fmt.Sprintf(" (%s:%d)", frame.File, frame.Line)
			break
		}
		panicked = panicked || frame.Function == "runtime.gopanic"
	}
	return e
}

// sound replaces an error whose methods panic, since the engine calls them under its lock.
func sound(err error) (result error) {
	defer func() {
		if recover() != nil {
			result = fmt.Errorf("it returned a broken error of type %T, perhaps a nil pointer; return a plain nil for success", err)
		}
	}()
	_, _, _ = err.Error(), IsPermanent(err), errors.Is(err, errGoexit)
	return err
}

// Permanent marks an error as one that a retry would not cure. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

// IsPermanent reports whether err, or an error that it wraps, came from [Permanent].
func IsPermanent(err error) bool {
	_, ok := errors.AsType[*permanentError](err)
	return ok
}

type permanentError struct{ error }

func (e *permanentError) Unwrap() error { return e.error }

// A listError reaches all of its errors, and prints only the first few.
type listError struct {
	headline string
	errs     []error
}

func (e *listError) Unwrap() []error { return e.errs }

func (e *listError) Error() string {
	const shown = 3
	var b strings.Builder
	b.WriteString(e.headline)
	for _, err := range e.errs[:min(shown, len(e.errs))] {
		b.WriteString("\n  " + indent(err.Error(), "    "))
	}
	if hidden := len(e.errs) - shown; hidden > 0 {
		fmt.Fprintf(&b, "\n  and %d more, which the report lists", hidden)
	}
	return b.String()
}

// indent also cuts the middle out of a very long text.
func indent(text, margin string) string {
	const longest = 4000
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest/2]+" ... "+text[len(text)-longest/2:], "")
	}
	return strings.ReplaceAll(text, "\n", "\n"+margin)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
