package flow

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/internal/suggest"
)

const digestLength = 32

var dirty = flowstate.Entry{Status: flowstate.Dirty}

func (s *step) finished() flowstate.Entry {
	return flowstate.Entry{Status: flowstate.Finished, Record: s.digest}
}

// prepare reads the flow's state, and compares each job with it. It writes nothing.
func (g *Graph) prepare(options RunOptions) (r *Run, err error) {
	r = &Run{Graph: g, trust: options.Trust, byID: make(map[string]*step, len(g.Nodes))}
	if r.RunInfo, err = g.runFor(options); err != nil {
		return nil, err
	}
	if r.state, err = g.state.ReadRun(r.ID); err != nil {
		return nil, err
	}
	if r.resolution, err = g.Resolve(r.RunInfo); err != nil {
		return nil, err
	}
	scopes := map[*include]string{g.top: digestOf(g.top.params(r.Params))}
	for _, n := range g.Nodes {
		s := r.newStep(n, scopes)
		s.redo = s.redo || options.Force
		id, _ := junban.ID(s.task) // two strings are always a valid identity
		r.steps, r.byID[id] = append(r.steps, s), s
	}
	for _, path := range options.From {
		if err := r.redoFrom(path); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// redoFrom takes a job that includes a flow to mean all the jobs of that flow.
func (r *Run) redoFrom(path []string) error {
	found := false
	var names []string
	for _, s := range r.steps {
		if names = append(names, s.Name); len(path) > 0 && s.under(path) {
			s.redo, found = true, true
		}
	}
	if !found {
		return fmt.Errorf("the flow has no job %q%s", JobName(path), suggest.Hint(JobName(path), slices.Values(names)))
	}
	return nil
}

func (n *Node) under(path []string) bool {
	return len(n.Path) >= len(path) && slices.Equal(n.Path[:len(path)], path)
}

// newStep takes the digests of the params of each include, and adds to them.
func (r *Run) newStep(n *Node, scopes map[*include]string) *step {
	s := &step{Node: n, run: r, resolved: r.resolution.Job(n)}
	s.task = job{r.Graph.Flow.Name, n.Name, s}
	s.inner = s.resolved.Task
	s.makes = r.Graph.madeKeys(s.resolved, s.inner)
	upstream := make([]string, len(n.After))
	for i, parent := range n.After {
		upstream[i] = r.steps[parent.index].digest
	}
	slices.Sort(upstream)
	// Retries, timeouts, descriptions and positions change nothing that a job makes, so they are left out.
	s.digest = digestOf(n.Name, n.Command, n.Job.Task, n.Job.With, n.Job.Outputs, cmp.Or(n.own, n.within).digest(scopes), n.Job.Params,
		filepath.ToSlash(r.Graph.relativeDir(n)), upstream)

	compare := func(e flowstate.Entry) {
		s.edited, s.redo = s.edited || e.Done() && e.Record != s.digest, s.redo || e.Status == flowstate.Dirty
	}
	compare(r.state.Jobs.Get(n.Name))
	for _, key := range s.makes {
		compare(r.state.Outputs.Get(key))
	}
	// Outputs that exist may be what it left half done, or another run's.
	s.redo = s.redo || r.state.Jobs.Get(n.Name).Status == flowstate.Begun && s.declaresOutputs()
	s.redo = s.redo || s.edited
	return s
}

func (in *include) digest(known map[*include]string) string {
	if known[in] == "" {
		known[in] = digestOf(in.parent.digest(known), in.doc.Params, in.job.Job.Params)
	}
	return known[in]
}

func digestOf(parts ...any) string {
	text, _ := json.Marshal(parts) // they are all that a parser gives: text, numbers, lists and maps
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:digestLength/2])
}

// configure settles which jobs are due, and returns the workflow that runs them. It writes nothing.
func (r *Run) configure(w junban.Workflow) junban.Workflow {
	r.workflow = w
	outer := junban.Workflow{
		Concurrency: cmp.Or(w.Concurrency, r.Graph.Flow.Workers()), FailFast: w.FailFast, NoSync: w.NoSync, Logger: w.Logger,
		Observer: w.Observer, Defaults: w.Defaults, Estimate: w.Estimate, Resources: map[string]int{},
	}
	maps.Copy(outer.Resources, w.Resources)
	for _, s := range r.steps {
		s.redo = s.redo || w.Force != nil && w.Force(s.task) || slices.ContainsFunc(s.After, func(n *Node) bool { return r.steps[n.index].redo })
		if s.redo {
			_ = r.state.Jobs.Set(s.Name, dirty)
			outer.Force = func(t junban.Task) bool { return t.(job).step.redo }
		}
		s.done.Store(r.state.Jobs.Get(s.Name).Done())
		if s.Limit > 0 {
			outer.Resources[s.own.resource()] = s.Limit
		}
		for _, key := range s.makes {
			if s.redo { // a new run must redo it too
				_ = r.state.Outputs.Set(key, dirty)
			} else { // outputs with no record are taken as they are, whoever made them
				_ = r.state.Outputs.Set(key, s.finished())
			}
		}
	}
	return outer
}
