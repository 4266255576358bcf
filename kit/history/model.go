package history

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/echo"
)

// A model is a run as its events have told it, and what of that is not yet written. Changes to one task between two
// writes cost one row. It does no I/O and has no lock.
type model struct {
	describe func(junban.Task, *entry) // fills in what the engine does not know; may be nil
	shorten  func(string) string       // makes the paths in a message relative
	past     *durations
	isPlan   bool

	numbers  map[string]int // a task's Index by ID. A log line may come before its task's event, so both assign them
	byEvent  []*entry       // by Event.Index
	entries  []*entry       // requirements first
	groups   map[string]*group
	tally    tally // of the tasks as they were last taken, so that counts agree with rows; so is a group's
	dirty    []*entry
	backlog  []*entry // dirty too, and taken first
	attempts []taskAttempt
	failed   map[string]string // the names of the tasks that have, by ID
	allowed  int               // of the failures in tally
	parents  map[string]bool   // the names of the jobs that have parts
}

type entry struct {
	Task
	requires []int // by Event.Index
	group    *group
	attempt  Attempt // the latest
	expected time.Duration
	counted  junban.State // in the tallies, if inRun
	dirty    bool

	isJob, isGoJob bool
	named          *entry // a Go job's task
	inRun          bool   // it is in the run's tally, and its group's
	countedAllowed bool
}

type group struct {
	tally      tally
	requires   map[string]bool
	busy       time.Duration
	start, end time.Time
	dirty      bool
}

func newModel(past *durations, describe func(junban.Task, *entry), dirs ...string) model {
	return model{past: past, describe: describe, shorten: echo.Within(dirs...), numbers: map[string]int{}, groups: map[string]*group{},
		failed: map[string]string{}, parents: map[string]bool{}}
}

func (m *model) number(id string) int {
	n, ok := m.numbers[id]
	if !ok {
		n = len(m.numbers)
		m.numbers[id] = n
	}
	return n
}

func (m *model) apply(e *junban.Event) {
	switch e.Kind {
	case junban.TaskAdded:
		t := m.add(e)
		t.requires = e.Requires
		m.require(t, e.Requires)
		m.change(t, e)
	case junban.TaskNeeded:
		t := m.byEvent[e.Index]
		m.require(t, e.Requires)
		m.fileUnder(t, e.Requires)
		if t.isGoJob && len(e.Requires) == 1 {
			t.named = m.byEvent[e.Requires[0]]
			t.named.Named = true
			m.touch(t.named)
		}
	case junban.TaskChanged:
		m.change(m.byEvent[e.Index], e)
	}
}

func (m *model) add(e *junban.Event) *entry {
	t := &entry{Task: Task{Index: m.number(e.ID), Name: e.ID, Type: e.Type}}
	if m.describe != nil {
		m.describe(e.Task, t)
	}
	if t.Parent != "" {
		m.parents[t.Parent] = true
	}
	t.expected = m.past.expect(t.Name, t.Type)
	if t.group = m.groups[t.Type]; t.group == nil {
		t.group = &group{requires: map[string]bool{}}
		m.groups[t.Type] = t.group
	}
	if missing := e.Index + 1 - len(m.byEvent); missing > 0 {
		m.byEvent = append(m.byEvent, make([]*entry, missing)...)
	}
	m.byEvent[e.Index] = t
	m.entries = append(m.entries, t)
	return t
}

func (m *model) require(t *entry, indexes []int) {
	t.Requires = slices.Grow(t.Requires, len(indexes))
	for _, index := range indexes {
		required := m.byEvent[index]
		t.Requires = append(t.Requires, required.Index)
		if required.group != t.group {
			t.group.requires[required.Type] = true
		}
	}
	m.touch(t)
}

// fileUnder makes the Go tasks that a flow's job needs, and all that they require, parts of that job.
func (m *model) fileUnder(needer *entry, indexes []int) {
	parent := needer.Parent
	if needer.isJob {
		parent = needer.Name
	}
	for pending := slices.Clip(indexes); needer.Job != "" && len(pending) > 0; pending = pending[1:] {
		if t := m.byEvent[pending[0]]; t.Job == "" {
			t.Job, t.Parent, pending = needer.Job, parent, append(pending, t.requires...)
			m.touch(t)
		}
	}
}

func (m *model) change(t *entry, e *junban.Event) {
	g := t.group
	t.State, t.Reason, t.Error, t.Attempts, t.Start, t.End = e.State, e.Reason, "", e.Attempts, e.Start, e.End
	t.Cause, t.Note, t.Allowed = m.causeOf(&e.Result), e.Note, e.Allowed
	if e.State != junban.Blocked { // or its Reason names the task that has the error
		t.Error = errorText(e.Err)
	}
	if t.Cause.Kind == CauseWaiting && t.WaitStart.IsZero() {
		t.WaitStart = e.Time.UTC()
	}
	if !t.WaitStart.IsZero() && ended(t.State) && t.End.IsZero() { // its wait was given up
		t.End = e.Time.UTC()
	}
	if e.State == junban.Failed {
		m.failed[e.ID] = t.Name
	}
	switch {
	case t.isJob:
		t.Outputs = flow.OutputsOf(e.Task)
		t.Outputs = t.Outputs[:min(len(t.Outputs), maxOutputs)]
	case ended(t.State) && len(m.entries) <= MaxGraphTasks: // while it runs, it may be changing its own fields
		t.Outputs = outputsOf(e.Task)
	}
	t.shortenPaths(m.shorten)
	t.followNamed()
	if !t.Joins && !t.Start.IsZero() && (g.start.IsZero() || t.Start.Before(g.start)) {
		g.start = t.Start
	}
	if !t.Joins && !t.Named && ended(t.State) && !t.Start.IsZero() && !t.End.IsZero() {
		g.busy += t.End.Sub(t.Start)
		if t.End.After(g.end) {
			g.end = t.End
		}
	}
	m.followAttempt(t, e.Time)
	m.touch(t)
}

