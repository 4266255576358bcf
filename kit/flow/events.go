package flow

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/flowstate"
)

// EventKind is the way in which a night did not happen.
type EventKind string

// The kinds of event.
const (
	EventFailed      EventKind = "failed"      // a job, on_success, or the keeping of the run's state
	EventMissed      EventKind = "missed"      // a scheduled time did not run, and will not by itself
	EventLate        EventKind = "late"        // a scheduled time had not finished by late_after
	EventInterrupted EventKind = "interrupted" // the run's process died, or was stopped
	EventInvalid     EventKind = "invalid"     // a scheduled flow cannot run
)

// An Event is what on_failure hears of.
type Event struct {
	Kind   EventKind
	Time   time.Time // that the run is for, or was to be; zero for EventInvalid
	Run    string    // empty if there is none
	Reason string    // one line
	Jobs   []string  // the first 100 that failed
	Log    string    // the file that is most likely to tell more, if any
}

// ErrInterrupted is the cause with which to cancel a run's context when no person has asked to cancel that run, as
// when a server stops. Such a run is an [EventInterrupted], and its error has this one in it.
var ErrInterrupted = fmt.Errorf("%s: %w", flowstate.StoppedReason, context.Canceled)

func (e Event) variables() []string {
	return []string{
		"JUNBAN_EVENT=" + string(e.Kind), "JUNBAN_REASON=" + echo.Brief(e.Reason), "JUNBAN_LOG=" + e.Log,
		"JUNBAN_FAILED_JOBS=" + strings.Join(e.Jobs, "\n"),
	}
}

// track shows the run to other processes, and tells of the one before it if that died.
func (r *Run) track(ctx context.Context, partial bool) (_ context.Context, err error) {
	r.readyCommands()
	cron, _ := r.Graph.Flow.Cron()
	active := flowstate.Active{Run: r.ID, At: r.Scheduled, Partial: partial}
	ctx, r.tracker, err = r.state.Flow.Track(ctx, active, cron.Has(r.Scheduled))
	if dead := r.tracker.Dead; dead != nil {
		e := Event{Kind: EventInterrupted, Time: dead.At, Run: dead.Run, Reason: flowstate.DiedReason}
		if err := r.Graph.Alert(ctx, e, r.logger); err != nil {
			r.logger.Warn("run "+dead.Run+" was found dead, and on_failure could not be told", "error", err)
		}
	}
	return ctx, err
}

// conclude keeps what came of the run, which is err so far, and tells on_failure if that is an event.
func (r *Run) conclude(ctx context.Context, report *junban.Report, err error) error {
	if err == nil {
		if err = r.tracker.End(flowstate.Succeeded, "", nil); err == nil {
			return nil
		}
	}
	events := r.failures(report, err)
	e, state := events[r.Graph.top], flowstate.Failed
	switch {
	case errors.Is(context.Cause(ctx), ErrInterrupted):
		e.Kind, e.Reason, state = EventInterrupted, flowstate.StoppedReason, flowstate.Interrupted
		events, err = map[*include]Event{r.Graph.top: e}, errors.Join(ErrInterrupted, err)
	case ctx.Err() != nil:
		events, e.Reason, state = nil, "", flowstate.Canceled
	}
	_ = r.tracker.End(state, echo.Brief(e.Reason), e.Jobs) // unless it is kept, the time reads as interrupted
	if hookErr := r.afterFailure(ctx, events); hookErr != nil {
		return errors.Join(err, hookErr)
	}
	return err
}

// failures returns an event for the outermost flow, and for each included one in which a job failed.
func (r *Run) failures(report *junban.Report, err error) map[*include]Event {
	const maxNamed = 100 // an environment variable holds only so much
	blank := Event{Kind: EventFailed, Time: r.Scheduled, Run: r.ID}
	events := map[*include]Event{}
	for result := range report.All() {
		n, ok := NodeOf(result.Task)
		if !ok || !Failed(result) {
			continue
		}
		for in := n.within; in != nil && len(events[in].Jobs) < maxNamed; in = in.parent {
			e, known := events[in]
			if !known {
				e = blank
				e.Reason = "job " + n.Name + ": " + r.masked.Mask(headline(result.Err))
				if logs, _ := r.Graph.Logs(r.ID, n.Path); len(logs) > 0 {
					e.Log = logs[len(logs)-1].File
				}
			}
			e.Jobs = append(e.Jobs, n.Name)
			events[in] = e
		}
	}
	if _, known := events[r.Graph.top]; !known {
		blank.Reason, blank.Log = headline(err), r.state.Flow.NewestLog(r.ID)
		if hook, ok := errors.AsType[*HookError](err); ok {
			blank.Reason = hook.Hook + ": " + headline(hook.Err)
		}
		events[r.Graph.top] = blank
	}
	return events
}

// headline is an error on one line, with the last that its command printed.
func headline(err error) string {
	first, output, _ := strings.Cut(err.Error(), "\n")
	first, hasOutput := strings.CutSuffix(first, "; its last output was:")
	if exec, ok := errors.AsType[*junban.ExecError](err); ok {
		first = strings.Replace(first, exec.Command+": "+exec.Err.Error(), exec.Err.Error(), 1)
		output, hasOutput = exec.Tail, true
	}
	if output = strings.TrimSpace(output); hasOutput && output != "" {
		first += ": " + output[strings.LastIndexByte(output, '\n')+1:]
	}
	return first
}
