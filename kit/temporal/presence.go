package temporal

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	sdk "go.temporal.io/sdk/temporal"
)

const (
	pingTimeout = 3 * time.Second
	// A ping's result stands for pingLife. After pingMemory with no ping,
	// nothing is known of the time in between.
	pingLife   = 5 * time.Second
	pingMemory = time.Minute
)

// A presence is what an Executor knows of the workers on one queue.
//
// Temporal's list of pollers will not do: it keeps a dead worker for five
// minutes, and drops a live one that has been too busy to poll for that long.
type presence struct {
	mu          sync.Mutex
	pinging     bool
	pinged      time.Time
	absentSince time.Time // zero if the last ping was answered
}

// checkForWorkers is called while the task waits in its queue.
func (x *execution) checkForWorkers(ctx context.Context) error {
	known, _ := x.executor.queues.LoadOrStore(x.queue, new(presence))
	absence := known.(*presence).absence(func() error {
		return x.executor.call(ctx, pingQueue(x.queue), pingTimeout, nil, pingActivity)
	})
	if absence == 0 {
		return nil
	}
	err := fmt.Errorf("%w on the task queue %q: start a temporal.Worker with that Queue, in the same namespace", ErrNoWorker, x.queue)
	if limit := cmp.Or(x.executor.WorkerWait, defaultWorkerWait); limit > 0 && absence >= limit {
		return err
	}
	if !x.warned {
		x.warned = true
		x.logs.logger.WarnContext(ctx, err.Error())
	}
	return nil
}

// absence returns how long the queue is known to have had no worker. One
// caller pings at a time, on behalf of all.
func (p *presence) absence(ping func() error) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.pinged) > pingMemory {
		p.absentSince = time.Time{}
	}
	if !p.pinging && time.Since(p.pinged) > pingLife {
		p.pinging = true
		p.mu.Unlock()
		began, err := time.Now(), ping()
		p.mu.Lock()
		p.pinging = false
		switch {
		case err == nil:
			p.pinged, p.absentSince = time.Now(), time.Time{}
		case sdk.IsTimeoutError(err):
			p.pinged, p.absentSince = time.Now(), cmp.Or(p.absentSince, began)
		}
	}
	if p.absentSince.IsZero() || time.Since(p.pinged) > pingLife {
		return 0
	}
	return p.pinged.Sub(p.absentSince)
}
