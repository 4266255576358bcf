package flow

import (
	"path/filepath"
	"strconv"

	"github.com/junban/junban"
)

// madeKeys names what a job makes in the journal of outputs. A file goes by its path, so that renaming a job cannot
// pass off its old outputs as new. A Go task's outputs follow its fields, so they go by its ID: the same job makes
// others on another day.
func (g *Graph) madeKeys(n *Resolved, inner junban.Task) []string {
	if inner != nil {
		id, _ := junban.ID(inner) // a task that has none fails when its job runs
		return []string{"task " + digestOf(n.Name, id)}
	}
	var keys []string
	for _, output := range n.Outputs {
		path := filepath.Clean(output.Text)
		if !filepath.IsAbs(path) {
			path = filepath.Join(g.relativeDir(n.Node), path) // the project may be moved
		}
		keys = append(keys, "output "+strconv.QuoteToGraphic(filepath.ToSlash(path)))
	}
	return keys
}
