package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/flowstate"
)

// ErrDone refuses a run for a time that has had its run.
var ErrDone = errors.New("that time has had its run")

func (request Request) isPartial() bool { return len(request.Only) > 0 }

// repeats reports whether a request asks for work that may have been done already.
func (request Request) repeats() bool {
	return request.Again || request.Resume != "" || request.Force || len(request.From) > 0 || request.isPartial()
}

// isDone reports whether a request that goes by a time's state has nothing to do. What a person or a failure has
// ended, a schedule does not start again.
func (request Request) isDone(t flowstate.Time) bool {
	if request.Trigger == history.Schedule {
		return hasEnded(t)
	}
	return t.State == flowstate.Succeeded && !request.repeats()
}

func hasEnded(t flowstate.Time) bool {
	return t.State == flowstate.Succeeded || t.State == flowstate.Failed || t.State == flowstate.Canceled
}

// forTime has the request resume the time's run, if it has one that is not pruned.
func (request Request) forTime(g *flow.Graph, t flowstate.Time) Request {
	request.Resume = ""
	if info, err := stateOf(g).Info(t.Run); err == nil && info.Scheduled.Equal(t.At) && !request.isPartial() {
		request.Resume = t.Run
	}
	return request
}

// OpenTime is Open for the time request.Scheduled: it resumes that time's run, or starts its first. The error is
// ErrDone if the time has succeeded and the request neither resumes nor redoes anything. That is decided under the flow's lock.
func (r *Runner) OpenTime(ctx context.Context, g *flow.Graph, request Request) (*Run, error) {
	for {
		before, err := stateOf(g).Time(request.Scheduled)
		if err != nil {
			return nil, err
		}
		if request.isDone(before) {
			return nil, ErrDone
		}
		chosen := request.forTime(g, before)
		run, err := r.open(ctx, g, chosen)
		// Whoever had the lock may have started the time's run, stored it or ended it.
		after, _ := stateOf(g).Time(request.Scheduled)
		if after.Run == before.Run && request.forTime(g, after).Resume == chosen.Resume && after.Ended.Equal(before.Ended) || ctx.Err() != nil {
			return run, err
		}
		if err == nil {
			_ = run.Close() // it has written nothing
		}
	}
}

// TimeOptions returns the options with which OpenTime would open a run now, or ErrDone.
func TimeOptions(g *flow.Graph, request Request) (flow.RunOptions, error) {
	t, err := stateOf(g).Time(request.Scheduled)
	if err == nil && request.isDone(t) {
		err = ErrDone
	}
	return request.forTime(g, t).RunOptions, err
}

// refuseRepeatLocked needs the flow's lock. before is the time as it was when the request came.
func (r *Runner) refuseRepeatLocked(ctx context.Context, g *flow.Graph, request Request, before flowstate.Time) error {
	if request.Scheduled.IsZero() || request.repeats() || len(request.Params) > 0 {
		return nil
	}
	t, err := stateOf(g).Time(request.Scheduled)
	// At a terminal one sees a run fail before asking again. A button can be pressed twice before either has begun.
	if err != nil || t.Run == "" || t.State != flowstate.Succeeded && request.Trigger != history.Console {
		return err
	}
	if !t.Overdue && (!t.Due || t.Ended.Equal(before.Ended)) { // the first release kept missed times only in the history
		missed, _ := r.Runs(ctx, history.Filter{Flow: stateOf(g).File, Status: history.Missed})
		if !slices.ContainsFunc(missed, func(run history.Run) bool { return run.Scheduled.Equal(t.At) }) {
			return nil
		}
	}
	return fmt.Errorf("%w: run %s (%s) was for it", ErrDone, t.Run, t.State)
}

// Outcome is what a backfill made of a time.
type Outcome struct {
	Time
	Skipped bool  `json:"skipped,omitempty"` // it had succeeded already
	Refused bool  `json:"refused,omitempty"` // no run was opened for it
	Err     error `json:"-"`                 // of its run, or why that was refused
}

