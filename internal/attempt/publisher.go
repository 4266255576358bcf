package attempt

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
	"github.com/junban/junban/internal/record"
	"github.com/junban/junban/internal/stale"
)

// A Publisher publishes attempts beside the pool. It holds quick ones back for a moment and takes them as a
// batch: the disk needs far less time for that, and each ledger is written and flushed once.
type Publisher struct {
	makeLimit sync.Once
	maxOpen   int64 // how many claims may wait for the disk, each an open file
	open      *semaphore.Weighted

	mu     sync.Mutex
	held   []unpublished
	weight int64 // of those
	timer  *time.Timer
}

type unpublished struct {
	*Attempt
	job    Job
	weight int64
	answer func(Answer)
}

const (
	maxOpenClaims = 1024
	quickAttempt  = 5 * time.Millisecond // a slower one gains little by waiting, and has more to lose to a kill
	maxHold       = 50 * time.Millisecond
)

// Reserve waits until an attempt's claims fit within the limit on open files.
func (p *Publisher) Reserve(a *Attempt) {
	p.makeLimit.Do(func() {
		p.maxOpen = int64(min(maxOpenClaims, parallel.FileShare()))
		p.open = semaphore.NewWeighted(p.maxOpen)
	})
	if !p.open.TryAcquire(p.weigh(a)) {
		p.Start()
		_ = p.open.Acquire(context.Background(), p.weigh(a)) // it fails only on a cancel
	}
}

func (p *Publisher) weigh(a *Attempt) int64 { return min(p.maxOpen, int64(max(1, len(a.hold.claims)))) }

// Add takes a reserved attempt whose answer was Publish. Its last answer is given on another goroutine.
func (p *Publisher) Add(a *Attempt, job Job, took time.Duration, answer func(Answer)) {
	u := unpublished{a, job, p.weigh(a), answer}
	if took > quickAttempt || slices.ContainsFunc(a.hold.outputs, waitsForStore) {
		go p.publish([]unpublished{u})
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held, p.weight = append(p.held, u), p.weight+u.weight; 2*p.weight >= p.maxOpen {
		p.startLocked()
	} else if p.timer == nil {
		p.timer = time.AfterFunc(maxHold, p.Start)
	}
}

// waitsForStore is true of what would hold up a whole batch if its server were slow.
func waitsForStore(o output.Output) bool {
	place := o.Place()
	return place.OwnRecord || place.Kind == record.Named && o.Claimable()
}

// Start stops holding back those that have been added.
func (p *Publisher) Start() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.startLocked()
}

func (p *Publisher) startLocked() {
	if p.timer != nil {
		p.timer.Stop()
	}
	if p.held != nil {
		go p.publish(p.held)
	}
	p.held, p.weight, p.timer = nil, 0, nil
}

// publish takes each step for the whole batch.
func (p *Publisher) publish(batch []unpublished) {
	always := context.Background()
	errs := parallel.Try(always, len(batch), func(at int) error { return batch[at].hold.flush(batch[at].Attempt) })
	recordings := make([]*stale.Recording, len(batch))
	for at, u := range batch {
		if errs[at] == nil {
			recordings[at] = u.hold.recording
		}
	}
	saveErrs := stale.SaveAll(recordings)
	parallel.Do(always, len(batch), func(at int) {
		u, ans, err := batch[at], Answer{}, parallel.ErrGoexit // unless the commit returns
		defer func() {
			if err != nil {
				ans = u.Fail(u.job, err)
			}
			p.open.Release(u.weight)
			u.answer(ans)
		}()
		ans, err = u.commit(cmp.Or(errs[at], saveErrs[at]))
	})
}
