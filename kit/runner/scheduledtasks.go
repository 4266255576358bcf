package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/flowstate"
)

// Tasks is Go tasks on a schedule, with the rules of a flow's. One of its runs goes on at a time.
type Tasks struct {
	// Name is what its runs are recorded under, and what its state is known by.
	Name string
	// Cron, Timezone, Paused, Catchup and LateAfter are as a flow's schedule, timezone, paused, catchup and late_after.
	Cron, Timezone     string
	Paused             bool
	Catchup, LateAfter time.Duration
	// Roots returns the tasks to run for a time, which is in Timezone.
	Roots func(at time.Time) ([]junban.Task, error)
	// OnFailure, if set, hears of each event. Its context ends after 5 minutes.
	OnFailure func(context.Context, flow.Event) error
}

func (t Tasks) flow() *flow.Flow { return &flow.Flow{Schedule: t.Cron, Timezone: t.Timezone} }

// Schedule implements [Scheduled].
func (t Tasks) Schedule() Schedule {
	s := Schedule{Name: t.Name, Cron: t.Cron, Timezone: t.Timezone, Paused: t.Paused, Catchup: t.Catchup, LateAfter: t.LateAfter, Width: runtime.GOMAXPROCS(0)}
	_, s.Problem = t.flow().Cron()
	return s
}

// Alert implements [Scheduled].
func (t Tasks) Alert(ctx context.Context, e flow.Event, _ *slog.Logger) (err error) {
	if t.OnFailure == nil {
		return ErrNoHook
	}
	if zone, err := t.flow().Location(); err == nil && !e.Time.IsZero() {
		e.Time = e.Time.In(zone)
	}
	ctx, cancel := context.WithTimeout(ctx, t.flow().Timing().HookTimeout)
	defer cancel()
	defer catch("OnFailure", &err)
	return t.OnFailure(ctx, e)
}

func (t Tasks) roots(at time.Time) (_ []junban.Task, err error) {
	defer catch("Roots", &err)
	return t.Roots(at)
}

// catch keeps a bug in one schedule from ending the server.
func catch(callback string, err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("panic in %s: %v", callback, value)
	}
}

// Open implements [Scheduled].
func (t Tasks) Open(_ context.Context, r *Runner, request Request) (*Run, error) {
	zone, zoneErr := t.flow().Location()
	state, err := r.flowState(keyOf("", t.Name))
	if err := errors.Join(zoneErr, err); err != nil {
		return nil, err
	}
	at := request.Scheduled.In(zone)
	roots, err := t.roots(at)
	if err != nil {
		return nil, err
	}
	unlock, err := state.Lock(nil)
	if err != nil {
		return nil, err
	}
	if known, err := state.Time(at); err != nil {
		return nil, errors.Join(err, unlock())
	} else if request.isDone(known) {
		return nil, errors.Join(ErrDone, unlock())
	}
	run := r.OpenTasks(t.Name, roots...)
	execute := run.execute
	run.unlock = unlock
	run.record = func(ctx context.Context, s *history.Store) (*history.Recorder, error) {
		return s.RecordLaunch(ctx, t.Name, history.Launch{Trigger: request.Trigger, Scheduled: at})
	}
	run.execute = func(ctx context.Context, w junban.Workflow) (*junban.Report, error) {
		return t.execute(ctx, run, state, at, func(ctx context.Context) (*junban.Report, error) { return execute(ctx, w) })
	}
	return run, nil
}

func (t Tasks) execute(ctx context.Context, run *Run, state flowstate.Flow, at time.Time, do func(context.Context) (*junban.Report, error)) (*junban.Report, error) {
	e := flow.Event{Kind: flow.EventFailed, Time: at, Run: run.number()}
	ctx, tracker, err := state.Track(ctx, flowstate.Active{Run: e.Run, At: at}, true)
	defer tracker.Close()
	alert := func(e flow.Event) {
		if err := t.Alert(context.WithoutCancel(ctx), e, nil); err != nil && !errors.Is(err, ErrNoHook) {
			run.runner.log.Error("OnFailure failed", "flow", t.Name, "event", e.Kind, "error", err)
		}
	}
	if tracker.Dead != nil {
		alert(interruptedEvent(tracker.Dead))
	}
	report := new(junban.Report)
	if err == nil {
		report, err = do(ctx)
	}
	if err == nil {
		if err = tracker.End(flowstate.Succeeded, "", nil); err == nil {
			return report, nil
		}
	}
	outcome := flowstate.Failed
	e.Reason = firstLine(err)
	for result := range report.All() {
		if result.State == junban.Failed && !result.Allowed && len(e.Jobs) < 100 {
			if e.Jobs = append(e.Jobs, result.ID); len(e.Jobs) == 1 {
				e.Reason = result.ID + ": " + firstLine(result.Err)
			}
		}
	}
	switch {
	case errors.Is(context.Cause(ctx), flow.ErrInterrupted):
		e.Kind, e.Reason, outcome, err = flow.EventInterrupted, flowstate.StoppedReason, flowstate.Interrupted, errors.Join(flow.ErrInterrupted, err)
	case ctx.Err() != nil:
		return report, errors.Join(err, tracker.End(flowstate.Canceled, "", nil))
	}
	_ = tracker.End(outcome, e.Reason, e.Jobs) // unless it is kept, the time reads as interrupted
	tracker.EnterHook()
	alert(e)
	return report, err
}

// number is what people know the run by. A run of Go tasks has none until it is recorded.
func (run *Run) number() string {
	switch {
	case run.Flow != nil:
		return run.Flow.ID
	case run.recorder != nil:
		return strconv.FormatInt(run.recorder.ID(), 10)
	}
	return ""
}

func interruptedEvent(dead *flowstate.Active) flow.Event {
	return flow.Event{Kind: flow.EventInterrupted, Time: dead.At, Run: dead.Run, Reason: flowstate.DiedReason}
}

func firstLine(err error) string {
	first, _, _ := strings.Cut(err.Error(), "\n")
	return echo.Brief(first)
}
