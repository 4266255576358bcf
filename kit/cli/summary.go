package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

const (
	shownFailures = 10
	shownNames    = 10
)

var stateOrder = []junban.State{junban.Succeeded, junban.Skipped, junban.Failed, junban.Blocked, junban.Canceled, junban.Running, junban.Pending}

func tally(counts func(junban.State) int) string {
	var parts []string
	for _, state := range stateOrder {
		if n := counts(state); n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", state))
		}
	}
	return strings.Join(parts, ", ")
}

// flowSummary speaks of jobs by name, where a Report's own summary would give task IDs and one type.
type flowSummary struct {
	run     *flow.Run
	palette palette
}

func (s flowSummary) write(out io.Writer, report *junban.Report, err error) {
	counts, failed := map[junban.State]int{}, 0
	var unshown, blocked, excluded []string
	jobs, allowed, jobsDone := jobsIn(report), 0, true
	for _, result := range jobs {
		n, _ := flow.NodeOf(result.Task)
		if result.Allowed {
			allowed++
		} else if counts[result.State]++; result.State != junban.Succeeded && result.State != junban.Skipped {
			jobsDone = false
		}
		switch {
		case result.State == junban.Failed:
			if failed++; failed > shownFailures {
				unshown = append(unshown, n.Name)
				break
			}
			s.failure(out, n.Name, result.Err, result.Allowed)
			s.log(out, n, result)
		case result.State == junban.Blocked:
			blocked = append(blocked, n.Name)
		case result.Cause.Kind == junban.Excluded && result.Cause.Subject != "":
			excluded = append(excluded, n.Name)
		}
	}
	list := func(heading string, names []string) {
		if len(names) > 0 {
			fmt.Fprintf(out, "%s: %s\n", heading, printable(someOf(names)))
		}
	}
	list("Also failed", unshown)
	s.printOtherFailures(out, err, jobsDone)
	list("Blocked", blocked)
	list("Skipped by if", excluded)
	ending := s.palette.paint(green, "succeeded")
	if err != nil {
		ending = s.palette.paint(red, "did not finish")
	} else if !s.run.Finished {
		ending = s.palette.paint(green, "did what --only asked")
	}
	fmt.Fprintf(out, "%s, run %s, %s", printable(s.run.Graph.Flow.Name), s.run.ID, ending)
	if report.Len() > 0 {
		states := tally(func(state junban.State) int { return counts[state] })
		if allowed > 0 {
			states = strings.TrimPrefix(fmt.Sprint(states, ", ", allowed, " allowed to fail"), ", ")
		}
		fmt.Fprintf(out, ": %s in %s: %s", count(len(jobs), "job"), roughly(time.Since(s.run.Started)), states)
	}
	fmt.Fprintln(out)
}

// jobsIn leaves out Go tasks, whose failures are their jobs' too, and a parent that its items speak for.
func jobsIn(report *junban.Report) (jobs []junban.Result) {
	hasItems := map[*flow.Node]bool{}
	for result := range report.All() {
		if n, isJob := flow.NodeOf(result.Task); isJob {
			jobs, hasItems[n.Parent] = append(jobs, result), true
		}
	}
	return slices.DeleteFunc(jobs, func(result junban.Result) bool {
		n, _ := flow.NodeOf(result.Task)
		return hasItems[n] && !flow.Failed(result)
	})
}

// printOtherFailures prints the failures that the report does not hold: those of hooks, and of the run's own files.
func (s flowSummary) printOtherFailures(out io.Writer, err error, jobsDone bool) {
	switch err := err.(type) { //nolint:errorlint // each hook's error is wanted, not only the first
	case nil:
	case *flow.HookError:
		s.failure(out, err.Hook, err.Err, false)
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			s.printOtherFailures(out, inner, jobsDone)
		}
	default:
		if jobsDone {
			s.failure(out, "the run", err, false)
		}
	}
}

func (s flowSummary) failure(out io.Writer, name string, err error, allowed bool) {
	first, rest, _ := strings.Cut(err.Error(), "\n")
	if exec, ok := errors.AsType[*junban.ExecError](err); ok && error(exec) == err { //nolint:errorlint // one that is wrapped keeps its context
		first, rest = exec.Err.Error(), exec.Tail
	}
	heading := s.palette.paint(red, name+" failed:")
	if allowed {
		heading = s.palette.paint(yellow, name+" failed, which is allowed:")
	}
	fmt.Fprintf(out, "%s %s\n", heading, printable(first))
	for line := range strings.Lines(printable(rest)) {
		fmt.Fprintf(out, "  | %s\n", strings.TrimSuffix(line, "\n"))
	}
}

func (s flowSummary) log(out io.Writer, n *flow.Node, result junban.Result) {
	if logs, _ := s.run.Graph.Logs(s.run.ID, n.Path); len(logs) > 0 {
		if last := logs[len(logs)-1]; last.Start == s.run.Starts && last.Attempt == result.Attempts {
			fmt.Fprintf(out, "  %s\n", s.palette.paint(dim, "all its output: "+printable(shortPath(last.File))))
		}
	}
}

// shortPath leaves out the working directory.
func shortPath(path string) string {
	dir, _ := os.Getwd()
	dir, _ = filepath.EvalSymlinks(dir)
	if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
		path = relative
	}
	return filepath.ToSlash(path)
}

func someOf(names []string) string {
	if len(names) > shownNames {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shownNames], ", "), len(names)-shownNames)
	}
	return strings.Join(names, ", ")
}
