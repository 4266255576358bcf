package flow

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
)

// Documents returns the flow, and each that it includes, once.
func (g *Graph) Documents() []*Flow {
	seen := map[*Flow]bool{}
	for _, in := range g.includes {
		seen[in.doc.Flow] = true
	}
	return slices.Collect(maps.Keys(seen))
}

// DeclaredParams returns the names in the params of the flow and of those that it includes, in order.
func (g *Graph) DeclaredParams() (names []string) {
	for _, f := range g.Documents() {
		names = slices.AppendSeq(names, maps.Keys(f.Params))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var variableUse = regexp.MustCompile(`\$\{?[#!]?(\w+)`)

// UnusedParams returns the names in params that are not declared, and that no flow's text uses as a variable, in order.
func (g *Graph) UnusedParams(params map[string]string) []string {
	unused := maps.Clone(params)
	for _, name := range g.DeclaredParams() {
		delete(unused, name)
	}
	for _, f := range g.Documents() {
		if len(unused) == 0 {
			break
		}
		text, _ := json.Marshal(f) // it holds only what a parser gives
		for _, use := range variableUse.FindAllSubmatch(text, -1) {
			delete(unused, string(use[1]))
		}
	}
	return slices.Sorted(maps.Keys(unused))
}
