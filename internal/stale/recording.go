package stale

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
	"github.com/junban/junban/internal/record"
)

// A Recording follows one attempt, from what its inputs are before it to the records of its outputs.
type Recording struct {
	// OtherFields says that the outputs which it replaces were made for other field values.
	OtherFields bool

	mu       sync.Mutex // a task may call Need from many goroutines
	judge    *judge
	draft    *draft          // nil if no output can have a record
	replaced map[string]bool // the generations of the records that it found
	// unstable says that the last attempt saw an input change too. The task is then taken to touch
	// its files itself, or it would be out of date for ever, and only their content counts.
	unstable bool
	probed   []probed
	compared []*comparedInput
	revised  sync.Map // those with a revision, by name; a target may call Read while mu is held
	needed   map[*input]bool

	drafts      map[string]*drafted // by name, once one has been asked for
	draftsFresh bool
}

// probed is an input as it was before the task could read it.
type probed struct {
	*input
	output.Probe
}

// watched is an input that is too large to look at after each of its tasks.
type watched struct {
	*input
	edit uint64
	task int32
}

// Record starts the Recording of an attempt that is about to begin.
func (d *Decider) Record(ctx context.Context, n *graph.Nodes, i int32) (*Recording, error) {
	if !d.anyFollowed.Load() {
		return new(Recording), nil
	}
	j := d.newJudge(ctx, n, i)
	r := &Recording{judge: j}
	now, err := j.ownInputs()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(r.probe(now.required), r.probe(now.passed)); err != nil {
		return nil, err
	}
	if j.store != nil {
		if r.draft, err = j.draft(); err != nil {
			return nil, err
		} else if err := r.readPrevious(); err != nil {
			return nil, err
		}
		if err := cmp.Or(r.noteCompared(now.required, r.draft.Inputs), r.noteCompared(now.passed, r.draft.Passed)); err != nil {
			return nil, err
		}
		if r.draft.Generation = newGeneration(); !r.unstable {
			r.watch(now.required)
		}
	}
	return r, r.markDirty()
}

func (r *Recording) probe(inputs []*input) error {
	for _, in := range inputs {
		if local := in.firstLocal(); local != nil && (local.owner == nil || !local.owner.unmade.Load()) {
			g := probed{local, local.output.Probe(r.judge.ctx)}
			if r.probed = append(r.probed, g); g.Unfinished {
				return redoneError(local)
			}
		}
	}
	return nil
}

func redoneError(in *input) error {
	return fmt.Errorf("its input %s is being redone by another run, or has just been replaced; run again", in.name)
}

func (r *Recording) watch(inputs []*input) {
	for _, in := range inputs {
		if in.members != nil && !in.fixed || in.kind == record.Dir && !in.traits.Has(record.Made) {
			_, look, _ := r.judge.digestSince(in, nil, 0) // the draft has just read it
			r.judge.mu.Lock()
			r.judge.watched = append(r.judge.watched, watched{in, look.Edit, r.judge.node})
			r.judge.mu.Unlock()
		}
	}
}

func (r *Recording) readPrevious() error {
	j := r.judge
	if err := refresh(j.n, j.node); err != nil {
		return err
	}
	for _, o := range j.n.Outputs(j.node) {
		encoded, err := load(j.ctx, o, &j.record)
		if err != nil {
			return err
		} else if encoded != "" {
			_, differs := differingField(j.record.Fields, j.fields)
			r.OtherFields = r.OtherFields || differs
			r.draft.keepLeaders(&j.record)
			set(&r.replaced, j.record.Generation, true)
			r.unstable = r.unstable || j.record.Is(record.Unstable)
		}
	}
	return nil
}

// markDirty records as out of date what a kill from here on would leave looking
// current: dependents with no record, and the task itself if no claim covers it.
func (r *Recording) markDirty() error {
	j := r.judge
	var writes []write
	if j.anyUnrecorded.Load() && j.replaces(j.n, j.node) && !j.n.Is(j.node, graph.Marker) {
		n := j.World.Nodes()
		for _, dependent := range j.takeUnrecorded(n, j.node) {
			dirty := draft{record.Record{Flags: record.Dirty, Replaced: j.n.Name(j.node)}}
			for _, w := range dirty.writes(n, dependent, nil) {
				w.Guarded = true
				writes = append(writes, w)
			}
		}
	}
	if err := save(j.ctx, writes, !j.NoSync); err != nil && !output.IsReadOnly(err) {
		return err
	}
	if r.draft == nil || slices.ContainsFunc(j.n.Outputs(j.node), coveredByClaim) {
		return nil
	}
	return save(j.ctx, (&draft{record.Record{Flags: record.Dirty}}).writes(j.n, j.node, nil), !j.NoSync && r.replaced != nil)
}

