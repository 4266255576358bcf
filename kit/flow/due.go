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
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/suggest"
)

const digestLength = 32

// prepare reads the flow's state, and compares each job with it. It writes nothing.
func (g *Graph) prepare(options RunOptions) (r *Run, err error) {
	r = &Run{Graph: g, state: stateOf(g.File), byID: make(map[string]*step, len(g.Nodes))}
	if r.RunInfo, err = r.state.runFor(options); err != nil {
		return nil, err
	}
	if r.finished, err = readJournal(r.state.path("runs", r.ID, "journal")); err != nil {
		return nil, err
	}
	if r.made, err = readJournal(r.state.path("outputs")); err != nil {
		return nil, err
	}
	scopes := map[*include]string{g.top: digestOf(g.top.layers(r.Params).merged())}
	for _, n := range g.Nodes {
		s, err := r.newStep(n, scopes)
		if err != nil {
			return nil, fmt.Errorf("job %q: %w", n.Name, err)
		}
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

func (s stateDir) runFor(options RunOptions) (info RunInfo, err error) {
	for name := range options.Params {
		if err := checkParamName(name); err != nil {
			return info, err
		}
	}
	now := time.Now()
	if options.Resume == "" {
		info.Scheduled = cmp.Or(options.Scheduled, now.Truncate(time.Second))
		info.ID, err = s.nextRunID()
	} else if info, err = s.readRun(options.Resume); err == nil && !options.Scheduled.IsZero() && !options.Scheduled.Equal(info.Scheduled) {
		err = fmt.Errorf("run %s is for %s; start a new run for another time", info.ID, info.Scheduled.Format(time.RFC3339))
	}
	if info.Params == nil {
		info.Params = map[string]string{}
	}
	maps.Copy(info.Params, options.Params)
	info.Started, info.Starts = now, info.Starts+1
	return info, err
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
func (r *Run) newStep(n *Node, scopes map[*include]string) (s *step, err error) {
	s = &step{Node: n, run: r}
	s.task = job{r.Graph.Flow.Name, n.Name, s}
	if n.taskType != nil {
		if s.inner, err = n.build(append(n.layers(r.Params), r.variables(r.Graph))); err != nil {
			return nil, err
		}
	}
	s.makes = r.Graph.madeKeys(n, s.inner)
	upstream := make([]string, len(n.After))
	for i, parent := range n.After {
		upstream[i] = r.steps[parent.index].digest
	}
	slices.Sort(upstream)
	// Retries, timeouts, descriptions and positions change nothing that a job makes, so they are left out.
	s.digest = digestOf(n.Name, n.Command, n.Job.Task, n.Job.With, n.Job.Outputs, cmp.Or(n.own, n.within).digest(scopes), n.Job.Params,
		filepath.ToSlash(r.Graph.relativeDir(n)), upstream)

	differs := func(digest string) bool { return digest != "" && digest != owed && digest != s.digest }
	s.edited, s.redo = differs(r.finished.digests[n.Name]), r.finished.digests[n.Name] == owed
	for _, key := range s.makes {
		s.edited = s.edited || differs(r.made.digests[key])
		s.redo = s.redo || r.made.digests[key] == owed
	}
	s.redo = s.redo || s.edited
	return s, nil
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

// configure settles which jobs are due, and returns the workflow that runs them.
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
			r.finished.digests[s.Name] = owed
			outer.Force = func(t junban.Task) bool { return t.(job).step.redo }
		}
		s.done.Store(r.finished.digests[s.Name] == s.digest)
		if s.Limit > 0 {
			outer.Resources[s.own.resource()] = s.Limit
		}
		for _, key := range s.makes {
			if s.redo { // a new run owes it too
				r.made.digests[key] = owed
			} else { // outputs with no record are taken as they are, whoever made them
				r.made.digests[key] = s.digest
			}
		}
	}
	return outer
}
