package runner

import (
	"errors"
	"log/slog"
	"sync"

	"github.com/junban/junban/kit/flow"
)

const maxPendingAlerts = 100 // of one schedule, behind a hook that hangs

// alerts tells of events in the background: those of one schedule in order, and so that its hook holds up no other's.
type alerts struct {
	runner *Runner

	mu      sync.Mutex
	pending map[string][]alert // a key is there while its goroutine runs
}

type alert struct {
	to    Scheduled
	event flow.Event
	log   *slog.Logger
}

func (a *alerts) send(key string, next alert) {
	e := next.event
	if next.log = next.log.With("event", e.Kind); !e.Time.IsZero() {
		next.log = next.log.With("for", e.Time)
	}
	next.log.Warn(eventMessages[e.Kind], "reason", e.Reason)
	a.mu.Lock()
	defer a.mu.Unlock()
	waiting, busy := a.pending[key]
	if len(waiting) == maxPendingAlerts {
		next.log.Error("on_failure is not told, as it is too far behind")
		return
	}
	if a.pending[key] = append(waiting, next); !busy {
		a.runner.work.Go(func() {
			for next, ok := a.take(key); ok; next, ok = a.take(key) {
				a.deliver(next)
			}
		})
	}
}

var eventMessages = map[flow.EventKind]string{
	flow.EventFailed: "run did not succeed", flow.EventMissed: "scheduled time missed", flow.EventLate: "scheduled time is late",
	flow.EventInterrupted: "run found dead", flow.EventInvalid: "scheduled flow cannot run",
}

func (a *alerts) take(key string) (next alert, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.pending[key]) == 0 {
		delete(a.pending, key)
		return next, false
	}
	next, a.pending[key] = a.pending[key][0], a.pending[key][1:]
	return next, true
}

func (a *alerts) deliver(next alert) {
	r := a.runner
	err := r.slots.alerts.Acquire(r.alertCtx, 1)
	if err == nil {
		defer r.slots.alerts.Release(1)
		err = next.to.Alert(r.alertCtx, next.event, next.log)
	}
	if err != nil && !errors.Is(err, ErrNoHook) {
		next.log.Error("on_failure failed", "error", err)
	}
}
