package flow

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/internal/suggest"
)

// JobPath returns the path of a job as a person names it: as in a report, or by the plain name of one of the flow's own.
// Whether an item such as extract[users, eu] exists, only a run can tell.
func (g *Graph) JobPath(name string) ([]string, error) {
	byName := map[string]*Node{}
	walk(g.Nodes, func(n *Node) { byName[n.Name] = n })
	for _, spelling := range []string{name, JobName([]string{name})} {
		if n := byName[spelling]; n != nil {
			return n.Path, nil
		}
	}
	if path, plain := splitItems(name); byName[JobName(plain)] != nil {
		return path, nil
	}
	return nil, fmt.Errorf("the flow has no job %s%s", echo.Quote(name), suggest.Hint(name, slices.Values(slices.Sorted(maps.Keys(byName)))))
}

// splitItems reads a name with items in it, however they are spaced.
func splitItems(name string) (path, plain []string) {
	for _, part := range splitOutside(name, '/') {
		if unquoted, err := strconv.Unquote(part); err == nil && part[0] == '"' {
			part = unquoted
		}
		job, list, isItem := strings.Cut(part, "[")
		if list, closed := strings.CutSuffix(list, "]"); isItem && closed {
			values := splitOutside(list, ',')
			for i := range values {
				values[i] = strings.TrimSpace(values[i])
				if unquoted, err := strconv.Unquote(values[i]); err == nil && values[i][0] == '"' {
					values[i] = unquoted
				}
			}
			path, plain = append(path, itemName(job, values)), append(plain, job)
		} else {
			path, plain = append(path, part), append(plain, part)
		}
	}
	return path, plain
}

// splitOutside splits at each separator that is neither in brackets nor in quotation marks.
func splitOutside(text string, separator byte) (parts []string) {
	start, depth := 0, 0
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '"':
			quoted, _ := strconv.QuotedPrefix(text[at:])
			at += max(len(quoted)-1, 0)
		case c == '[':
			depth++
		case c == ']':
			depth--
		case c == separator && depth == 0:
			parts, start = append(parts, text[start:at]), at+1
		}
	}
	return append(parts, text[start:])
}

// under takes a job to mean its items too, and one that includes a flow to mean all the jobs of that flow.
func (n *Node) under(path []string) bool {
	if len(n.Path) < len(path) {
		return false
	}
	for i, name := range path {
		if name != n.Path[i] && name != n.plain[i] {
			return false
		}
	}
	return true
}

// leadsTo reports whether a path names only some of what a late parent will make.
func (s *step) leadsTo(path []string) bool {
	own := len(s.Path) - 1
	return s.resolved.isLate() && len(path) > own && s.under(path[:own]) &&
		(strings.HasPrefix(path[own], s.Job.Name+"[") || path[own] == s.Job.Name && len(path) > own+1)
}

// choose applies the run's From, Force and Only to a new step.
func (s *step) choose() {
	options := &s.run.options
	if s.leftOut = len(options.Only) > 0 && !slices.ContainsFunc(options.Only, s.under) && !slices.ContainsFunc(options.Only, s.leadsTo); s.leftOut {
		s.redo, s.forcedFor = notForced, ""
	} else if options.Force {
		s.redo, s.forcedFor = forcedAll, ""
	} else if slices.ContainsFunc(options.From, s.under) {
		s.redo, s.forcedFor = max(s.redo, forced), ""
	}
}

// checkChoices refuses a path in From or Only that names no job: in the whole run, or among a late parent's new items.
func (r *Run) checkChoices(parent *step) error {
	for _, path := range slices.Concat(r.options.From, r.options.Only) {
		var steps []*step
		if parent == nil {
			steps = r.allSteps()
		} else if steps = parent.batch; !parent.leadsTo(path) {
			continue
		}
		mayCome := func(s *step) bool { return s.leadsTo(path) && (s.batch == nil || parent != nil) }
		if _, err := stepsAt(steps, path); err != nil && !slices.ContainsFunc(steps, mayCome) {
			return err
		}
	}
	return nil
}

func stepsAt(steps []*step, path []string) (found []*step, err error) {
	var names []string
	for _, s := range steps {
		if names = append(names, s.Name); len(path) > 0 && s.under(path) {
			found = append(found, s)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("the flow has no job %q%s", JobName(path), suggest.Hint(JobName(path), slices.Values(names)))
	}
	return found, nil
}

// checkOnly refuses to run a job without the captures that it gets.
func (r *Run) checkOnly() error {
	if len(r.options.Only) == 0 {
		return nil
	}
	leftOut := map[string]bool{}
	for _, s := range r.allSteps() {
		leftOut[s.Name] = s.leftOut
		for _, c := range s.captures {
			if _, known := r.captureOf(c.job); !s.leftOut && !known && leftOut[c.job] && r.state.Jobs.Get(c.job).Status != flowstate.Passed {
				return fmt.Errorf("job %q gets ${%s} from job %q, which has not captured it in this run; name that job with --only too, or resume a run in which it has", s.Name, c.variable, c.job)
			}
		}
	}
	return nil
}
