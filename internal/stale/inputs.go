package stale

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
	"github.com/junban/junban/internal/value"
)

// maxFlat is how many inputs one requirement may stand for before they become one set.
const maxFlat = 16

// An input is one thing that tasks of this run depend on.
type input struct {
	kind   record.Kind
	traits record.Traits
	place  string // absolute
	name   string // for people
	owner  *task  // the task that it settles with; nil if only a record names it

	output     output.Output // nil for a set, or a digest that is fixed
	value      *value.Cell   // it gives the digest, if it is set
	except     map[string]bool
	members    []*input
	unowned    bool         // a recipe names it, and any task upstream may have written it
	fixed      bool         // it is a set with no output in it, so one look is enough
	archivable bool         // it is a set with a Disposable External in it
	anyStored  bool         // it is a set with a member that isStored
	walked     atomic.Int64 // how many entries all looks at it have taken in

	mu       sync.Mutex
	lookedAt uint32 // on the Decider's clock, plus one
	look     output.Look
	read     bool
	digest   record.Digest
	listed   int // in how many records a set's members are
}

// A content is what a task is to those that require it.
type content struct {
	required []*input
	passed   []*input // what it, having no content of its own, asked of Need
	behind   []*input // what the values among these were computed from, to check them by in a run that lacks their tasks
}

// inputsOf returns what settled tasks stand for.
func (j *judge) inputsOf(n *graph.Nodes, tasks []int32) (all content) {
	if len(tasks) == 1 {
		return *j.contentOf(n, tasks[0])
	}
	overlap := false
	for _, i := range tasks {
		c := j.contentOf(n, i)
		all.required, all.passed = append(all.required, c.required...), append(all.passed, c.passed...)
		all.behind = append(all.behind, c.behind...)
		overlap = overlap || n.StandsForInputs(i)
	}
	if overlap {
		all.required, all.passed, all.behind = distinct(all.required), distinct(all.passed), distinct(all.behind)
	}
	return all
}

func distinct(inputs []*input) []*input {
	if len(inputs) < 2 {
		return inputs
	}
	seen := make(map[*input]bool, len(inputs))
	return slices.DeleteFunc(inputs, func(in *input) bool {
		again := seen[in]
		seen[in] = true
		return again
	})
}

// contentOf works from the far end, so that a long chain of tasks without outputs takes no stack.
func (j *judge) contentOf(n *graph.Nodes, i int32) *content {
	if c := j.task(i).content.Load(); c != nil {
		return c
	} else if n.StandsForInputs(i) {
		n = j.World.Nodes() // it has what they needed
	}
	for pending := []int32{i}; len(pending) > 0; {
		at, waiting := pending[len(pending)-1], len(pending)
		t := j.task(at)
		if t.content.Load() == nil && n.StandsForInputs(at) {
			for _, before := range slices.Concat(n.Edges.Of(at), j.neededBy(at)) {
				if j.task(before).content.Load() == nil {
					pending = append(pending, before)
				}
			}
		}
		if len(pending) == waiting {
			if pending = pending[:waiting-1]; t.content.Load() == nil {
				t.content.CompareAndSwap(nil, j.newContent(n, at))
			}
		}
	}
	return j.task(i).content.Load()
}

func (j *judge) newContent(n *graph.Nodes, i int32) *content {
	c := new(content)
	if n.StandsForInputs(i) {
		required, needed := j.inputsOf(n, n.Edges.Of(i)), j.inputsOf(n, j.neededBy(i))
		reads, _ := j.reads(n, i) // an error is its own task's
		c.required = slices.Clip(append(slices.Clip(required.required), reads...))
		c.passed = distinct(slices.Concat(required.passed, needed.required, needed.passed, j.neededBefore(n, i)))
		if c.behind = distinct(slices.Concat(required.behind, needed.behind)); n.Is(i, graph.Marker) {
			c.passed = distinct(append(c.passed, needed.behind...)) // as its record has them
		}
		if cell := n.Value(i); cell != nil {
			c.behind = distinct(slices.Concat(c.behind, c.required, c.passed))
			c.required, c.passed = []*input{{kind: record.Value, place: n.ID(i), name: n.Name(i), value: cell}}, nil
		} else if version := n.Policy(i).Version; version != "" {
			name := "the Version of "
			if n.Policy(i).Recipe != nil {
				name = "the definition of "
			}
			c.required = append(c.required, &input{kind: record.Version, name: name + n.Name(i), digest: record.Sum(version)})
		}
	} else {
		for _, o := range n.Outputs(i) {
			c.required = append(c.required, j.newInput(n, i, o))
		}
	}
	c.required, c.passed, c.behind = j.collapse(n, i, c.required), j.collapse(n, i, c.passed), j.collapse(n, i, c.behind)
	return c
}

