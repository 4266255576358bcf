package runner

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/flowstate"
)

const (
	maxPendingAlerts = 100 // of one schedule, behind a hook that hangs

	// An event has a file here until its hook starts. Whichever server removes the file tells of it.
	pendingAlertsDir    = "untold"
	pendingAlertVersion = 1
)

// alerts tells of events in the background: those of one schedule in order, and so that its hook holds up no other's.
type alerts struct {
	runner *Runner
	count  atomic.Int64 // orders the files of one tick of the clock

	mu      sync.Mutex
	pending map[string][]alert // by the state's path; a key is there while its goroutine runs
}

type alert struct {
	to    Scheduled
	event flow.Event
	log   *slog.Logger
	file  string // empty if the disk would not take it
}

type storedEvent struct {
	Version int            `json:"version"`
	Kind    flow.EventKind `json:"kind"`
	Time    time.Time      `json:"time,omitzero"`
	Run     string         `json:"run,omitempty"`
	Reason  string         `json:"reason"`
}

var eventMessages = map[flow.EventKind]string{
	flow.EventFailed: "run did not succeed", flow.EventMissed: "scheduled time missed", flow.EventLate: "scheduled time is late",
	flow.EventInterrupted: "run found dead", flow.EventInvalid: "scheduled flow cannot run",
}

func (f *follower) newAlert(e flow.Event, file string) alert {
	log := f.log.With("event", e.Kind)
	if !e.Time.IsZero() {
		log = log.With("for", e.Time)
	}
	return alert{f.item, e, log, file}
}

// notify logs each event, stores it for the next server in case this one ends first, and queues it for on_failure.
func (f *follower) notify(events ...flow.Event) {
	a := &f.scheduler.alerts
	for _, e := range events {
		name := fmt.Sprintf("%020d-%09d-%s.json", time.Now().UnixNano(), a.count.Add(1), rand.Text())
		next := f.newAlert(e, f.state.Path(pendingAlertsDir, name))
		next.log.Warn(eventMessages[e.Kind], "reason", e.Reason)
		if waiting, _ := a.backlog(f.state.Path()); waiting >= maxPendingAlerts {
			next.log.Error("on_failure is not told, as it is too far behind")
			continue
		}
		if f.state.WriteJSON(filepath.Join(pendingAlertsDir, name), storedEvent{pendingAlertVersion, e.Kind, e.Time, e.Run, e.Reason}) != nil {
			next.file = ""
		}
		a.queue(f.state.Path(), next)
	}
}

// resendPending queues the events that another server has stored, and not begun to deliver.
func (f *follower) resendPending() {
	a := &f.scheduler.alerts
	if _, busy := a.backlog(f.state.Path()); busy {
		return
	}
	entries, _ := os.ReadDir(f.state.Path(pendingAlertsDir)) // most flows have none
	for _, entry := range entries {
		var e storedEvent
		if file := f.state.Path(pendingAlertsDir, entry.Name()); !strings.HasPrefix(entry.Name(), ".") && flowstate.ReadJSON(file, pendingAlertVersion, &e) == nil {
			a.queue(f.state.Path(), f.newAlert(flow.Event{Kind: e.Kind, Time: e.Time, Run: e.Run, Reason: e.Reason}, file))
		}
	}
}

func (a *alerts) backlog(key string) (waiting int, busy bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	pending, busy := a.pending[key]
	return len(pending), busy
}

func (a *alerts) queue(key string, next alert) {
	a.mu.Lock()
	defer a.mu.Unlock()
	waiting, busy := a.pending[key]
	if a.pending[key] = append(waiting, next); !busy {
		a.runner.work.Go(func() {
			for next, ok := a.take(key); ok; next, ok = a.take(key) {
				a.deliver(next)
			}
		})
	}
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
	if r.slots.alerts.Acquire(r.alertCtx, 1) != nil {
		next.log.Warn("the server has stopped before on_failure was told", "kept", next.file != "")
		return
	}
	defer r.slots.alerts.Release(1)
	if next.file != "" && os.Remove(next.file) != nil {
		return
	}
	if err := next.to.Alert(r.alertCtx, next.event, next.log); err != nil && !errors.Is(err, ErrNoHook) {
		next.log.Error("on_failure failed", "error", err)
	}
}
