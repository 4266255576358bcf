package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/junban/junban"
)

// waitingJob is a job with `wait`, which the engine polls as it does any sensor.
type waitingJob struct {
	Flow, Name string
	job        `junban:"-"`
}

// Times returns how often the command is run, and for how long, with their defaults.
func (w *Wait) Times() (every, timeout time.Duration) {
	every, _ = ParseDuration(w.Every)
	timeout, _ = ParseDuration(w.Timeout)
	return cmp.Or(every, defaultWaitEvery), cmp.Or(timeout, defaultWaitTimeout)
}

// Waiting reports whether a task is a job whose `wait` has said no, and has yet to succeed.
func Waiting(t junban.Task) bool {
	s := stepOf(t)
	return s != nil && s.notYet.Load() != nil
}

// The shell's statuses for a command that cannot be run, which waiting would not mend.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

// Ready keeps what the command prints out of the log, since it fails again and again.
func (w waitingJob) Ready(ctx context.Context) (bool, error) {
	s := w.step
	if s.waited || s.entry().Done() {
		return true, nil
	}
	c, err := s.testCommand(s.Job.Wait.Sh)
	if err != nil {
		return false, err
	}
	silent, stop := context.WithCancel(context.Background())
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	err = s.runTest(silent, c)
	_, timedOut := errors.AsType[*timeoutError](err)
	switch code := exitCode(err); {
	case err == nil:
		s.waited = true
		s.notYet.Store(nil)
		return true, nil
	case ctx.Err() != nil:
		s.notYet.CompareAndSwap(nil, &err)
		return false, ctx.Err()
	case code == exitNotExecutable || code == exitNotFound || !timedOut && !errors.As(err, new(*exec.ExitError)):
		s.notYet.Store(nil)
		return false, &waitError{err}
	}
	if s.notYet.Swap(&err) == nil {
		every, timeout := s.Job.Wait.Times()
		s.beginLog(ctx)
		junban.Log(ctx).Info("waiting: it asks every " + shortDuration(every) + ", for up to " + shortDuration(timeout))
		s.log.End(ctx)
	}
	return false, nil
}

// waitError is the failure of a `wait` to ask at all.
type waitError struct{ error }

func (e *waitError) Unwrap() error { return e.error }

// rewordWait takes an error of the job itself.
func (s *step) rewordWait(err error) error {
	if failure, ok := errors.AsType[*waitError](err); ok {
		return withText(err, "its wait cannot be run: "+failure.Error())
	} else if last := s.notYet.Load(); last != nil && errors.Is(err, context.DeadlineExceeded) {
		_, timeout := s.Job.Wait.Times()
		return withText(err, fmt.Sprintf("its wait had not succeeded by its timeout of %s%s", shortDuration(timeout), lastOutput(*last)))
	}
	return err
}
