package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/junban/junban/internal/fault"
	"github.com/junban/junban/internal/graph"
	"github.com/junban/junban/internal/stale"
)

// A Job is a task that has been given a worker.
// It has few enough fields to be passed in registers, which shows in the cost of a task.
type Job struct {
	Node, Number int32
	Ask          bool   // only find out whether it may run
	Extra        *Extra // nil for most
}

// Extra is the rest of a Job.
type Extra struct {
	Failures int32   // so far
	Wanted   bool    // it may not be left dormant
	Group    *Runner // in place of the run's, for a task of a Group
}

func (j Job) extra() Extra {
	if j.Extra == nil {
		return Extra{}
	}
	return *j.Extra
}

// Runner returns the job's, given the run's.
func (j Job) Runner(run *Runner) *Runner { return cmp.Or(j.extra().Group, run) }

// An Answer is what came of a job.
type Answer struct {
	Next  Next
	*More // nil for most
}

// More is the rest of an Answer.
type More struct {
	Err   error
	Wait  time.Duration // for Retry and NotReady
	Tasks []int32       // for Await and Wake
	Note  string
	Kept  []string
}

// Next says what is to become of the task.
type Next uint8

// What comes next.
const (
	Succeed Next = iota
	Skip
	Fail // it has been cleaned up after, as for Retry
	Retry
	Admit    // it was asked, and may run
	NotReady // ask again later
	Dormant
	Await
	Wake
	Publish // it is done but for the disk: give it to a Publisher
)

// Do does a job, on a worker and with no lock held.
func (a *Attempt) Do(job Job) Answer {
	if job.Ask || job.Extra != nil || a.Execute != nil || a.Logger != nil || a.Trace != nil || !a.Decider.AllRun() {
		return a.do(job)
	}
	// With no outputs in the graph and nobody to tell, all that is left is the call.
	n := a.Host.Nodes()
	if err := a.run(a, n, n.Tasks.Task(a.Node), n.Policy(a.Node).Timeout); err != nil {
		return a.Fail(job, err)
	}
	return Answer{Next: Succeed}
}

func (a *Attempt) do(job Job) (ans Answer) {
	var err error
	defer func() {
		if value := recover(); value != nil {
			err = a.Host.Panic("a method of the task, its target, the Executor or the Logger", value)
		}
		if err != nil {
			ans = a.Fail(job, err)
		}
	}()
	switch {
	case job.extra().Group != nil && a.Err() != nil: // the group's time is up
		err = a.Err()
	case job.Ask:
		ans, err = a.ask(a.Host.Nodes(), job.extra().Wanted)
	default:
		ans, err = a.attempt(a.Host.Nodes())
	}
	return ans
}

func (a *Attempt) ask(n *graph.Nodes, wanted bool) (Answer, error) {
	if n.Policy(a.Node).Conditional() {
		if ans, err := a.askCondition(n); ans.Next != Admit || err != nil {
			return ans, err
		}
	}
	decision, err := a.Decider.Decide(a, n, a.Node, wanted)
	switch {
	case err != nil:
		return Answer{}, err
	case decision.Action == stale.Skipped:
		return Answer{Next: Skip}, nil
	case decision.Action == stale.Dormant:
		return Answer{Next: Dormant}, nil
	case decision.Action == stale.Await:
		return Answer{Await, &More{Tasks: decision.Tasks}}, nil
	case decision.Action == stale.Wake:
		return Answer{Wake, &More{Tasks: decision.Tasks}}, nil
	case decision.Action == stale.Accept:
		if accepted, err := a.effects().accept(n); err != nil {
			return Answer{}, err
		} else if !accepted {
			return a.ask(n, wanted)
		}
		a.Decider.Accepted(n, a.Node)
		return a.answer(Skip), nil
	case n.Is(a.Node, graph.Sensor) && !n.Policy(a.Node).Conditional():
		return a.effects().askSensor(n)
	}
	return Answer{Next: Admit}, nil
}

func (a *Attempt) attempt(n *graph.Nodes) (Answer, error) {
	if a.Trace != nil && !n.Is(a.Node, graph.External) {
		a.startTrace()
	}
	if a.Logger != nil {
		a.startLog()
	}
	if a.log(slog.LevelInfo, "task started", "started"); n.Is(a.Node, graph.External) {
		return a.effects().checkExternal(n)
	}
	return a.effects().execute(n)
}

