package junban

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"
)

// do does a job, on a worker and with no lock held.
func (r *run) do(a *attempt, j job) (ans answer) {
	defer func() {
		if value := recover(); value != nil {
			ans.err = newPanicError("a method of the task, its target, the Executor or the Logger", value)
		}
		if ans.err != nil {
			ans = r.fail(a, ans)
		}
	}()
	n := r.nodes.Load()
	switch {
	case j.ask:
		return r.ask(a, n, j.finding)
	case r.plan:
		return r.pretend(a, n, j.finding)
	}
	return r.attempt(a, n)
}

// ask finds out whether a task may run, and whether it has to.
func (r *run) ask(a *attempt, n *nodes, f finding) answer {
	i := a.node
	r.mu.Lock()
	var unchecked error
	if d := r.details.At(i); f.verdict == uncheckable && d.failures == 0 {
		unchecked = d.err // a retry checks again, under the claim
	}
	r.mu.Unlock()
	if unchecked != nil {
		return answer{err: unchecked}
	}
	if f.verdict == complete {
		if fresh, err := r.prints.judge(a, n); err != nil {
			return answer{err: err}
		} else if fresh {
			return answer{next: skip}
		}
	}
	if !n.is(i, hasSensor) {
		return answer{next: admit}
	} else if r.plan {
		return answer{next: admit, note: "it would wait until it is ready"}
	}
	return r.askSensor(a, n)
}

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

// pretend is an attempt in a plan.
func (r *run) pretend(a *attempt, n *nodes, f finding) answer {
	if n.is(a.node, isInput) {
		return answer{err: missingInput(n.outputsOf(a.node)[f.output])}
	} else if r.prints != nil {
		return answer{err: r.prints.pretend(a, n)}
	}
	return answer{}
}

func (r *run) attempt(a *attempt, n *nodes) answer {
	i := a.node
	spec := Attempt{Task: n.task(i), Timeout: r.policy(n, i).Timeout}
	if r.Logger != nil {
		Log(a).InfoContext(a, "task started", "event", "started")
	}
	if n.is(i, isInput) {
		return answer{next: skip, err: runTask(a, spec.Task, spec.Timeout)}
	}
	executor := r.Executor
	if executor != nil && doesNothing(spec.Task) {
		executor = nil
	}
	if n.is(i, hasOutputs) || executor != nil {
		a.making = newMaking(r.ctx, n.outputsOf(i), r.NoSync)
		spec.Redo = r.redo(n, i)
	}
	if r.prints != nil {
		if err := r.prints.prepare(a, n, executor != nil); err != nil {
			return answer{err: err}
		}
	}
	var outcome Outcome
	var err error
	if executor == nil {
		outcome, err = a.perform(a, &spec)
	} else {
		outcome, err = r.delegate(a, executor)
	}
	if err == nil && r.prints != nil {
		err = r.prints.record(a, n, outcome.Skipped)
	}
	switch ans := (answer{note: outcome.Note, err: err}); {
	case err != nil:
		return ans
	case outcome.Skipped:
		Log(a).InfoContext(a, "task skipped: its outputs exist by now", "event", "skipped")
		return answer{next: skip, note: outcome.Note}
	case a.making.needsFlush():
		return answer{next: flush, note: outcome.Note}
	default:
		return r.publish(a, ans)
	}
}

// delegate takes an Executor's word only for what it can see itself.
func (r *run) delegate(a *attempt, executor Executor) (Outcome, error) {
	spec := r.describe(a)
	spec.within = a
	// Work that another run began may be on older inputs than those about to be recorded.
	spec.Redo = spec.Redo || r.prints != nil
	outcome, err := executor.Execute(a, spec)
	if m := a.making; err == nil && !m.made {
		m.performed = false
		if err = r.ctx.Err(); err == nil {
			err = m.verify(r.ctx)
		}
	}
	return outcome, err
}

func (r *run) publish(a *attempt, ans answer) answer {
	if err := a.making.publish(r.ctx); err != nil {
		return r.fail(a, answer{err: err})
	}
	if r.Logger != nil {
		Log(a).InfoContext(a, "task succeeded", "event", "succeeded")
	}
	return answer{note: ans.note}
}

// fail cleans up after a job that has failed, however it did, and logs that.
func (r *run) fail(a *attempt, ans answer) (result answer) {
	if ans.next == failed {
		return ans
	}
	result = answer{next: failed, err: ans.err, note: ans.note}
	defer func() { _ = recover() }() // a broken Claim or Logger must not hide the failure
	if m := a.making; m != nil {
		if m.abort(r.ctx); m.note != "" && !strings.Contains(ans.note, m.note) {
			result.note = m.note
		}
	}
	if r.Logger != nil {
		r.logFailure(a, ans.err)
	}
	return result
}

func (r *run) logFailure(a *attempt, err error) {
	r.mu.Lock()
	failures := r.detail(a.node).failures + 1
	r.mu.Unlock()
	switch log := Log(a); {
	case r.ctx.Err() != nil:
		log.WarnContext(a, "task canceled", "event", "canceled")
	case r.policy(r.nodes.Load(), a.node).retries(failures, err):
		log.WarnContext(a, "attempt failed, and will be retried", "event", "retrying", "error", err)
	default:
		log.ErrorContext(a, "task failed", "event", "failed", "error", err)
	}
}

// redo reports whether a task is to run even if its outputs exist.
func (r *run) redo(n *nodes, i int32) bool {
	if n.is(i, forced) || r.prints == nil {
		return n.is(i, forced)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.findings.At(i).verdict == stale
}

// What follows makes a run the host of its attempts.

func (r *run) describe(a *attempt) Attempt {
	n, i := r.nodes.Load(), a.node
	return Attempt{Task: n.task(i), ID: n.id(i), Number: int(a.number), Redo: r.redo(n, i), Timeout: r.policy(n, i).Timeout, NoSync: r.NoSync}
}

func (r *run) logger() *slog.Logger { return r.Logger }

func (r *run) inputs(a *attempt) []Target {
	n := r.nodes.Load()
	requirements := n.edges.Of(a.node)
	inputs := make([]Target, len(requirements))
	for at, i := range requirements {
		inputs[at] = n.outputs.At(i)
	}
	return inputs
}

func (r *run) proceed(ctx context.Context, a *attempt, finished bool) (bool, error) {
	n := r.nodes.Load()
	finished = finished && !n.is(a.node, forced)
	if r.prints != nil {
		return r.prints.proceed(ctx, a, n, finished)
	}
	return !finished, nil
}

func (r *run) await(a *attempt, why string, wait func() error) error {
	Log(a).InfoContext(a, why, "event", "waiting")
	r.enter()
	resume := r.suspend(a.node, why)
	r.sched.Suspend(a.node)
	r.leave()
	defer func() {
		r.enter()
		r.sched.Wake(a.node)
		r.leave()
		<-resume
	}()
	return wait()
}