// followNamed makes a Go job tell of its task. The job itself always runs, if only to find that the task need not.
func (t *entry) followNamed() {
	named := t.named
	if named == nil || t.State != junban.Succeeded && t.State != junban.Failed {
		return
	}
	if t.Outputs == nil {
		t.Outputs = named.Outputs
	}
	switch named.State {
	case junban.Skipped:
		if t.State == junban.Succeeded {
			t.State, t.Attempts, t.Start, t.End = junban.Skipped, 0, time.Time{}, time.Time{}
			t.Cause, t.Reason = named.Cause, named.Reason
		}
	case junban.Succeeded, junban.Failed:
		if t.Cause.Kind == flow.CauseEveryRun || t.Cause.Kind == flow.CauseNotFinished {
			t.Cause, t.Reason = named.Cause, named.Reason
		}
	}
}

const maxOutputs = 20

func outputsOf(task junban.Task) (names []string) {
	defer func() { _ = recover() }() // the engine reports a panic in Output
	for _, output := range junban.Outputs(task.Output()) {
		if names = append(names, output.String()); len(names) == maxOutputs {
			break
		}
	}
	return names
}

// followAttempt notes when an attempt begins or ends. A task that is Pending with no error is only waiting, in Need.
func (m *model) followAttempt(t *entry, now time.Time) {
	a := &t.attempt
	switch {
	case t.Attempts > a.Number && t.State == junban.Running:
		*a = Attempt{Number: t.Attempts, State: junban.Running, Start: now}
	case a.State != junban.Running:
		return
	case t.State == junban.Pending && t.Error != "":
		a.State, a.End, a.Error = junban.Failed, now, t.Error
	case ended(t.State):
		a.State, a.End, a.Error = t.State, now, t.Error
	default:
		return
	}
	if a.Number > 1 || t.State == junban.Pending {
		m.attempts = append(m.attempts, taskAttempt{t.Index, *a})
	}
}

func (m *model) touch(t *entry) {
	t.group.dirty = true
	if !t.dirty {
		t.dirty = true
		m.dirty = append(m.dirty, t)
	}
}

// takeTasks returns tasks to write. It leaves some only once it has given too many for a Graph to list,
// so no Graph has a task without its requirements.
func (m *model) takeTasks() []Task {
	// In the order of their rows, or every batch would rewrite every page; and sorted once, not for each batch.
	if len(m.backlog) == 0 {
		m.backlog, m.dirty = m.dirty, nil
		slices.SortFunc(m.backlog, func(a, b *entry) int { return a.Index - b.Index })
	}
	tasks := make([]Task, 0, min(len(m.backlog), MaxGraphTasks+1))
	for counted := 0; len(m.backlog) > 0 && counted <= MaxGraphTasks; m.backlog = m.backlog[1:] {
		t := m.backlog[0]
		t.Requires = distinct(t.Requires)
		tasks, t.dirty = append(tasks, t.Task), false
		if m.count(t); t.inRun {
			counted++
		}
	}
	return tasks
}

func (m *model) hasUntaken() bool { return len(m.backlog)+len(m.dirty) > 0 }

// count leaves a job that stands for its parts, and the task that a job names, out of the tallies, or one failure would count twice.
func (m *model) count(t *entry) {
	if t.inRun {
		m.tally[t.counted]--
		t.group.tally[t.counted]--
	}
	if t.inRun = !t.Named && (!t.Joins || !m.parents[t.Name]); t.inRun {
		m.tally[t.State]++
		t.group.tally[t.State]++
	}
	if t.inRun && t.Allowed && !t.countedAllowed {
		m.allowed++
	}
	t.counted, t.countedAllowed, t.group.dirty = t.State, t.Allowed, true
}

// distinct sorts a copy, because an earlier batch may still hold the slice.
func distinct(indexes []int) []int {
	if len(indexes) < 2 {
		return indexes
	}
	indexes = slices.Clone(indexes)
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

func (m *model) takeGroups() (groups []Group) {
	for name, g := range m.groups {
		if g.dirty {
			g.dirty = false
			requires := slices.AppendSeq([]string{}, maps.Keys(g.requires))
			slices.Sort(requires)
			groups = append(groups, Group{Type: name, Counts: g.tally.counts(), Requires: requires,
				Seconds: g.busy.Seconds(), Start: g.start, End: g.end})
		}
	}
	return groups
}

func ended(s junban.State) bool { return s != junban.Pending && s != junban.Running }

func errorText(err error) string {
	const limit = 16 << 10
	if err == nil {
		return ""
	}
	text := err.Error()
	if panicked, ok := errors.AsType[*junban.PanicError](err); ok {
		text += "\n\n" + string(panicked.Stack)
	}
	if len(text) > limit {
		return prefix(text, limit) + "…"
	}
	return text
}
