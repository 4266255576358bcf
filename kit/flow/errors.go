package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/junban/junban"
)

// reworded is an error in a flow's words, and not Go's.
type reworded struct {
	text  string
	cause error
}

func (e *reworded) Error() string { return e.text }

func (e *reworded) Unwrap() error { return e.cause }

func withText(err error, text string) error {
	if text == err.Error() {
		return err
	}
	return &reworded{text, err}
}

var contextWords = strings.NewReplacer(context.Canceled.Error(), "canceled", context.DeadlineExceeded.Error(), "timed out")

// staleWords is for a Go task that is out of date, whose ways out are its job's.
var staleWords = strings.NewReplacer(
	"its OnChange is Refuse", "it refuses to run after a change",
	"with Force, take it as it is with Accept, or set its OnChange to Rebuild or Keep",
	"with --redo or --force, take its outputs as they are with the command accept, or set its job's on_change to rebuild or keep",
)

// inWords rewords the errors of a context, but nothing that a command printed.
func inWords(err error) error {
	if _, hasOutput := errors.AsType[*junban.ExecError](err); hasOutput || !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return withText(err, contextWords.Replace(err.Error()))
}

// timeoutError takes the place of all that the engine says around it.
type timeoutError struct {
	reworded
	step *step
}

func (e *timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }

// orTimeout takes the error of work that was done under ctx, whose deadline is that of limit.
func (s *step) orTimeout(ctx context.Context, limit time.Duration, err error) error {
	// By the clock, since the tasks of a Go job may hear of the deadline before ctx does.
	if deadline, _ := ctx.Deadline(); err == nil || limit == 0 || time.Now().Before(deadline) {
		return err
	}
	return &timeoutError{reworded{"it was stopped at its timeout of " + shortDuration(limit) + lastOutput(err), err}, s}
}

func lastOutput(err error) string {
	if failure, ok := errors.AsType[*junban.ExecError](err); ok && failure.Tail != "" {
		return "; its last output was:\n" + failure.Tail
	}
	return ""
}

var zeroUnits = regexp.MustCompile(`([hm])(0[ms])+$`)

// shortDuration gives 4h for 4h0m0s.
func shortDuration(d time.Duration) string { return zeroUnits.ReplaceAllString(d.String(), "$1") }

// reword is the run's WrapError. The task is nil for an error of the run as a whole.
func (r *Run) reword(t junban.Task, err error) error {
	if err == nil {
		return nil
	}
	s := stepOf(t)
	if s != nil && r.executing {
		s.failed.Store(true)
	}
	if timeout, ok := errors.AsType[*timeoutError](err); ok && timeout.step == s {
		err = withText(err, timeout.text)
	} else if s != nil && s.Job.Wait != nil && !errors.As(err, new(*junban.TaskError)) {
		err = s.rewordWait(err)
	}
	if err = inWords(err); errors.Is(err, junban.ErrStale) {
		err = withText(err, staleWords.Replace(err.Error()))
	}
	if own := r.workflow.WrapError; own != nil && t != nil {
		err = cmp.Or(own(t, err), err)
	}
	return withText(err, r.masked.Mask(r.nameJobs(err.Error())))
}

var jobIDStart = regexp.MustCompile(`flow\.\w+\(Flow=`)

// nameJobs puts each job's name in place of its task's ID.
func (r *Run) nameJobs(text string) string {
	var out strings.Builder
	done := 0
	for _, match := range jobIDStart.FindAllStringIndex(text, -1) {
		for end := match[1]; match[0] >= done && end < min(len(text), match[0]+maxIDBytes); end++ {
			if text[end] != ')' {
				continue
			} else if n, ok := r.Node(text[match[0] : end+1]); ok {
				fmt.Fprint(&out, text[done:match[0]], "job ", strconv.Quote(n.Name))
				done = end + 1
			}
		}
	}
	return out.String() + text[done:]
}

const maxIDBytes = 4 * maxNameBytes
