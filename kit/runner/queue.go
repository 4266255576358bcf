package runner

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
)

const (
	lockPatience = 2 * time.Second  // a flow's lock may be held for an instant by what is no run
	retryPause   = 10 * time.Second // after a run could not be opened
	maxDeaths    = 3                // a run that takes its server down must not do so for ever
	maxBacklog   = 10               // times past catchup that wait only for the server
)

// take removes the times that chosen picks from the queue.
func (f *follower) take(chosen func(i int, q queued) bool) (taken []time.Time) {
	kept := f.Queue[:0]
	for i, q := range f.Queue {
		if chosen(i, q) {
			taken = append(taken, q.At)
		} else {
			kept = append(kept, q)
		}
	}
	f.Queue = kept
	return taken
}

// takeOlder removes the times of at least this age that have never started.
func (f *follower) takeOlder(age time.Duration) []time.Time {
	return f.take(func(_ int, q queued) bool { return q.Started.IsZero() && f.now.Sub(q.At) >= age })
}

// dropEnded takes the times whose runs are over, whoever ran them, from the front of the queue.
func (f *follower) dropEnded() {
	var ended time.Time
	times := f.state.TimeReader()
	for f.running, ended = f.scheduler.own(f.state); len(f.Queue) > 0 && !f.running; f.Queue = f.Queue[1:] {
		if t, _ := times(f.Queue[0].At); !hasEnded(t) && !t.At.Equal(ended) { // start reports an error
			return
		}
	}
}

func (f *follower) isDue() bool { return !f.idle && !f.Paused && len(f.Queue) > 0 }

// start starts the first time of the queue if it can, and reports false if that wants only a slot.
func (f *follower) start(full bool) (admitted bool) {
	if f.awaitRun() {
		return true
	}
	if f.schedule.Problem != nil {
		f.cannotStart(f.schedule.Problem)
		return true
	}
	head, r := &f.Queue[0], f.scheduler.runner
	if head.Fault != "" && f.now.Sub(head.Tried).Abs() < retryPause {
		return true
	}
	var release func()
	if !full {
		release = r.slots.tryAcquire(f.schedule.Width)
	}
	if release == nil {
		return false
	}
	if err := f.state.CheckRoom(); err != nil {
		release()
		f.awaitRoom(err)
		return true
	}
	before, _ := f.state.Time(head.At)
	var run *Run
	err := ErrDone
	if before.Deaths < maxDeaths {
		run, err = f.item.Open(r.ctx, r, Request{RunOptions: flow.RunOptions{Scheduled: head.At}, Trigger: history.Schedule})
	} else {
		f.log.Error("a time is not resumed again, as its process keeps dying", "time", head.At, "run", before.Run)
	}
	if err == nil {
		*head, f.running = queued{At: head.At, Started: f.now, Late: head.Late}, true
		f.store() // or after a crash the time would seem never to have started, and too old to
		f.scheduler.launch(f, run, head.At, release)
		return true
	}
	release()
	switch {
	case r.ctx.Err() != nil: // it is left to the next server
	case errors.Is(err, ErrDone):
		f.Queue = f.Queue[1:]
	case errors.Is(err, flow.ErrRunning):
		if head.Fault, head.Tried = "", cmp.Or(head.Tried, f.now); f.now.Sub(head.Tried).Abs() >= lockPatience {
			f.miss(f.takeOlder(f.Catchup), strings.Replace(err.Error(), flow.ErrRunning.Error(), missedBusy, 1))
		}
	case before.Run != "" && !errors.As(err, new(flow.Problems)):
		f.notify(flow.Event{Kind: flow.EventFailed, Time: head.At, Run: before.Run, Reason: "it could not be resumed: " + firstLine(err)})
		f.Queue = f.Queue[1:]
	default:
		head.Fault, head.Tried = oneLine(err), f.now
		f.cannotStart(err)
	}
	return true
}

// awaitRoom tells once that the state cannot be written, as on a full disk. The time then waits within catchup.
func (f *follower) awaitRoom(cause error) {
	f.fail(cause)
	if head := &f.Queue[0]; !head.NoRoom && head.Started.IsZero() { // a run that was cut off has been told of
		head.NoRoom = true
		f.notify(flow.Event{Kind: flow.EventFailed, Time: head.At, Reason: "it could not start: " + oneLine(cause)})
		if f.Catchup == 0 {
			f.Queue = f.Queue[1:]
			return
		}
	}
	f.cannotStart(cause)
}

func (f *follower) cannotStart(cause error) {
	f.miss(f.takeOlder(f.Catchup), missedInvalid+": "+oneLine(cause))
}

// awaitRun reports whether the flow is running. Past catchup, a time is then missed if the flow's own length is to
// blame: not when the run before it started late, or has only a hook left.
func (f *follower) awaitRun() (running bool) {
	active, err := f.state.Active()
	if f.fail(err); active == nil || active.InHook {
		return active != nil || f.running // just beginning, or ending
	}
	head := f.Queue[0]
	isHeads := active.At.Equal(head.At)
	f.miss(f.take(func(i int, q queued) bool {
		switch age := f.now.Sub(q.At); {
		case !q.Started.IsZero() || i == 0 && isHeads || age < f.Catchup:
			return false
		case isHeads && !head.Started.IsZero():
			return f.now.Sub(head.Started) >= q.At.Sub(head.At)
		default:
			return true
		}
	}), missedBusy)
	return true
}

// trimQueue keeps a server that has too much to do from falling behind without end.
func (f *follower) trimQueue() {
	extra := len(f.Queue) - 1 - maxBacklog
	f.miss(f.take(func(i int, q queued) bool { return i < extra && q.Started.IsZero() && f.now.Sub(q.At) > f.Catchup }), missedQueue)
}
