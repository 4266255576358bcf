package junban

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
	"github.com/junban/junban/internal/report"
	"github.com/junban/junban/internal/sched"
	"github.com/junban/junban/internal/stale"
)

// A pool drives the scheduler, which counts workers. A goroutine exists only while
// it has a job: it finishes one and takes the next under one lock, starts others
// for whatever else has become ready, and ends when nothing has.
type pool struct {
	jobs      *attempt.Runner
	failFast  context.CancelCauseFunc // nil without FailFast
	events    *report.Queue           // nil without an Observer
	began     time.Time
	done      chan struct{}
	publisher attempt.Publisher

	mu        sync.Mutex // guards the rest; never held while user code runs
	known     *graph.Nodes
	sched     sched.Scheduler
	log       report.Log
	timers    map[int32]*time.Timer
	waiting   map[int32]waiter     // attempts that have given their workers back
	groups    map[int32]*group     // by leader
	deadlines []context.CancelFunc // of groups
	reported  int                  // how much of sched.Settled the Observer has been told
	member    *membership          // nil without a Pool
	busy      int                  // goroutines, timers and requests that will still take mu
	holding   bool                 // the publisher may be holding attempts back
	ended     bool
}

type waiter struct {
	resume chan struct{}  // closed when the attempt has a worker again
	holder *output.Holder // its claims, while it is in Need
}

const maxSuspended = 8192 // attempts that wait, each a goroutine with open claims

func (p *pool) init(jobs *attempt.Runner, workers int, capacities []int) {
	p.jobs, p.done = jobs, make(chan struct{})
	p.began = time.Now()
	p.sched.Init(workers, min(maxSuspended, 4*parallel.FileShare()), capacities)
	p.log.Ctx, p.log.Began, p.log.Sched, p.log.Decider = jobs.Context, p.began, &p.sched, jobs.Decider
	p.log.WrapError = jobs.Wrap
	p.log.TaskError = func(id string, err error) error { return &TaskError{id, err} }
}

// register takes in new tasks, which do not move until they are started.
func (p *pool) register(n *graph.Nodes, added graph.Batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.known = n
	p.sched.Add(n.Edges)
	p.log.Add(added.Order)
	if p.events != nil {
		p.events.Push(report.Event{Kind: report.TaskAdded, Nodes: added.Order, At: p.log.Clock})
	}
}

// drain starts the first tasks, and returns when the run has ended.
func (p *pool) drain(added graph.Batch) {
	p.lockBusy()
	p.startLocked(added)
	p.dispatchAndUnlock()
	if p.jobs.Done() != nil {
		defer context.AfterFunc(p.jobs.Context, func() { // dispatching sees the cancel
			p.lockBusy()
			p.dispatchAndUnlock()
		})()
	}
	<-p.done
	for _, cancel := range p.deadlines {
		cancel()
	}
}

func (p *pool) startLocked(added graph.Batch) {
	n := p.known
	if n.AnyPolicies() || n.Defaults.Priority != 0 {
		p.sched.Rank(added.Order, func(i int32) sched.Rank {
			policy, mode := n.Policy(i), p.modeLocked(i)
			if policy.Demands != nil && mode != sched.Skip {
				p.sched.Demand(i, policy.Demands)
			}
			if mode == sched.Skip || mode == sched.Check && !p.jobs.Decider.Judged(n, i) { // it hurries nothing upstream
				return sched.Rank{Priority: math.MinInt}
			}
			return sched.Rank{Priority: policy.Priority, Remaining: policy.Estimate}
		})
	}
	allRun := p.jobs.Decider.AllRun() && !n.AnyTraits()
	for _, i := range added.Order {
		if allRun {
			p.sched.Start(i, sched.Run)
		} else {
			p.sched.Start(i, p.modeLocked(i))
		}
	}
}

func (p *pool) modeLocked(i int32) sched.Mode {
	switch step := p.jobs.Decider.Step(p.known, i); {
	case step == stale.Skip:
		return sched.Skip
	case step == stale.Verify:
		return sched.Check
	case step == stale.Decide || p.known.Is(i, graph.Sensor) || p.known.Policy(i).Conditional():
		return sched.Ask
	}
	return sched.Run
}

func (p *pool) work(job attempt.Job) {
	var a *attempt.Attempt
	returned := false
	defer func() {
		if !returned { // the task called runtime.Goexit, and this goroutine is lost
			p.answer(job.Node, a.Fail(job, parallel.ErrGoexit), false)
		}
	}()
	var spare []attempt.Attempt // allocated in growing batches, since a task may keep its own
	for more, batch := true, 1; more; {
		if len(spare) == 0 {
			spare, batch = make([]attempt.Attempt, batch), min(2*batch, 64)
		}
		a, spare = &spare[0], spare[1:]
		a.Runner, a.Node, a.Number = job.Runner(p.jobs), job.Node, job.Number
		ans := a.Do(job)
		if ans.Next == attempt.Publish {
			p.publishInBackground(a, job)
		}
		job, more = p.answer(job.Node, ans, true)
	}
	returned = true
}

