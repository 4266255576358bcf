package stale

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/identity"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// A judge compares tasks whose outputs exist with their records, one after another.
type judge struct {
	*Decider
	ctx       context.Context
	n         *graph.Nodes
	beforeRun bool // tasks have not started, so what they needed cannot be waited for
	fresh     bool // look at each file again
	unbounded bool // walk directories again, past maxWalked

	// Of the task at hand.
	node    int32
	before  upstream
	store   output.Store
	updated bool // its record has been brought up to date in memory
	await   []int32
	bounded atomic.Bool // maxWalked has spared it a walk

	writes []write
	record record.Record
	fields []identity.Field
}

func (d *Decider) newJudge(ctx context.Context, n *graph.Nodes, i int32) *judge {
	j := &judge{Decider: d, ctx: ctx, n: n, fresh: true}
	j.start(i)
	return j
}

func (j *judge) start(i int32) {
	j.node, j.before, j.await, j.store = i, j.upstream(j.n.Edges.Of(i)), nil, nil
	if more := j.task(i).more; more != nil && more.fields != nil {
		j.fields = append(j.fields[:0], more.fields...)
	} else {
		j.fields = appendFields(j.fields[:0], j.n, i)
	}
	if recipe := j.n.Policy(i).Recipe; recipe != nil && recipe.LateFields != nil {
		j.fields = append(j.fields, recipe.LateFields()...)
	}
	for _, o := range j.n.Outputs(i) {
		if j.store, _ = o.Records(); j.store != nil {
			break
		}
	}
}

func (j *judge) judgeAndSave(i int32) (Cause, error) {
	if !j.Judged(j.n, i) {
		return Cause{Kind: Exists, Subject: j.name(j.upstream(j.n.Edges.Of(i)).rebuilt)}, nil
	}
	j.writes = nil
	cause, err := j.judge(i, true)
	if j.bounded.Swap(false) && err == nil && cause.Kind.Skips() {
		j.writes, j.unbounded = nil, true
		cause, err = j.judge(i, true)
	}
	if err == nil && cause.Kind.Skips() {
		if err = save(j.ctx, j.writes, false); output.IsReadOnly(err) {
			err = nil
		}
	}
	return cause, err
}

// name takes a task's number plus one, and returns "" for zero.
func (j *judge) name(task int32) string {
	if task == 0 {
		return ""
	}
	return j.World.Nodes().Name(task - 1)
}

// judge says whether a task is out of date, and adds to writes what a skip would
// record. Without inputs, the best that it can say is Unverified.
func (j *judge) judge(i int32, inputs bool) (cause Cause, err error) {
	j.start(i)
	var generation, secondary string
	judged, lacking := false, false
	for _, o := range j.n.Outputs(i) {
		store, key := o.Records()
		if store == nil {
			continue
		}
		encoded, err := load(j.ctx, o, &j.record)
		switch r := &j.record; {
		case err != nil:
			return cause, err
		case encoded == "":
			lacking = true
			continue
		case r.Is(record.Dirty):
			return dirtyCause(r), nil
		case judged && r.Generation == generation && r.Is(record.Disposable) == j.n.Policy(i).Disposable:
			continue
		}
		j.store, j.updated = store, false
		if j.record.Is(record.Secondary) {
			if !judged || j.record.Generation != generation {
				secondary = j.record.Generation
			}
		} else if cause, err = j.compare(&j.record, inputs); err != nil || cause.Kind != Current {
			return cause, err
		} else if judged, generation = true, j.record.Generation; secondary == generation {
			secondary = ""
		}
		if j.setDisposable(&j.record); j.updated && !j.DryRun {
			j.writes = append(j.writes, write{i, store, output.Change{Key: key, Record: j.record.Encode(), Guarded: true, Was: encoded}})
		}
	}
	switch {
	case secondary != "":
		return Cause{Kind: RecordIncomplete, Subject: "its list of outputs changed"}, nil
	case !judged:
		return j.judgeUnrecorded(inputs)
	case lacking:
		err = j.recordFound(generation, nil)
	}
	return cause, err
}

func load(ctx context.Context, o output.Output, r *record.Record) (encoded string, err error) {
	store, key := o.Records()
	if store == nil {
		return "", nil
	}
	if encoded, err = store.Load(ctx, key); encoded != "" && err == nil {
		if err = r.Decode(encoded); err != nil {
			err = fmt.Errorf("reading the record of %s: %w", o, err)
		}
	}
	return encoded, err
}

func anyRecord(ctx context.Context, n *graph.Nodes, i int32) bool {
	return slices.ContainsFunc(n.Outputs(i), func(o output.Output) bool {
		store, key := o.Records()
		if store == nil {
			return false
		}
		encoded, _ := store.Load(ctx, key)
		return encoded != ""
	})
}

