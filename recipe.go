package junban

import (
	"maps"
	"slices"

	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/identity"
)

// A Recipe is for a task that stands for work which is written as data, as a
// flow's job does. It says what the outputs are made from, where the task's fields
// and requirements cannot, and how to speak of that. Give it in the task's [Policy].
type Recipe struct {
	// Name takes the place of the task's ID in causes and reasons.
	Name string
	// Fields take the place of the task's own in its record. Only hashes are stored.
	Fields map[string]string
	// Reads, if set, lists the absolute paths of further inputs, files or directories.
	// It is asked again once the requirements have finished, so it may look for what
	// they made. It may be called from many goroutines, and its error is the task's.
	Reads func() ([]string, error)
	// Explain, if set, words a cause. For an empty answer the engine's words are used.
	Explain func(Cause) string
	// WaysOut takes the place of the advice that ends an [ErrStale].
	WaysOut string
}

func (r *Recipe) resolve() *graph.Recipe {
	if r == nil {
		return nil
	}
	resolved := &graph.Recipe{Name: r.Name, Reads: r.Reads, WaysOut: r.WaysOut, Fields: make([]identity.Field, 0, len(r.Fields))}
	for _, name := range slices.Sorted(maps.Keys(r.Fields)) {
		resolved.Fields = append(resolved.Fields, identity.TextField(name, r.Fields[name]))
	}
	if explain := r.Explain; explain != nil {
		resolved.Explain = func(kind uint8, subject string) string {
			return explain(Cause{Kind: CauseKind(kind), Subject: subject})
		}
	}
	return resolved
}
