package junban

import (
	"context"
	"errors"
	"fmt"
	"time"
)

func (r *run) askSensor(a *attempt, n *nodes) (ans answer) {
	defer catch("Ready", &ans.err)
	ctx, maxWait := context.Context(a), r.policy(n, a.node).MaxWait
	var deadline time.Time
	if maxWait > 0 {
		r.mu.Lock()
		d := r.detail(a.node)
		if d.askedUntil == 0 {
			d.askedUntil = time.Since(r.began) + maxWait
		}
		deadline = r.began.Add(d.askedUntil)
		r.mu.Unlock()
		// The last question comes at the deadline, and needs time for its answer.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(deadline), r.policy(n, a.node).Poll))
		defer cancel()
	}
	ready, err := n.task(a.node).(sensor).Ready(ctx)
	switch {
	case ready && err == nil:
		return answer{next: admit}
	case maxWait > 0 && !time.Now().Before(deadline) && (err == nil || errors.Is(err, context.DeadlineExceeded)):
		return answer{err: Permanent(fmt.Errorf("it was not ready within its MaxWait of %v: %w", maxWait, context.DeadlineExceeded))}
	case err != nil:
		return answer{err: fmt.Errorf("asking Ready: %w", err)}
	}
	return answer{next: askAgain}
}

func (r *run) nextPoll(i int32) time.Duration {
	poll := r.policy(r.nodes.Load(), i).Poll
	if until := r.detail(i).askedUntil; until != 0 {
		return min(poll, until-r.clock)
	}
	return poll
}
