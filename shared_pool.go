package junban

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"sync"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/sched"
	"github.com/junban/junban/internal/share"
)

// A Pool is workers and resources that all runs with it as their [Workflow.Pool] share.
// A free worker goes to the run that has the fewest. It has no goroutines, and needs no closing.
type Pool struct {
	workers int
	limits  *share.Limits
	parent  *Pool

	mu        sync.Mutex
	resources map[string]*share.Resource
}

// NewPool returns a pool of so many workers, or GOMAXPROCS for 0, and resources with these capacities.
func NewPool(workers int, resources map[string]int) *Pool {
	workers = cmp.Or(workers, runtime.GOMAXPROCS(0))
	return (&Pool{workers: workers, limits: share.NewLimits(workers)}).With(resources)
}

// With returns a pool that shares p's workers and resources, and has these further ones,
// which hide any of the same name. Use it for limits that hold for only some of the runs.
func (p *Pool) With(resources map[string]int) *Pool {
	child := &Pool{workers: p.workers, limits: p.limits, parent: p, resources: map[string]*share.Resource{}}
	for name, capacity := range resources {
		child.resources[name] = new(share.Resource)
		p.limits.Limit(child.resources[name], capacity)
	}
	return child
}

// Limit gives a resource one more capacity until lift is called, and adds it to p if that lacks it. The least of
// its capacities counts: tasks keep what they hold, and one that asks for more than the least has it all to itself.
func (p *Pool) Limit(resource string, capacity int) (lift func()) {
	inherited := p.parent.allResources()[resource]
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resources[resource] = cmp.Or(p.resources[resource], inherited, new(share.Resource))
	return p.limits.Limit(p.resources[resource], capacity)
}

func (p *Pool) allResources() map[string]*share.Resource {
	if p == nil {
		return map[string]*share.Resource{}
	}
	all := p.parent.allResources()
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(all, p.resources)
	return all
}

// A membership is a run's part in a Pool. A step that the run's own scheduler has
// chosen begins only once the Pool has granted it the same.
type membership struct {
	share.Member
	limits    *share.Limits
	resources []*share.Resource // as the scheduler numbers them
	requests  map[int32]*request
}

type request struct {
	share.Request
	step    sched.Step
	pending bool // its step has not begun
	lent    bool // meanwhile the scheduler has a worker more, for tasks that want other resources
}

func newMembership(s *settings) *membership {
	m := &membership{Member: share.Member{Limit: s.Concurrency}, limits: s.Pool.limits, requests: map[int32]*request{}}
	for _, name := range s.resources {
		m.resources = append(m.resources, s.shared[name])
	}
	return m
}

// acquireLocked reports whether a step may begin now. If not, granted begins it.
func (p *pool) acquireLocked(step sched.Step) bool {
	if step.Resume && p.jobs.Err() != nil { // an attempt that has only to return must not wait for other runs
		return true
	}
	m, r := p.member, &request{step: step}
	r.Member, r.Granted, m.requests[step.Node] = &m.Member, func() { p.granted(r) }, r
	if !step.Ask {
		for _, d := range p.known.Policy(step.Node).Demands {
			r.Demands = append(r.Demands, share.Demand{Resource: m.resources[d.Resource], Amount: d.Amount})
		}
	}
	granted, short := m.limits.Acquire(&r.Request)
	if r.pending = !granted; r.pending {
		if p.busy++; short {
			r.lent = true
			p.sched.AddWorkers(1)
		}
	}
	return granted
}

func (p *pool) endPendingLocked(r *request) {
	if r.pending = false; r.lent {
		r.lent = false
		p.sched.AddWorkers(-1)
	}
}

// releaseLocked gives back to the Pool what the scheduler has taken back from a task.
func (p *pool) releaseLocked(i int32) {
	if r := p.member.requests[i]; r != nil {
		delete(p.member.requests, i)
		if p.endPendingLocked(r); p.member.limits.Release(&r.Request) {
			p.busy--
		}
	}
}

// withdrawLocked ends the waits of a run that is canceled.
func (p *pool) withdrawLocked() {
	for i, r := range p.member.requests {
		if !r.pending {
			continue
		} else if !r.step.Resume {
			p.sched.Finish(i, sched.Canceled)
			continue
		}
		p.releaseLocked(i)
		p.beginLocked(r.step)
		p.resumeLocked(i)
	}
}

// executeNested has the task that starts a run, if it holds a worker of the same Pool, give that back meanwhile.
func executeNested(ctx context.Context, w *Workflow, roots []Task) (report *Report, err error) {
	for outer := attempt.Of(ctx); outer != nil; outer = attempt.Of(outer.Context) {
		if r, ok := outer.Host.(*run); ok && r.member != nil && r.member.limits == w.Pool.limits {
			err = r.Suspend(outer, "waiting for a run that it started", func() error {
				report, err = execute(ctx, w, false, roots)
				return err
			})
			return report, err
		}
	}
	return execute(ctx, w, false, roots)
}
