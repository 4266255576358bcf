package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
	names := map[junban.State][]string{}
	jobs := 0
	for result := range report.All() {
		n, isJob := flow.NodeOf(result.Task)
		if !isJob { // a Go task, whose failure is its job's too
			continue
		}
		jobs++
		if names[result.State] = append(names[result.State], n.Name); result.State == junban.Failed && len(names[junban.Failed]) <= shownFailures {
			s.failure(out, n.Name, result.Err)
			s.log(out, n, result)
		}
	}
	if failed := names[junban.Failed]; len(failed) > shownFailures {
		fmt.Fprintf(out, "Also failed: %s\n", someOf(failed[shownFailures:]))
	}
	s.besideJobs(out, err, report.Count(junban.Succeeded)+report.Count(junban.Skipped) == report.Len())
	if blocked := names[junban.Blocked]; len(blocked) > 0 {
		fmt.Fprintf(out, "Blocked: %s\n", someOf(blocked))
	}
	ending := s.palette.paint(green, "succeeded")
	if err != nil {
		ending = s.palette.paint(red, "did not finish")
	}
	fmt.Fprintf(out, "%s, run %s, %s", printable(s.run.Graph.Flow.Name), s.run.ID, ending)
	if report.Len() > 0 {
		fmt.Fprintf(out, ": %s in %s: %s", count(jobs, "job"), roughly(time.Since(s.run.Started)),
			tally(func(state junban.State) int { return len(names[state]) }))
	}
	fmt.Fprintln(out)
}

// besideJobs prints the failures that the report does not hold: those of hooks, and of the run's own files.
func (s flowSummary) besideJobs(out io.Writer, err error, jobsDone bool) {
	switch err := err.(type) { //nolint:errorlint // each hook's error is wanted, not only the first
	case nil:
	case *flow.HookError:
		s.failure(out, err.Hook, err.Err)
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			s.besideJobs(out, inner, jobsDone)
		}
	default:
		if jobsDone {
			s.failure(out, "the run", err)
		}
	}
}

func (s flowSummary) failure(out io.Writer, name string, err error) {
	first, rest, _ := strings.Cut(err.Error(), "\n")
	if exec, ok := errors.AsType[*junban.ExecError](err); ok && error(exec) == err { //nolint:errorlint // one that is wrapped keeps its context
		first, rest = exec.Err.Error(), exec.Tail
	}
	fmt.Fprintf(out, "%s %s\n", s.palette.paint(red, name+" failed:"), printable(first))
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