func coveredByClaim(o output.Output) bool {
	place := o.Place()
	return o.Claimable() && (place.Kind != record.Named || place.OwnRecord)
}

func (d *Decider) takeUnrecorded(n *graph.Nodes, i int32) (tasks []int32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.unrecorded[i]) == 0 {
		return nil
	}
	seen := map[int32]bool{}
	for pending := []int32{i}; len(pending) > 0; pending = pending[1:] {
		for _, dependent := range d.unrecorded[pending[0]] {
			if seen[dependent] {
				continue
			}
			if seen[dependent] = true; d.passesOn(n, dependent) {
				pending = append(pending, dependent)
			} else {
				tasks = append(tasks, dependent)
			}
		}
	}
	return tasks
}

// Needed adds to the inputs. If the task carries on after Need has failed, what
// it ran on cannot be compared, and it is out of date next time.
func (r *Recording) Needed(tasks []int32, failure error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.draftsFresh = false; r.draft == nil {
		return nil
	} else if failure != nil {
		r.draft.Flags |= record.Dirty
		return nil
	}
	j := r.judge
	n, u := j.World.Nodes(), j.upstream(tasks)
	j.before.ran, j.before.sideEffect = max(j.before.ran, u.ran), max(j.before.sideEffect, u.sideEffect)
	c := j.inputsOf(n, tasks)
	inputs := slices.DeleteFunc(slices.Concat(c.required, c.passed, c.behind), func(in *input) bool {
		again := r.needed[in]
		set(&r.needed, in, true)
		return again
	})
	err := r.probe(inputs)
	if err == nil {
		var entries []record.Input
		if entries, err = j.entries(inputs); err == nil {
			err = r.noteCompared(inputs, entries)
		}
		r.draft.Needed = append(r.draft.Needed, entries...)
	}
	for at := 0; at < len(tasks) && err == nil; at++ {
		if !n.Is(tasks[at], graph.HasOutputs) {
			var entry record.Input
			entry, err = j.taskEntry(n, tasks[at])
			r.draft.Needed = append(r.draft.Needed, entry)
		}
	}
	if err != nil {
		r.draft.Flags |= record.Dirty
	}
	return err
}

// Check is called when the task has returned. It fails if another run has redone
// an input meanwhile, since the task may have read half of one. A file that someone
// has edited makes the task out of date, even if it has since been changed back.
func (r *Recording) Check(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, before := range r.probed {
		switch now := before.output.Probe(ctx); {
		case now.Unfinished || before.traits.Has(record.Made) && !now.Absent && !before.Absent && now.Inode != before.Inode:
			return redoneError(before.input)
		case before.kind == record.File && !now.Absent && now.Edit != before.Edit && r.draft != nil && !r.unstable:
			r.draft.Flags |= record.Dirty | record.Unstable
		}
	}
	if r.draft != nil && r.comparedChanged(ctx) {
		r.draft.Flags |= record.Dirty | record.Unstable
	}
	return r.checkDraftsLocked(ctx)
}

// Writes reports whether Save has anything to write.
func (r *Recording) Writes() bool { return r != nil && r.draft != nil }

// Complete reads the outputs, and so has the records that say this attempt made them. They are saved under ctx.
func (r *Recording) Complete(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.draft == nil {
		return nil
	}
	j := r.judge
	j.ctx = ctx
	outputs := j.n.Outputs(j.node)
	made := make([]record.Record, len(outputs))
	err := j.each(len(outputs), func(at int) (err error) {
		o := outputs[at]
		store, _ := o.Records()
		digest, look, err := o.Digest(ctx, output.Reading{Cache: store, Made: true, Disposable: r.draft.Is(record.Disposable)})
		if err != nil {
			return fmt.Errorf("reading %s: %w", o, err)
		}
		made[at] = record.Record{Digest: digest, Stamp: look.Stamp, Flags: directoryFlags(ctx, o)}
		return nil
	})
	if err != nil {
		return err
	}
	j.writes = r.guardDrafts(r.draft.writes(j.n, j.node, func(at int, r *record.Record) {
		r.Digest, r.Stamp, r.Flags = made[at].Digest, made[at].Stamp, r.Flags|made[at].Flags
	}))
	return nil
}

