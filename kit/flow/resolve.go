package flow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/yamledit"
)

const jobVariable = "JUNBAN_JOB"

// Resolution is a flow with the variables of one run put in. It may be read from many goroutines.
type Resolution struct {
	jobs   []Resolved // by Node.index
	flows  map[*include]*scope
	makers map[string]*Node // by the path of an output
}

// Resolved is a job with the variables of one run put in. Its values may hold secrets from the environment.
type Resolved struct {
	*Node
	Inputs  []Input
	Outputs []Output
	With    map[string]any
	Task    junban.Task // what a `task` job runs, built from With

	scope      *scope
	waitsFor   []*Node           // After, and the jobs that make its inputs
	dates      map[string]string // in Inputs, Outputs and With
	withVaries bool
}

// Job returns a node of the graph, resolved.
func (r *Resolution) Job(n *Node) *Resolved { return &r.jobs[n.index] }

// HookVariables returns what the outermost flow's hooks get over the process's environment, or nil if it has none.
func (r *Resolution) HookVariables() map[string]string {
	for in, s := range r.flows {
		if in.parent == nil && in.hasHooks() {
			return s.variables()
		}
	}
	return nil
}

func (in *include) hasHooks() bool { return in.doc.OnSuccess != "" || in.doc.OnFailure != "" }

// Variables returns what the job's command gets over the process's environment, but for JUNBAN_ATTEMPT.
func (j *Resolved) Variables() map[string]string { return j.scope.variables() }

// Params returns the job's params, expanded.
func (j *Resolved) Params() map[string]string {
	return j.scope.params(func(v value) string { return v.text })
}

// UndatedParams is Params with each date left as ${NAME}, so it is the same whatever time the run is for.
func (j *Resolved) UndatedParams() map[string]string {
	return j.scope.params(func(v value) string { return v.undated })
}

var word = regexp.MustCompile(`[A-Za-z0-9_]+`)

// Dates returns the date variables that the job names, with their values: in its command, paths, `with` or own params,
// or through the params that those name. JUNBAN_DATE and JUNBAN_SCHEDULED_TIME are among the date variables.
func (j *Resolved) Dates() map[string]string {
	dates := map[string]string{}
	maps.Copy(dates, j.dates)
	// Any word counts, since a command in another language has its own way to read a variable.
	names := word.FindAllString(j.Command, -1)
	for s := j.scope; s != nil; s = s.outer {
		if s.job != nil {
			names = slices.AppendSeq(names, maps.Keys(s.job.Job.Params))
		}
	}
	for _, name := range names {
		if _, at := j.scope.find(name, jobLevel); at < environmentLevel {
			v, _ := j.scope.lookup(name, jobLevel)
			maps.Copy(dates, v.dates)
		}
	}
	return dates
}

// Resolve puts a run's variables into every job, builds the Go tasks, and checks the outputs against each other and
// the flow's own files. Of the run, it reads ID, Scheduled and Params. The error is [Problems].
func (g *Graph) Resolve(run RunInfo) (*Resolution, error) {
	var found problemList
	resolution := g.resolveRun(run, &found, &found)
	if err := found.err(); err != nil {
		return nil, err
	}
	return resolution, nil
}

// Check returns the [Problems] that would stop a run now, with no params given. Load leaves those to Resolve that a
// run's params or environment could mend, such as a variable that is not set.
func (g *Graph) Check() error { return g.mendable }

// Outside gives the values that come from outside a flow's files.
type Outside struct {
	// Date gives an entry of `dates`.
	Date func(name string, date Date) string
	// Variable gives JUNBAN_RUN, JUNBAN_DATE, JUNBAN_SCHEDULED_TIME, and those of the environment.
	Variable func(name string) (text string, ok bool)
}

// Translate is Resolve for a program that writes the flow for another engine, and gives a placeholder for each value
// that only a run knows. It builds no tasks, and of an output only Text is of use.
func (g *Graph) Translate(placeholders Outside) (*Resolution, error) {
	var found problemList
	rs := &resolver{graph: g, Outside: placeholders, certain: &found, mendable: &found}
	resolution := rs.resolve(placeholders.Variable)
	if err := found.err(); err != nil {
		return nil, err
	}
	return resolution, nil
}

// resolver is the state of one Resolve.
type resolver struct {
	Outside
	graph *Graph
	given map[string]string // the run's params, which stay text
	run   map[string]value
	files map[*document]*fileVariables

	certain, mendable *problemList // faults of every run, and those that follow from a variable
	spent             yamledit.Size
	unknowns          int
}

func (g *Graph) resolveRun(run RunInfo, certain, mendable *problemList) *Resolution {
	scheduled := run.Scheduled.In(g.zone)
	rs := &resolver{graph: g, given: maps.Clone(run.Params), certain: certain, mendable: mendable, Outside: Outside{
		Date: func(_ string, date Date) string { return date.at(scheduled) },
		Variable: func(name string) (string, bool) {
			if !g.trusted { // or a flow could read the server's secrets through a task's fields
				return "", false
			}
			return os.LookupEnv(name)
		},
	}}
	told := map[string]string{"JUNBAN_RUN": run.ID, "JUNBAN_DATE": scheduled.Format(time.DateOnly), "JUNBAN_SCHEDULED_TIME": scheduled.Format(time.RFC3339)}
	resolution := rs.resolve(func(name string) (string, bool) { return told[name], true })
	for i := range resolution.jobs {
		rs.buildTask(&resolution.jobs[i])
	}
	if len(certain.list) == 0 {
		rs.checkOutputs(resolution.jobs)
		rs.linkInputs(resolution)
	}
	return resolution
}

