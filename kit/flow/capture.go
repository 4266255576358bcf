package flow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/flowstate"
)

// A capture is a variable that a job gets, and the name of the job that sets it.
type capture struct{ variable, job string }

// capturesOf lists those of a job's own file first, then those of the flows that include it.
func capturesOf(n *Node) (all []capture) {
	for ; n != nil; n = n.within.job {
		for _, name := range slices.Sorted(maps.Keys(n.captures)) {
			all = append(all, capture{name, n.within.capturer(name)})
		}
	}
	return all
}

// No job's name starts with a slash.
func captureKey(job string) string { return "/capture/" + job }

const captureHeader = "junban-capture 1\n"

// captureFile is one more output of a job that has some, since any run may skip that job. It is empty for other jobs.
func (j *Resolved) captureFile() string {
	if j.Job.Capture == "" || len(j.Outputs) == 0 {
		return ""
	}
	first := slices.MinFunc(j.Outputs, func(a, b Output) int { return strings.Compare(a.Path, b.Path) }).Path
	return filepath.Join(filepath.Dir(first), "."+filepath.Base(first)+".captured")
}

// captureOf returns what a job has captured, with its secrets hidden. It counts only while the job is finished.
func (r *Run) captureOf(job string) (hidden string, known bool) {
	if r.state == nil {
		return "", false
	}
	r.mu.RLock()
	file := r.captureFiles[job]
	r.mu.RUnlock()
	own, entry := r.state.Jobs.Get(job), r.state.Jobs.Get(captureKey(job))
	switch {
	case file == "" && own.Done():
		return entry.Record, entry.Done()
	case file == "" || entry.Status == flowstate.Passed || !own.Done() && own.Status != "" && own.Status != flowstate.Passed:
		return "", false
	}
	text, _ := os.ReadFile(file)
	if hidden, known = strings.CutPrefix(string(text), captureHeader); !known {
		return "", false
	}
	return hidden, true
}

// noteSkip keeps a job that its `if` has skipped from giving what it captured for another run.
func (s *step) noteSkip(skipped bool) error {
	if s.resolved.captureFile() == "" {
		return nil
	}
	return s.run.state.Jobs.Set(captureKey(s.Name), flowstate.Entry{Status: map[bool]flowstate.Status{true: flowstate.Passed, false: flowstate.Finished}[skipped]})
}

// outputsAreEmpty is what the engine looks for, but it would see the captureFile among them.
func (s *step) outputsAreEmpty() bool {
	return !slices.ContainsFunc(s.resolved.Outputs, func(output Output) bool {
		info, err := os.Stat(output.Path)
		return err != nil || info.IsDir() || info.Size() > 0
	})
}

// capturedValues is for a job that is about to start. A capture of a job that was skipped, or has failed, is empty.
func (r *Run) capturedValues(captures []capture) (values map[string]string, allKnown bool) {
	values, allKnown = map[string]string{}, true
	for _, c := range captures {
		hidden, known := r.captureOf(c.job)
		values[c.job], allKnown = r.resolution.secrets.Reveal(hidden), allKnown && known
	}
	return values, allKnown
}

// variables returns what a step's commands get, once the jobs before it have finished.
func (s *step) variables() (map[string]string, error) {
	scope := s.resolved.scope
	if len(s.captures) > 0 {
		values, _ := s.run.capturedValues(s.captures)
		now := s.resolved.resolution.fork(values)
		if scope = now.scopeOf(s.Node); len(now.certain.list) > 0 {
			return nil, junban.Permanent(now.certain.err())
		}
	}
	variables := scope.variables()
	if s.own != nil {
		s.run.addCaptured(variables, s.own)
	}
	return variables, nil
}

// addCaptured gives a flow's hook what that flow's jobs have captured.
func (r *Run) addCaptured(variables map[string]string, in *include) {
	for name := range in.doc.captures {
		hidden, _ := r.captureOf(in.capturer(name))
		variables[name] = r.resolution.secrets.Reveal(hidden)
	}
}

// capturedFields gives a record a field for each capture. An item is made from its own value, and not from the whole
// list that it was taken from, unless it names that too.
func (s *step) capturedFields(skipUnknown bool) func() map[string]string {
	counted := slices.DeleteFunc(slices.Clone(s.captures), func(c capture) bool { return s.isListed(c.variable) && !s.names(c.variable) })
	if len(counted) == 0 {
		return nil
	}
	return func() map[string]string {
		fields := map[string]string{}
		for _, c := range counted {
			if hidden, known := s.run.captureOf(c.job); known || !skipUnknown {
				fields["${"+c.variable+"}"] += digestOf(hidden, known)
			}
		}
		return fields
	}
}

func (s *step) isListed(variable string) bool {
	for n := s.Node; n != nil; n = n.within.job {
		if n.Parent != nil && s.run.resolution.Job(n.Parent).listed[variable] {
			return true
		}
	}
	return false
}

func (s *step) names(variable string) bool {
	return slices.Contains(word.FindAllString(s.Command, -1), variable) ||
		slices.ContainsFunc(slices.Collect(maps.Values(s.resolved.recordedParams())), func(text string) bool { return strings.Contains(text, "${"+variable+"}") })
}

var errCaptureTooLong = fmt.Errorf("it printed more than the %d KiB that a capture holds; write that to a file, and capture the file's name", maxCaptureBytes>>10)

// cappedBuffer stops the command that overfills it.
type cappedBuffer struct {
	text []byte
	stop context.CancelCauseFunc
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.text)+len(p) > maxCaptureBytes {
		b.stop(errCaptureTooLong)
	} else {
		b.text = append(b.text, p...)
	}
	return len(p), nil
}

// runAndCapture runs a job's command, whose standard error alone goes to the log.
func (s *step) runAndCapture(ctx context.Context, c command, env ...string) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	out := &cappedBuffer{stop: stop}
	c.stdout = out
	switch err := s.run.runCommand(ctx, s.Name, c, env...); {
	case errors.Is(context.Cause(ctx), errCaptureTooLong):
		return junban.Permanent(errCaptureTooLong)
	case err != nil:
		return err
	case !utf8.Valid(out.text) || bytes.IndexByte(out.text, 0) >= 0:
		return junban.Permanent(errors.New("what it printed cannot be captured, since it is not UTF-8 text"))
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(out.text), "\ufeff"))
	junban.Log(ctx).Info("captured " + s.Job.Capture + "=" + echo.Clip(strconv.Quote(s.run.masked.Mask(text))))
	return s.keepCapture(s.run.resolution.secrets.Hide(text))
}

func (s *step) keepCapture(hidden string) (err error) {
	if file := s.resolved.captureFile(); file != "" {
		err = os.WriteFile(file, []byte(captureHeader+hidden), 0o666)
	} else {
		err = s.run.state.Jobs.Set(captureKey(s.Name), flowstate.Entry{Status: flowstate.Finished, Record: hidden})
	}
	if err != nil {
		return junban.Permanent(fmt.Errorf("what it captured cannot be recorded: %w", err))
	}
	return nil
}

// itemsCaptured is a parent's capture: those of its items, a line each.
func (s *step) itemsCaptured() string {
	var lines []string
	for _, item := range s.items {
		if hidden, _ := s.run.captureOf(item.Name); hidden != "" {
			lines = append(lines, hidden)
		}
	}
	return strings.Join(lines, "\n")
}
