package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/junban/junban"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"
)

// An attempt is the worker's side of one activity.
type attempt struct {
	shift    *shift
	timeout  time.Duration // of heartbeats
	token    string        // of the request
	audience audience
	seat     seat
	logs     logWindow
	urgent   chan struct{} // asks for a heartbeat now

	mu        sync.Mutex
	questions []question
}

// serve is the activity. It completes however the task ends, since the client's
// data converter, which may encrypt, is applied to a value but not to an error.
func (s *shift) serve(activityCtx context.Context, req request) (result, error) {
	res := result{Version: wireVersion, Token: req.Token, Timeout: req.Timeout, Worker: s.name}
	timeout := activity.GetInfo(activityCtx).HeartbeatTimeout
	a := &attempt{
		shift: s, timeout: timeout, token: req.Token,
		audience: audience{lease: timeout}, seat: seat{slots: s.slots}, urgent: make(chan struct{}, 1),
	}
	if a.timeout <= 0 {
		return res, errors.New("the activity has no heartbeat timeout: send tasks with a temporal.Executor")
	}
	defer s.mailbox.admit(a)()
	ctx, stopTask := context.WithCancelCause(activityCtx)
	defer stopTask(nil)
	defer context.AfterFunc(s.halted, func() { stopTask(stopShutdown) })()

	// Heartbeats go on after a cancel, while the task is cleaning up.
	beating, stopBeating := context.WithCancel(context.WithoutCancel(activityCtx))
	var heart sync.WaitGroup
	heart.Go(func() { a.beat(beating, stopTask) })
	defer heart.Wait()
	defer stopBeating()

	outcome, err := a.runApart(ctx, req)
	res.Skipped, res.Note, res.Logs = outcome.Skipped, truncate(outcome.Note, maxTextBytes), a.logs.recent(a.logAge())
	if err == nil {
		return res, nil
	}
	cause := context.Cause(ctx)
	if !errors.As(cause, &res.Stopped) && sdk.IsCanceledError(cause) {
		res.Stopped = stopCanceled // the server told the SDK directly
	}
	res.Failure = newFailure(err)
	return res, nil
}

// runApart survives a runtime.Goexit, which would pass for a lost worker.
func (a *attempt) runApart(ctx context.Context, req request) (outcome junban.Outcome, err error) {
	err = errors.New("the task called runtime.Goexit")
	var running sync.WaitGroup
	running.Go(func() { outcome, err = a.run(ctx, req) })
	running.Wait()
	return outcome, err
}

func (a *attempt) run(ctx context.Context, req request) (_ junban.Outcome, err error) {
	defer func() {
		if p := recover(); p != nil { // in Requires or Output; the executor catches one in Run
			err = fmt.Errorf("panic on the worker: %v", p)
		}
	}()
	task, err := a.shift.rebuild(req)
	if err != nil {
		return junban.Outcome{}, junban.Permanent(err)
	}
	if err := a.seat.take(ctx); err != nil {
		return junban.Outcome{}, err
	}
	defer a.seat.leave()

	var handlers []slog.Handler
	if req.LogLevel != nil {
		handlers = append(handlers, a.logs.handler(*req.LogLevel))
	}
	if a.shift.Logger != nil {
		handlers = append(handlers, a.shift.Logger.Handler())
	}
	local := junban.LocalExecutor{Logger: slog.New(slog.NewMultiHandler(handlers...)), Need: a.need, Tracer: a.shift.Tracer}
	ctx = junban.WithTraceContext(ctx, junban.TraceContext{Parent: req.TraceParent, State: req.TraceState})
	return local.Execute(ctx, junban.Attempt{Task: task, Number: req.Number, Redo: req.Redo, Timeout: req.Timeout, NoSync: req.NoSync})
}

func (s *shift) rebuild(req request) (junban.Task, error) {
	if req.Version != wireVersion {
		return nil, fmt.Errorf("the coordinator speaks version %d and %s speaks version %d: build both with the same Junban", req.Version, s.name, wireVersion)
	}
	task, err := s.Tasks.Decode(req.Task)
	if err != nil {
		return nil, fmt.Errorf("%s cannot build the task: %w", s.name, err)
	}
	// The same task with another handle would read or write another place.
	var inputs []junban.Target
	for _, requirement := range task.Requires() {
		inputs = append(inputs, requirement.Output())
	}
	return task, cmp.Or(s.agree("outputs", req.Outputs, placesOf(task.Output())), s.agree("inputs", req.Inputs, placesOf(inputs...)))
}

func (s *shift) agree(what string, there, here places) error {
	if here.Digest == there.Digest {
		return nil
	}
	return fmt.Errorf("the run expects the %s [%s], but on %s they are [%s]: give both the same handles and settings",
		what, there.Names, s.name, here.Names)
}

// beat sends heartbeats until ctx is done. It does not use the SDK's, which are
// held back for most of the timeout, and cancel the task at the first slow call.
func (a *attempt) beat(ctx context.Context, stopTask func(error)) {
	// Past the timeout Temporal has given the task to another worker.
	fence := time.AfterFunc(a.timeout, func() { stopTask(stopLost) })
	defer fence.Stop()
	ticker := time.NewTicker(heartbeatInterval(a.timeout))
	defer ticker.Stop()
	token := activity.GetInfo(ctx).TaskToken
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-a.urgent:
		}
		sent := time.Now()
		sending, cancel := context.WithTimeout(ctx, a.timeout/2)
		err := a.shift.Client.RecordActivityHeartbeat(sending, token, progress{
			Host: host{a.token, a.shift.mailbox.queue}, Joined: a.audience.joined(), Logs: a.logs.recent(a.logAge()), Questions: a.openQuestions(),
		})
		cancel()
		if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
			stopTask(stopLost)
			return
		}
		if sdk.IsCanceledError(err) {
			stopTask(stopCanceled)
		} else if err != nil {
			continue
		}
		fence.Reset(a.timeout - time.Since(sent))
	}
}

// logAge is long enough for a coordinator to have looked several times.
func (a *attempt) logAge() time.Duration { return 2 * a.timeout }
