package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/junban/junban"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	sdk "go.temporal.io/sdk/temporal"
)

const (
	// Temporal demands a limit. Policy.Timeout is applied by the worker instead.
	noTimeLimit = 10 * 365 * 24 * time.Hour
	// requestTimeout bounds a call that must go on after the run is canceled.
	requestTimeout = 10 * time.Second
	// stopWait is how long a canceled run waits for a remote task to return.
	stopWait = 30 * time.Second
)

var noRetries = &sdk.RetryPolicy{MaximumAttempts: 1}

// An execution is the coordinator's side of one activity.
type execution struct {
	executor *Executor
	queue    string
	taskType string
	token    string // of this run's request
	redo     bool
	handle   client.ActivityHandle
	logs     logReplay

	heard    atomic.Bool    // from the server, since poll last looked
	warned   bool           // of a queue with no worker
	asked    sync.Map       // the IDs of the questions that have been taken up
	answered chan struct{}  // signalled after each answer
	host     host           // of the attempt, once it has sent a heartbeat
	shared   bool           // with another run
	helpers  sync.WaitGroup // the goroutines that watch starts
}

// submit starts or joins the task's activity, and returns when it has ended.
func (e *Executor) submit(ctx context.Context, queue string, a junban.Attempt, req request) (result, error) {
	// A start that was cut short would leave us with no way to cancel it.
	starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	handle, err := e.Client.ExecuteActivity(starting, client.StartActivityOptions{
		ID:                       activityID(queue, junban.TypeName(a.Task), a.ID, req.Inputs, req.Outputs),
		TaskQueue:                queue,
		ActivityIDConflictPolicy: enums.ACTIVITY_ID_CONFLICT_POLICY_USE_EXISTING,
		ActivityIDReusePolicy:    enums.ACTIVITY_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		StartToCloseTimeout:      noTimeLimit,
		HeartbeatTimeout:         e.heartbeatTimeout(),
		RetryPolicy:              noRetries,
	}, taskActivity, req)
	if _, ok := errors.AsType[*serviceerror.Unimplemented](err); ok {
		return result{}, junban.Permanent(fmt.Errorf("the Temporal server does not run standalone activities: use 1.31 or later, with activity.enableStandalone set: %w", err))
	}
	if err != nil {
		return result{}, fmt.Errorf("send the task to Temporal: %w", err)
	}
	junban.Log(ctx).DebugContext(ctx, "sent to Temporal", "activity", handle.GetID())
	x := &execution{
		executor: e, queue: queue, taskType: junban.TypeName(a.Task), token: req.Token, redo: req.Redo, handle: handle,
		logs: logReplay{logger: junban.Log(ctx)}, answered: make(chan struct{}, 1),
	}
	return x.await(ctx)
}

func (x *execution) await(ctx context.Context) (result, error) {
	waiting, stopWaiting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWaiting()
	watching, stopWatching := context.WithCancel(ctx)
	var gaveUp error
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if gaveUp = x.watch(watching); gaveUp != nil || ctx.Err() != nil {
			stopWatching()
			x.leave(waiting)
			stopWaiting()
		}
	})

	res, err := x.poll(waiting)
	stopWaiting()
	stopWatching()
	watcher.Wait()
	x.helpers.Wait()

	if err != nil {
		res, err = resultOf(err)
	}
	x.logs.replay(ctx, res.Logs)
	if gaveUp != nil && (err != nil || res.Stopped != "") {
		return result{}, gaveUp
	}
	return res, err
}

// poll waits for the activity to end. A server that refuses or drops the long
// poll, as a busy one does, is no reason to fail a task that it still reports on.
func (x *execution) poll(ctx context.Context) (res result, err error) {
	for {
		err = x.handle.Get(ctx, &res)
		if !transient(err) || !x.heard.Swap(false) {
			return res, err
		}
		select {
		case <-ctx.Done():
			return res, err
		case <-time.After(x.executor.heartbeatTimeout()):
		}
	}
}

func transient(err error) bool {
	switch err.(type) { //nolint:errorlint // a task's own failure is never this error itself
	case *serviceerror.ResourceExhausted, *serviceerror.Unavailable, *serviceerror.DeadlineExceeded:
		return true
	}
	return false
}

// leave gives the task up, and cancels it unless another run wants it.
func (x *execution) leave(ctx context.Context) {
	if x.shared {
		x.helpers.Wait()
		if x.tell(ctx, x.host, false) {
			x.logs.logger.InfoContext(ctx, "the task goes on, for another run that shares it")
			return
		}
	}
	x.cancel(ctx)
}

// cancel asks the worker to stop the task, and gives it time to. The wait ends
// early with ctx, when the activity has ended.
func (x *execution) cancel(ctx context.Context) {
	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := x.handle.Cancel(asking, client.CancelActivityOptions{Reason: "the Junban run gave up the task"})
	// Temporal refuses if the activity has ended, or another run has asked already.
	_, refused := errors.AsType[*serviceerror.FailedPrecondition](err)
	_, ended := errors.AsType[*serviceerror.NotFound](err)
	if err == nil || refused || ended {
		select {
		case <-ctx.Done():
		case <-time.After(stopWait):
			err = fmt.Errorf("it has not returned in %v", stopWait)
		}
	}
	if ctx.Err() == nil {
		x.logs.logger.WarnContext(ctx, "the task may still be running on its worker", "error", err)
	}
}

// resultOf reads how an activity ended that left no result.
func resultOf(err error) (result, error) {
	if sdk.IsApplicationError(err) || errors.Is(err, converter.ErrEncodingIsNotSupported) {
		return result{}, fmt.Errorf("the worker and this run do not understand each other: give both the same Junban and the same data converter: %w", err)
	}
	if sdk.IsCanceledError(err) { // before a worker had begun
		return result{Stopped: stopCanceled}, nil
	}
	if sdk.IsTimeoutError(err) {
		return result{Stopped: stopLost}, nil
	}
	if sdk.IsTerminatedError(err) {
		return result{}, junban.Permanent(fmt.Errorf("someone terminated the task's activity in Temporal: %w", err))
	}
	return result{}, fmt.Errorf("lost touch with Temporal, where the task may still be running; check the server, and run again: %w", err)
}
