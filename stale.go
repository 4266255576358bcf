package junban

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/junban/junban/internal/fingerprint"
)

// fingerprints decides which completed tasks of a run are stale, and records
// what the others run on.
//
// A task's record is voided before it runs and saved before its outputs are
// published, so a kill at any point leaves it stale, never wrongly fresh.
type fingerprints struct {
	run   *run
	store *fingerprint.Store

	mu       sync.Mutex
	tasks    map[int32]*taskPrint
	recalled map[fingerprint.Input]string // why an input of an earlier run has changed, or ""
	byID     func() map[string]int32      // the tasks known at the start
}

// A taskPrint is what is known of one task in this run.
type taskPrint struct {
	summing sync.Mutex
	content []fingerprint.Input // what it is to the tasks that require it

	now     *fingerprint.Record // what it runs on; guarded by fingerprints.mu
	voided  bool
	changed string // for a task without outputs: how its inputs differ from last time
}

func newFingerprints(r *run) *fingerprints {
	f := &fingerprints{
		run: r, store: fingerprint.Open(r.Fingerprints, r.plan),
		tasks: map[int32]*taskPrint{}, recalled: map[fingerprint.Input]string{},
	}
	initial := r.graph.snapshot()
	f.byID = sync.OnceValue(func() map[string]int32 {
		index := make(map[string]int32, initial.edges.Len())
		for i := range initial.edges.Len() {
			index[initial.id(i)] = i
		}
		return index
	})
	return f
}

func (f *fingerprints) of(i int32) *taskPrint {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.tasks[i]
	if p == nil {
		p = new(taskPrint)
		f.tasks[i] = p
	}
	return p
}

