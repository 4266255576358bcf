package flow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/internal/suggest"
)

// redo says how much of a job is forced.
type redo uint8

const (
	notForced redo = iota
	forced         // of a Go job, the task that it names
	forcedAll      // and all that this requires
)

// prepare reads the flow's state, and makes a task of each job. It writes nothing.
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
	for _, n := range g.Nodes {
		r.addStep(n)
	}
	r.repeatTasks()
	if err := r.migrate(); err != nil {
		return nil, err
	}
	before := r.state.Jobs
	if r.Starts == 1 {
		before = g.state.LastJobs()
	}
	for _, s := range r.steps {
		s.link()
		if s.carryOver(before.Get(s.Name)); options.Force {
			s.redo, s.forcedFor = forcedAll, ""
		}
	}
	redone, err := r.stepsAt(options.From)
	for _, s := range redone {
		s.redo, s.forcedFor = max(s.redo, forced), ""
	}
	return r, err
}

func (r *Run) addStep(n *Node) {
	s := &step{Node: n, run: r, resolved: r.resolution.Job(n)}
	s.task, s.inner, s.dates = job{r.Graph.Flow.Name, n.Name, s}, s.resolved.Task, s.datesDigest()
	id, _ := junban.ID(s.task) // two strings are always a valid identity
	r.steps, r.byID[id] = append(r.steps, s), s
}

func (s *step) link() {
	for _, parent := range s.resolved.waitsFor {
		s.after = append(s.after, s.run.steps[parent.index])
	}
}

// carryOver forces what the engine cannot know to be unfinished. It takes the job's entry in this run, or for a new run
// in the last. There, only what no claim covers counts, since that run's outputs may be others.
func (s *step) carryOver(e flowstate.Entry) {
	resumed, hasOutputs := s.run.Starts > 1, len(s.resolved.Outputs) > 0
	switch {
	case e.Status == flowstate.Dirty && (resumed || s.inner != nil):
		s.redo = max(s.redo, forced)
	case e.Status == flowstate.AllDirty && (resumed || s.inner != nil):
		s.redo = forcedAll
	case e.Status == flowstate.Begun && hasOutputs && (resumed || e.Record != ""): // only a job without outputs has a record here
		s.redo, s.forcedFor = max(s.redo, forced), "it began earlier, and did not finish"
	}
}

// stepsAt takes a job that includes a flow to mean all the jobs of that flow.
func (r *Run) stepsAt(paths [][]string) (steps []*step, err error) {
	for _, path := range paths {
		found := len(steps)
		var names []string
		for _, s := range r.steps {
			if names = append(names, s.Name); len(path) > 0 && s.under(path) {
				steps = append(steps, s)
			}
		}
		if len(steps) == found {
			return nil, fmt.Errorf("the flow has no job %q%s", JobName(path), suggest.Hint(JobName(path), slices.Values(names)))
		}
	}
	return steps, nil
}

func (n *Node) under(path []string) bool {
	return len(n.Path) >= len(path) && slices.Equal(n.Path[:len(path)], path)
}

// configure returns the workflow that runs the jobs, and notes in the journal which are forced. It writes nothing.
func (r *Run) configure(w junban.Workflow) junban.Workflow {
	r.workflow = w
	w.Prune = false // it is for Go tasks
	w.WrapError = r.reword
	w.Resources = maps.Clone(w.Resources)
	r.limit(&w, cmp.Or(w.Concurrency, r.Graph.Flow.Workers()))
	if w.Executor != nil {
		w.Executor = taskExecutor{w.Executor}
	}
	if r.markForced(); slices.ContainsFunc(r.steps, func(s *step) bool { return s.redo != notForced }) {
		w.Force = r.forcing(w.Force)
	}
	return w
}

// markForced goes downstream as the engine will, since a marker has no claim to keep it unfinished through a kill.
func (r *Run) markForced() {
	seen := make([]bool, len(r.steps))
	var mark func(*step) bool
	mark = func(s *step) bool {
		if seen[s.index] {
			return s.redo != notForced
		}
		seen[s.index] = true
		if force := r.workflow.Force; force != nil && force(s.task) {
			s.redo = max(s.redo, forced)
		}
		for _, parent := range s.after {
			if mark(parent) && s.redo == notForced {
				s.redo, s.forcedFor = forced, "forced, being downstream of "+parent.Name
			}
		}
		if s.redo != notForced {
			_ = r.state.Jobs.Set(s.Name, flowstate.Entry{Status: []flowstate.Status{forced: flowstate.Dirty, forcedAll: flowstate.AllDirty}[s.redo]})
		}
		return s.redo != notForced
	}
	for _, s := range r.steps {
		mark(s)
	}
}

func (r *Run) forcing(callers func(junban.Task) bool) func(junban.Task) bool {
	named, all := map[string]bool{}, false
	for _, s := range r.steps {
		if s.inner != nil && s.redo != notForced {
			id, _ := junban.ID(s.inner) // a task that has none fails when its job runs
			named[id], all = true, all || s.redo == forcedAll
		}
	}
	return func(t junban.Task) bool {
		if j, ok := t.(job); ok {
			return j.step.redo != notForced
		}
		id, _ := junban.ID(t)
		return all || named[id] || callers != nil && callers(t)
	}
}
