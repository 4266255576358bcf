package stale

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/identity"
	"github.com/junban/junban/internal/record"
)

// ownInputs returns what the task at hand is made from: its requirements, and what its recipe reads.
func (j *judge) ownInputs() (content, error) {
	c := j.inputsOf(j.n, j.n.Edges.Of(j.node))
	reads, err := j.reads(j.n, j.node)
	if reads != nil {
		c.required = slices.Concat(c.required, reads)
	}
	return c, err
}

func (j *judge) reads(n *graph.Nodes, i int32) (inputs []*input, err error) {
	recipe := n.Policy(i).Recipe
	if recipe == nil || recipe.Reads == nil {
		return nil, nil
	}
	paths, err := recipe.Reads()
	for _, path := range paths {
		kind := record.File
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			kind = record.Dir
		}
		o := j.World.Find(kind, filepath.ToSlash(path))
		in := &input{kind: kind, place: o.Place().Path(), name: o.String(), output: o, unowned: true}
		for _, own := range n.Outputs(i) {
			in.except = graph.Except(in.except, in.place+"/", own.Place().Path())
		}
		inputs = append(inputs, j.shared(in))
	}
	return inputs, err
}

// shared lets the tasks that read one path read it once.
func (d *Decider) shared(in *input) *input {
	if in.except != nil {
		return in
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	key := placeKey{in.kind, in.place}
	if d.read[key] == nil {
		set(&d.read, key, in)
	}
	return d.read[key]
}

func appendFields(fields []identity.Field, n *graph.Nodes, i int32) []identity.Field {
	if recipe := n.Policy(i).Recipe; recipe != nil {
		return append(fields, recipe.Fields...)
	}
	return n.Tasks.AppendFields(fields, i)
}
