package flow

import (
	"fmt"
	"maps"

	"github.com/junban/junban"
)

// A flow's concurrency counts jobs, and a Go job's counts its tasks, all in one pool. So each limit is a resource, of
// which a job takes a slot. A Go job gives that back while it waits, and its tasks share the slot instead.
//
// A run's resources are fixed before its late items are known. So each job of an item gets a fixed number of
// resources in advance, called lanes, and the items take those in turn.

const (
	flowResource = "the concurrency of the flow"
	lanes        = 256
)

func lane(n *Node, number int) string {
	return fmt.Sprint("lane ", number, " of the concurrency of job ", JobName(n.plain))
}

func (s *step) takeLaneLocked() {
	if s.Limit == 0 && s.inner == nil {
		return
	}
	if s.resource = "the concurrency of job " + s.Name; s.lateParent != nil {
		first := lane(s.Node, 0)
		s.resource = lane(s.Node, s.run.lanes[first]%lanes)
		s.run.lanes[first]++
	}
}

// limit sets the workers and resources with which a number of jobs run at once.
func (r *Run) limit(w *junban.Workflow, jobs int) {
	const divisible = 5040
	widest, capacities := 1, map[string]int{}
	for _, s := range r.steps {
		widest = max(widest, s.Job.Concurrency)
		for _, preview := range s.resolved.preview {
			widest = max(widest, preview.Job.Concurrency)
		}
	}
	if r.slot, w.Concurrency = 1, jobs; widest > 1 {
		jobs = min(jobs, maxJobs)
		r.slot, w.Concurrency = divisible, jobs*min(widest, divisible)
		capacities[flowResource] = jobs * r.slot
	}
	capacityOf := func(n *Node) int {
		if n.Limit > 0 {
			return min(n.Limit, maxJobs) * r.slot
		}
		return n.width()
	}
	for _, s := range r.steps {
		if s.resource != "" {
			capacities[s.resource] = capacityOf(s.Node)
		}
		for _, preview := range s.resolved.preview {
			if (preview.Limit > 0 || preview.taskType != nil) && !has(capacities, lane(preview.Node, 0)) {
				for number := range lanes {
					capacities[lane(preview.Node, number)] = capacityOf(preview.Node)
				}
			}
		}
	}
	maps.Copy(capacities, w.Resources)
	for name, capacity := range r.Graph.Resources {
		if own, ok := w.Resources[name]; ok {
			capacity = min(capacity, own)
		}
		if capacities[name] = capacity; w.Pool != nil && r.executing {
			delete(capacities, name) // or it would hide the one that runs share
			r.atClose = append(r.atClose, w.Pool.Limit(name, capacity))
		}
	}
	if w.Resources = capacities; w.Pool != nil {
		w.Pool, w.Resources = w.Pool.With(capacities), nil
	}
}

func (n *Node) width() int { return max(n.Job.Concurrency, 1) }

// slots returns what each holds, of so many that share a job's slot.
func (s *step) slots(sharing int) map[string]int {
	held, share := map[string]int{}, max(s.run.slot/sharing, 1)
	if s.inner == nil { // a Go job's tasks take the defaults themselves
		maps.Copy(held, s.run.workflow.Defaults.Resources)
	}
	if s.doesWork() && s.own == nil {
		maps.Copy(held, s.Resources)
	}
	if s.run.slot > 1 {
		held[flowResource] = share
	}
	for in := s.within; in.parent != nil; in = in.parent {
		if in.doc.Concurrency > 0 {
			held[s.run.stepOf(in.job).resource] = share
		}
	}
	return held
}