func (a *Attempt) execute(n *graph.Nodes) (Answer, error) {
	var outcome Outcome
	var err error
	switch i := a.Node; {
	case a.Execute != nil && !n.Is(i, graph.NoOp):
		outcome, err = a.delegate(n)
	case n.Is(i, graph.HasOutputs):
		a.hold = newHold(a, n)
		outcome, err = a.Perform(a, n.Tasks.Task(i), n.Policy(i).Timeout)
	default:
		err = a.run(a, n, n.Tasks.Task(i), n.Policy(i).Timeout)
	}
	switch {
	case err != nil:
		return Answer{}, err
	case outcome.Skipped:
		a.log(slog.LevelInfo, "task skipped: its outputs exist by now", "skipped")
		a.Decider.MadeElsewhere(a.Node)
		a.Decider.Settled(n, a.Node, false)
		return a.answer(Skip), nil
	case a.hold.waitsForDisk():
		return Answer{Next: Publish}, nil
	}
	return a.commit(a.hold.save(a))
}

func (a *Attempt) checkExternal(n *graph.Nodes) (Answer, error) {
	err := a.runTask(a, n.Tasks.Task(a.Node), n.Policy(a.Node).Timeout)
	if err == nil {
		a.Decider.Settled(n, a.Node, false)
	}
	return Answer{Next: Skip}, err
}

func (*Attempt) retries(p *graph.Policy) int { return p.Retries }

// commit ends an attempt whose outputs have been flushed and recorded, unless that gave an error.
func (a *Attempt) commit(err error) (Answer, error) {
	if err = a.hold.commit(a, err); err != nil {
		return Answer{}, err
	}
	a.Decider.Settled(a.Host.Nodes(), a.Node, true)
	a.log(slog.LevelInfo, "task succeeded", "succeeded")
	return a.answer(Succeed), nil
}

func (a *Attempt) answer(next Next) Answer {
	a.stopTrace(nil)
	if h := a.hold; h != nil && (h.note != "" || h.Kept != nil) {
		return Answer{next, &More{Note: h.note, Kept: h.Kept}}
	}
	return Answer{Next: next}
}

// Fail cleans up after a job that has failed, however it did, and logs that.
func (a *Attempt) Fail(job Job, err error) (ans Answer) {
	ans = Answer{Fail, &More{Err: a.Wrap(a.Host.Nodes(), a.Node, fault.Safe(err))}}
	p := a.Host.Nodes().Policy(a.Node)
	if int(job.extra().Failures) < a.effects().retries(p) && !fault.IsPermanent(ans.Err) {
		ans.Next, ans.Wait = Retry, backoff(p.Backoff, int(job.extra().Failures))
	}
	defer func() { _ = recover() }() // a broken Claim, Logger or Tracer must not hide the failure
	defer a.stopTrace(ans.Err)
	if a.hold != nil {
		a.hold.abort(a)
		ans.Note = a.hold.note
	}
	switch {
	case a.Err() != nil:
		a.log(slog.LevelWarn, "task canceled", "canceled")
	case ans.Next == Retry:
		a.log(slog.LevelWarn, "attempt failed, and will be retried", "retrying", "error", ans.Err)
	case p.MayFail():
		a.log(slog.LevelWarn, "task failed, which is allowed", "failed", "error", ans.Err)
	default:
		a.log(slog.LevelError, "task failed", "failed", "error", ans.Err)
	}
	return ans
}

const maxBackoff = 5 * time.Minute

func backoff(first time.Duration, earlierFailures int) time.Duration {
	// A first wait that is longer than the limit is the user's choice.
	limit, wait := max(maxBackoff, first), first
	for ; earlierFailures > 0 && wait < limit; earlierFailures-- {
		wait *= 2
	}
	return wait + min(limit-wait, rand.N(wait/5+1))
}

var errNoValue = fmt.Errorf("%w: Run returned nil without calling Return", fault.ErrMissingOutput)

// run is runTask, and sees to it that a task which computes a value has given one.
func (a *Attempt) run(ctx context.Context, n *graph.Nodes, task any, timeout time.Duration) error {
	cell := n.Value(a.Node)
	if cell == nil {
		return a.runTask(ctx, task, timeout)
	}
	cell.Open(a.Number)
	err := a.runTask(ctx, task, timeout)
	if !cell.Close() && err == nil {
		return errNoValue
	}
	return err
}

// runTask does not believe a task that returns nil once its context is done:
// its outputs may be cut short.
func (r *Runner) runTask(ctx context.Context, task any, timeout time.Duration) (err error) {
	defer r.catch("Run", &err)
	if timeout > 0 {
		return r.runTimed(ctx, task, timeout)
	}
	if err := task.(interface{ Run(context.Context) error }).Run(ctx); err != nil {
		return err
	}
	return ctx.Err()
}

func (r *Runner) runTimed(ctx context.Context, task any, timeout time.Duration) error {
	timed, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := r.runTask(timed, task, 0)
	if err == nil || timed.Err() == nil || ctx.Err() != nil {
		return err
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
	}
	return fmt.Errorf("the attempt took longer than its Timeout of %v: %w", timeout, err)
}
