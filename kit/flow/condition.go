package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
)

// An answer is what a job's `if` has said in this start of the run.
type answer struct {
	mu         sync.Mutex
	known, yes bool
}

// ifs returns the steps whose `if` this one must ask, outermost first: its own, and those of the including jobs if it
// is among their first. An item asks for itself, except where its paths may be unknown for the very reason that it is skipped.
func (s *step) ifs() (steps []*step) {
	if s.own != nil { // it follows that flow's jobs, which have asked
		return nil
	}
	isLateAlone := s.Parent != nil && s.Item == nil
	if s.Job.If != "" && s.body == nil && !isLateAlone {
		steps = append(steps, s)
	}
	for n := s.Node; n.first && n.within.job != nil; n = n.within.job {
		if including := s.run.stepOf(n.within.job); including.Job.If != "" {
			steps = append(steps, including)
		}
	}
	slices.Reverse(steps)
	return steps
}

// follows returns the steps that, if all are skipped, make it skipped.
func (s *step) follows() []*step {
	if len(s.items) > 0 && !s.resolved.isLate() {
		return s.items
	}
	return s.after[:len(s.After)]
}

func (s *step) maySkip() bool {
	follows := s.follows()
	return s.resolved.isLate() || len(s.ifs()) > 0 || len(follows) > 0 && !slices.ContainsFunc(follows, func(before *step) bool { return !before.skippable })
}

// skipOfAll returns whose `if` has skipped the first of the steps, if all have been skipped.
func skipOfAll(steps []*step) string {
	if len(steps) == 0 || slices.ContainsFunc(steps, func(s *step) bool { return s.skippedBy == "" }) {
		return ""
	}
	return steps[0].skippedBy
}

// condition is the job's junban.Recipe.Condition.
func (s *step) condition(ctx context.Context) (run bool, skippedBy string, err error) {
	if s.leftOut {
		return s.batch != nil && s.run.executing, "", nil // those downstream need to see a late parent's items
	}
	if err := clearAfterFailures(ctx, s.after); err != nil {
		return false, "", err
	}
	s.skippedBy = skipOfAll(s.follows())
	for _, owner := range s.ifs() {
		if s.skippedBy != "" || err != nil {
			break
		}
		var yes bool
		if yes, err = s.ask(ctx, owner); !yes && err == nil {
			s.skippedBy = owner.Name
		}
	}
	if s.run.executing && (s.skippedBy != "" || err != nil && s.entry().Done()) {
		err = cmp.Or(err, s.setStatus(flowstate.Passed))
	}
	if s.run.executing {
		err = cmp.Or(err, s.noteSkip(s.skippedBy != "" || err != nil))
	}
	return s.skippedBy == "", s.skippedBy, err
}

// ask gives the answer of a step's `if`. A resume keeps to the run's earlier one, which the job's own work may have made
// untrue, unless there is something new to decide by. A plan takes an `if` that it would have to ask to say yes.
func (s *step) ask(ctx context.Context, owner *step) (yes bool, err error) {
	r, a := s.run, &owner.answer
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.known {
		return a.yes, nil
	}
	key, basis := "/if/"+owner.Name, owner.ifDigest()
	isNew := s.redo != notForced && s.forcedFor == "" || slices.ContainsFunc(s.after, (*step).hasWorked)
	if word, ok := strings.CutPrefix(r.state.Jobs.Get(key).Record, basis); ok && !isNew {
		return word == "yes", nil
	} else if s.undecided = !r.executing; s.undecided {
		return true, nil
	}
	c, err := owner.testCommand(owner.Job.If)
	if err != nil {
		return false, err
	}
	s.beginLog(ctx)
	defer s.log.End(ctx)
	switch err := s.runTest(ctx, c); exitCode(err) {
	case 0:
		a.yes = true
	case 1:
	default:
		if timeout, ok := errors.AsType[*timeoutError](err); ok {
			err = &timeout.reworded
		}
		return false, fmt.Errorf("%s failed (status 0 runs the job, and 1 skips it): %w", s.ifOf(owner.Name), err)
	}
	a.known = true
	return a.yes, r.state.Jobs.Set(key, flowstate.Entry{Status: flowstate.Finished, Record: basis + map[bool]string{true: "yes", false: "no"}[a.yes]})
}

func (s *step) ifOf(job string) string {
	if job == s.Name {
		return "its if"
	}
	return "the if of " + job
}

func (s *step) ifDigest() string {
	var captured []string
	for _, c := range s.captures {
		hidden, _ := s.run.captureOf(c.job)
		captured = append(captured, hidden)
	}
	return digestOf(s.Job.If, s.within.shell, s.Job.Dir, s.resolved.scope.params(func(v value) string { return v.recorded }), captured)
}

// testCommand returns the command of an `if` or a `wait`. It is for the flow's shell: the job's may be another language, in which
// a syntax error would pass for a no.
func (s *step) testCommand(text string) (command, error) {
	values, _ := s.run.capturedValues(s.captures)
	now := s.resolved.resolution.fork(values)
	j := &Resolved{Node: s.Node, Dir: s.within.dir, scope: now.flowScope(s.within).forJob(s.Node)}
	j.scope.check()
	if err := cmp.Or(now.certain.err(), j.expandDir()); err != nil {
		return command{}, junban.Permanent(err)
	}
	return command{text: text, shell: s.within.shell, dir: j.Dir, variables: j.scope.variables()}, nil
}

func (s *step) runTest(ctx context.Context, c command) error {
	ctx = junban.WithGrace(ctx, s.within.timing().Grace)
	if s.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Timeout)
		defer cancel()
	}
	return s.orTimeout(ctx, s.Timeout, s.run.runCommand(ctx, s.Name, c))
}

// exitCode is -1 for a command that did not exit by itself.
func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}
