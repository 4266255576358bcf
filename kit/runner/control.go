package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/junban/junban/kit/internal/flowstate"
)

// ErrNotRunning means that a flow has no run to cancel.
var ErrNotRunning = errors.New("the flow is not running")

const pausedFile = "paused"

// flowState takes the name of a file in the Runner's directory. The flow need not load.
func (r *Runner) flowState(file string) (flowstate.Flow, error) {
	state, err := r.locate()
	return state.Flow(file), err
}

// CancelFlow stops the run of the flow in file, and the backfill that it is part of, in whichever process and whether
// or not it is recorded. It returns the run's number when it has ended.
func (r *Runner) CancelFlow(ctx context.Context, file string) (run string, err error) {
	const betweenRuns = 2 * schedulePoll // as long as a backfill leaves the flow free
	state, err := r.flowState(file)
	if err != nil {
		return "", err
	}
	var asked *flowstate.Active
	for seen := time.Now(); ctx.Err() == nil; sleep(ctx, lockPoll/4) {
		active, err := state.Active()
		if err != nil {
			return "", err
		}
		if asked != nil && (active == nil || active.Run != asked.Run) {
			// One that ended by itself, before it heard, may have another after it.
			if t, err := state.Time(asked.At); err != nil || asked.Partial || asked.InHook || t.State != flowstate.Succeeded && t.State != flowstate.Failed {
				return asked.Run, err
			}
		}
		if asked = active; active != nil {
			if seen, err = time.Now(), state.AskToCancel(); err != nil {
				return "", err
			}
		} else if time.Since(seen) > betweenRuns {
			return "", ErrNotRunning
		}
	}
	return "", ctx.Err()
}

// Pause lets the scheduled times of the flow in file pass, as `paused: true` does, or ends such a pause. It is kept in
// the state, so it changes no file of the flow, and does not overrule one that says `paused: true`.
func (r *Runner) Pause(file string, paused bool) error {
	state, err := r.flowState(file)
	switch {
	case err != nil:
		return err
	case paused:
		return state.WriteJSON(pausedFile, struct {
			Version int `json:"version"`
		}{1})
	}
	return os.RemoveAll(state.Path(pausedFile))
}

func isPaused(state flowstate.Flow) bool {
	_, err := os.Lstat(state.Path(pausedFile))
	return err == nil
}

// Standing is how a flow and its schedule stand.
type Standing struct {
	Cron, Timezone string      // as a scheduler last read them, which it remembers of a flow that no longer loads
	Held           bool        // Pause has paused it
	Invalid        bool        // a scheduler has found that it cannot run
	Running        bool        // in any process
	Unfinished     []time.Time // scheduled times that are queued or running, oldest first
}

// Standing returns how the flow in file stands.
func (r *Runner) Standing(file string) (Standing, error) {
	state, err := r.flowState(keyOf(file, ""))
	if err != nil {
		return Standing{}, err
	}
	c, cursorErr := readCursor(state)
	active, err := state.Active()
	s := Standing{Cron: c.Schedule, Timezone: c.Timezone, Held: isPaused(state), Invalid: c.Told, Running: active != nil}
	for _, q := range c.Queue {
		s.Unfinished = append(s.Unfinished, q.At)
	}
	return s, errors.Join(cursorErr, err)
}

// Latest returns, of the times of the flow in file that have come, the latest that is over and the latest that
// succeeded. Either has the state NotRun if there is none.
func (r *Runner) Latest(file string) (over, succeeded Time, err error) {
	over.State, succeeded.State = NotRun, NotRun
	state, err := r.flowState(keyOf(file, ""))
	if err != nil {
		return over, succeeded, err
	}
	err = state.EachTime(time.Time{}, time.Now(), func(t flowstate.Time) bool {
		if over.State == NotRun && t.State != flowstate.Queued && t.State != flowstate.Running && t.State != flowstate.Paused {
			over = timeOf(t, time.UTC)
		}
		if t.State == flowstate.Succeeded {
			succeeded = timeOf(t, time.UTC)
		}
		return succeeded.State == NotRun
	})
	if err != nil {
		err = fmt.Errorf("%s: %w", file, err)
	}
	return over, succeeded, err
}
