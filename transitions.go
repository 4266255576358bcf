package junban

import (
	"errors"
	"fmt"
	"time"

	"github.com/junban/junban/internal/sched"
)

// How a task moves from state to state, and what is recorded of that. All of
// this happens under the run's lock.

// begin notes that a task has been given a worker.
func (r *run) begin(step sched.Step) job {
	i := step.Node
	rec := &r.records[i]
	if step.Ask {
		return job{i, rec.attempts + 1, true}
	}
	if !step.Resume {
		if rec.attempts++; rec.attempts == 1 {
			rec.start = r.clock
		}
	}
	if d := r.details.At(i); d != nil {
		if d.waiting, d.retrying = "", false; d.stretches != nil {
			d.stretches = append(d.stretches, stretch{r.clock, r.clock})
		}
	}
	r.feed.changed(r, i, Running)
	return job{i, rec.attempts, false}
}

// stopClock notes the time at which an attempt lets go of its worker.
func (r *run) stopClock(i int32) {
	if !r.sched.Attempting(i) {
		return
	}
	r.records[i].end = r.clock
	if d := r.details.At(i); d != nil && d.stretches != nil {
		d.stretches[len(d.stretches)-1].end = r.clock
	}
}

// pause notes that a task is giving its worker back, and will want one again.
func (r *run) pause(i int32, why string) {
	r.stopClock(i)
	d, rec := r.detail(i), &r.records[i]
	if d.stretches == nil && rec.attempts > 0 {
		d.stretches = []stretch{{rec.start, rec.end}}
	}
	if d.waiting != why {
		d.waiting = why
		r.feed.changed(r, i, Pending)
	}
}

// suspend is pause in the middle of an attempt, which must wait for the channel.
func (r *run) suspend(i int32, why string) <-chan struct{} {
	r.pause(i, why)
	d := r.detail(i)
	if d.resume == nil {
		d.resume = make(chan struct{})
	}
	return d.resume
}

func (r *run) resume(i int32) {
	if d := r.details.At(i); d != nil && d.resume != nil {
		close(d.resume)
		d.resume = nil
	}
}

// apply moves a task on by what came of its job.
func (r *run) apply(a *attempt, ans answer) {
	i := a.node
	r.stopClock(i)
	r.resume(i) // a goroutine that the task left behind in Need
	if a.making != nil && a.making.note != "" {
		r.detail(i).note = a.making.note
	}
	switch {
	case ans.err != nil:
		r.applyFailure(i, ans.err)
	case ans.next == skip:
		r.sched.Finish(i, sched.Skipped)
	case ans.next == admit:
		r.sched.Admit(i)
	case ans.next == askAgain:
		r.sleep(i, "waiting until it is ready", r.nextPoll(i))
	default:
		r.sched.Finish(i, sched.Succeeded)
	}
}

func (r *run) applyFailure(i int32, err error) {
	d, p := r.detail(i), r.policy(r.nodes.Load(), i)
	if canceled := r.ctx.Err(); canceled != nil {
		if d.err == nil || !errors.Is(err, canceled) { // a cancel must not hide a real failure
			d.err = err
		}
		r.sched.Finish(i, sched.Canceled)
		return
	}
	d.err = err
	d.failures++
	if r.plan || !p.retries(d.failures, err) {
		r.sched.Finish(i, sched.Failed)
		if r.FailFast {
			r.abort(errFailFast)
		}
		return
	}
	wait := p.backoff(d.failures)
	d.retrying = true
	r.sleep(i, fmt.Sprintf("retry %d of %d in %v", d.failures, p.Retries, rounded(wait)), wait)
}

func (p *policy) retries(failures int, err error) bool {
	return failures <= p.Retries && !IsPermanent(err)
}

// sleep takes a task's worker away for a while.
func (r *run) sleep(i int32, why string, wait time.Duration) {
	r.pause(i, why)
	if !r.sched.Sleep(i) {
		return
	}
	if r.timers == nil {
		r.timers = map[int32]*time.Timer{}
	}
	r.busy++
	r.timers[i] = time.AfterFunc(wait, func() {
		r.enter()
		r.busy--
		delete(r.timers, i)
		r.sched.Wake(i)
		r.leave()
	})
}

// noteSettled takes note of the tasks that have settled since its last call.
func (r *run) noteSettled() {
	if r.feed == nil && len(r.findings) == 0 {
		return
	}
	n := r.nodes.Load()
	for ; r.reported < len(r.sched.Settled); r.reported++ {
		i := r.sched.Settled[r.reported]
		if outcome := r.sched.Outcome(i); outcome == sched.Succeeded || outcome == sched.Skipped {
			r.records[i].rebuilt = r.rebuiltInput(n, i)
		}
		r.feed.changed(r, i, r.state(i))
	}
}

// madeAnew reports whether a task that has settled has outputs that it lacked at the start.
func (r *run) madeAnew(n *nodes, i int32) bool {
	outcome := r.sched.Outcome(i)
	return n.makes(i) &&
		(outcome == sched.Succeeded || outcome == sched.Skipped && r.findings.At(i).verdict != complete)
}

// rebuiltInput returns one more than a requirement whose outputs are new, or 0.
// A requirement without outputs stands for its own.
func (r *run) rebuiltInput(n *nodes, i int32) int32 {
	for _, requirement := range n.edges.Of(i) {
		if r.madeAnew(n, requirement) {
			return requirement + 1
		} else if rebuilt := r.records[requirement].rebuilt; rebuilt != 0 && !n.makes(requirement) {
			return rebuilt
		}
	}
	return 0
}
