package graph

import (
	"strings"

	"github.com/junban/junban/internal/record"
)

// linkExternals makes each new External require the tasks that make it after
// all, so that nothing reads it while they run.
func (g *Graph) linkExternals(first int32) {
	var makers map[int32][]int32
	for i := first; int(i) < len(g.traits); i++ {
		if !g.Is(i, External) {
			continue
		}
		for _, input := range g.Outputs(i) {
			if maker, ok := g.Maker(input.Place()); ok {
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
	start := g.Edges.Start(first)
	var targets []int32
	for i, from := first, start; i < g.Edges.Len(); i++ {
		targets = append(append(targets, g.Edges.Targets[from:g.Edges.Ends[i]]...), makers[i]...)
		from, g.Edges.Ends[i] = g.Edges.Ends[i], start+int32(len(targets))
	}
	g.Edges.Targets = append(g.Edges.Targets[:start], targets...)
}

// findDerived looks downstream of each new External directory that has outputs in it.
func (g *Graph) findDerived(first int32) {
	var dependents *Edges
	for i := first; int(i) < len(g.traits); i++ {
		if !g.Is(i, External) {
			continue
		}
		for _, input := range g.Outputs(i) {
			if place := input.Place(); place.Kind == record.Dir && g.places.holdsOutputs(place) {
				if dependents == nil {
					dependents = new(g.Edges.Invert())
				}
				g.addDerived(i, strings.TrimSuffix(place.Path(), "/")+"/", dependents)
			}
		}
	}
}

func (g *Graph) addDerived(external int32, dir string, dependents *Edges) {
	derived := g.derived.At(external)
	seen := map[int32]bool{}
	for pending := []int32{external}; len(pending) > 0; pending = pending[1:] {
		for _, i := range dependents.Of(pending[0]) {
			if seen[i] {
				continue
			}
			seen[i], pending = true, append(pending, i)
			for _, o := range g.Outputs(i) {
				derived = Except(derived, dir, o.Place().Path())
			}
		}
	}
	g.derived.Set(external, derived)
}

// Except adds a path to those that are left out of a directory's content, if it lies there.
func Except(except map[string]bool, dir, path string) map[string]bool {
	if !strings.HasPrefix(path, dir) {
		return except
	} else if except == nil {
		except = map[string]bool{}
	}
	for except[path] = true; ; except[path] = false {
		path = path[:strings.LastIndexByte(path, '/')]
		if _, known := except[path]; known || len(path) < len(dir) {
			return except
		}
	}
}