func (rs *resolver) resolve(told func(name string) (string, bool)) *Resolution {
	g := rs.graph
	id, _ := told("JUNBAN_RUN")
	rs.files, rs.run = map[*document]*fileVariables{}, map[string]value{"JUNBAN_FLOW": plain(g.Flow.Name), "JUNBAN_RUN": plain(id)}
	for _, name := range []string{"JUNBAN_DATE", "JUNBAN_SCHEDULED_TIME"} {
		text, _ := told(name)
		rs.run[name] = dated(name, text)
	}
	if g.Flow.Timezone != "" {
		rs.run["TZ"] = plain(g.Flow.Timezone)
	}
	r := &Resolution{jobs: make([]Resolved, len(g.Nodes)), flows: map[*include]*scope{}}
	rs.flowScope(r, g.top)
	for i, n := range g.Nodes {
		j := &r.jobs[i]
		j.waitsFor = slices.Clip(n.After)
		if j.Node = n; n.own == nil {
			j.scope = rs.flowScope(r, n.within).forJob(n)
			j.scope.check()
			j.expandPaths()
			j.expandWith()
		} else if j.scope = rs.flowScope(r, n.own); !n.own.hasHooks() {
			j.scope = j.scope.outer
		}
	}
	return r
}

func (rs *resolver) flowScope(r *Resolution, in *include) *scope {
	if s := r.flows[in]; s != nil {
		return s
	}
	s := &scope{resolver: rs, file: rs.variablesOf(in.doc)}
	if in.parent != nil {
		s.outer = rs.flowScope(r, in.parent).forJob(in.job)
		s.outer.check()
	}
	if r.flows[in] = s; in.hasHooks() {
		s.check()
	}
	return s
}

var (
	errValueTooLong = fmt.Errorf("it is longer than %d MiB with its variables expanded", maxExpandedBytes>>20)
	errTooMuchText  = fmt.Errorf("the flow's variables expand to more than %d values or %d MiB of text", maxValues, maxTextBytes>>20)
)

// gaveUp reports whether so much is wrong that nothing more is expanded.
func (rs *resolver) gaveUp() bool {
	return rs.spent.OverLimit() || rs.certain.full() || rs.mendable.full()
}

func (rs *resolver) spend(values, bytes int) error {
	if rs.gaveUp() {
		return errReported
	}
	if rs.spent.Values, rs.spent.Bytes = rs.spent.Values+values, rs.spent.Bytes+bytes; rs.spent.OverLimit() {
		return errTooMuchText
	}
	return nil
}

// report takes whether the fault is in a value that has variables.
func (rs *resolver) report(at place, varies bool, what string, err error) {
	if errors.Is(err, errReported) {
		return
	}
	found := rs.certain
	if _, cycle := errors.AsType[cycleError](err); varies && !cycle && !errors.Is(err, errValueTooLong) && !errors.Is(err, errTooMuchText) {
		found = rs.mendable
	}
	if what != "" {
		what += ": "
	}
	found.add(at, "%s%v", what, err)
}

func (j *Resolved) expand(template string, escape func(string) string) (value, error) {
	v, err := j.scope.expand(template, binding{}, escape)
	j.dates = mergeDates(j.dates, v.dates)
	return v, err
}

// expandWith leaves With nil if a value in it has a fault.
func (j *Resolved) expandWith() {
	if j.Job.Task == "" {
		return
	}
	var fault error
	var expand func(any) any
	expand = func(item any) any {
		switch item := item.(type) {
		case map[string]any:
			members := make(map[string]any, len(item))
			for _, key := range slices.Sorted(maps.Keys(item)) {
				members[key] = expand(item[key])
			}
			return members
		case []any:
			items := make([]any, len(item))
			for i := range item {
				items[i] = expand(item[i])
			}
			return items
		case string:
			v, err := j.expand(item, nil)
			if j.withVaries = j.withVaries || isTemplate(item); err != nil {
				j.scope.report(j.at.at("with"), true, "", err)
				fault = cmp.Or(fault, err)
			}
			return v.text
		}
		return item
	}
	if with := expand(j.Job.With); fault == nil {
		j.With = with.(map[string]any)
	}
}

func (rs *resolver) buildTask(j *Resolved) {
	if j.taskType == nil || j.With == nil {
		return
	}
	var err error
	if j.Task, err = j.taskType.Build(j.With); err != nil {
		for line := range strings.Lines(err.Error()) {
			rs.report(j.at.at("with"), j.withVaries, "", errors.New(strings.TrimSuffix(line, "\n")))
		}
	}
}
