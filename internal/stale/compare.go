package stale

import (
	"cmp"
	"slices"
	"strings"

	"github.com/junban/junban/internal/fingerprint"
	"github.com/junban/junban/internal/record"
)

var current = Cause{Kind: Current}

// sameStamps is the whole comparison for most tasks of most runs: each requirement
// has one file, and the scan found that where and as the record has it.
func (j *judge) sameStamps(r *record.Record) bool {
	requirements := j.n.Edges.Of(j.node)
	if len(r.Inputs) != len(requirements) || len(r.Passed)+len(r.Needed) > 0 {
		return false
	}
	for at, i := range requirements {
		e := &r.Inputs[at]
		if e.Stamp == 0 || e.Stamp != j.task(i).stamp || e.Traits != traitsOf(j.n, i) {
			return false
		}
		place := j.n.Outputs(i)[0].Place()
		if dir, named := strings.CutSuffix(e.Place, place.Name); !named || !record.Leads(j.store.Home(), dir, place.Dir) {
			return false
		}
	}
	return true
}

// compareInputs returns Current, or the first difference between a list in a record and what is there now.
func (j *judge) compareInputs(r *record.Record, old []record.Input, now []*input, migrated bool) (Cause, error) {
	if len(old) != len(now) {
		return j.compareByPlace(r, old, now, migrated)
	} else if len(old) == 0 {
		return current, nil
	}
	home := j.store.Home()
	for at, in := range now {
		if e := &old[at]; e.Kind != in.kind || !leads(e, home, in.place) && !leads(e, r.Home, in.place) {
			return j.compareByPlace(r, old, now, migrated)
		}
	}
	at, err := j.firstDifferent(old, now)
	switch {
	case err != nil || at < 0:
		return current, err
	case now[at].kind == record.Set || now[at].kind == record.Version || home != r.Home: // they may only be in another order
		return j.compareByPlace(r, old, now, migrated)
	}
	return Cause{Kind: InputChanged, Subject: now[at].name}, nil
}

func leads(e *record.Input, home, place string) bool {
	if e.Kind.IsPath() {
		return record.Leads(home, e.Place, place)
	}
	return e.Place == place
}

func (j *judge) firstDifferent(old []record.Input, now []*input) (int, error) {
	if len(now) == 1 {
		outcome, err := j.match(&old[0], now[0])
		j.updated = j.updated || outcome == refreshed
		return slices.Index([]matched{outcome}, different), err
	}
	outcomes := make([]matched, len(now))
	err := j.each(len(now), func(at int) (err error) {
		outcomes[at], err = j.match(&old[at], now[at])
		return err
	})
	j.updated = j.updated || slices.Contains(outcomes, refreshed)
	return slices.Index(outcomes, different), err
}

type matched uint8

const (
	same      matched = iota
	refreshed         // the same, and the entry now saves reading next time, or knows more
	different
)

// match takes an unknown digest, on either side, for no change.
func (j *judge) match(e *record.Input, in *input) (matched, error) {
	digest, look, err := j.digestOf(in, e)
	switch {
	case err != nil || digest.Known() && e.Digest.Known() && digest != e.Digest:
		return different, err
	case digest.Known() && (digest != e.Digest || look.Stamp != 0 && look.Stamp != e.Stamp):
		e.Digest, e.Stamp, e.Traits = digest, look.Stamp, in.traits
		return refreshed, nil
	case e.Traits != in.traits:
		e.Traits = in.traits
		return refreshed, nil
	}
	return same, nil
}

// An index holds a record's inputs, with sets taken apart where their members are listed.
type index struct {
	entries []*record.Input
	byPlace [2]map[placeKey][]int // from where the output is, and from where it was
	matched []bool
}

type placeKey struct {
	kind  record.Kind
	place string
}

func newIndex(old []record.Input, homes [2]string) *index {
	x := new(index)
	for at := range old {
		if old[at].Members == nil {
			x.entries = append(x.entries, &old[at])
		}
		for member := range old[at].Members {
			x.entries = append(x.entries, &old[at].Members[member])
		}
	}
	x.matched = make([]bool, len(x.entries))
	for which, home := range homes {
		if which == 1 && home == homes[0] {
			break
		}
		x.byPlace[which] = make(map[placeKey][]int, len(x.entries))
		for at, e := range x.entries {
			key := placeKey{e.Kind, e.Place}
			if e.Kind.IsPath() {
				key.place = record.Absolute(home, e.Place)
			}
			x.byPlace[which][key] = append(x.byPlace[which][key], at)
		}
	}
	return x
}

