package temporal

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/junban/junban"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
)

const (
	// firstLook is late enough that a short task costs no call beyond the bare SDK's.
	firstLook = 500 * time.Millisecond
	// earlyLook is for when a Need is likely: after another, or in a type that has called it.
	earlyLook = 25 * time.Millisecond
)

// watch reads the activity's heartbeats until ctx is done, or there is reason
// to give the task up.
func (x *execution) watch(ctx context.Context) error {
	interval := heartbeatInterval(x.executor.heartbeatTimeout())
	wait := min(firstLook, interval)
	if _, needy := x.executor.needy.Load(x.taskType); needy {
		wait = earlyLook
	}
	for silent := false; ; wait = min(2*wait, interval) {
		select {
		case <-ctx.Done():
			return nil
		case <-x.answered:
			wait = earlyLook / 2
			continue
		case <-time.After(wait):
		}
		state, err := x.handle.Describe(ctx, client.DescribeActivityOptions{IncludeHeartbeatDetails: true})
		if err != nil {
			if !silent && ctx.Err() == nil {
				x.logs.logger.WarnContext(ctx, "Temporal does not answer; still waiting for the task", "error", err)
			}
			silent = true
			continue // if the fault lasts, the wait for the result reports it
		}
		silent = false
		x.heard.Store(true)
		if state.RunState == enums.PENDING_ACTIVITY_STATE_SCHEDULED {
			if err := x.checkForWorkers(ctx); err != nil {
				return err
			}
		}
		if !state.HasHeartbeatDetails() {
			continue
		}
		var p progress
		if err := state.GetHeartbeatDetails(&p); err != nil {
			return fmt.Errorf("read the worker's heartbeat: %w", err)
		}
		x.logs.replay(ctx, p.Logs)
		x.noteSharing(ctx, p)
		for _, q := range p.Questions {
			if _, taken := x.asked.LoadOrStore(q.ID, nil); !taken {
				x.executor.needy.Store(x.taskType, nil)
				x.helpers.Go(func() { x.answer(ctx, p.Host, q) })
			}
		}
	}
}

// answer calls Need on the remote task's behalf, and tells it the result.
func (x *execution) answer(ctx context.Context, to host, q question) {
	err := x.need(ctx, q)
	if ctx.Err() != nil {
		return // our cancellation is no answer for another run that shares the task
	}
	if x.executor.call(ctx, to.Mailbox, requestTimeout, nil, answerActivity, answer{q.ID, newFailure(err)}) != nil {
		x.asked.Delete(q.ID) // the next heartbeat asks again
		return
	}
	select {
	case x.answered <- struct{}{}:
	default:
	}
}

func (x *execution) need(ctx context.Context, q question) error {
	tasks := make([]junban.Task, len(q.Tasks))
	for i, needed := range q.Tasks {
		var err error
		if needed.Task == nil {
			tasks[i] = needed.External.external()
		} else if tasks[i], err = x.executor.Tasks.Decode(needed.Task); err != nil {
			return junban.Permanent(fmt.Errorf("the coordinator cannot build a needed task: %w", err))
		}
	}
	return junban.Need(ctx, tasks...)
}

// call runs a small activity that no other run shares.
func (e *Executor) call(ctx context.Context, queue string, timeout time.Duration, reply any, activity string, args ...any) error {
	handle, err := e.Client.ExecuteActivity(ctx, client.StartActivityOptions{
		ID: activity + " " + rand.Text(), TaskQueue: queue, ScheduleToCloseTimeout: timeout, RetryPolicy: noRetries,
	}, activity, args...)
	if err != nil {
		return err
	}
	return handle.Get(ctx, reply)
}
