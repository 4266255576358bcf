package flow

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/junban/junban"
)

// madeKeys names what a job makes in the journal of outputs. A file goes by its path, so that renaming a job cannot
// pass off its old outputs as new. A Go task's outputs follow its fields, so they go by its ID: the same job makes
// others on another day.
func (g *Graph) madeKeys(n *Node, inner junban.Task) []string {
	if inner != nil {
		id, _ := junban.ID(inner) // a task that has none fails when its job runs
		return []string{"task " + digestOf(n.Name, id)}
	}
	var keys []string
	for _, output := range n.Job.Outputs {
		path := filepath.Clean(output)
		if !filepath.IsAbs(path) {
			path = filepath.Join(g.relativeDir(n), path) // the project may be moved
		}
		keys = append(keys, "output "+strconv.QuoteToGraphic(filepath.ToSlash(path)))
	}
	return keys
}

// checkOutputs finds the conflicts that the text shows, to report them by line. The engine finds those through links.
func (ld *loading) checkOutputs() {
	type entry struct {
		prefix string // the path and a separator, so that what lies inside it sorts right after it
		typed  string
		owner  *Node // nil for the flow's own files
	}
	const separator = string(filepath.Separator)
	var entries []entry
	for _, n := range ld.graph.Nodes {
		for _, output := range n.Job.Outputs {
			entries = append(entries, entry{pathFrom(n.Dir, output) + separator, output, n})
		}
	}
	for _, file := range append(slices.Clip(ld.graph.Files), ld.graph.state.Path()) {
		entries = append(entries, entry{prefix: file + separator})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.prefix, b.prefix) })
	var outer entry
	for _, e := range entries {
		switch {
		case outer.owner == nil || !strings.HasPrefix(e.prefix, outer.prefix):
			outer = e
		case e.owner == nil:
			ld.add(outer.owner.at.at("outputs"), "an output holds the flow itself, and a job's outputs are cleared before it runs")
		case e.prefix == outer.prefix:
			ld.add(e.owner.at.at("outputs"), "job %q makes %s too", outer.owner.Name, e.typed)
		default:
			ld.add(e.owner.at.at("outputs"), "%s lies inside an output of job %q", e.typed, outer.owner.Name)
		}
	}
}