// publishInBackground gives a task's worker back, and publishes its outputs beside the pool.
func (p *pool) publishInBackground(a *attempt.Attempt, job attempt.Job) {
	p.publisher.Reserve(a)
	p.lockBusy() // until its last answer
	defer p.mu.Unlock()
	p.log.Stop(a.Node)
	p.resumeLocked(a.Node)
	p.sched.Leave(a.Node)
	p.holding = true
	p.publisher.Add(a, job, p.log.SinceStart(a.Node), func(ans attempt.Answer) { p.answer(a.Node, ans, false) })
}

// answer takes in what came of a job, and returns the next job if one is wanted.
func (p *pool) answer(i int32, ans attempt.Answer, wanted bool) (attempt.Job, bool) {
	p.lock()
	if ans.Next != attempt.Publish { // publishInBackground has done this
		p.applyLocked(i, ans)
	}
	job, got := p.dispatchLocked(wanted)
	p.mu.Unlock()
	return job, got
}

func (p *pool) lock() {
	now := time.Since(p.began)
	p.mu.Lock()
	p.log.Clock = max(p.log.Clock, now)
}

// lockBusy and dispatchAndUnlock bracket a change that is made from outside the workers' loop.
// The caller counts as busy in between, so the run cannot end.
func (p *pool) lockBusy() {
	p.lock()
	p.busy++
}

func (p *pool) dispatchAndUnlock() {
	p.dispatchLocked(false)
	p.mu.Unlock()
}

// dispatchLocked gives out every job that can start, and keeps one for the caller
// if that is wanted. A caller that gets none is no longer counted as busy.
func (p *pool) dispatchLocked(wanted bool) (own attempt.Job, got bool) {
	if p.ended { // a late timer, cancel or stray goroutine: the report owns the run now
		return own, false
	}
	if p.jobs.Err() != nil || p.log.Bug != nil {
		p.cancelLocked()
	}
	if p.events != nil {
		p.emitSettledLocked()
	}
	for step, ok := p.sched.Next(); ok; step, ok = p.sched.Next() {
		if p.member != nil && !p.acquireLocked(step) {
			continue
		}
		job := p.beginLocked(step)
		switch {
		case step.Resume:
			p.resumeLocked(step.Node)
		case wanted && !got:
			own, got = job, true
		default:
			p.busy++
			go p.work(job)
		}
	}
	if p.holding && p.sched.AnyIdle() { // what they would let start is wanted now
		p.holding = false
		p.publisher.Start()
	}
	if !got {
		p.busy--
		p.checkEndLocked()
	}
	return own, got
}

// granted begins a step for which the run's Pool has now given a worker.
func (p *pool) granted(r *request) {
	if p.lock(); r.pending && p.jobs.Err() == nil {
		p.endPendingLocked(r)
		if job := p.beginLocked(r.step); !r.step.Resume {
			p.mu.Unlock()
			p.work(job)
			return
		}
		p.resumeLocked(r.step.Node)
	}
	p.dispatchAndUnlock()
}

func (p *pool) beginLocked(step sched.Step) attempt.Job {
	if !step.Ask {
		p.log.Start(step.Node, step.Resume)
		p.emitLocked(report.TaskChanged, step.Node, report.Running, nil)
	}
	attempts, failures := p.log.Counts(step.Node)
	if step.Ask {
		attempts++
	}
	job := attempt.Job{Node: step.Node, Number: attempts, Ask: step.Ask}
	if failures > 0 || step.Ask && step.Wanted || p.groups != nil {
		job.Extra = &attempt.Extra{Failures: failures, Wanted: step.Wanted}
		if g := p.groupOfLocked(step.Node); g != nil && !step.Resume {
			job.Extra.Group, g.started[step.Node] = g.runner, g.runner
		}
	}
	return job
}

// applyLocked moves a task on by what came of its job.
func (p *pool) applyLocked(i int32, ans attempt.Answer) {
	if p.log.Stop(i); len(p.waiting) > 0 {
		p.resumeLocked(i) // a goroutine that the task left behind in Need
	}
	if ans.More != nil && (ans.Note != "" || ans.Kept != nil) {
		p.log.Detail(i).Note, p.log.Detail(i).Kept = ans.Note, ans.Kept
	}
	switch ans.Next {
	case attempt.Succeed:
		p.sched.Finish(i, sched.Succeeded)
	case attempt.Skip:
		p.sched.Finish(i, sched.Skipped)
	case attempt.Admit:
		p.sched.Admit(i)
	case attempt.NotReady:
		p.sleepLocked(i, "waiting until it is ready", ans.Wait)
	case attempt.Dormant:
		p.sched.MakeDormant(i)
	case attempt.Await, attempt.Wake:
		if !p.sched.Await(i, ans.Tasks, ans.Next == attempt.Wake) {
			p.jobs.Decider.MustRun(i, stale.Cause{Kind: stale.InputRemoved, Subject: "what it needed, which now waits for it"})
			p.sched.Admit(i)
		}
	default:
		p.failLocked(i, ans)
	}
	if p.groups != nil {
		p.failHeldLocked(i)
	}
}

