// Package digdag writes a flow as a workflow file for Digdag 0.10 or later.
package digdag

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban/kit/flow"
)

const (
	defaultMaxTasks = 1000
	rootTasks       = 2 // Digdag counts the root twice
	maxNamed        = 10
)

// Options chooses the form of the export.
type Options struct {
	// Exact gives each job its own edges with _after. By default jobs run in stages, one for each level of the graph,
	// and a stage waits for all of the one before.
	Exact bool
	// MaxTasks is the server's executor.task_max_run; 0 means Digdag's default of 1,000.
	MaxTasks int
}

// Export returns the text of a .dig file that belongs in the flow's directory, and notes on what it leaves out.
// Included flows are written into it. What Digdag cannot express is an error that names the jobs.
func Export(g *flow.Graph, options Options) (dig []byte, notes []string, err error) {
	e := &export{graph: g, names: taskNames(g.Nodes), limit: cmp.Or(options.MaxTasks, defaultMaxTasks)}
	if err := errors.Join(e.check(), e.translate()); err != nil {
		return nil, nil, err
	}
	if err := e.header(); err != nil {
		return nil, nil, err
	}
	if options.Exact {
		e.exact()
	} else {
		e.stages()
	}
	if limit := e.limit; e.overLimit() {
		return nil, nil, fmt.Errorf("%s and what follows it do not fit: Digdag would count %d tasks, groups included, and allows %d; "+
			"split the flow, or raise the server's executor.task_max_run and give that as --max-tasks",
			e.tasks[max(limit-rootTasks, 0)], len(e.tasks)+rootTasks, limit)
	}
	return e.out.Bytes(), e.notes(options), nil
}

type export struct {
	writer
	graph *flow.Graph
	names map[*flow.Node]string
	tasks []string // what each task written stands for
	limit int

	resolution  *flow.Resolution
	environment map[string]bool   // the names that the flow reads from it
	shared      map[string]string // what the top-level _export holds
}

func (e *export) overLimit() bool { return len(e.tasks)+rootTasks > e.limit }

