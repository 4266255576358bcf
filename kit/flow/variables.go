package flow

import (
	"maps"
	"slices"
	"time"
)

// layers are sets of variables, each of which comes over those before it. They are merged only for a job that runs,
// so that a thousand params do not cost a thousand steps for each job that is checked or skipped.
type layers []map[string]string

func (l layers) lookup(name string) (string, bool) {
	for _, layer := range slices.Backward(l) {
		if value, ok := layer[name]; ok {
			return value, true
		}
	}
	return "", false
}

func (l layers) merged() map[string]string {
	all := map[string]string{}
	for _, layer := range l {
		maps.Copy(all, layer)
	}
	return all
}

// Params returns a job's variables. An included flow's params are defaults for what those who include it do not set,
// a job's own come over both, and overrides take the place of the outermost flow's.
func (n *Node) Params(overrides map[string]string) map[string]string {
	return n.layers(overrides).merged()
}

func (n *Node) layers(overrides map[string]string) layers {
	if n.own != nil {
		return n.own.layers(overrides)
	}
	return append(n.within.layers(overrides), n.Job.Params)
}

func (in *include) layers(overrides map[string]string) layers {
	var defaults, set layers
	for ; in.parent != nil; in = in.parent {
		defaults, set = append(defaults, in.doc.Params), append(set, in.job.Job.Params)
	}
	slices.Reverse(set)
	return slices.Concat(defaults, layers{in.doc.Params, overrides}, set)
}

// variables returns what a run tells every job.
func (info RunInfo) variables(g *Graph) map[string]string {
	scheduled := info.Scheduled.In(g.zone)
	return map[string]string{
		"JUNBAN_FLOW": g.Flow.Name, "JUNBAN_RUN": info.ID,
		"JUNBAN_SCHEDULED_TIME": scheduled.Format(time.RFC3339), "JUNBAN_DATE": scheduled.Format(time.DateOnly),
	}
}
