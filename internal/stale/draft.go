package stale

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// A draft is a record whose places are still absolute.
type draft struct{ record.Record }

// A set's members are listed in its first few records, and in more while the run
// has listed few in all. They name what changed, and let a parent check what it needed.
const (
	listedPerSet = 4
	listedPerRun = 16 << 10
	// Only its entry says what an input was once it has been archived.
	archivablePerRun = 1 << 20
)

// maxRepeated bounds the entries that a task's further outputs repeat from its first.
const maxRepeated = 256

func newGeneration() string { return string(binary.LittleEndian.AppendUint64(nil, rand.Uint64())) }

// draft describes the task at hand as it is now.
func (j *judge) draft() (d *draft, err error) {
	policy := j.n.Policy(j.node)
	d = &draft{record.Record{Version: policy.Version, Fields: j.fields}}
	if policy.Disposable {
		d.Flags = record.Disposable
	}
	now, err := j.ownInputs()
	if err != nil {
		return nil, err
	}
	if d.Inputs, err = j.entries(now.required); err == nil {
		d.Passed, err = j.entries(now.passed)
	}
	return d, err
}

func (j *judge) entries(inputs []*input) ([]record.Input, error) {
	if len(inputs) == 0 {
		return nil, nil
	}
	entries := make([]record.Input, len(inputs))
	return entries, j.each(len(inputs), func(at int) (err error) {
		if entries[at], err = j.entry(inputs[at], j.since(inputs[at])); err != nil || !j.mayList(inputs[at]) {
			return err
		}
		for pending := slices.Clip(inputs[at].members); len(pending) > 0; pending = pending[1:] {
			if j.mayList(pending[0]) {
				pending = append(pending, pending[0].members...)
			} else if member, err := j.entry(pending[0], 0); err != nil {
				return err
			} else {
				entries[at].Members = append(entries[at].Members, member)
			}
		}
		return nil
	})
}

func (j *judge) entry(in *input, since uint32) (record.Input, error) {
	digest, look, err := j.digestSince(in, nil, since)
	return record.Input{Kind: in.kind, Traits: in.traits, Place: in.place, Stamp: look.Stamp, Digest: digest}, err
}

func (j *judge) mayList(in *input) bool {
	if in.members == nil {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if in.listed++; in.listed <= listedPerSet {
		return true
	} else if total := j.listed + len(in.members); total > archivablePerRun || total > listedPerRun && !in.archivable {
		return false
	}
	j.listed += len(in.members)
	return true
}

// A write is a change to one task's record.
type write struct {
	task  int32
	store output.Store
	output.Change
}

// writes returns the record of each of a task's outputs. If own is set, it adds what is particular to one.
func (d *draft) writes(n *graph.Nodes, i int32, own func(at int, r *record.Record)) (writes []write) {
	outputs, size := n.Outputs(i), 0
	for _, list := range [][]record.Input{d.Inputs, d.Passed, d.Needed} {
		for _, e := range list {
			size += 1 + len(e.Members)
		}
	}
	firstLoad := slices.IndexFunc(outputs, isLoad) // it is judged even when the others are missing
	for at, o := range outputs {
		store, key := o.Records()
		if store == nil {
			continue
		}
		r := d.Record
		if writes != nil && at != firstLoad && size*(len(outputs)-1) > maxRepeated {
			r.Flags, r.Inputs, r.Passed, r.Needed = r.Flags|record.Secondary, nil, nil, nil
		} else if size > 0 {
			if r.Home = store.Home(); o.Place().OwnRecord {
				r.Name = o.String()
			}
			r.Inputs, r.Passed, r.Needed = relative(r.Inputs, r.Home), relative(r.Passed, r.Home), relative(r.Needed, r.Home)
		}
		if own != nil {
			own(at, &r)
		}
		// An output that is listed twice must not have its full record replaced.
		if writes == nil || writes[0].store != store || writes[0].Key != key {
			writes = append(writes, write{i, store, output.Change{Key: key, Record: r.Encode()}})
		}
	}
	return writes
}

func relative(entries []record.Input, home string) []record.Input {
	return respell(entries, func(e record.Input) string { return record.Relative(home, e.Place) })
}

func absolute(entries []record.Input, home string) []record.Input {
	return respell(entries, func(e record.Input) string { return record.Absolute(home, e.Place) })
}

func respell(entries []record.Input, place func(record.Input) string) []record.Input {
	entries = slices.Clone(entries)
	for at, e := range entries {
		if e.Kind.IsPath() {
			entries[at].Place, entries[at].Members = place(e), respell(e.Members, place)
		}
	}
	return entries
}

func byStore(writes []write) (groups [][]write) {
	if len(writes) == 1 {
		return [][]write{writes}
	}
	groupOf := map[output.Store]int{}
	for _, w := range writes {
		at, known := groupOf[w.store]
		if !known {
			at, groups = len(groups), append(groups, nil)
			groupOf[w.store] = at
		}
		groups[at] = column.Append(groups[at], w)
	}
	return groups
}

// save tries every store, and returns the first error that is not for one being read-only, if there is such.
func save(ctx context.Context, writes []write, durable bool) (err error) {
	for _, group := range byStore(writes) {
		changes := make([]output.Change, len(group))
		for at, w := range group {
			changes[at] = w.Change
		}
		if failed := group[0].store.Save(ctx, changes, durable); failed != nil && (err == nil || output.IsReadOnly(err)) {
			err = fmt.Errorf("saving a record: %w", failed)
		}
	}
	return err
}