// Save saves what Complete has left.
func (r *Recording) Save() error {
	if !r.Writes() {
		return nil
	}
	return save(r.judge.ctx, r.judge.writes, !r.judge.NoSync)
}

// SaveAll is Save for each, with one durable write to each store. Any may be nil.
func SaveAll(recordings []*Recording) []error {
	var writes []write
	indexOf := map[int32]int{}
	for at, r := range recordings {
		if r.Writes() {
			writes, indexOf[r.judge.node] = append(writes, r.judge.writes...), at
		}
	}
	groups, errs := byStore(writes), make([]error, len(recordings))
	for at, err := range parallel.Try(context.Background(), len(groups), func(at int) error {
		return save(recordings[indexOf[groups[at][0].task]].judge.ctx, groups[at], true)
	}) {
		for _, w := range groups[at] {
			errs[indexOf[w.task]] = cmp.Or(errs[indexOf[w.task]], err)
		}
	}
	return errs
}

func directoryFlags(ctx context.Context, o output.Output) (flags record.Flags) {
	if o.Place().Kind != record.Dir {
		return 0
	}
	look, _ := o.Look(ctx, output.Reading{})
	if look.NoFile {
		flags |= record.MayBeEmpty
	}
	if look.OwnLink {
		flags |= record.OwnLink
	}
	return flags
}

// Agrees reports whether the record that a worker elsewhere has left, if it has
// left one, is of the same inputs and fields as this one. If not, the worker did
// the task for another run, or saw other files.
func (r *Recording) Agrees() (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	j := r.judge
	if r.draft == nil {
		return true, nil
	} else if err := refresh(j.n, j.node); err != nil {
		return false, err
	}
	for _, o := range j.n.Outputs(j.node) {
		theirs := &j.record
		if encoded, err := load(j.ctx, o, theirs); err != nil {
			return false, err
		} else if encoded == "" || r.replaced[theirs.Generation] || theirs.Generation == "" || theirs.Is(record.Secondary) {
			continue
		}
		if _, differs := differingField(theirs.Fields, j.fields); differs || theirs.Is(record.Dirty) {
			return false, nil
		}
		j.store, _ = o.Records()
		now, err := j.ownInputs()
		if err != nil {
			return false, err
		}
		for at, e := range theirs.Inputs {
			if e.Digest == record.Absent && o.Place().OwnRecord { // the worker shares the store, but not this disk
				theirs.Inputs[at].Digest = record.Digest{}
			}
		}
		cause, err := j.compareInputs(theirs, slices.DeleteFunc(theirs.Inputs, isVersion), now.required, true)
		if r.draft.Needed == nil { // this run has joined an attempt that another was serving
			r.draft.Needed = absolute(theirs.Needed, j.store.Home())
		}
		return cause.Kind == Current, err
	}
	return true, nil
}

func isVersion(e record.Input) bool { return e.Kind == record.Version }

// Close makes out of date each task that ran while an External directory, or one
// of many Externals, was edited. Its record would not show an edit that has been undone.
func (d *Decider) Close(ctx context.Context) error {
	var writes []write
	j, since := judge{Decider: d, ctx: context.WithoutCancel(ctx)}, d.clock.Add(1)
	j.before.sideEffect = since
	tasks := j.tasksWithChangedMembers()
	for _, w := range d.watched {
		w.mu.Lock()
		err := j.lookLocked(w.input, since)
		if err == nil && !w.look.Absent && w.look.Edit != w.edit {
			tasks = append(tasks, w.task)
		}
		w.mu.Unlock()
	}
	for _, task := range tasks {
		for _, o := range d.World.Nodes().Outputs(task) {
			if encoded, err := load(j.ctx, o, &j.record); encoded != "" && err == nil {
				store, key := o.Records()
				j.record.Flags |= record.Dirty | record.Unstable
				writes = append(writes, write{task, store, output.Change{Key: key, Record: j.record.Encode(), Guarded: true, Was: encoded}})
			}
		}
	}
	return save(j.ctx, writes, !d.NoSync)
}
