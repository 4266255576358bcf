package junban

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/sched"
)

// A Group holds settings for the tasks that a call of [Group.Need] adds to the run,
// and for those that these need in turn. A task that is in the run already stays as it is.
type Group struct {
	// Resources are held by each task while it runs, beside its own.
	Resources map[string]int
	// OnChange is for each task that has none of its own, and none from the Workflow's Defaults.
	OnChange OnChange
	// Prune is [Workflow.Prune] for these tasks. It has no effect in a run that has a Force.
	Prune bool
	// Logger, if set, takes the place of the Workflow's.
	Logger *slog.Logger
}

// Need is [Need] for tasks that are parts of the calling one. They get the values and
// the deadline of ctx, so the caller's Timeout covers them all. So do its Retries:
// while it has any left, a failure that is not [Permanent] is returned as it is, and the
// task that failed starts afresh when the caller's next attempt calls this again.
//
// The tasks named here are made from the caller's inputs as well as their own. A run in
// which they have another caller, or none, sees no change in that.
//
// On a remote worker it is plain Need.
func (g Group) Need(ctx context.Context, tasks ...Task) error { return need(ctx, &g, tasks) }

// joining is a Group that has been checked, as the builder gives it to new tasks.
type joining struct {
	leader   int32
	demands  []graph.Demand
	onChange graph.OnChange
	prune    bool
	logger   *slog.Logger
}

func (b *builder) join(i int32) {
	p := *b.graph.Policy(i)
	p.OnChange = cmp.Or(p.OnChange, b.joining.onChange)
	if p.Leader = b.joining.leader + 1; b.joining.prune {
		p.OnChange = graph.Keep
	}
	if !b.graph.Is(i, graph.External|graph.Idle) {
		own := p.Demands
		p.Demands = slices.Clone(own)
		for _, d := range b.joining.demands {
			if at := slices.IndexFunc(own, func(o graph.Demand) bool { return o.Resource == d.Resource }); at >= 0 {
				p.Demands[at].Amount = max(own[at].Amount, d.Amount)
			} else {
				p.Demands = append(p.Demands, d)
			}
		}
		slices.SortFunc(p.Demands, func(a, b graph.Demand) int { return a.Resource - b.Resource })
	}
	b.graph.SetPolicy(i, &p)
}

// A group is what the pool knows of the tasks that one leader has added.
type group struct {
	*joining
	runner  *attempt.Runner           // of the leader's latest attempt
	started map[int32]*attempt.Runner // that which each member's last job had
	retries bool                      // the leader has another attempt to come
	wait    *sched.Wait               // the leader's
	held    []int32                   // they have failed, and wait for that attempt
}

// inherited is the run's context, with the values of a leader's.
type inherited struct {
	context.Context
	values context.Context
}

func (c inherited) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}

// leadLocked starts a leader's attempt for its group, and wakes the members that failed in the last.
func (p *pool) leadLocked(ctx context.Context, j *joining) *group {
	g := p.groups[j.leader]
	if g == nil {
		if g = (&group{started: map[int32]*attempt.Runner{}}); p.groups == nil {
			p.groups = map[int32]*group{}
		}
		p.groups[j.leader] = g
	}
	var shared context.Context = inherited{p.jobs.Context, context.WithoutCancel(ctx)}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		shared, cancel = context.WithDeadline(shared, deadline)
		p.deadlines = append(p.deadlines, cancel)
	}
	_, failures := p.log.Counts(j.leader)
	g.joining, g.retries = j, int(failures) < p.known.Policy(j.leader).Retries
	g.runner = p.jobs.With(shared)
	g.runner.Logger = cmp.Or(j.logger, p.jobs.Logger)
	for _, i := range g.held {
		p.log.Detail(i).Failures = 0
		p.sched.Wake(i)
	}
	g.held = nil
	return g
}

func (p *pool) groupOfLocked(i int32) *group {
	if p.groups == nil {
		return nil
	}
	return p.groups[p.known.Policy(i).Leader-1]
}

// holdLocked takes a member's failure, and reports whether it is left for the leader's next attempt.
func (p *pool) holdLocked(i int32, ans *attempt.Answer) bool {
	g := p.groupOfLocked(i)
	if g == nil {
		return false
	}
	expired := g.started[i].Err() != nil
	if expired {
		ans.Next = attempt.Fail
	}
	switch {
	case expired && g.started[i] != g.runner: // that attempt has begun already
		p.sleepLocked(i, "starting again", 0)
	case ans.Next == attempt.Retry || !g.retries || IsPermanent(ans.Err):
		return false
	default:
		p.pauseLocked(i, "waiting for the next attempt of "+p.known.Name(g.leader))
		p.sched.Sleep(i)
		if g.held = append(g.held, i); g.wait != nil {
			p.sched.EndWait(g.wait)
		}
	}
	return true
}

// disbandLocked fails the members that wait for a task which has had its last attempt.
func (p *pool) disbandLocked(leader int32) {
	g := p.groups[leader]
	if g == nil || p.sched.Outcome(leader) == sched.Unsettled {
		return
	}
	for _, i := range g.held {
		if p.sched.Outcome(i) == sched.Unsettled {
			p.finishFailedLocked(i)
		}
	}
	g.held, g.retries = nil, false
}
