package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/registry"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
)

// A Worker runs the tasks that Executors send to one queue. To serve several
// queues, run several Workers.
type Worker struct {
	// Client is the connection to Temporal. Required.
	Client client.Client
	// Tasks holds the types that this worker runs or asks for with Need. Each
	// task gets its left-out fields from the one registered. Required.
	Tasks *registry.Registry
	// Queue is where tasks come from. Empty means [DefaultQueue].
	Queue string
	// Concurrency is how many tasks run at once. Zero means GOMAXPROCS.
	Concurrency int
	// Drain is how long running tasks may go on once Run's context is done. They
	// are then canceled, and start again on other workers. Zero means no time.
	Drain time.Duration
	// Logger gets all that tasks log here, besides what goes to the coordinator.
	// Nil means silent.
	Logger *slog.Logger
	// Tracer gives each attempt here a span below the coordinator's. Without one,
	// commands still get the coordinator's trace.
	Tracer junban.Tracer
}

// A shift is one call of [Worker.Run].
type shift struct {
	Worker
	name    string
	slots   *slots
	halted  context.Context // done when running tasks must stop
	fail    func(error)     // ends the shift
	mailbox mailbox
}

// Run serves tasks until ctx is done, and then returns nil once they have all
// returned. They get the values of ctx. It installs no signal handler.
func (w Worker) Run(ctx context.Context) error {
	if w.Client == nil || w.Tasks == nil {
		return errors.New("temporal: the Worker needs both Client and Tasks")
	}
	if w.Concurrency < 0 {
		return fmt.Errorf("temporal: the Worker's Concurrency is %d: it must not be negative", w.Concurrency)
	}
	w.Queue = cmp.Or(w.Queue, DefaultQueue)
	w.Concurrency = cmp.Or(w.Concurrency, runtime.GOMAXPROCS(0))
	host, _ := os.Hostname() // only a label
	halted, halt := context.WithCancel(context.Background())
	defer halt()
	serving, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s := &shift{Worker: w, name: fmt.Sprintf("worker %d@%s", os.Getpid(), host), slots: newSlots(w.Concurrency), halted: halted, fail: fail}
	s.mailbox.queue = "junban-mailbox." + rand.Text()

	onePoller := worker.Options{MaxConcurrentActivityTaskPollers: 1}
	stopMail, err := s.listen(s.mailbox.queue, activities{answerActivity: s.mailbox.deliver, interestActivity: s.mailbox.noteInterest}, onePoller)
	if err != nil {
		return err
	}
	defer stopMail()
	stopPings, err := s.listen(pingQueue(w.Queue), activities{pingActivity: func(context.Context) error { return nil }}, onePoller)
	if err != nil {
		return err
	}
	stopTasks, err := s.listenForTasks(ctx)
	if err != nil {
		stopPings()
		return err
	}

	<-serving.Done()
	defer time.AfterFunc(w.Drain, halt).Stop()
	var stopping sync.WaitGroup
	stopping.Go(stopPings)
	stopping.Go(stopTasks)
	stopping.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("temporal: the worker stopped: %w", context.Cause(serving))
}

func (s *shift) listenForTasks(ctx context.Context) (stop func(), err error) {
	unused, err := worker.NewFixedSizeSlotSupplier(2) // the SDK wants one of each kind
	if err != nil {
		return nil, err
	}
	tuner, err := worker.NewCompositeTuner(worker.CompositeTunerOptions{
		ActivitySlotSupplier: s.slots,
		WorkflowSlotSupplier: unused, LocalActivitySlotSupplier: unused, NexusSlotSupplier: unused, SessionActivitySlotSupplier: unused,
	})
	if err != nil {
		return nil, err
	}
	return s.listen(s.Queue, activities{taskActivity: s.serve}, worker.Options{Tuner: tuner, BackgroundActivityContext: context.WithoutCancel(ctx)})
}

// activities holds functions by the type of activity that they serve.
type activities map[string]any

// listen serves one queue. stop waits for those in progress.
func (s *shift) listen(queue string, served activities, options worker.Options) (stop func(), err error) {
	options.DisableWorkflowWorker = true
	options.WorkerStopTimeout = noTimeLimit
	options.OnFatalError = s.fail
	listener := worker.New(s.Client, queue, options)
	for name, serve := range served {
		listener.RegisterActivityWithOptions(serve, activity.RegisterOptions{Name: name})
	}
	if err := listener.Start(); err != nil {
		return nil, fmt.Errorf("temporal: listen on the task queue %q: %w", queue, err)
	}
	return listener.Stop, nil
}
