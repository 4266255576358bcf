// Package stale decides whether a task must run, and why. It alone reads claims
// and records for that, and it writes the records.
//
// Scan and Resolve decide, in bulk, all that can be decided before anything runs.
// Decide does the rest, each task once its requirements have finished. Confirm
// asks once more under the claims, and a Recording becomes the record of an attempt.
//
// Read in that order: scan.go, resolve.go, decide.go, recording.go. judge.go compares a
// task with its record for them, and the answer is a Cause. The rest:
//
//	inputs.go reads.go     what a task is made from
//	digest.go compare.go   whether each input is as its record has it
//	needed.go              the same for what it asked of Need, whose tasks may not be in the run
//	draft.go accept.go     new records
//	leader.go loads.go     tasks of a Group; outputs that their tasks finish, such as SQL loads
//	dry_run.go             what a plan adds
//	migrate.go             the first release's Fingerprints
package stale

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/fingerprint"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/identity"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// A Decider serves one run. It takes no memory for a graph without outputs.
type Decider struct {
	// DryRun saves no records, and takes the outputs of a task that would run to be unknown.
	DryRun        bool
	NoSync, Prune bool
	// Fingerprints is the run's directory of that name, or nil.
	Fingerprints *fingerprint.Store
	World        World

	tasks         atomic.Pointer[[]*task]
	clock         atomic.Uint32 // it goes up when a task settles, and so dates a look at the disk
	disposal      atomic.Bool   // some task may be dormant
	anyUnrecorded atomic.Bool
	anyFollowed   atomic.Bool // some output can have a record, or some task has a recipe: attempts need a Recording

	mu         sync.Mutex
	needed     map[int32][]int32   // what tasks without outputs asked of Need
	unrecorded map[int32][]int32   // a task's dependents that have outputs and no record, or that lead to such
	found      map[string]*input   // inputs that only records name
	read       map[placeKey]*input // those that recipes name
	byID       map[string]int32    // the tasks without outputs, by ID, up to the number named
	named      int32
	checked    map[string]checkedInput
	watched    []watched
	members    memberWatch
	listed     int // members of sets, written into records beyond the first few
}

// A World is the run around a Decider.
type World interface {
	// Nodes returns the graph as it is now.
	Nodes() *graph.Nodes
	// Maker returns the task that makes a place.
	Maker(output.Place) (int32, bool)
	// Find returns the local output at an absolute path.
	Find(kind record.Kind, path string) output.Output
}

// A task is what the Decider knows of one node. The plain fields belong to the
// job that has the node; others read only the atomic ones.
type task struct {
	more    *more
	stamp   record.Stamp // of its one output at the scan, if a dependent will ask
	scanned uint32

	kind        Kind // of its cause
	finished    bool // at the scan
	mustRun     bool // it has been decided that it runs
	root        bool
	invalidated bool // this run has made its outputs unfinished, for Force
	skipped     bool // Resolve has skipped it

	disposed atomic.Bool
	unmade   atomic.Bool // its dependents go on, though it may have left its outputs unfinished
	// Times on the Decider's clock. A look at the disk that is older than these may be out of date.
	settled    atomic.Uint32 // when it finished or was skipped
	ran        atomic.Uint32 // when the last task at or upstream of it ran
	sideEffect atomic.Uint32 // the same for tasks with no outputs, which may have written anywhere

	// Task numbers plus one, or zero for none: this task, or one that it stands for.
	rebuilt  atomic.Int32 // its outputs are new in this run
	replaced atomic.Int32 // they are new because of a change or of Force

	content atomic.Pointer[content]
}

// more is the rest of a task. Most that are up to date have none, which saves memory.
type more struct {
	subject, unchecked string
	fields             []identity.Field // as they were before anything ran
	err                error            // for Decide to report
	leader             *upstream        // what has happened before the leader that named it
}

func (t *task) extra() *more {
	if t.more == nil {
		t.more = new(more)
	}
	return t.more
}

func (t *task) cause() Cause {
	if t.more == nil {
		return Cause{Kind: t.kind}
	}
	return Cause{t.kind, t.more.subject, t.more.unchecked}
}

func (t *task) setCause(c Cause) {
	if t.kind = c.Kind; t.more != nil || c != (Cause{Kind: c.Kind}) {
		t.extra().subject, t.more.unchecked = c.Subject, c.Unchecked
	}
}

func (t *task) failed() bool { return t.more != nil && t.more.err != nil }

func (d *Decider) task(i int32) *task {
	if tasks := d.tasks.Load(); tasks != nil && int(i) < len(*tasks) {
		return (*tasks)[i]
	}
	return nil
}