func (p *pool) failLocked(i int32, ans attempt.Answer) {
	d := p.log.Detail(i)
	if canceled := p.jobs.Err(); canceled != nil {
		if d.Err == nil || !errors.Is(ans.Err, canceled) { // a cancel must not hide a real failure
			d.Err = ans.Err
		}
		p.sched.Finish(i, sched.Canceled)
		return
	}
	if d.Err, d.Retrying = ans.Err, true; p.holdLocked(i, &ans) {
		return
	}
	if d.Failures++; ans.Next == attempt.Retry {
		p.sleepLocked(i, fmt.Sprintf("retry %d of %d in %v", d.Failures, p.known.Policy(i).Retries, report.Rounded(ans.Wait)), ans.Wait)
	} else if p.finishFailedLocked(i); p.failFast != nil && !d.Allowed {
		p.failFast(report.ErrFailFast)
	}
}

// finishFailedLocked settles a task that has had its last attempt. One in the Group of
// a task that may fail still fails what waits for it, but not the run.
func (p *pool) finishFailedLocked(i int32) {
	policy := p.known.Policy(i)
	p.log.Detail(i).Allowed = policy.MayFail() || policy.Leader > 0 && p.known.Policy(policy.Leader-1).MayFail()
	if !policy.MayFail() {
		p.sched.Finish(i, sched.Failed)
		return
	}
	p.jobs.Decider.GoOnWithout(p.known, i, true)
	p.sched.Finish(i, sched.Skipped)
}

// sleepLocked takes a task's worker away for a while.
func (p *pool) sleepLocked(i int32, why string, wait time.Duration) {
	if p.pauseLocked(i, why); !p.sched.Sleep(i) {
		return
	} else if p.timers == nil {
		p.timers = map[int32]*time.Timer{}
	}
	p.busy++
	p.timers[i] = time.AfterFunc(wait, func() {
		p.lock()
		delete(p.timers, i)
		p.sched.Wake(i)
		p.dispatchAndUnlock()
	})
}

func (p *pool) pauseLocked(i int32, why string) {
	if p.log.Pause(i, why) {
		p.emitLocked(report.TaskChanged, i, report.Pending, nil)
	}
}

// suspendLocked is a pause in the middle of an attempt, which must wait for the channel.
func (p *pool) suspendLocked(i int32, why string, holder *output.Holder) <-chan struct{} {
	if p.pauseLocked(i, why); p.waiting == nil {
		p.waiting = map[int32]waiter{}
	}
	if p.waiting[i].resume == nil {
		p.waiting[i] = waiter{make(chan struct{}), holder}
	}
	return p.waiting[i].resume
}

func (p *pool) resumeLocked(i int32) {
	if w, ok := p.waiting[i]; ok {
		close(w.resume)
		delete(p.waiting, i)
	}
}

func (p *pool) emitLocked(kind report.EventKind, i int32, state report.State, needed []int32) {
	if p.events != nil {
		p.events.Tell(&p.log, p.known, kind, i, state, needed)
	}
}

func (p *pool) emitSettledLocked() {
	for ; p.events != nil && p.reported < len(p.sched.Settled); p.reported++ {
		i := p.sched.Settled[p.reported]
		p.emitLocked(report.TaskChanged, i, p.log.State(p.known, i), nil)
	}
}

func (p *pool) checkEndLocked() {
	if p.log.Bug == nil && p.sched.Stuck() {
		p.log.Bug = errors.New("junban: the scheduler is stuck, with tasks left and none that can move; this is a bug, please report it")
		for i := range p.waiting {
			p.resumeLocked(i)
		}
	}
	if p.busy > 0 {
		return
	}
	p.sched.SkipDormant()
	if p.emitSettledLocked(); p.sched.Done() || p.log.Bug != nil {
		p.ended = true
		close(p.done)
	}
}

func (p *pool) cancelLocked() {
	if p.sched.Cancel(); p.member != nil {
		p.withdrawLocked()
	}
	for i, timer := range p.timers {
		if timer.Stop() {
			p.busy--
		}
		delete(p.timers, i)
	}
}

