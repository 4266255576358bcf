package localfs

import (
	"context"
	"os"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A flushQueue has flushes take turns. While the disk is behind, the flush of a ledger waits
// there, and then serves all that have appended to it meanwhile. An idle disk delays none.
type flushQueue struct {
	mu      sync.Mutex
	turns   *semaphore.Weighted // made when first wanted
	waiting map[fileID]*sharedFlush
}

type sharedFlush struct {
	done chan struct{}
	err  error
}

// flushesAtOnce lets the file system join them.
const flushesAtOnce = 32

func (q *flushQueue) inTurn(flush func() error) error {
	q.mu.Lock()
	if q.turns == nil {
		q.turns = semaphore.NewWeighted(flushesAtOnce)
	}
	q.mu.Unlock()
	_ = q.turns.Acquire(context.Background(), 1) // it fails only on a cancel
	defer q.turns.Release(1)
	return flush()
}

// shared flushes what has been written to a file, by this flush or by one that has yet to begin.
func (q *flushQueue) shared(file *os.File, id fileID) error {
	q.mu.Lock()
	if joined := q.waiting[id]; joined != nil {
		q.mu.Unlock()
		<-joined.done
		return joined.err
	} else if q.waiting == nil {
		q.waiting = map[fileID]*sharedFlush{}
	}
	own := &sharedFlush{done: make(chan struct{})}
	q.waiting[id] = own
	q.mu.Unlock()
	defer close(own.done)
	own.err = q.inTurn(func() error {
		q.mu.Lock()
		delete(q.waiting, id)
		q.mu.Unlock()
		return syncFile(file)
	})
	return own.err
}