// keys returns the names of a task's records. They go by its outputs, which are
// the state, so that renaming its type loses nothing. The first holds the record;
// the others are void, so that no change to the list makes it look unrecorded.
func (f *fingerprints) keys(n *nodes, i int32) (keys []string) {
	if n.is(i, isInput) {
		return []string{""}
	} else if !n.is(i, hasOutputs) {
		return []string{fingerprint.Key("task " + f.store.Locate(".") + " " + n.id(i))}
	}
	for _, output := range n.outputsOf(i) {
		name := output.String()
		if l, ok := output.(local); ok {
			name = f.store.Locate(l.place().path)
		}
		keys = append(keys, fingerprint.Key("output "+name))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// judge reports whether a task whose outputs exist is fresh, and notes why if it is not.
func (f *fingerprints) judge(a *attempt, n *nodes) (fresh bool, err error) {
	r, i := f.run, a.node
	why, err := f.whyStale(a, a, n, true)
	if err != nil {
		return false, err
	}
	if why == "" {
		// The record may be that of another process, which has yet to publish.
		if exist, err := stillFinished(a, n.outputsOf(i)); exist || err != nil {
			return exist, err
		}
		why = "another run is rebuilding it"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.findings.Set(i, finding{verdict: stale})
	r.detail(i).stale = why
	return false, nil
}

// whyStale returns "" for a fresh task. Only its first look may adopt outputs.
func (f *fingerprints) whyStale(ctx context.Context, a *attempt, n *nodes, firstLook bool) (string, error) {
	r, i, keys := f.run, a.node, f.keys(n, a.node)
	rebuilt := f.rebuiltInput(n, i)
	if rebuilt >= 0 && r.plan {
		return "its input " + n.id(rebuilt) + " would be rebuilt, and may change", nil
	}
	now, err := f.current(ctx, n, i)
	if err != nil {
		return "", err
	}
	last, err := f.store.Load(keys[0])
	if errors.Is(err, fs.ErrNotExist) && slices.ContainsFunc(keys[1:], f.store.Has) {
		return "its list of outputs changed", nil
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && rebuilt >= 0:
		return "it has no fingerprint, and its input " + n.id(rebuilt) + " was rebuilt", nil
	case errors.Is(err, fs.ErrNotExist) && firstLook:
		return "", storeError(cmp.Or(f.store.Adopt(keys[0], now), f.store.Void(keys[1:]...)))
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fingerprint.ErrDamaged):
		if rebuilt >= 0 {
			return "its input " + n.id(rebuilt) + " was rebuilt, and its fingerprint is incomplete", nil
		}
		return "its fingerprint is incomplete: its last run is unfinished, or the store is damaged", nil
	case err != nil:
		return "", err
	case last.Version != now.Version:
		return fmt.Sprintf("its Version changed from %q to %q", last.Version, now.Version), nil
	}
	if why := f.difference(last.Inputs, now.Inputs); why != "" {
		return why, nil
	}
	return f.recall(ctx, a, last.Needed), nil
}

// rebuiltInput returns an input of task i whose outputs are new in this run, or -1.
func (f *fingerprints) rebuiltInput(n *nodes, i int32) int32 {
	f.run.mu.Lock()
	defer f.run.mu.Unlock()
	return f.run.rebuiltInput(n, i) - 1
}

// difference names the first change between two sorted lists of inputs.
func (f *fingerprints) difference(last, now []fingerprint.Input) string {
	for at := 0; at < len(last) || at < len(now); at++ {
		switch {
		case at == len(now) || at < len(last) && last[at].Task < now[at].Task:
			return "its requirements changed: it no longer requires " + last[at].Task
		case at == len(last) || last[at].Task != now[at].Task:
			return "its requirements changed: it now requires " + now[at].Task
		case last[at] != now[at]:
			return f.change(now[at])
		}
	}
	return ""
}

func (f *fingerprints) change(in fingerprint.Input) string {
	if in.Kind != fingerprint.Group {
		return fmt.Sprintf("its input %s changed (from %s)", in.Place, in.Task)
	}
	if i, ok := f.byID()[in.Task]; ok && f.of(i).changed != "" {
		return f.of(i).changed
	}
	return "an input behind " + in.Task + " changed"
}

// current returns a record of what a task would run on now.
func (f *fingerprints) current(ctx context.Context, n *nodes, i int32) (*fingerprint.Record, error) {
	inputs, err := f.contents(ctx, n, n.edges.Of(i))
	return &fingerprint.Record{Version: f.run.policy(n, i).Version, Inputs: inputs}, err
}

// prepare notes a task's inputs before it runs, so that one which changes
// meanwhile makes it stale next time.
func (f *fingerprints) prepare(a *attempt, n *nodes) error {
	now, err := f.current(a, n, a.node)
	p := f.of(a.node)
	f.mu.Lock()
	defer f.mu.Unlock()
	p.now = now
	return err
}

// delegate is proceed for an Executor, whose worker may be remote and not call that.
func (f *fingerprints) delegate(a *attempt, n *nodes) (bool, error) {
	if !n.is(a.node, hasOutputs) {
		return true, nil
	}
	finished, _ := Targets(a.making.outputs).Exists(a) // the attempt will report an error
	return f.proceed(a, a, n, finished && !n.is(a.node, forced))
}

// proceed looks again under the claims, for another process may have rebuilt the task.
func (f *fingerprints) proceed(ctx context.Context, a *attempt, n *nodes, finished bool) (bool, error) {
	if finished {
		if why, err := f.whyStale(ctx, a, n, !f.run.redo(n, a.node)); why == "" || err != nil {
			return false, err
		}
	}
	return true, f.void(n, a.node)
}

// void makes a task stale until its record is saved. It does the same for
// completed dependents with no record, which a kill would leave to be adopted.
func (f *fingerprints) void(n *nodes, i int32) error {
	p := f.of(i)
	if p.voided || !n.is(i, hasOutputs) {
		return nil
	}
	for _, dependent := range f.run.completedDependents(i) {
		if key := f.keys(f.run.nodes.Load(), dependent)[0]; !f.store.Has(key) {
			if err := f.store.Void(key); err != nil {
				return storeError(err)
			}
		}
	}
	err := f.store.Void(f.keys(n, i)...)
	p.voided = err == nil
	return storeError(err)
}

// completedDependents lists the completed tasks that have task i as an input.
// Each task without outputs is looked through only once in a run.
func (r *run) completedDependents(i int32) (completed []int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for pending := slices.Collect(r.sched.Dependents(i)); len(pending) > 0; pending = pending[1:] {
		dependent := pending[0]
		isGroup := !r.nodes.Load().makes(dependent)
		if !isGroup && r.findings.At(dependent).verdict != complete || r.detail(dependent).warned {
			continue
		}
		if r.detail(dependent).warned = true; isGroup {
			pending = slices.AppendSeq(pending, r.sched.Dependents(dependent))
		} else {
			completed = append(completed, dependent)
		}
	}
	return completed
}

// noteNeeded adds to a task's inputs. If it carries on after Need has failed,
// what it ran on cannot be compared, and it is stale next time.
func (f *fingerprints) noteNeeded(ctx context.Context, a *attempt, tasks []int32, err error) error {
	var needed []fingerprint.Input
	if err == nil {
		needed, err = f.contents(ctx, f.run.nodes.Load(), tasks)
	}
	if err != nil {
		needed = []fingerprint.Input{{Kind: fingerprint.Other, Place: "a task that failed", Digest: rand.Text()}}
	}
	p := f.of(a.node)
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.now != nil { // nil in Ready
		p.now.Needed = append(p.now.Needed, needed...)
	}
	return err
}

// record saves what a task has run on.
func (f *fingerprints) record(a *attempt, n *nodes, skipped bool) error {
	p, key := f.of(a.node), f.keys(n, a.node)[0]
	f.mu.Lock()
	now := *p.now
	now.Needed = sortInputs(slices.Clone(now.Needed))
	p.now = &now
	f.mu.Unlock()
	switch {
	case !n.is(a.node, hasOutputs):
		if last := f.noteGroupChange(p, key, &now); last.Digest() == now.Digest() {
			return nil
		}
	case skipped: // another run has made it, and only that knows on what
		return nil
	default:
		now.Token = rand.Text()
	}
	return storeError(f.store.Save(key, &now))
}

// noteGroupChange returns the last record of a task without outputs, and keeps
// the words for how it differs, for the tasks downstream.
func (f *fingerprints) noteGroupChange(p *taskPrint, key string, now *fingerprint.Record) *fingerprint.Record {
	last, err := f.store.Load(key)
	if errors.Is(err, fs.ErrNotExist) {
		return new(fingerprint.Record)
	} else if err != nil {
		return &fingerprint.Record{Needed: []fingerprint.Input{{Digest: "damaged"}}}
	}
	p.changed = cmp.Or(f.difference(last.Inputs, now.Inputs), f.difference(last.Needed, now.Needed))
	return last
}

// pretend is prepare and record for a task without outputs in a plan, which
// cannot know what it would Need, and goes by what it needed last time.
func (f *fingerprints) pretend(a *attempt, n *nodes) error {
	if n.is(a.node, hasOutputs) || f.rebuiltInput(n, a.node) >= 0 {
		return nil
	}
	now, err := f.current(a, n, a.node)
	if err != nil {
		return err
	}
	p, key := f.of(a.node), f.keys(n, a.node)[0]
	if last, err := f.store.Load(key); err == nil {
		now.Needed = last.Needed
	}
	f.noteGroupChange(p, key, now)
	if why := f.recall(a, a, now.Needed); why != "" {
		now.Needed, p.changed = nil, why
	}
	p.now = now
	return nil
}

func storeError(err error) error {
	if err != nil {
		return fmt.Errorf("writing its fingerprint: %w", err)
	}
	return nil
}
