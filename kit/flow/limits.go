package flow

import (
	"maps"

	"github.com/junban/junban"
)

// A flow's concurrency counts jobs, and a Go job's counts its tasks, all in one pool. So each limit is a resource, of
// which a job takes a slot. A Go job gives that back while it waits, and its tasks share the slot instead.

const flowResource = "the concurrency of the flow"

func (n *Node) resource() string { return "the concurrency of job " + n.Name }

// limit sets the workers and resources with which a number of jobs run at once.
func (r *Run) limit(w *junban.Workflow, jobs int) {
	const divisible = 5040
	widest, capacities := 1, map[string]int{}
	for _, s := range r.steps {
		widest = max(widest, s.Job.Concurrency)
	}
	if r.slot, w.Concurrency = 1, jobs; widest > 1 {
		jobs = min(jobs, len(r.steps))
		r.slot, w.Concurrency = divisible, jobs*min(widest, divisible)
		capacities[flowResource] = jobs * r.slot
	}
	for _, s := range r.steps {
		if s.Limit > 0 {
			capacities[s.resource()] = min(s.Limit, len(r.steps)) * r.slot
		} else if s.inner != nil {
			capacities[s.resource()] = s.width()
		}
	}
	maps.Copy(capacities, w.Resources)
	w.Resources = capacities
}

func (s *step) width() int { return max(s.Job.Concurrency, 1) }

// slots returns what each holds, of so many that share a job's slot.
func (s *step) slots(sharing int) map[string]int {
	held, share := map[string]int{}, max(s.run.slot/sharing, 1)
	if s.inner == nil { // a Go job's tasks take the defaults themselves
		maps.Copy(held, s.run.workflow.Defaults.Resources)
	}
	if s.run.slot > 1 {
		held[flowResource] = share
	}
	for in := s.within; in.parent != nil; in = in.parent {
		if in.doc.Concurrency > 0 {
			held[in.job.resource()] = share
		}
	}
	return held
}