func (x *index) find(in *input) []int {
	if found := x.byPlace[0][placeKey{in.kind, in.place}]; found != nil {
		return found
	}
	return x.byPlace[1][placeKey{in.kind, in.place}]
}

func (j *judge) compareByPlace(r *record.Record, old []record.Input, now []*input, migrated bool) (Cause, error) {
	x := newIndex(old, [2]string{j.store.Home(), r.Home})
	opened, seen := "", map[*input]bool{}
	var renamed []*input
	for pending := slices.Clip(now); len(pending) > 0; pending = pending[1:] {
		in := pending[0]
		if seen[in] || migrated && in.kind == record.Version {
			continue
		}
		seen[in] = true
		candidates := x.find(in)
		if candidates == nil && in.kind == record.Named {
			candidates = x.byPlace[0][placeKey{in.kind, j.formerName(r, in.place)}]
		}
		found, err := j.matchAny(x, candidates, in)
		switch {
		case err != nil:
			return Cause{}, err
		case found:
		case in.kind == record.Value && candidates == nil:
			renamed = append(renamed, in)
		case in.members != nil:
			if pending = append(pending, in.members...); candidates != nil {
				opened = in.name // the record has only the sum of these
			}
		case candidates != nil || opened != "":
			return Cause{Kind: InputChanged, Subject: cmp.Or(opened, in.name)}, nil
		default:
			return Cause{Kind: InputAdded, Subject: in.name}, nil
		}
	}
	if in, err := j.matchRenamed(x, renamed); in != nil && opened != "" {
		return Cause{Kind: InputChanged, Subject: opened}, err
	} else if in != nil {
		return Cause{Kind: InputAdded, Subject: in.name}, err
	}
	if at := slices.Index(x.matched, false); at >= 0 {
		return Cause{Kind: InputRemoved, Subject: j.describe(x.entries[at], j.locate(*x.entries[at], j.store.Home(), r.Home))}, nil
	}
	return current, nil
}

// matchRenamed matches values whose tasks have other IDs now with the equal ones that
// are left in the record. It returns the first for which there is none.
func (j *judge) matchRenamed(x *index, values []*input) (*input, error) {
	left := map[record.Digest][]int{}
	for at := 0; at < len(x.entries) && values != nil; at++ {
		if e := x.entries[at]; e.Kind == record.Value && !x.matched[at] {
			left[e.Digest] = append(left[e.Digest], at)
		}
	}
	for _, in := range values {
		digest, err := in.fixedDigest()
		if err != nil || len(left[digest]) == 0 {
			return in, err
		}
		at := left[digest][0]
		left[digest], x.matched[at], x.entries[at].Place, j.updated = left[digest][1:], true, in.place, true
	}
	return nil, nil
}

// formerName returns what a record may call an input that is not local, and has been renamed since.
func (j *judge) formerName(r *record.Record, name string) string {
	if r.Is(record.Migrated) {
		return fingerprint.FormerName(name)
	}
	for at := 0; r.Name != "" && at < len(j.n.Outputs(j.node)); at++ {
		o := j.n.Outputs(j.node)[at]
		if store, _ := o.Records(); store == j.store {
			return record.Before(name, r.Name, o.String())
		}
	}
	return name
}

// matchAny matches each Version once, since they have no place to tell them apart.
func (j *judge) matchAny(x *index, candidates []int, in *input) (found bool, err error) {
	for _, at := range candidates {
		if in.kind == record.Version && (found || x.matched[at]) {
			continue
		}
		outcome, err := j.match(x.entries[at], in)
		if err != nil {
			return false, err
		} else if outcome != different {
			x.matched[at], found, j.updated = true, true, j.updated || outcome == refreshed
		}
	}
	return found, nil
}

// describe names an input that only a record has.
func (j *judge) describe(e *record.Input, place string) string {
	switch e.Kind {
	case record.Version:
		return "a task with a Version and no outputs"
	case record.Set:
		return "a group of inputs"
	case record.Named, record.Value:
		return place
	}
	return j.World.Find(e.Kind, place).String()
}
