package junban

import (
	"errors"
	"time"
)

// The pool. The scheduler counts workers; a goroutine exists only while it has
// a job. It finishes one job and takes the next under one lock, starts others
// for whatever else has become ready, and ends when nothing has.

// A job is a task that has been given a worker.
type job struct {
	node   int32
	number int32 // of the attempt
	ask    bool  // only find out whether it may run
}

// An answer is what came of a job.
type answer struct {
	next next
	err  error
}

type next uint8

const (
	succeed  next = iota // unless there is an error
	failed               // and has been cleaned up after
	skip                 // its outputs turned out to be good
	admit                // it was asked, and may run
	askAgain             // it is not ready
	flush                // it is done but for the disk
)

func (r *run) work(j job) {
	var a *attempt
	returned := false
	defer func() {
		if !returned { // the task called runtime.Goexit, and this goroutine is lost
			r.answer(a, r.fail(a, errGoexit), false)
		}
	}()
	var spare []attempt // allocated in growing batches, since a task may keep its own
	for more, batch := true, 1; more; {
		if len(spare) == 0 {
			spare, batch = make([]attempt, batch), min(2*batch, 64)
		}
		a, spare = &spare[0], spare[1:]
		a.scope, a.node, a.number = &r.scope, j.node, j.number
		ans := r.do(a, j.ask)
		if ans.next == flush {
			r.flushAside(a)
		}
		j, more = r.answer(a, ans, true)
	}
	returned = true
}

// answer takes in what came of a job, and returns the next job if one is wanted.
func (r *run) answer(a *attempt, ans answer, wanted bool) (job, bool) {
	now := time.Since(r.began)
	r.mu.Lock()
	r.clock = max(r.clock, now)
	if ans.next != flush { // flushAside has done this
		r.apply(a, ans)
	}
	return r.dispatch(wanted)
}

// enter and leave bracket a change that is made from outside the workers' loop.
func (r *run) enter() {
	now := time.Since(r.began)
	r.mu.Lock()
	r.clock = max(r.clock, now)
	r.busy++
}

func (r *run) leave() { r.dispatch(false) }

// dispatch gives out every job that can start, keeps one for the caller if that
// is wanted, and unlocks. A caller that gets none is no longer counted as busy.
func (r *run) dispatch(wanted bool) (own job, got bool) {
	if r.ended { // a late timer, cancel or stray goroutine: the report owns the run now
		r.mu.Unlock()
		return own, false
	}
	if r.ctx.Err() != nil || r.bug != nil {
		r.cancel()
	}
	r.noteSettled()
	for step, ok := r.sched.Next(); ok; step, ok = r.sched.Next() {
		j := r.begin(step)
		switch {
		case step.Resume:
			r.resume(step.Node)
		case wanted && !got:
			own, got = j, true
		default:
			r.busy++
			go r.work(j)
		}
	}
	if !got {
		r.busy--
		r.checkEnd()
	}
	r.mu.Unlock()
	return own, got
}

func (r *run) checkEnd() {
	if r.bug == nil && r.sched.Stuck() {
		r.bug = errors.New("junban: the scheduler is stuck, with tasks left and none that can move; this is a bug, please report it")
		for i := range r.details {
			r.resume(int32(i))
		}
	}
	if r.busy == 0 && (r.sched.Done() || r.bug != nil) {
		r.ended = true
		close(r.done)
	}
}

func (r *run) cancel() {
	r.sched.Cancel()
	for i, timer := range r.timers {
		if timer.Stop() {
			r.busy--
		}
		delete(r.timers, i)
	}
}
