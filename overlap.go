package junban

import (
	"fmt"

	"github.com/junban/junban/internal/claim"
	"github.com/junban/junban/internal/places"
)

// theStore stands in the register of places for the Fingerprints directory.
const theStore = -1

// register refuses an output that overlaps another task's.
func (g *graph) register(i int32, output Target) error {
	var conflict *places.Conflict
	if l, ok := output.(local); ok {
		place := l.place()
		if err := place.vet(); err != nil {
			return g.invalid(i, err)
		}
		dir, name := claim.Split(place.path)
		conflict = g.places.AddLocal(i, dir, name)
	} else {
		conflict = g.places.AddNamed(i, output.String())
	}
	if conflict == nil {
		return nil
	} else if conflict.Other == theStore {
		return fmt.Errorf("%w: %s makes %s, which holds the Fingerprints directory; keep that outside every output", ErrOutputConflict, g.id(i), output)
	}
	return fmt.Errorf("%w: %s makes %s, which %s an output of %s; give each task a place of its own, "+
		"with every field that tells them apart in its name", ErrOutputConflict, g.id(i), output, conflict.Relation, g.id(conflict.Other))
}

// linkInputs makes each new External require the tasks that make it after all,
// so that nothing reads it while they run.
func (g *graph) linkInputs(first int32) {
	var makers map[int32][]int32
	for i := first; int(i) < len(g.traits); i++ {
		if !g.is(i, isInput) {
			continue
		}
		for _, input := range g.outputsOf(i) {
			if maker, ok := g.makerOf(input); ok {
				if makers == nil {
					makers = map[int32][]int32{}
				}
				makers[i] = append(makers[i], maker)
			}
		}
	}
	if makers == nil {
		return
	}
	start := g.edges.Start(first)
	var targets []int32
	for i, from := first, start; i < g.edges.Len(); i++ {
		targets = append(append(targets, g.edges.Targets[from:g.edges.Ends[i]]...), makers[i]...)
		from, g.edges.Ends[i] = g.edges.Ends[i], start+int32(len(targets))
	}
	g.edges.Targets = append(g.edges.Targets[:start], targets...)
}

func (g *graph) makerOf(input Target) (maker int32, ok bool) {
	if l, isLocal := input.(local); isLocal {
		maker, ok = g.places.LocalMaker(claim.Split(l.place().path))
	} else {
		maker, ok = g.places.NamedMaker(input.String())
	}
	return maker, ok && maker != theStore
}