func dirtyCause(r *record.Record) Cause {
	if r.Replaced != "" {
		return Cause{Kind: InputReplaced, Subject: r.Replaced}
	} else if r.Is(record.Unstable) {
		return Cause{Kind: RecordIncomplete, Subject: "an input was edited while it last ran"}
	}
	return Cause{Kind: RecordIncomplete, Subject: "its last run did not finish, or carried on after a task that it needed had failed"}
}

func (j *judge) setDisposable(r *record.Record) {
	if r.Is(record.Disposable) != j.n.Policy(j.node).Disposable {
		r.Flags, j.updated = r.Flags^record.Disposable, true
	}
}

func (j *judge) judgeUnrecorded(inputs bool) (Cause, error) {
	if !inputs || j.beforeRun && j.Fingerprints != nil { // an input with no content must get its record first
		return Cause{Kind: Unverified}, nil
	}
	if cause, changed := j.leaderChange(nil); changed {
		return cause, nil
	}
	if old, cause, err := j.migrate(); err != nil || cause.Kind != NoOutputs {
		if cause.Kind == Current && err == nil {
			err = j.recordFound(old.Generation, old)
		}
		return cause, err
	}
	if j.before.replaced != 0 {
		return Cause{Kind: InputReplaced, Subject: j.name(j.before.replaced)}, nil
	}
	return Cause{Kind: Found}, j.recordFound(newGeneration(), nil)
}

// compare returns Current, or what differs.
func (j *judge) compare(r *record.Record, inputs bool) (Cause, error) {
	if version := j.n.Policy(j.node).Version; r.Version != version {
		return Cause{Kind: VersionChanged, Subject: fmt.Sprintf("from %q to %q", r.Version, version)}, nil
	}
	if name, differs := differingField(r.Fields, j.fields); differs {
		return Cause{Kind: FieldChanged, Subject: name}, nil
	} else if cause, changed := j.leaderChange(r.Fields); changed {
		return cause, nil
	}
	for at, f := range j.fields {
		if indexOf(r.Fields, f.Name, at) < 0 {
			r.Fields, j.updated = append(r.Fields, f), true
		}
	}
	if !inputs {
		return Cause{Kind: Unverified}, nil
	} else if cause, unknown := j.mayChange(j.before.rebuilt); unknown {
		return cause, nil
	}
	migrated := r.Is(record.Migrated)
	if j.beforeRun && !migrated && j.n.Policy(j.node).Recipe == nil && j.sameStamps(r) {
		return current, nil
	}
	now, err := j.ownInputs()
	if err != nil && j.DryRun && j.before.ran != 0 { // a requirement may make what it reads
		return Cause{Kind: InputMayChange, Subject: "files"}, nil
	} else if err != nil {
		return Cause{}, err
	}
	cause, err := j.compareInputs(r, r.Inputs, now.required, migrated)
	if err == nil && cause.Kind == Current {
		if j.DryRun { // the requirements that would say what they need have not run
			cause, err = j.checkNeeded(r, r.Passed)
		} else {
			cause, err = j.compareInputs(r, r.Passed, now.passed, migrated)
		}
	}
	if err == nil && cause.Kind == Current {
		cause, err = j.checkNeeded(r, r.Needed)
	}
	if err == nil && cause.Kind == Current && migrated {
		err = j.complete(r)
	}
	if cause.Kind == Current {
		cause.Subject = j.name(j.before.rebuilt)
	}
	return cause, err
}

func differingField(recorded, now []identity.Field) (name string, differs bool) {
	for hint, f := range now {
		if at := indexOf(recorded, f.Name, hint); at >= 0 && recorded[at].Hash != f.Hash && !isLeaderField(f.Name) {
			return f.Name, true
		}
	}
	return "", false
}

func indexOf(fields []identity.Field, name string, hint int) int {
	if hint < len(fields) && fields[hint].Name == name {
		return hint
	}
	return slices.IndexFunc(fields, func(f identity.Field) bool { return f.Name == name })
}

// recordFound records as found those of a task's outputs that have no record.
func (j *judge) recordFound(generation string, migrated *record.Record) error {
	if j.DryRun {
		return nil
	}
	draft, err := j.draft()
	if err != nil {
		return err
	}
	if migrated != nil {
		draft.Needed = absolute(migrated.Needed, migrated.Home)
	}
	draft.Generation = generation
	for _, w := range draft.writes(j.n, j.node, j.addFoundContent) {
		if encoded, _ := w.store.Load(j.ctx, w.Key); encoded == "" {
			w.Guarded = true
			j.writes = column.Append(j.writes, w)
		}
	}
	return nil
}

// addFoundContent lets a disposable output that Junban did not make stand for its content once it is gone.
func (j *judge) addFoundContent(at int, r *record.Record) {
	if !r.Is(record.Disposable) {
		return
	}
	o := j.n.Outputs(j.node)[at]
	store, _ := o.Records()
	if digest, look, err := o.Digest(j.ctx, output.Reading{Cache: store, Made: true, Disposable: true}); err == nil && !look.Absent { // those that read it report an error
		r.Digest, r.Stamp, r.Flags = digest, look.Stamp, r.Flags|record.Found
	}
}
