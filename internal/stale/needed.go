package stale

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// checkNeeded checks what a task asked of Need. Those tasks cannot be had without running
// it, so unless the graph has them anyway, this goes by their records: each must
// have run on inputs that are unchanged, and so on upstream.
func (j *judge) checkNeeded(r *record.Record, needed []record.Input) (Cause, error) {
	if len(needed) == 0 {
		return current, nil
	} else if j.beforeRun {
		return Cause{Kind: Unverified}, nil
	}
	var own []string
	for _, o := range j.n.Outputs(j.node) {
		own = append(own, o.Place().Path())
	}
	c := neededChecker{judge: j, open: map[string]bool{}}
	cause, updated, err := c.entries(needed, source{j.store.Home(), r.Home, own})
	if j.updated = j.updated || updated; cause.Kind == Current && j.await != nil {
		cause.Kind = Unverified
	}
	return cause, err
}

type neededChecker struct {
	*judge
	open    map[string]bool                    // the records that this call has read
	outputs map[int32]map[string]output.Output // of the graph's tasks that it has met, by place
}

// A source is the record that entries come from.
type source struct {
	home, oldHome string
	outputs       []string
}

// checkedInput is what came of checking one output's record.
type checkedInput struct {
	cause Cause
	at    uint32
}

func (c *neededChecker) entries(entries []record.Input, from source) (result Cause, updated bool, err error) {
	result = current
	for at := range entries {
		e := &entries[at]
		var cause Cause
		var more bool
		switch {
		case e.Members != nil:
			cause, more, err = c.entries(e.Members, from)
		case e.Kind == record.Version || e.Kind == record.Value: // the task that it belongs to is reported
			cause = current
		case e.Kind == record.Task:
			cause, err = c.checkOutputless(e)
		case e.Kind == record.Set:
			cause = Cause{Kind: Current, Unchecked: c.describe(e, "")}
		default:
			cause, more, err = c.entry(e, from)
		}
		if err != nil || cause.Kind != Current {
			return cause, false, err
		}
		result.Unchecked, updated = cmp.Or(result.Unchecked, cause.Unchecked), updated || more
	}
	return result, updated, nil
}

func (c *neededChecker) entry(e *record.Input, from source) (cause Cause, updated bool, err error) {
	place, where := c.locate(*e, from.home, from.oldHome), output.Place{Kind: record.Named, Name: e.Place}
	var in *input
	if e.Kind != record.Named {
		in = c.foundInput(e, place, from.outputs)
		where = in.output.Place()
	}
	cause = current
	if maker, inGraph := c.World.Maker(where); inGraph && maker != c.node {
		n, t := c.World.Nodes(), c.task(maker)
		if t.settled.Load() == 0 {
			c.await = append(c.await, maker)
			return current, false, nil
		} else if cause, unknown := c.mayChange(t.rebuilt.Load()); unknown {
			return cause, false, nil
		}
		if o := c.outputAt(n, maker, place); o != nil && e.Has(record.Made) {
			in = c.newInput(n, maker, o)
		}
	} else if in != nil {
		if cause, err = c.checkOutside(in); err != nil || cause.Kind != Current {
			return cause, false, err
		}
	}
	if in == nil {
		return Cause{Kind: Current, Unchecked: place}, false, nil
	}
	outcome, err := c.match(e, in)
	if outcome == different {
		return Cause{Kind: InputChanged, Subject: in.name}, false, err
	}
	return cause, outcome == refreshed, nil
}

func (c *neededChecker) outputAt(n *graph.Nodes, maker int32, place string) output.Output {
	if c.outputs[maker] == nil {
		set(&c.outputs, maker, map[string]output.Output{})
		for _, o := range n.Outputs(maker) {
			c.outputs[maker][o.Place().Path()] = o
		}
	}
	return c.outputs[maker][place]
}

// checkOutputless checks a needed task without outputs, which has no place to be found by, if the graph has its ID.
func (c *neededChecker) checkOutputless(e *record.Input) (Cause, error) {
	n, i, inGraph := c.taskNamed(e.Place)
	switch {
	case !inGraph:
		return Cause{Kind: Current, Unchecked: e.Place}, nil
	case c.task(i).settled.Load() == 0:
		c.await = append(c.await, i)
		return current, nil
	}
	if cause, unknown := c.mayChange(c.task(i).rebuilt.Load()); unknown {
		return cause, nil
	}
	now, err := c.taskEntry(n, i)
	if err == nil && e.Digest.Known() && (now.Digest != e.Digest || now.Stamp != e.Stamp && !c.DryRun) {
		return Cause{Kind: InputChanged, Subject: "behind " + e.Place}, nil
	}
	return current, err
}