// matching names the jobs that a note or an error is about, or returns "" if there are none.
func (e *export) matching(is func(*flow.Node) bool) string {
	var names []string
	for _, n := range e.graph.Nodes {
		if is(n) {
			names = append(names, n.Name)
		}
	}
	switch {
	case len(names) == 0:
		return ""
	case len(names) == 1:
		return "job " + names[0]
	case len(names) > maxNamed:
		return fmt.Sprintf("jobs %s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return "jobs " + strings.Join(names, ", ")
}

func (e *export) check() error {
	var errs []error
	refuse := func(why string, is func(*flow.Node) bool) {
		if jobs := e.matching(is); jobs != "" {
			errs = append(errs, fmt.Errorf("%s: %s", jobs, why))
		}
	}
	refuse("Digdag cannot run a Go task; make it an sh job that calls your program", func(n *flow.Node) bool { return n.Job.Task != "" })
	refuse("Digdag runs commands only inside the project; move the included flow under this one's directory", func(n *flow.Node) bool {
		return n.Command != "" && !filepath.IsLocal(e.workdir(n))
	})
	refuse("Digdag would make the outputs again in every run, which reuse and on_change forbid; remove those, and let the command test for its outputs", func(n *flow.Node) bool {
		return len(n.Job.Outputs) > 0 && (n.Reuse || n.OnChange == "keep" || n.OnChange == "refuse")
	})
	if e.graph.Flow.IsPaused() {
		errs = append(errs, errors.New("paused: a .dig file cannot say that; remove it, and run `digdag disable` after the push"))
	}
	if e.graph.Flow.LateAfter != "" {
		errs = append(errs, errors.New("late_after: Digdag's sla does not count from the scheduled time; remove it, and add an sla to the .dig file"))
	}
	for _, key := range []struct {
		name  string
		given func(*flow.Job) bool
	}{
		{"for_each", func(j *flow.Job) bool { return len(j.ForEach) > 0 }}, {"if", func(j *flow.Job) bool { return j.If != "" }},
		{"wait", func(j *flow.Job) bool { return j.Wait != nil }}, {"dir", func(j *flow.Job) bool { return j.Dir != "" }},
		{"capture", func(j *flow.Job) bool { return j.Capture != "" }}, {"resources", func(j *flow.Job) bool { return len(j.Resources) > 0 }},
		{"allow_failure", func(j *flow.Job) bool { return j.AllowFailure != nil && *j.AllowFailure }},
	} {
		refuse("the export cannot express "+key.name, func(n *flow.Node) bool { return key.given(n.Job) })
	}
	if slices.ContainsFunc(e.graph.Documents(), func(f *flow.Flow) bool { return len(f.Secrets)+len(f.EnvFile) > 0 }) {
		errs = append(errs, errors.New("the export cannot express secrets or env_file"))
	}
	return errors.Join(errs...)
}

func (e *export) workdir(n *flow.Node) string {
	dir, _ := filepath.Rel(filepath.Dir(e.graph.File), n.Dir)
	return dir
}

func (e *export) notes(options Options) []string {
	var notes []string
	note := func(format string, is func(*flow.Node) bool) {
		if jobs := e.matching(is); jobs != "" {
			notes = append(notes, fmt.Sprintf(format, jobs))
		}
	}
	note("outputs are left out, so Digdag never skips %s", func(n *flow.Node) bool { return len(n.Job.Outputs) > 0 })
	note("inputs are left out for %s", func(n *flow.Node) bool { return len(n.Job.Inputs) > 0 })
	note("the timeout is left out for %s", func(n *flow.Node) bool { return n.Job.Timeout != "" })
	note("the included flow's on_failure is left out for %s", func(n *flow.Node) bool { return n.OnFailure != "" })
	note("the included flow's own concurrency is left out for %s", func(n *flow.Node) bool { return n.Limit > 0 })
	f := e.graph.Flow
	for _, name := range []string{"JUNBAN_FAILED_JOBS", "JUNBAN_EVENT", "JUNBAN_REASON", "JUNBAN_LOG"} {
		if strings.Contains(f.OnFailure, name) {
			notes = append(notes, name+" is not set for on_failure")
		}
	}
	for _, setting := range [][2]string{{"keep", f.Keep}, {"grace", f.Grace}, {"hook_timeout", f.HookTimeout}} {
		if setting[1] != "" {
			notes = append(notes, setting[0]+" is left out")
		}
	}
	if f.Catchup != "" && f.Schedule != "" {
		notes = append(notes, "catchup becomes skip_delayed_by, but Digdag skips a time that comes while the flow is running")
	}
	note("JUNBAN_ATTEMPT is not set for %s", func(n *flow.Node) bool { return strings.Contains(n.Command, "JUNBAN_ATTEMPT") })
	if len(e.environment) > 0 {
		notes = append(notes, "Digdag's environment must set "+strings.Join(slices.Sorted(maps.Keys(e.environment)), ", "))
	}
	if options.Exact {
		notes = append(notes, fmt.Sprintf("concurrency is left out, as Digdag's limit would add ordering; start Digdag with --max-task-threads %d", e.graph.Flow.Workers()))
	}
	return notes
}

// javaZones gives other names to the zones that Java lacks.
var javaZones = map[string]string{"EST": "Etc/GMT+5", "MST": "Etc/GMT+7", "HST": "Etc/GMT+10", "ROC": "Asia/Taipei", "Factory": "UTC"}

func (e *export) header() error {
	f := e.graph.Flow
	e.line(0, "timezone: %s", cmp.Or(javaZones[f.Timezone], f.Timezone, "UTC"))
	schedule, err := f.Cron()
	if err != nil {
		return err
	}
	if schedule != nil {
		e.line(0, "schedule:")
		e.line(1, "cron>: %s", quote(strings.Join(schedule.Patterns(), "|")))
		e.line(1, "skip_on_overtime: true") // a flow never overlaps itself
		if catchup := f.Timing().Catchup; catchup > 0 {
			e.line(1, "skip_delayed_by: %ds", max(catchup, time.Minute)/time.Second)
		}
	}
	if e.shared = e.sharedVariables(); len(e.shared) > 0 {
		e.line(0, "_export:")
		e.variables(1, e.shared)
	}
	if f.OnFailure != "" {
		e.tasks = append(e.tasks, "on_failure")
		e.line(0, "_error:")
		e.command(1, e.hookCommand(f.OnFailure))
	}
	return nil
}

// sessionVariables pairs the run's variables with Digdag's.
var sessionVariables = map[string]string{"JUNBAN_DATE": "session_date", "JUNBAN_SCHEDULED_TIME": "session_time", "JUNBAN_RUN": "session_id"}

// sharedVariables returns those that every command has, with the values of the first. A scheduled flow gets all the
// session's, as its scripts may read them.
func (e *export) sharedVariables() map[string]string {
	f := e.graph.Flow
	shared := e.resolution.Job(e.graph.Nodes[0]).Variables()
	maps.DeleteFunc(shared, func(name, value string) bool {
		if sessionVariables[name] != "" {
			used := slices.ContainsFunc(e.graph.Nodes, func(n *flow.Node) bool { return strings.Contains(n.Command, name) })
			return f.Schedule == "" && !used && !strings.Contains(f.OnSuccess+f.OnFailure, name)
		}
		_, isParam := f.Params[name]
		_, isDate := f.Dates[name]
		return !isParam && !isDate && (name != "TZ" || f.Timezone == "") || e.setByShell(name, value)
	})
	return shared
}

// translate resolves the flow's variables as far as that can be done before a run. The environment is left to the
// machine that runs it, so none of this one's gets into the file.
func (e *export) translate() error {
	zone, err := e.graph.Flow.Location()
	if err != nil {
		return err
	}
	var refusals []string
	e.environment = map[string]bool{}
	e.resolution, err = e.graph.Translate(flow.Outside{
		Date: func(name string, date flow.Date) string {
			value, err := dateValue(date, zone)
			if err != nil {
				refusals = append(refusals, fmt.Sprintf("date %s: %v", name, err))
				return name
			}
			return value
		},
		Variable: func(name string) (string, bool) {
			if session := sessionVariables[name]; session != "" {
				return placeholder(expressionPart, session), true
			}
			e.environment[name] = true
			return placeholder(environmentPart, name), true
		},
	})
	if slices.Sort(refusals); len(refusals) > 0 {
		err = errors.Join(err, errors.New(strings.Join(slices.Compact(refusals), "\n")))
	}
	return err
}

// stages puts each job in the earliest stage that follows all it needs.
func (e *export) stages() {
	var stages [][]*flow.Node
	next := make(map[*flow.Node]int, len(e.graph.Nodes)) // the first stage that may follow the job
	for _, n := range e.graph.Nodes {
		level := 0
		for _, parent := range n.After {
			level = max(level, next[parent])
		}
		if next[n] = level; n.Command == "" { // it only stands for the flow that it includes
			continue
		}
		if next[n]++; level == len(stages) {
			stages = append(stages, nil)
		}
		stages[level] = append(stages[level], n)
	}
	for level, jobs := range stages {
		depth := 0
		if len(jobs) > 1 {
			depth = 1
			e.tasks = append(e.tasks, "job "+jobs[0].Name)
			e.line(0, "+group_%d:", level)
			e.line(1, "_parallel:")
			e.line(2, "limit: %d", e.graph.Flow.Workers())
		}
		for _, n := range jobs {
			e.job(depth, n, nil)
		}
	}
	e.success(nil)
}

func (e *export) exact() {
	e.line(0, "_parallel: true")
	followed := map[*flow.Node]bool{}
	for _, n := range e.graph.Nodes {
		e.job(0, n, n.After)
		for _, parent := range n.After {
			followed[parent] = true
		}
	}
	if e.graph.Flow.OnSuccess != "" {
		e.success(slices.DeleteFunc(slices.Clone(e.graph.Nodes), func(n *flow.Node) bool { return followed[n] }))
	}
}

func (e *export) success(after []*flow.Node) {
	e.tasks = append(e.tasks, "+success")
	e.line(0, "+success:")
	e.after(1, after)
	if hook := e.graph.Flow.OnSuccess; hook != "" {
		e.command(1, e.hookCommand(hook))
	} else {
		e.command(1, command{text: "true"})
	}
}

func (e *export) after(depth int, parents []*flow.Node) {
	if len(parents) == 0 {
		return
	}
	names := make([]string, len(parents))
	for i, parent := range parents {
		names[i] = quote("+" + e.names[parent])
	}
	e.line(depth, "_after: [%s]", strings.Join(names, ", "))
}

func (e *export) job(depth int, n *flow.Node, after []*flow.Node) {
	if e.tasks = append(e.tasks, "job "+n.Name); e.overLimit() {
		return // only the count matters now
	}
	if e.names[n] != n.Name {
		e.line(depth, "# %s", n.Name) // a Name holds only what prints
	}
	e.line(depth, "+%s:", e.names[n])
	e.after(depth+1, after)
	if n.Command == "" {
		return // an empty group, which succeeds when what it follows has
	}
	if n.Retries > 0 {
		e.line(depth+1, "_retry:")
		e.line(depth+2, "limit: %d", n.Retries)
		e.line(depth+2, "interval: %d", (cmp.Or(n.Backoff, time.Second)+time.Second-1)/time.Second)
		e.line(depth+2, "interval_type: exponential")
		e.line(depth+2, "max_interval: %d", max(5*time.Minute, n.Backoff)/time.Second)
	}
	e.command(depth+1, e.jobCommand(n))
}
