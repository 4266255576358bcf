package junban

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// maxFlushes bounds the claims that wait for the disk, each an open file.
const maxFlushes = 128

type flushLimit struct {
	once sync.Once
	size int64
	*semaphore.Weighted
}

// flushAside gives a task's worker back, and publishes its outputs beside the pool.
func (r *run) flushAside(a *attempt) {
	limit := &r.flushes
	limit.once.Do(func() {
		limit.size = int64(min(maxFlushes, openFileShare()))
		limit.Weighted = semaphore.NewWeighted(limit.size)
	})
	weight := min(limit.size, int64(len(a.making.claims)))
	_ = limit.Acquire(context.Background(), weight) // it fails only on a cancel

	r.enter() // the goroutine below leaves
	r.stopClock(a.node)
	r.resume(a.node)
	r.sched.Leave(a.node)
	r.mu.Unlock()
	go func() {
		result := answer{err: errGoexit}
		defer func() {
			limit.Release(weight)
			r.answer(a, result, false)
		}()
		result = r.publish(a)
	}()
}
