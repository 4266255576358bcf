package temporal

import (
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
	shift   *shift
	timeout time.Duration // of heartbeats
	seat    seat
	logs    logWindow
	urgent  chan struct{} // asks for a heartbeat now

	mu        sync.Mutex
	questions []question
}

// serve is the activity.
func (s *shift) serve(activityCtx context.Context, req request) (result, error) {
	res := result{Version: wireVersion, Token: req.Token, Timeout: req.Timeout, Worker: s.name}
	a := &attempt{shift: s, timeout: activity.GetInfo(activityCtx).HeartbeatTimeout, seat: seat{slots: s.slots}, urgent: make(chan struct{}, 1)}
	if a.timeout <= 0 {
		return res, errors.New("the activity has no heartbeat timeout: send tasks with a temporal.Executor")
	}
	ctx, stopTask := context.WithCancelCause(activityCtx)
	defer stopTask(nil)
	defer context.AfterFunc(s.halted, func() { stopTask(stopShutdown) })()

	// Heartbeats go on after a cancel, while the task is cleaning up.
	beating, stopBeating := context.WithCancel(context.WithoutCancel(activityCtx))
	var heart sync.WaitGroup
	heart.Go(func() { a.beat(beating, stopTask) })
	defer heart.Wait()
	defer stopBeating()

	outcome, err := a.run(ctx, req)
	res.Skipped, res.Note, res.Logs = outcome.Skipped, truncate(outcome.Note, maxTextBytes), a.logs.recent(a.logAge())
	if err == nil {
		return res, nil
	}
	cause := context.Cause(ctx)
	if !errors.As(cause, &res.Stopped) && sdk.IsCanceledError(cause) {
		res.Stopped = stopCanceled // the server told the SDK directly
	}
	if res.Stopped == stopCanceled {
		// The SDK reports a cancellation only if it has heard of the request itself.
		activity.RecordHeartbeat(activityCtx)
		if sdk.IsCanceledError(context.Cause(activityCtx)) {
			return result{}, sdk.NewCanceledError(res)
		}
	}
	res.Failure = newFailure(err)
	return result{}, sdk.NewApplicationErrorWithOptions(res.Failure.Message, "junban.Failure", sdk.ApplicationErrorOptions{
		NonRetryable: true, Details: []any{res},
		Category: sdk.ApplicationErrorCategoryBenign, // it is the coordinator's to report
	})
}

func (a *attempt) run(ctx context.Context, req request) (_ junban.Outcome, err error) {
	defer func() {
		if p := recover(); p != nil { // in Output; the executor catches one in Run
			err = fmt.Errorf("panic on the worker: %v", p)
		}
	}()
	task, err := a.shift.rebuild(req)
	if err != nil {
		return junban.Outcome{}, junban.Permanent(err)
	}
	id, err := junban.ID(task)
	if err != nil {
		return junban.Outcome{}, err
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
	local := junban.LocalExecutor{Logger: slog.New(slog.NewMultiHandler(handlers...)), Need: a.need}
	return local.Execute(ctx, junban.Attempt{Task: task, ID: id, Number: req.Number, Redo: req.Redo, Timeout: req.Timeout, NoSync: req.NoSync})
}

func (s *shift) rebuild(req request) (junban.Task, error) {
	if req.Version != wireVersion {
		return nil, fmt.Errorf("the coordinator speaks version %d and %s speaks version %d: build both with the same Junban", req.Version, s.name, wireVersion)
	}
	task, err := s.Tasks.Decode(req.Task)
	if err != nil {
		return nil, fmt.Errorf("%s cannot build the task: %w", s.name, err)
	}
	// The same task with another handle would write to another place.
	if here := placesOf(task); here.Digest != req.Outputs.Digest {
		return nil, fmt.Errorf("the run expects the outputs [%s], but %s would make [%s]: give both the same handles and settings",
			req.Outputs.Names, s.name, here.Names)
	}
	return task, nil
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
		err := a.shift.Client.RecordActivityHeartbeat(sending, token, progress{a.logs.recent(a.logAge()), a.openQuestions()})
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
