package temporal

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Temporal's cancel ends an activity for all who share it. So the runs that
// share one tell its worker that they want it, and a run that is canceled asks
// the worker whether it was the last. A run that is alone sends nothing.

// An audience is, on the worker, the runs that have lately wanted one attempt.
type audience struct {
	lease time.Duration // how long a run counts after its last word, since it may be killed

	mu    sync.Mutex
	heard map[string]time.Time // by the token of the run's request
}

// note records i, and reports whether any run wants the attempt.
func (a *audience) note(i interest) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.heard == nil {
		a.heard = map[string]time.Time{}
	}
	if a.heard[i.Run] = time.Now(); !i.Wants {
		delete(a.heard, i.Run)
	}
	maps.DeleteFunc(a.heard, func(_ string, last time.Time) bool { return time.Since(last) > a.lease })
	return len(a.heard) > 0
}

// joined reports whether a second run has ever spoken.
func (a *audience) joined() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.heard != nil
}

// noteSharing is called with each heartbeat that the coordinator reads.
func (x *execution) noteSharing(ctx context.Context, p progress) {
	x.host = p.Host
	if x.shared || p.Host.Token == x.token && !p.Joined {
		return
	}
	x.shared = true
	wants := p.Host.Token == x.token || !x.redo // a redo only waits for older work to end
	x.helpers.Go(func() {
		for known := false; ctx.Err() == nil; {
			if x.tell(ctx, p.Host, wants) && wants && !known {
				known = true
				x.logs.logger.InfoContext(ctx, "another run has asked for the same task: one execution serves both")
			}
			select {
			case <-ctx.Done():
			case <-time.After(x.executor.heartbeatTimeout() / 3):
			}
		}
	})
}

// tell reports whether any run wants the attempt, as far as its worker says.
func (x *execution) tell(ctx context.Context, to host, wants bool) (wanted bool) {
	// The call is not cut short by a cancel, or it could arrive after the next.
	timeout := x.executor.heartbeatTimeout()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	err := x.executor.call(ctx, to.Mailbox, timeout, &wanted, interestActivity, interest{Attempt: to.Token, Run: x.token, Wants: wants})
	return wanted && err == nil
}