func (j *judge) newInput(n *graph.Nodes, i int32, o output.Output) *input {
	place := o.Place()
	in := &input{kind: place.Kind, place: place.Path(), name: o.String(), owner: j.task(i), output: o, except: n.Derived(i)}
	if place.ByName {
		in.kind, in.place = record.Named, in.name
	}
	in.traits = traitsOf(n, i)
	return in
}

func traitsOf(n *graph.Nodes, i int32) (traits record.Traits) {
	if n.Makes(i) {
		traits |= record.Made
	}
	if n.Policy(i).OnChange != graph.Keep && recorded(n, i) {
		traits |= record.Tracked
	}
	if n.Policy(i).Disposable {
		traits |= record.MayVanish
	}
	return traits
}

// neededBefore returns what a marker that was skipped asked of Need when it ran.
func (j *judge) neededBefore(n *graph.Nodes, i int32) (inputs []*input) {
	if !n.Is(i, graph.Marker) || j.neededBy(i) != nil {
		return nil
	}
	var r record.Record
	if encoded, err := load(j.ctx, n.Outputs(i)[0], &r); encoded == "" || err != nil {
		return nil
	}
	store, _ := n.Outputs(i)[0].Records()
	for _, e := range r.Needed {
		if e.Kind == record.Task {
			continue
		}
		place := j.locate(e, store.Home(), r.Home)
		inputs = append(inputs, &input{kind: e.Kind, traits: e.Traits, place: place, name: place, digest: e.Digest})
	}
	return inputs
}

func (j *judge) collapse(n *graph.Nodes, i int32, inputs []*input) []*input {
	if len(inputs) <= maxFlat {
		return inputs
	}
	return []*input{j.newSet(n, i, inputs)}
}

func (j *judge) newSet(n *graph.Nodes, i int32, inputs []*input) *input {
	all := &input{kind: record.Set, name: "behind " + n.Name(i), owner: j.task(i), members: inputs}
	if n.Policy(i).Recipe != nil {
		all.name = "something at or before " + n.Name(i)
	}
	all.fixed = !slices.ContainsFunc(inputs, func(in *input) bool { return in.output != nil || in.members != nil && !in.fixed })
	all.archivable = slices.ContainsFunc(inputs, func(in *input) bool {
		return in.archivable || in.traits.Has(record.MayVanish) && !in.traits.Has(record.Made)
	})
	all.anyStored = slices.ContainsFunc(inputs, func(in *input) bool { return in.anyStored || in.isStored() })
	first := true
	for _, in := range inputs {
		if in.kind.IsPath() && in.place != "" {
			if first {
				all.place, first = in.place[:strings.LastIndexByte(in.place, '/')+1], false
			}
			all.place = record.CommonDir(all.place, in.place)
		}
	}
	return all
}

// fixedDigest returns the digest of an input that is neither an output nor a set.
func (in *input) fixedDigest() (record.Digest, error) {
	if in.value == nil {
		return in.digest, nil
	}
	digest, err := in.value.Digest()
	if err != nil {
		err = fault.Permanent(fmt.Errorf("its outputs are made from the value of %s, and no change in that could be seen: %w", in.name, err))
	}
	return digest, err
}

// firstLocal returns the local output that tells whether another run is redoing an input, or nil.
func (in *input) firstLocal() *input {
	for in.members != nil && !in.fixed {
		in = in.members[0]
	}
	if in.output == nil || in.output.Place().Kind == record.Named {
		return nil
	}
	return in
}
