package flow

import (
	"cmp"
	"slices"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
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
	r = &Run{
		Graph: g, options: options, byID: make(map[string]*step, len(g.Nodes)),
		taskOwners: map[string]string{}, captureFiles: map[string]string{}, forcedTasks: map[string]bool{}, lanes: map[string]int{},
	}
	if r.RunInfo, err = g.runFor(options); err != nil {
		return nil, err
	}
	if r.state, err = g.state.ReadRun(r.ID); err != nil {
		return nil, err
	}
	if r.resolution, err = g.Resolve(r.RunInfo); err != nil {
		return nil, err
	}
	r.masked = r.resolution.maskedSecrets()
	if r.earlier = r.state.Jobs; r.Starts == 1 {
		r.earlier = g.state.LastJobs()
	}
	r.steps = r.newSteps(r.resolution, nil)
	if err := r.migrate(); err != nil {
		return nil, err
	}
	r.link(r.steps)
	if options.Force || len(options.From) > 0 {
		r.markForced(r.steps) // which forgets the captures of the jobs that are to be redone
	}
	r.makeKnownItems(r.steps)
	return r, cmp.Or(r.checkChoices(nil), r.checkOnly())
}

func (r *Run) newSteps(resolution *Resolution, lateParent *step) []*step {
	steps := make([]*step, len(resolution.jobs))
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, j := range resolution.jobs {
		s := &step{Node: j.Node, run: r, resolved: j, inner: j.Task, captures: capturesOf(j.Node), lateParent: lateParent}
		plain := job{r.Graph.Flow.Name, j.Name, s}
		if s.task = plain; j.fansOut {
			s.task = parentJob{plain.Flow, plain.Name, plain}
		} else if j.Job.Wait != nil {
			s.task = waitingJob{plain.Flow, plain.Name, plain}
		}
		id, _ := junban.ID(s.task) // two strings are always a valid identity
		steps[i], j.step, r.byID[id] = s, s, s
		if file := j.captureFile(); file != "" {
			r.captureFiles[j.Name] = file
		}
		s.repeatTaskLocked()
		s.takeLaneLocked()
	}
	return steps
}

func (r *Run) stepOf(n *Node) *step { return r.resolution.Job(n).step }

func (r *Run) link(steps []*step) {
	for _, s := range steps {
		for _, parent := range s.resolved.waitsFor {
			s.after = append(s.after, r.stepOf(parent))
		}
		for _, item := range s.resolved.items {
			s.items = append(s.items, item.step)
		}
		s.dates, s.skippable = s.datesDigest(), s.maySkip()
		s.carryOver(r.earlier.Get(s.Name))
		s.choose()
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
		s.redo, s.forcedFor = max(s.redo, forced), beganEarlier
	}
}

// configure returns the workflow that runs the jobs, and notes in the journal which are forced. It writes nothing.
func (r *Run) configure(w junban.Workflow) junban.Workflow {
	r.workflow = w
	w.Prune = false // it is for Go tasks
	w.WrapError = r.reword
	r.limit(&w, cmp.Or(w.Concurrency, r.Graph.Flow.Workers()))
	if w.Executor != nil {
		w.Executor = taskExecutor{w.Executor}
	}
	for _, s := range r.allSteps() {
		s.marked = false
	}
	// An item that is made later may be forced. But a Force, even of nothing, would turn Prune off.
	if r.markForced(r.steps); slices.ContainsFunc(r.steps, func(s *step) bool { return s.forcesDownstream || s.resolved.isLate() && !r.workflow.Prune }) {
		w.Force = r.isForced
	}
	return w
}

// markForced goes downstream as the engine will, since a marker has no claim to keep it unfinished through a kill.
func (r *Run) markForced(steps []*step) {
	for _, s := range steps {
		s.markForced()
	}
}

func (s *step) markForced() (forcesDownstream bool) {
	r := s.run
	if s.marked || s.leftOut {
		return s.forcesDownstream
	}
	s.marked = true
	if force := r.workflow.Force; force != nil && force(s.task) {
		s.redo = max(s.redo, forced)
	}
	for _, parent := range s.after {
		if parent.markForced() && s.redo == notForced {
			s.redo, s.forcedFor = forced, "forced, being downstream of "+parent.Name
		}
	}
	if parent := s.lateParent; parent != nil && parent.redo > s.redo {
		s.redo, s.forcedFor = parent.redo, parent.forcedFor
	}
	if s.redo != notForced {
		_ = r.state.Jobs.Set(s.Name, flowstate.Entry{Status: []flowstate.Status{forced: flowstate.Dirty, forcedAll: flowstate.AllDirty}[s.redo]})
	}
	if s.inner != nil && s.redo != notForced {
		id, _ := junban.ID(s.inner) // a task that has none fails when its job runs
		r.mu.Lock()
		r.forcedTasks[id], r.forcesAll = true, r.forcesAll || s.redo == forcedAll
		r.mu.Unlock()
	}
	s.forcesDownstream = s.redo != notForced || slices.ContainsFunc(r.options.From, s.leadsTo)
	for _, item := range s.batch {
		s.forcesDownstream = item.markForced() || s.forcesDownstream
	}
	return s.forcesDownstream
}

func (r *Run) isForced(t junban.Task) bool {
	if s := stepOf(t); s != nil {
		return s.redo != notForced
	}
	id, _ := junban.ID(t)
	r.mu.RLock()
	isForced := r.forcesAll || r.forcedTasks[id]
	r.mu.RUnlock()
	return isForced || r.workflow.Force != nil && r.workflow.Force(t)
}