func (d *Decider) taskNamed(id string) (n *graph.Nodes, i int32, ok bool) {
	n = d.World.Nodes()
	d.mu.Lock()
	defer d.mu.Unlock()
	for ; d.named < n.Len(); d.named++ {
		if !n.Is(d.named, graph.HasOutputs) {
			set(&d.byID, n.ID(d.named), d.named)
		}
	}
	i, ok = d.byID[id]
	return n, i, ok && i < n.Len()
}

func (j *judge) taskEntry(n *graph.Nodes, i int32) (record.Input, error) {
	var digests [2]record.Digest
	for at, inputs := range [][]*input{j.contentOf(n, i).required, j.contentOf(n, i).passed} {
		var err error
		if digests[at], _, err = j.digestOf(j.newSet(n, i, append([]*input{}, inputs...)), nil); err != nil {
			return record.Input{}, err
		}
	}
	return record.Input{Kind: record.Task, Place: n.ID(i), Digest: digests[0], Stamp: record.Stamp(binary.LittleEndian.Uint64(digests[1][:]))}, nil
}

// checkOutside checks a local input that no task of this graph makes.
func (c *neededChecker) checkOutside(in *input) (Cause, error) {
	if !in.traits.Has(record.Made) {
		return current, nil
	}
	c.mu.Lock()
	known, ok := c.checked[in.place]
	c.mu.Unlock()
	if ok && known.at >= c.before.ran {
		return known.cause, nil
	} else if c.open[in.place] {
		return current, nil
	}
	c.open[in.place] = true
	now, waiting := c.clock.Load(), len(c.await)
	cause, err := c.checkByRecord(in)
	if cause.Kind == Current {
		cause.Unchecked = in.name
	}
	if err == nil && waiting == 0 && len(c.await) == 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		set(&c.checked, in.place, checkedInput{cause, now})
	}
	return cause, err
}

func (c *neededChecker) checkByRecord(in *input) (Cause, error) {
	var r record.Record
	store, _ := in.output.Records()
	if err := store.Refresh(); err != nil {
		return Cause{}, err
	}
	encoded, err := load(c.ctx, in.output, &r)
	if err != nil {
		return Cause{}, err
	}
	changed, probe := Cause{Kind: InputChanged, Subject: in.name}, in.output.Probe(c.ctx)
	switch {
	case probe.Unfinished || probe.Absent && (encoded == "" || !in.traits.Has(record.MayVanish)):
		return changed, nil
	case !in.traits.Has(record.Tracked):
		return current, nil
	case encoded == "":
		return c.migrateInput(in)
	case r.Is(record.Dirty):
		return changed, nil
	}
	cause, _, err := c.entries(slices.Concat(r.Inputs, r.Passed, r.Needed), source{store.Home(), r.Home, []string{in.place}})
	return cause, err
}

// foundInput returns the input for a path in a record, less the outputs that were made from it.
func (c *neededChecker) foundInput(e *record.Input, place string, derived []string) *input {
	var except map[string]bool
	if e.Kind == record.Dir {
		for _, path := range derived {
			except = graph.Except(except, place+"/", path)
		}
	}
	c.mu.Lock()
	in := c.found[place]
	c.mu.Unlock()
	if in != nil && in.traits == e.Traits && in.kind == e.Kind && except == nil {
		return in
	}
	o := c.World.Find(e.Kind, place)
	if in = (&input{kind: e.Kind, traits: e.Traits, place: place, name: o.String(), output: o, except: except}); except == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		set(&c.found, place, in)
	}
	return in
}

// locate returns the absolute place of an entry. If its output has moved, the input
// is taken to have moved too, unless it is only where it was.
func (j *judge) locate(e record.Input, home, oldHome string) string {
	if !e.Kind.IsPath() {
		return e.Place
	}
	moved := record.Absolute(home, e.Place)
	if home == oldHome || e.Kind == record.Set || !j.World.Find(e.Kind, moved).Probe(j.ctx).Absent {
		return moved
	} else if stayed := record.Absolute(oldHome, e.Place); !j.World.Find(e.Kind, stayed).Probe(j.ctx).Absent {
		return stayed
	}
	return moved
}
