package junban

// do does a job, on a worker and with no lock held.
func (r *run) do(a *attempt, ask bool) (ans answer) {
	defer func() {
		if value := recover(); value != nil {
			ans.err = newPanicError("a method of the task, its target, the Executor or the Logger", value)
		}
		if ans.err != nil && ans.next != failed {
			ans = r.fail(a, ans.err)
		}
	}()
	n := r.nodes.Load()
	switch {
	case ask:
		return r.ask(a, n)
	case r.plan:
		return r.pretend(a, n)
	}
	return r.attempt(a, n)
}

// ask finds out whether a task may run, and whether it has to.
func (r *run) ask(a *attempt, n *nodes) answer {
	i := a.node
	r.mu.Lock()
	f := r.findings.At(i)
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
	if !n.is(i, hasSensor) || r.plan {
		return answer{next: admit}
	}
	return r.askSensor(a, n)
}

// pretend is an attempt in a plan.
func (r *run) pretend(a *attempt, n *nodes) answer {
	f := r.finding(a.node)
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
	task, timeout := n.task(i), r.policy(n, i).Timeout
	if r.Logger != nil {
		Log(a).InfoContext(engineLine(a), "task started", "event", "started")
	}
	if n.is(i, isInput) {
		return answer{skip, runTask(a, task, timeout)}
	}
	if r.prints != nil {
		if err := r.prints.prepare(a, n); err != nil {
			return answer{err: err}
		}
	}
	var skipped bool
	var err error
	if delegated := r.Executor != nil && !doesNothing(task); delegated || n.is(i, hasOutputs) {
		skipped, err = r.make(a, n, delegated)
	} else {
		err = runTask(a, task, timeout)
	}
	if err == nil && r.prints != nil {
		err = r.prints.record(a, n, skipped)
	}
	switch {
	case err != nil:
		return answer{err: err}
	case skipped:
		Log(a).InfoContext(engineLine(a), "task skipped: its outputs exist by now", "event", "skipped")
		return answer{next: skip}
	case a.making.needsFlush():
		return answer{next: flush}
	}
	return r.publish(a)
}

// make is an attempt that has outputs to claim, or an Executor to go to.
func (r *run) make(a *attempt, n *nodes, delegated bool) (skipped bool, err error) {
	i := a.node
	a.making = newMaking(r.ctx, n.outputsOf(i), r.NoSync)
	var outcome Outcome
	if delegated {
		outcome, err = r.delegate(a)
		a.making.note = outcome.Note
	} else {
		outcome, err = a.perform(a, &Attempt{Task: n.task(i), Redo: r.redo(n, i), Timeout: r.policy(n, i).Timeout})
	}
	return outcome.Skipped, err
}

// delegate takes an Executor's word only for what it can see itself.
func (r *run) delegate(a *attempt) (Outcome, error) {
	spec := r.describe(a)
	spec.within = a
	if r.prints != nil {
		if proceed, err := r.prints.delegate(a, r.nodes.Load()); !proceed || err != nil {
			return Outcome{Skipped: err == nil}, err
		}
		spec.Redo = true // work that another run began may be on older inputs than ours
	}
	outcome, err := r.Executor.Execute(a, spec)
	if m := a.making; err == nil && !m.made {
		m.performed = false
		if err = r.ctx.Err(); err == nil {
			err = m.verify(r.ctx)
		}
	}
	return outcome, err
}

func (r *run) publish(a *attempt) answer {
	if err := a.making.publish(r.ctx); err != nil {
		return r.fail(a, err)
	}
	if r.Logger != nil {
		Log(a).InfoContext(engineLine(a), "task succeeded", "event", "succeeded")
	}
	return answer{}
}

// fail cleans up after a job that has failed, however it did, and logs that.
func (r *run) fail(a *attempt, err error) (ans answer) {
	ans = answer{failed, sound(err)}
	defer func() { _ = recover() }() // a broken Claim or Logger must not hide the failure
	if a.making.abort(r.ctx); r.Logger != nil {
		r.logFailure(a, ans.err)
	}
	return ans
}

func (r *run) logFailure(a *attempt, err error) {
	r.mu.Lock()
	failures := r.detail(a.node).failures + 1
	r.mu.Unlock()
	switch log := Log(a); {
	case r.ctx.Err() != nil:
		log.WarnContext(engineLine(a), "task canceled", "event", "canceled")
	case r.policy(r.nodes.Load(), a.node).retries(failures, err):
		log.WarnContext(engineLine(a), "attempt failed, and will be retried", "event", "retrying", "error", err)
	default:
		log.ErrorContext(engineLine(a), "task failed", "event", "failed", "error", err)
	}
}

// redo reports whether a task is to run even if its outputs exist.
func (r *run) redo(n *nodes, i int32) bool {
	if n.is(i, forced) || r.prints == nil {
		return n.is(i, forced)
	}
	return r.finding(i).verdict == stale
}

func (r *run) finding(i int32) finding {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.findings.At(i)
}
