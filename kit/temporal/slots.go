package temporal

import (
	"context"
	"math"
	"sync"

	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/semaphore"
)

// slots bounds the tasks that run on a worker, leaving out those waiting in
// Need: if they counted, a worker could fill up with tasks that wait for tasks
// it has no room to fetch.
//
// Fetching and running are bounded apart. The SDK reserves a slot for each idle
// poll, so a task back from Need could wait on one bound for ever.
type slots struct {
	running *semaphore.Weighted

	mu      sync.Mutex
	fetches int           // how many more tasks may be fetched; below zero after a Need returns
	raised  chan struct{} // closed and replaced when fetches goes up
}

var _ worker.SlotSupplier = (*slots)(nil)

func newSlots(n int) *slots {
	return &slots{running: semaphore.NewWeighted(int64(n)), fetches: n, raised: make(chan struct{})}
}

func (s *slots) ReserveSlot(ctx context.Context, _ worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	for {
		permit, raised := s.reserve()
		if permit != nil {
			return permit, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-raised:
		}
	}
}

func (s *slots) TryReserveSlot(worker.SlotReservationInfo) *worker.SlotPermit {
	permit, _ := s.reserve()
	return permit
}

func (s *slots) MarkSlotUsed(worker.SlotMarkUsedInfo) {}
func (s *slots) ReleaseSlot(worker.SlotReleaseInfo)   { s.addFetches(1) }
func (s *slots) MaxSlots() int                        { return math.MaxInt32 }

func (s *slots) reserve() (*worker.SlotPermit, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetches <= 0 {
		return nil, s.raised
	}
	s.fetches--
	return &worker.SlotPermit{}, nil
}

func (s *slots) addFetches(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetches += n; n > 0 {
		close(s.raised)
		s.raised = make(chan struct{})
	}
}

// A seat is one attempt's place among the slots.
type seat struct {
	slots *slots

	mu     sync.Mutex
	seated bool
	needs  int // calls of Need in progress
}

func (s *seat) take(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seated || s.needs > 0 {
		return nil
	}
	err := s.slots.running.Acquire(ctx, 1)
	s.seated = err == nil
	return err
}

func (s *seat) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seated {
		s.seated = false
		s.slots.running.Release(1)
	}
}

// lendWhile gives the seat to another task while wait runs.
func (s *seat) lendWhile(ctx context.Context, wait func() error) error {
	s.countNeed(1)
	s.leave()
	err := wait()
	s.countNeed(-1)
	if takeErr := s.take(ctx); err == nil {
		return takeErr
	}
	return err
}

func (s *seat) countNeed(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.needs == 0 || s.needs+change == 0 {
		s.slots.addFetches(change)
	}
	s.needs += change
}
