// Package digdag writes a flow as a workflow file for Digdag 0.10 or later.
package digdag

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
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
	e := &export{graph: g, nodes: g.Nodes, limit: cmp.Or(options.MaxTasks, defaultMaxTasks)}
	err = e.translate()
	if err = errors.Join(e.check(), err); err != nil {
		return nil, nil, err
	}
	e.names = taskNames(e.nodes)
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
	nodes []*flow.Node // with the items of each for_each, once the flow has been translated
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
	for _, n := range e.nodes {
		if is(n) {
			names = append(names, cmp.Or(n.Parent, n).Name)
		}
	}
	names = slices.Compact(names)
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
	refuse("Digdag runs commands only inside the project; move the included flow, or the dir, under this flow's directory", func(n *flow.Node) bool {
		return commandOf(n) != "" && e.resolution != nil && (!filepath.IsLocal(e.workdir(n)) || readsEnvironment(e.workdir(n)))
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
	refuse("if: Digdag's if> cannot ask a command; test within the job's own command", func(n *flow.Node) bool { return n.Job.If != "" })
	refuse("capture: Digdag's sh> cannot set a variable; pass the value in a file", func(n *flow.Node) bool { return n.Job.Capture != "" })
	refuse("resources: Digdag has no such limit; order the jobs with edges", func(n *flow.Node) bool { return len(n.Job.Resources) > 0 })
	refuse("allow_failure: any failure fails a Digdag session; end the command with || true", func(n *flow.Node) bool {
		return n.Job.AllowFailure != nil && *n.Job.AllowFailure
	})
	refuse("wait: a Digdag task has one command; give the wait a job of its own", func(n *flow.Node) bool { return n.Job.Wait != nil && n.Job.Sh != "" })
	refuse("for_each: the items are written out, so they cannot depend on a date or the environment", func(n *flow.Node) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(n.Item)), func(value string) bool { return strings.Contains(value, mark) })
	})
	if slices.ContainsFunc(e.graph.Documents(), func(f *flow.Flow) bool { return len(f.Secrets) > 0 }) {
		errs = append(errs, errors.New("secrets: Digdag would not mask them; remove the key, and give them to the tasks with Digdag's own secrets and _env"))
	}
	if slices.ContainsFunc(e.graph.Documents(), func(f *flow.Flow) bool { return len(f.EnvFile) > 0 }) {
		errs = append(errs, errors.New("env_file: Digdag reads no such file; remove the key, and set the variables in Digdag's environment"))
	}
	return errors.Join(errs...)
}

func (e *export) workdir(n *flow.Node) string {
	dir, _ := filepath.Rel(filepath.Dir(e.graph.File), e.resolution.Job(n).Dir)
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
	note("the wait becomes retries, each of which Digdag logs as a failure, for %s", func(n *flow.Node) bool { return n.Job.Wait != nil })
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
	shared := e.resolution.Job(e.nodes[0]).Variables() // none, for a parent with no items
	maps.DeleteFunc(shared, func(name, value string) bool {
		if sessionVariables[name] != "" {
			used := slices.ContainsFunc(e.nodes, func(n *flow.Node) bool { return strings.Contains(commandOf(n), name) })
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
	if err == nil {
		e.nodes = e.inOrder()
	}
	if slices.Sort(refusals); len(refusals) > 0 {
		err = errors.Join(err, errors.New(strings.Join(slices.Compact(refusals), "\n")))
	}
	return err
}

// inOrder lists each job after those that it waits for. The maker of an input may come later in the file.
func (e *export) inOrder() (nodes []*flow.Node) {
	listed := map[*flow.Node]bool{}
	var list func(*flow.Node)
	list = func(n *flow.Node) {
		if listed[n] {
			return
		}
		listed[n] = true
		for _, before := range e.resolution.Job(n).WaitsFor() {
			list(before)
		}
		nodes = append(nodes, n)
	}
	for _, job := range e.resolution.Jobs() {
		list(job.Node)
	}
	return nodes
}

// before returns the jobs that one waits for. The parent of items follows those.
func (e *export) before(n *flow.Node) []*flow.Node {
	items := e.resolution.Job(n).Items()
	if len(items) == 0 {
		return e.resolution.Job(n).WaitsFor()
	}
	nodes := make([]*flow.Node, len(items))
	for i, item := range items {
		nodes[i] = item.Node
	}
	return nodes
}

// stages puts each job in the earliest stage that follows all it needs.
func (e *export) stages() {
	var stages [][]*flow.Node
	next := make(map[*flow.Node]int, len(e.nodes)) // the first stage that may follow the job
	for _, n := range e.nodes {
		level := 0
		for _, parent := range e.before(n) {
			level = max(level, next[parent])
		}
		if next[n] = level; commandOf(n) == "" { // it only stands for its items, or the flow that it includes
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
	for _, n := range e.nodes {
		e.job(0, n, e.before(n))
		for _, parent := range e.before(n) {
			followed[parent] = true
		}
	}
	if e.graph.Flow.OnSuccess != "" {
		e.success(slices.DeleteFunc(slices.Clone(e.nodes), func(n *flow.Node) bool { return followed[n] }))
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
	if commandOf(n) == "" {
		return // an empty group, which succeeds when what it follows has
	}
	if n.Job.Wait != nil {
		every, timeout := n.Job.Wait.Times()
		every = (every + time.Second - 1).Truncate(time.Second)
		e.line(depth+1, "_retry:")
		e.line(depth+2, "limit: %d", min((timeout+every-1)/every, math.MaxInt32))
		e.line(depth+2, "interval: %d", every/time.Second)
		e.line(depth+2, "interval_type: constant")
	} else if n.Retries > 0 {
		e.line(depth+1, "_retry:")
		e.line(depth+2, "limit: %d", n.Retries)
		e.line(depth+2, "interval: %d", (cmp.Or(n.Backoff, time.Second)+time.Second-1)/time.Second)
		e.line(depth+2, "interval_type: exponential")
		e.line(depth+2, "max_interval: %d", max(5*time.Minute, n.Backoff)/time.Second)
	}
	e.command(depth+1, e.jobCommand(n))
}
