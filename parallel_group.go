package junban

import (
	"cmp"
	"context"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/sched"
)

// A group is what the pool knows of the tasks that one leader has added.
type group struct {
	*groupSettings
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

// startGroupLocked starts a leader's attempt for its group, and wakes the members that failed in the last.
func (p *pool) startGroupLocked(ctx context.Context, j *groupSettings) *group {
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
	g.groupSettings, g.retries = j, int(failures) < p.known.Policy(j.leader).Retries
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

// failHeldLocked fails the members that wait for a task which has had its last attempt.
func (p *pool) failHeldLocked(leader int32) {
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