// Add makes room for the tasks from first to end, in place of any that were
// rolled back. Calls must not overlap.
func (d *Decider) Add(n *graph.Nodes, first, end int32) {
	if !n.AnyOutputs() && d.tasks.Load() == nil && !anyConditional(n, first, end) {
		return
	}
	var tasks []*task
	if old := d.tasks.Load(); old != nil {
		tasks = (*old)[:min(int(first), len(*old))]
	}
	from := len(tasks)
	fresh := make([]task, int(end)-from)
	tasks = column.Extend(tasks, int(end))
	for i := range fresh {
		tasks[from+i] = &fresh[i]
	}
	d.tasks.Store(&tasks)
	for i := int32(from); i < end && !d.anyFollowed.Load(); i++ {
		if n.Policy(i).Recipe != nil || slices.ContainsFunc(n.Outputs(i), hasStore) {
			d.anyFollowed.Store(true)
		}
	}
}

func hasStore(o output.Output) bool {
	store, _ := o.Records()
	return store != nil
}

func anyConditional(n *graph.Nodes, first, end int32) bool {
	for i := first; i < end && n.AnyPolicies(); i++ {
		if n.Policy(i).Conditional() {
			return true
		}
	}
	return false
}

// AllRun reports whether every task simply runs: none has outputs, and this is no dry run.
func (d *Decider) AllRun() bool { return d.tasks.Load() == nil && !d.DryRun }

// Cause returns what has been decided of a task so far.
func (d *Decider) Cause(n *graph.Nodes, i int32) Cause {
	if t := d.task(i); t != nil && (t.kind != NoOutputs || !n.Is(i, graph.Forced)) {
		return t.cause()
	} else if n.Is(i, graph.Forced) {
		return forcedCause(n, i)
	}
	return Cause{}
}

func forcedCause(n *graph.Nodes, i int32) Cause {
	for _, requirement := range n.Edges.Of(i) {
		if n.Is(requirement, graph.Forced) && !n.Is(i, graph.Selected) {
			return Cause{Kind: Forced, Subject: n.Name(requirement)}
		}
	}
	return Cause{Kind: Forced}
}

// An upstream sums up what has happened before a task.
type upstream struct {
	ran, sideEffect   uint32
	rebuilt, replaced int32
}

func (d *Decider) upstream(requirements []int32) (u upstream) {
	for _, i := range requirements {
		t := d.task(i)
		u.ran, u.sideEffect = max(u.ran, t.ran.Load()), max(u.sideEffect, t.sideEffect.Load())
		u.rebuilt, u.replaced = max(u.rebuilt, t.rebuilt.Load()), max(u.replaced, t.replaced.Load())
	}
	return u
}

// Settled takes note that a task has run or been skipped, before its dependents start.
func (d *Decider) Settled(n *graph.Nodes, i int32, ran bool) {
	t := d.task(i)
	if t == nil {
		return
	}
	u, now := d.upstream(n.Edges.Of(i)), d.clock.Add(1)
	if n.StandsForInputs(i) {
		t.content.Store(nil) // Resolve may have taken it from a record that no longer holds
		needed := d.upstream(d.neededBy(i))
		u.rebuilt, u.replaced = max(u.rebuilt, needed.rebuilt), max(u.replaced, needed.replaced)
	}
	isNew := (ran || t.kind == MadeElsewhere) && !n.Is(i, graph.NoOp|graph.External)
	if isNew {
		if u.ran = now; n.StandsForInputs(i) {
			u.sideEffect = now
		}
	}
	if n.Makes(i) && !n.Is(i, graph.Marker) {
		if u.rebuilt, u.replaced = 0, 0; isNew {
			u.rebuilt = i + 1
		}
		if isNew && d.replaces(n, i) {
			u.replaced = i + 1
		}
	}
	if d.DryRun && isNew && n.Value(i) != nil { // what it would return is not known
		u.rebuilt = i + 1
	}
	if t.disposed.Load() && (ran || t.kind != Disposed) {
		t.disposed.Store(false)
	}
	t.ran.Store(u.ran)
	t.sideEffect.Store(u.sideEffect)
	t.rebuilt.Store(u.rebuilt)
	t.replaced.Store(u.replaced)
	t.settled.Store(now)
}

// replaces reports whether running a task makes dependents with no record out of
// date. Making a missing output again from the same inputs does not, except under Fingerprints.
func (d *Decider) replaces(n *graph.Nodes, i int32) bool {
	kind := d.Cause(n, i).Kind
	return kind == Forced || kind.IsChange() || d.Fingerprints != nil || d.upstream(n.Edges.Of(i)).replaced != 0
}

func (d *Decider) neededBy(i int32) []int32 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.needed[i]
}

// Needed takes note of what a task without content of its own has asked of Need.
func (d *Decider) Needed(n *graph.Nodes, i int32, tasks []int32) {
	if n.StandsForInputs(i) {
		d.mu.Lock()
		defer d.mu.Unlock()
		set(&d.needed, i, append(d.needed[i], tasks...))
	}
}

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// recorded reports whether any of a task's outputs can have a record.
func recorded(n *graph.Nodes, i int32) bool {
	return !n.Is(i, graph.External) && slices.ContainsFunc(n.Outputs(i), hasStore)
}

// Judged reports whether a task's record can make it run.
func (d *Decider) Judged(n *graph.Nodes, i int32) bool {
	return n.Policy(i).OnChange != graph.Keep && !d.Prune && recorded(n, i)
}