// Suspend calls wait while an attempt holds no worker.
func (p *pool) Suspend(a *attempt.Attempt, why string, wait func() error) error {
	if p.lockBusy(); !p.activeLocked(a) { // this goroutine has outlived it
		p.dispatchAndUnlock()
		return wait()
	}
	resume, w := p.suspendLocked(a.Node, why, nil), p.sched.Suspend(a.Node)
	p.dispatchAndUnlock()
	defer func() {
		p.lockBusy()
		p.sched.EndWait(w)
		p.dispatchAndUnlock()
		<-resume
	}()
	return wait()
}

// Awaits reports whether a task that has an output's claim is waiting, in Need, for an attempt.
func (p *pool) Awaits(a *attempt.Attempt, o output.Output) bool {
	p.mu.Lock()
	waiting := maps.Clone(p.waiting)
	p.mu.Unlock()
	maps.DeleteFunc(waiting, func(_ int32, w waiter) bool { return w.holder == nil || !o.HeldBy(w.holder) })
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.ended && slices.ContainsFunc(slices.Collect(maps.Keys(waiting)), func(i int32) bool { return p.sched.WaitsFor(i, a.Node) })
}

var errAttemptOver = errors.New("junban.Need was called after its task returned; wait for the task's goroutines in Run")

// retain keeps the run from ending until release, unless the attempt is over.
func (p *pool) retain(a *attempt.Attempt) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	active := p.activeLocked(a)
	if active {
		p.busy++
	}
	return active
}

func (p *pool) release() {
	p.mu.Lock()
	p.dispatchAndUnlock()
}

func (p *pool) activeLocked(a *attempt.Attempt) bool {
	attempts, _ := p.log.Counts(a.Node)
	return !p.ended && p.log.Bug == nil && p.sched.Active(a.Node) && a.Number >= attempts
}

// WaitFor parks an attempt until tasks that are in the graph have settled.
func (p *pool) WaitFor(ctx context.Context, a *attempt.Attempt, tasks []int32) error {
	return p.waitFor(ctx, a, graph.Batch{Roots: tasks}, nil)
}

// waitFor starts the tasks that Need has added, and parks the attempt until those that it named have settled.
// It takes the Group that the attempt leads, if any.
func (p *pool) waitFor(ctx context.Context, a *attempt.Attempt, added graph.Batch, leads *groupSettings) error {
	p.lockBusy()
	defer p.dispatchAndUnlock()
	var g *group
	if leads != nil {
		g = p.startGroupLocked(ctx, leads)
	}
	if p.startLocked(added); !p.activeLocked(a) {
		return errAttemptOver
	}
	p.log.Stop(a.Node)
	wait, cycle := p.sched.Need(a.Node, added.Roots)
	if cycle != nil {
		return Permanent(newCycleError(p.known, cycle))
	}
	p.emitLocked(report.TaskNeeded, a.Node, report.Running, added.Roots)
	if g != nil {
		g.wait = wait
	}
	if wait != nil {
		resume := p.suspendLocked(a.Node, "waiting for the tasks that it needs", output.HolderOf(a))
		p.dispatchAndUnlock()
		err := p.park(ctx, wait, resume)
		if p.lockBusy(); err != nil {
			return err
		} else if !p.activeLocked(a) {
			return errAttemptOver
		}
	}
	d := p.log.Detail(a.Node)
	d.Needed = append(d.Needed, added.Roots...)
	if g != nil && len(g.held) > 0 {
		return &TaskError{p.known.ID(g.held[0]), p.log.Detail(g.held[0]).Err}
	}
	return p.failureLocked(added.Roots)
}

// groupSettingsOf returns the group that a task is in, which those that it needs join too.
func (p *pool) groupSettingsOf(i int32) *groupSettings {
	p.mu.Lock()
	defer p.mu.Unlock()
	if g := p.groupOfLocked(i); g != nil {
		return g.groupSettings
	}
	return nil
}

func (p *pool) park(ctx context.Context, wait *sched.Wait, resume <-chan struct{}) error {
	select {
	case <-resume:
		return nil
	case <-ctx.Done():
		p.lockBusy()
		p.sched.EndWait(wait)
		p.dispatchAndUnlock()
		<-resume
		return ctx.Err()
	}
}

// failureLocked returns what kept any of the settled tasks from finishing.
func (p *pool) failureLocked(tasks []int32) error {
	var causes []int32
	for _, i := range tasks {
		if cause, failed := p.sched.Cause(i); failed {
			causes = append(causes, cause)
		} else if p.sched.Interrupted(i) {
			return p.jobs.Err()
		}
	}
	if causes == nil {
		return nil
	}
	var failures []*TaskError
	for _, cause := range slices.Compact(slices.Sorted(slices.Values(causes))) {
		failures = append(failures, &TaskError{p.known.ID(cause), p.log.Detail(cause).Err})
	}
	return newNeedError(failures)
}