// Backfill runs the flow for each of these [Times] in turn, as by OpenTime, and goes on past a failure. execute is
// given each run, and must Execute or Close it. Backfill stops when ctx ends or a run is canceled, with that error
// and the other times as they were.
func (r *Runner) Backfill(ctx context.Context, g *flow.Graph, times []Time, request Request, execute func(*Run) error) ([]Outcome, error) {
	outcomes := make([]Outcome, len(times))
	for i, t := range times {
		outcomes[i].Time = t
	}
	for i := range outcomes {
		o := &outcomes[i]
		if request.Scheduled = o.At; o.State == Succeeded && !request.repeats() {
			o.Skipped = true
			continue
		}
		yieldToScheduler(ctx, stateOf(g), o.At)
		if ctx.Err() != nil {
			return outcomes, ctx.Err()
		}
		run, err := r.OpenTime(ctx, g, request)
		if err == nil {
			err = execute(run)
		}
		if now, readErr := stateOf(g).Time(o.At); readErr == nil {
			o.Time = timeOf(now, o.At.Location())
		}
		if o.Skipped = errors.Is(err, ErrDone); o.Skipped {
			continue
		}
		if o.Err, o.Refused = err, run == nil; run != nil && request.isPartial() { // the time itself is as it was
			o.Time = Time{At: o.At, State: Succeeded, Run: run.Flow.ID, Started: run.Flow.Started, Ended: time.Now()}
			if errors.Is(err, context.Canceled) {
				o.State = Canceled
			} else if err != nil {
				o.State, o.Reason = Failed, firstLine(err)
			}
		}
		if errors.Is(err, context.Canceled) && o.State != Failed || o.Refused && errors.Is(err, flow.ErrRunning) {
			return outcomes, err
		}
	}
	return outcomes, ctx.Err()
}

// yieldToScheduler leaves the flow free for one pass of a scheduler that has another time waiting.
func yieldToScheduler(ctx context.Context, state flowstate.Flow, next time.Time) {
	if c, _ := readCursor(state); len(c.Queue) > 0 && !c.Queue[0].At.Equal(next) && time.Since(c.Through) < time.Minute+c.Catchup {
		sleep(ctx, schedulePoll*3/2)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// A Background is how a backfill that StartBackfill began stands.
type Background struct {
	Left    *Range    // what it has yet to run; nil once it has ended
	Refused []Outcome // once it has ended, the times for which no run could be opened
	stop    context.CancelFunc
}

// StartBackfill is Backfill in the background, with each run recorded, until the Runner stops. It returns the times,
// with those that it means to run as Queued. While a Runner backfills a flow, a second backfill is flow.ErrRunning.
func (r *Runner) StartBackfill(g *flow.Graph, span Range, request Request) ([]Time, error) {
	times, err := Times(g, span)
	if err != nil {
		return nil, err
	}
	if err := r.enter(); err != nil {
		return nil, err
	}
	defer r.work.Done()
	key := stateOf(g).Path()
	ctx, stop := context.WithCancel(r.ctx)
	begun := &Background{Left: &span, stop: stop}
	if last, known := r.backfills.LoadOrStore(key, begun); known && (last.(*Background).Left != nil || !r.backfills.CompareAndSwap(key, last, begun)) {
		stop()
		return nil, fmt.Errorf("%w, in a backfill", flow.ErrRunning)
	}
	planned := slices.Clone(times)
	for i, t := range planned {
		if t.State != Running && (t.State != Succeeded || request.repeats()) {
			planned[i].State = Queued
		}
	}
	request.Waiting = func(error) {}
	log := r.log.With("flow", g.Flow.Name)
	r.work.Go(func() {
		defer stop()
		outcomes, err := r.Backfill(ctx, g, times, request, func(run *Run) error {
			r.backfills.Store(key, &Background{Left: &Range{run.Flow.Scheduled, span.Last}, stop: stop})
			r.recordOrWarn(run, log)
			return r.executeLogged(run.awaitingSlot(widthOf(g.Flow, len(g.Nodes)), func() {}), log.With("run", run.Flow.ID), request.Trigger)
		})
		refused := slices.DeleteFunc(outcomes, func(o Outcome) bool { return !o.Refused || errors.Is(o.Err, context.Canceled) })
		for _, o := range refused {
			log.Warn("the backfill could not run a time", "time", o.At, "error", o.Err)
		}
		r.backfills.Store(key, &Background{Refused: slices.Clone(refused), stop: stop})
		log.Info("backfill ended", "first", span.First, "last", span.Last, "whole", err == nil)
	})
	return planned, nil
}

// Backfilling returns how the flow's last StartBackfill stands, which is zero if there was none.
func (r *Runner) Backfilling(g *flow.Graph) Background {
	if stored, ok := r.backfills.Load(stateOf(g).Path()); ok {
		return *stored.(*Background)
	}
	return Background{}
}

// StopBackfill lets the flow's backfill start no more runs. One that it has started goes on.
func (r *Runner) StopBackfill(g *flow.Graph) {
	if stop := r.Backfilling(g).stop; stop != nil {
		stop()
	}
}
