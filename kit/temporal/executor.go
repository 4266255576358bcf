package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/registry"
	"go.temporal.io/sdk/client"
)

// Local is what [Executor.Route] returns to keep a task in the coordinator. Such
// a task need not be registered.
const Local = "(local)"

const (
	defaultHeartbeatTimeout = 5 * time.Second
	defaultWorkerWait       = 30 * time.Second
	// maxLostWorkers stops a task that kills its worker from killing them all.
	maxLostWorkers = 3
)

// ErrNoWorker is the failure of a task whose queue has had no worker for [Executor.WorkerWait].
var ErrNoWorker = errors.New("no worker is listening")

// An Executor sends each attempt to a [Worker]. Set a pointer to one as
// Workflow.Executor, and raise Workflow.Concurrency to the number of tasks that
// all the workers together can run. It is safe for concurrent use.
type Executor struct {
	// Client is the connection to Temporal. Required.
	Client client.Client
	// Tasks holds the types that may be sent, or asked for by Need. Required.
	Tasks *registry.Registry
	// Queue is where tasks go. Empty means [DefaultQueue].
	Queue string
	// Route, if set, names the queue for a task. It may return "" for Queue, or [Local].
	Route func(junban.Task) string
	// HeartbeatTimeout is how long a worker may be silent before its task starts
	// elsewhere. Logs and cancellation travel five times in that period. Zero
	// means 5s; a longer one puts less load on the server.
	HeartbeatTimeout time.Duration
	// WorkerWait is how long a queue may have no worker before its tasks fail
	// with [ErrNoWorker]. A busy worker counts as a worker. Zero means 30s, and
	// a negative value for ever. Either way the task's log has a warning.
	WorkerWait time.Duration

	queues sync.Map // name to *presence
	needy  sync.Map // the names of the task types that have called Need
}

var (
	_ junban.Executor    = (*Executor)(nil)
	_ junban.TaskChecker = (*Executor)(nil)
)

// CheckTask refuses a task that a worker could not rebuild with the same identity, and
// one that returns or requires a value which is kept in memory.
func (e *Executor) CheckTask(t junban.Task) error {
	if e.queueOf(t) == Local {
		return nil
	}
	for _, keeper := range append([]junban.Task{t}, t.Requires()...) {
		if junban.ValueInMemory(keeper) {
			return fmt.Errorf("the value of %s is kept in memory, and cannot pass to or from a worker: give that task a file in shared storage as its Output, "+
				"or route it and its readers to temporal.Local", junban.TypeName(keeper))
		}
	}
	data, err := e.encode(t)
	if err == nil {
		_, err = e.Tasks.Decode(data)
	}
	return err
}

// Execute has a worker make the attempt, or joins one that is making it for
// another run. If the worker is lost, the attempt starts again on another,
// without using up a retry.
func (e *Executor) Execute(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
	queue := e.queueOf(a.Task)
	if queue == Local {
		return junban.LocalExecutor{}.Execute(ctx, a)
	}
	task, err := e.encode(a.Task)
	if err != nil {
		return junban.Outcome{}, junban.Permanent(err)
	}
	log, trace := junban.Log(ctx), junban.TraceContextOf(ctx)
	req := request{
		Version: wireVersion, Token: rand.Text(), Task: task,
		Inputs: placesOf(junban.Inputs(ctx)...), Outputs: placesOf(a.Task.Output()),
		Number: a.Number, Redo: a.Redo, Timeout: a.Timeout, NoSync: a.NoSync, LogLevel: leastLevel(ctx, log),
		TraceParent: trace.Parent, TraceState: trace.State,
	}
	for lost := 0; ctx.Err() == nil; {
		res, err := e.submit(ctx, queue, a, req)
		switch {
		case ctx.Err() != nil:
			return res.outcome(req), ctx.Err()
		case err != nil:
			return junban.Outcome{}, err
		case res.Stopped != "":
			if res.Stopped == stopLost {
				lost++
			}
			if lost == maxLostWorkers {
				return junban.Outcome{}, fmt.Errorf("%w, %d times over: see whether the task crashes it or uses all its memory, or raise Executor.HeartbeatTimeout", stopLost, lost)
			}
			log.WarnContext(ctx, "starting the task again", "because", string(res.Stopped))
		case res.answers(req):
			return res.outcome(req), res.Failure.err()
		}
	}
	return junban.Outcome{}, ctx.Err()
}

// answers reports whether res can stand for req. Work that another run began
// cannot if req is a redo, since it may have read older inputs, nor if it
// failed under another time limit.
func (res result) answers(req request) bool {
	return res.Token == req.Token || !req.Redo && (res.Failure == nil || res.Timeout == req.Timeout)
}

func (res result) outcome(req request) junban.Outcome {
	if res.Worker == "" {
		return junban.Outcome{}
	}
	note := "on " + res.Worker
	if res.Token != req.Token {
		note += ", started by another run"
	}
	if res.Note != "" {
		note += "; " + res.Note
	}
	return junban.Outcome{Skipped: res.Skipped, Note: note}
}

func (e *Executor) encode(t junban.Task) ([]byte, error) {
	if e.Client == nil || e.Tasks == nil {
		return nil, errors.New("temporal: the Executor needs both Client and Tasks")
	}
	return encodeTask(e.Tasks, t)
}

func encodeTask(tasks *registry.Registry, t junban.Task) ([]byte, error) {
	data, err := tasks.Encode(t)
	if len(data) > maxTaskBytes {
		return nil, fmt.Errorf("%w: the fields of %s take %d bytes, and at most %d can be sent to a worker: store the data in a target and pass its name",
			junban.ErrInvalidTask, junban.TypeName(t), len(data), maxTaskBytes)
	}
	return data, err
}

func (e *Executor) queueOf(t junban.Task) string {
	var routed string
	if e.Route != nil {
		routed = e.Route(t)
	}
	return cmp.Or(routed, e.Queue, DefaultQueue)
}

func (e *Executor) heartbeatTimeout() time.Duration {
	return cmp.Or(max(e.HeartbeatTimeout, 0), defaultHeartbeatTimeout)
}

func heartbeatInterval(timeout time.Duration) time.Duration { return timeout / 5 }
