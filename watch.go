package junban

import (
	"fmt"
	"slices"

	"github.com/junban/junban/internal/claim"
)

// A watch notices when another run redoes a task's local inputs, after this run
// found them finished. The task may then have read an old or half-written one.
type watch struct {
	inputs []watched
	own    *claim.Set
}

type watched struct {
	path     string
	external bool // others may replace it as they like
	seen     claim.Sighting
}

// maxBehindGroups bounds the look behind requirements without outputs, which
// thousands of tasks may share.
const maxBehindGroups = 64

// start looks at one output of each requirement: a task redoes all or none.
func (w *watch) start(n *nodes, i int32, own *claim.Set) error {
	*w = watch{own: own}
	budget := maxBehindGroups
	for pending := slices.Clip(n.edges.Of(i)); len(pending) > 0; pending = pending[1:] {
		input := pending[0]
		if !n.is(input, hasOutputs) {
			behind := n.edges.Of(input)
			behind = behind[:min(len(behind), budget)]
			pending, budget = append(pending, behind...), budget-len(behind)
		} else if place, ok := firstLocal(n.outputs.At(input)); ok {
			seen := claim.Sight(place.path, own)
			if seen.Unfinished {
				return redoneError(place.path)
			}
			w.inputs = append(w.inputs, watched{place.path, n.is(input, isInput), seen})
		}
	}
	return nil
}

func (w *watch) check() error {
	for _, input := range w.inputs {
		if now := claim.Sight(input.path, w.own); now.Unfinished || !input.external && now.Replaced(input.seen) {
			return redoneError(input.path)
		}
	}
	return nil
}

func redoneError(path string) error {
	return fmt.Errorf("its input %s is being redone by another run, or has just been replaced; run again", path)
}

func firstLocal(t Target) (localPlace, bool) {
	switch t := t.(type) {
	case local:
		return t.place(), true
	case interface{ members() Targets }:
		for _, member := range t.members() {
			if place, ok := firstLocal(member); ok {
				return place, true
			}
		}
	}
	return localPlace{}, false
}
