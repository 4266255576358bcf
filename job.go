package junban

import "cmp"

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

// pretend is an attempt in a plan.
func (r *run) pretend(a *attempt, n *nodes, f finding) answer {
	switch input := n.is(a.node, isInput); {
	case input && f.verdict == complete:
		return answer{next: skip}
	case input && len(n.edges.Of(a.node)) == 0: // no task here makes it
		return answer{err: missingInput(n.outputsOf(a.node)[f.output])}
	case r.prints != nil:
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
		if err := r.prints.prepare(a, n); err != nil {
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
	if r.prints != nil {
		if proceed, err := r.prints.delegate(a, r.nodes.Load()); !proceed || err != nil {
			return Outcome{Skipped: err == nil}, err
		}
		spec.Redo = true // work that another run began may be on older inputs than ours
	}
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
	ans.err = sound(ans.err)
	result = answer{next: failed, err: ans.err, note: ans.note}
	defer func() { _ = recover() }() // a broken Claim or Logger must not hide the failure
	if m := a.making; m != nil {
		m.abort(r.ctx)
		result.note = cmp.Or(m.note, ans.note)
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
