package junban

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/identity"
	"github.com/junban/junban/internal/report"
	"github.com/junban/junban/internal/stale"
)

// A State is where a task stands.
type State uint8

// The states. The last five are final.
const (
	Pending   State = iota // it waits, or in a plan would run
	Running                // it has a worker, or its outputs are being flushed
	Succeeded              // it ran, and made its outputs
	Skipped                // its outputs exist, and are not known to be out of date
	Failed                 // its last attempt failed
	Blocked                // it would have run, but a task upstream failed
	Canceled               // the run was canceled before it finished
)

func (s State) String() string {
	if int(s) < len(report.StateNames) {
		return report.StateNames[s]
	}
	return fmt.Sprintf("State(%d)", s)
}

// MarshalText returns the state's name.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a state's name.
func (s *State) UnmarshalText(text []byte) error {
	i := slices.Index(report.StateNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("%.100q is not a task state", text)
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
	// Cause is why it ran, would run or was skipped. For such a task, Reason starts with its wording.
	Cause Cause
	// Note is the end of Reason: what its Executor said, and which earlier outputs were kept.
	Note string
	// Allowed says that it is Failed and the run need not be, by its [Recipe] or that of its Group's leader.
	Allowed bool
}

func newResult(n *graph.Nodes, r report.Result) Result {
	return Result{
		Task: taskAt(n, r.Node), ID: r.ID, Type: r.Type, State: State(r.State), Reason: r.Reason, Note: r.Note, Err: r.Err,
		Allowed: r.Allowed, Attempts: r.Attempts, Start: r.Start, End: r.End, Cause: Cause{CauseKind(r.Cause.Kind), r.Cause.Subject, r.Cause.Unchecked},
	}
}

// A Cause is why a task had to run, or did not.
type Cause struct {
	Kind CauseKind
	// Subject names the output, input, field or task that the cause is about, if there is one.
	Subject string
	// Unchecked names an output that a skipped task asked of [Need], and whose task is
	// not in this run. Force, and a change to that task's Version, fields or
	// requirements, cannot be seen; to see them, list it in Requires.
	Unchecked string
}

// A CauseKind is a sort of Cause.
type CauseKind uint8

// The kinds of cause. Those from UpToDate on are why a task does not run.
const (
	NoOutputs        CauseKind = iota
	OutputMissing              // Subject is the output
	OutputUnfinished           // an earlier run began or forced Subject
	CheckFailed                // its outputs or inputs could not be checked
	Forced                     // Subject is the forced task upstream, unless it was selected itself
	InputChanged               // the content of Subject
	InputAdded                 // Subject is new among its inputs
	InputRemoved               // Subject is no longer among them
	InputReplaced              // it has no record, and the task Subject was rebuilt for a change or by force
	InputMayChange             // in a plan: the task Subject would run first
	VersionChanged             // Subject says from what to what
	FieldChanged               // Subject is the field
	RecordIncomplete           // Subject says how

	UpToDate      // Subject is a task upstream that was rebuilt to the same content, if any
	OutputFound   // its outputs had no record, and are taken as they are
	OutputExists  // no record decides, as under Keep; Subject is a task upstream that was rebuilt, if any
	Accepted      // by Workflow.Accept
	Disposed      // its outputs are disposable, and no task that has to run wants them
	MadeElsewhere // another run made its outputs
	Unverified    // its outputs exist, and a task upstream did not finish
	Excluded      // by its Recipe's Condition, which gives Subject
)

// IsChange reports whether the task's outputs were there, and out of date.
func (k CauseKind) IsChange() bool { return stale.Kind(k).IsChange() }

// String returns the name that the report's JSON has, such as "input-changed".
func (k CauseKind) String() string {
	if names := stale.KindNames(); int(k) < len(names) {
		return names[k]
	}
	return fmt.Sprintf("CauseKind(%d)", k)
}

// A Report says what became of each task of a run or plan. It is safe to use
// from many goroutines.
type Report struct {
	inner    report.Report
	table    *identity.Table // nil if the graph was refused
	pointers func() map[Task]int32
}

func newReport(inner report.Report, table *identity.Table) *Report {
	r := &Report{inner: inner, table: table}
	r.pointers = sync.OnceValue(r.indexPointers)
	return r
}

// Len returns the number of tasks.
func (r *Report) Len() int { return r.inner.Len() }

// Count returns the number of tasks in a state.
func (r *Report) Count(state State) int { return r.inner.Count(report.State(state)) }

// Result returns the result of a task, which is looked up by its identity.
func (r *Report) Result(t Task) (Result, bool) {
	if i, ok := r.find(t); ok {
		return r.result(i), true
	}
	return Result{}, false
}

func (r *Report) find(t Task) (int32, bool) {
	if r.table == nil || t == nil {
		return 0, false
	} else if isPointer(t) { // it may have changed its own fields in Run
		if i, ok := r.pointers()[t]; ok {
			return i, true
		}
	}
	return r.table.Find(t)
}

func isPointer(t Task) bool { return reflect.TypeOf(t).Kind() == reflect.Pointer }

func (r *Report) indexPointers() map[Task]int32 {
	index := map[Task]int32{}
	for i := range r.inner.Nodes.Len() {
		if t := taskAt(r.inner.Nodes, i); isPointer(t) {
			index[t] = i
		}
	}
	return index
}

// All yields every result, requirements first. The order is that of
// [DAG.Sorted], followed by the tasks that Need found.
func (r *Report) All() iter.Seq[Result] {
	return func(yield func(Result) bool) {
		for _, i := range r.inner.Tasks() {
			if !yield(r.result(i)) {
				return
			}
		}
	}
}

func (r *Report) result(i int32) Result { return newResult(r.inner.Nodes, r.inner.Result(i)) }

// CriticalPath returns the chain of tasks, each waiting for the one before,
// that held workers for longest. More workers cannot make the run shorter than it.
func (r *Report) CriticalPath() []Result {
	path, _ := r.inner.CriticalPath()
	results := make([]Result, len(path))
	for at, i := range path {
		results[at] = r.result(i)
	}
	return results
}

// String returns a short summary, however large the run: the failures, then counts
// by task type, skips that deserve a look, earlier outputs that were kept, and the critical path.
func (r *Report) String() string { return r.inner.String() }

// WriteJSON writes the report as one object:
//
//	{"version": 1, "seconds": 1.5, "counts": {"succeeded": 2}, "critical_path": [0, 1],
//	 "tasks": [{"id", "type", "state", "cause": {"kind", "subject", "unchecked"}, "reason",
//	            "error", "allowed", "attempts", "start", "end", "requires", "needed"}]}
//
// Tasks are in the order of All, and refer to one another by position.
func (r *Report) WriteJSON(w io.Writer) error { return r.inner.WriteJSON(w) }

// MarshalJSON is WriteJSON for encoding/json.
func (r *Report) MarshalJSON() ([]byte, error) {
	var b bytes.Buffer
	err := r.WriteJSON(&b)
	return b.Bytes(), err
}

// WriteTrace writes the run in the Chrome trace format, which Perfetto opens:
// a row for each worker, and a bar for each time that a task held one.
func (r *Report) WriteTrace(w io.Writer) error { return r.inner.WriteTrace(w) }
