package flow

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
)

// The first release kept a digest of each job's definition, and of all upstream: in a run's journal, and by output in the
// flow's file "outputs". A job whose digest differs is forced, as it was then. Any other has no record, so the engine takes
// it as it is and gives it one. An entry of "outputs" goes once its job has been through that.

type migration struct {
	outputs *flowstate.Journal
	keys    map[*step][]string // of the jobs that are in it
}

func (r *Run) migrate() (err error) {
	m := &r.migration
	if m.outputs, err = r.Graph.state.OldOutputs(); err != nil {
		return err
	}
	if m.outputs.Len() == 0 && !slices.ContainsFunc(r.steps, func(s *step) bool { return s.entry().Digest() != "" }) {
		return nil
	}
	m.keys = map[*step][]string{}
	for i, digest := range r.oldDigests() {
		s := r.stepOf(r.Graph.Nodes[i])
		entries := []flowstate.Entry{s.entry()}
		if s.entry().Digest() != "" {
			_ = r.state.Jobs.Set(s.Name, flowstate.Entry{Status: s.entry().Status})
		}
		for _, key := range s.oldKeys() {
			if e := m.outputs.Get(key); e.Status != "" {
				entries, m.keys[s] = append(entries, e), append(m.keys[s], key)
			}
		}
		for _, e := range entries {
			if e.Status == flowstate.Dirty {
				s.redo = forced
			} else if e.Digest() != "" && e.Digest() != digest && s.OnChange != "keep" {
				s.redo, s.forcedFor, s.editedOld = forced, "its definition or params, or those of a job upstream, have changed", true
			}
		}
	}
	return nil
}

// refuseOldEdits does for on_change what the engine cannot, having no record.
func (r *Run) refuseOldEdits() error {
	for _, s := range r.steps {
		if s.editedOld && s.forcedFor != "" && s.OnChange == "refuse" && len(s.resolved.Outputs) > 0 {
			return fmt.Errorf("job %q is %w: %s, and %s", s.Name, junban.ErrStale, s.forcedFor, s.waysOut())
		}
	}
	return nil
}

// finishMigration takes whether each job now has its record.
func (r *Run) finishMigration(recorded func(*step) bool) error {
	var done []string
	for s, keys := range r.migration.keys {
		if recorded(s) {
			done = append(done, keys...)
		}
	}
	return r.migration.outputs.Drop(done)
}

func (r *Run) oldDigests() []string {
	scopes := map[*include]string{r.Graph.top: digestOf(r.Graph.top.params(r.Params))}
	var scopeOf func(*include) string
	scopeOf = func(in *include) string {
		if scopes[in] == "" {
			scopes[in] = digestOf(scopeOf(in.parent), in.doc.Params, in.job.Job.Params)
		}
		return scopes[in]
	}
	digests := make([]string, len(r.Graph.Nodes))
	for i, n := range r.Graph.Nodes {
		upstream := make([]string, len(n.After))
		for at, parent := range n.After {
			upstream[at] = digests[parent.index]
		}
		slices.Sort(upstream)
		digests[i] = digestOf(n.Name, n.Command, n.Job.Task, n.Job.With, n.Job.Outputs, scopeOf(cmp.Or(n.own, n.within)), n.Job.Params,
			filepath.ToSlash(r.Graph.relativeDir(n.Dir)), upstream)
	}
	return digests
}

func (s *step) oldKeys() (keys []string) {
	if s.inner != nil {
		id, _ := junban.ID(s.resolved.Task) // a task that has none fails when its job runs
		return []string{"task " + digestOf(s.Name, id)}
	}
	for _, output := range s.resolved.Outputs {
		path := filepath.Clean(output.Text)
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.run.Graph.relativeDir(s.resolved.Dir), path)
		}
		keys = append(keys, "output "+strconv.QuoteToGraphic(filepath.ToSlash(path)))
	}
	return keys
}
