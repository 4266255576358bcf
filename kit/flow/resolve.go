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
	"sync/atomic"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/secret"
	"github.com/junban/junban/kit/internal/yamledit"
)

const jobVariable = "JUNBAN_JOB"

// Resolution is a flow with the variables of one run put in. It may be read from many goroutines.
type Resolution struct {
	*resolver
	jobs   []*Resolved // each after those it follows, and a parent after its items
	nodes  []*Resolved // by Node.index
	flows  map[*include]*scope
	makers map[string]*Node // by the path of an output
	outer  *Resolution      // that of the parent, if this holds items which were made late
}

// Resolved is a job with the variables of one run put in. Its variables may hold secrets; its fields hold none that the
// flow declares.
type Resolved struct {
	*Node
	Dir     string // where its commands run
	Inputs  []Input
	Outputs []Output
	With    map[string]any
	Task    junban.Task // what a `task` job runs, built from With

	resolution *Resolution
	scope      *scope
	order      int               // in its resolution's jobs
	waitsFor   []*Node           // After, its items, and the jobs that make its inputs
	dates      map[string]string // in Dir, Inputs, Outputs and With
	unknown    map[string]bool   // the captures in those, or in for_each, that have no value yet
	vague      bool              // something in those has no value yet
	withVaries bool
	step       *step // in a run

	fansOut bool
	items   []*Resolved     // unless it is late
	preview []*Resolved     // the jobs of an item to come, if it has none yet
	listed  map[string]bool // the captures in for_each
}

// Job returns a node of the graph, or an item, resolved.
func (r *Resolution) Job(n *Node) *Resolved {
	if n.isCopy {
		return n.resolved
	}
	return r.nodes[n.index]
}

// Jobs returns the graph's jobs, and the items that need no capture, each after those it follows. A parent follows its items.
func (r *Resolution) Jobs() []*Resolved { return r.jobs }

// Items returns the items of a job with for_each, unless they depend on a capture.
func (j *Resolved) Items() []*Resolved { return j.items }

// WaitsFor returns the jobs that it follows, its items, and the jobs that make its inputs.
func (j *Resolved) WaitsFor() []*Node { return j.waitsFor }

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

// Variables returns what the job's command gets over the process's environment, but for JUNBAN_ATTEMPT. A capture that
// has yet to be made is left as ${NAME}. The parent of items has no variables.
func (j *Resolved) Variables() map[string]string {
	if j.fansOut {
		return nil
	}
	return j.scope.variables()
}

// Params returns the job's params and for_each variables, expanded.
func (j *Resolved) Params() map[string]string {
	return j.params(func(v value) string { return v.text })
}

// UndatedParams is Params with each date, capture and secret left as a name, so it is the same whatever time the run is for.
func (j *Resolved) UndatedParams() map[string]string {
	return j.params(func(v value) string { return v.undated })
}

func (j *Resolved) recordedParams() map[string]string {
	return j.params(func(v value) string { return v.recorded })
}

func (j *Resolved) params(pick func(value) string) map[string]string {
	if j.fansOut {
		return map[string]string{}
	}
	return j.scope.params(pick)
}

var word = regexp.MustCompile(`[A-Za-z0-9_]+`)

// Dates returns the date variables that the job names, with their values: in its command, paths, `with` or own params,
// or through the params that those name. JUNBAN_DATE and JUNBAN_SCHEDULED_TIME are among the date variables.
func (j *Resolved) Dates() map[string]string {
	dates := map[string]string{}
	if j.fansOut {
		return dates
	}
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
	if len(found.list) == 0 {
		links := realPaths{}
		resolution.linkInputs(resolution.spellOutputs(links), links)
	}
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

	envFiles   map[*document]map[string]string
	secrets    *secret.Set
	ownFiles   []string          // which no output may hold
	captured   map[string]string // by the name of the job
	previewing bool
	size       *graphSize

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
	if rs.ownFiles = append(slices.Clip(g.Files), g.state.Path()); g.trusted {
		rs.readEnvironment()
	}
	resolution := rs.resolve(func(name string) (string, bool) { return told[name], true })
	resolution.finish()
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
	for _, in := range g.includes { // so that forks only read them
		rs.variablesOf(in.doc)
	}
	rs.size = new(graphSize)
	rs.size.add(len(g.Nodes), g.edges)
	r := &Resolution{resolver: rs, jobs: make([]*Resolved, 0, len(g.Nodes)), nodes: make([]*Resolved, len(g.Nodes)), flows: map[*include]*scope{}}
	r.flowScope(g.top)
	for _, n := range g.Nodes {
		r.add(n)
	}
	return r
}

// graphSize counts the items too, whenever they are made.
type graphSize struct{ jobs, edges atomic.Int64 }

// add reports whether that many more are within the limits.
func (s *graphSize) add(jobs, edges int) bool {
	if allJobs, allEdges := s.jobs.Add(int64(jobs)), s.edges.Add(int64(edges)); allJobs > maxJobs || allEdges > maxEdges {
		s.jobs.Add(-int64(jobs))
		s.edges.Add(-int64(edges))
		return false
	}
	return true
}

// fork returns a Resolution with no jobs yet, in which these captures are known, by the names of their jobs.
func (r *Resolution) fork(captured map[string]string) *Resolution {
	rs := *r.resolver
	rs.captured, rs.spent, rs.unknowns, rs.certain = captured, yamledit.Size{}, 0, new(problemList)
	rs.mendable = rs.certain
	return &Resolution{resolver: &rs, nodes: r.nodes, flows: map[*include]*scope{}, outer: r}
}

func (r *Resolution) add(n *Node) *Resolved {
	j := &Resolved{Node: n, Dir: n.Dir, resolution: r, waitsFor: slices.Clip(n.After)}
	if n.isCopy {
		n.resolved = j
	} else {
		r.nodes[n.index] = j
	}
	if n.body != nil {
		j.fanOut()
	} else if j.scope = r.scopeOf(n); n.own == nil {
		j.expandPaths()
		if j.expandWith(); len(j.unknown) > 0 && n.Parent == nil {
			j.makeLate()
		}
	}
	j.order, r.jobs = len(r.jobs), append(r.jobs, j)
	return j
}

// scopeOf returns the variables of a job's command, which for one that includes a flow is that flow's on_success.
func (r *Resolution) scopeOf(n *Node) *scope {
	if n.own == nil {
		s := r.flowScope(n.within).forJob(n)
		s.check()
		return s
	} else if n.own.hasHooks() {
		return r.flowScope(n.own)
	}
	return r.flowScope(n.own).outer
}

func (r *Resolution) flowScope(in *include) *scope {
	if s := r.flows[in]; s != nil {
		return s
	}
	s := &scope{resolver: r.resolver, in: in, file: r.files[in.doc]}
	if in.parent != nil {
		s.outer = r.flowScope(in.parent).forJob(in.job)
		s.outer.check()
		s.checkSecrets()
	}
	if r.flows[in] = s; in.hasHooks() {
		s.check()
	}
	return s
}

// finish does what only a run needs.
func (r *Resolution) finish() {
	for _, j := range r.jobs {
		r.buildTask(j)
		for _, preview := range j.preview {
			r.buildTask(preview)
		}
	}
	if len(r.certain.list) == 0 {
		links := realPaths{}
		outputs := r.spellOutputs(links)
		r.checkOutputs(outputs)
		r.linkInputs(outputs, links)
	}
}

var (
	errValueTooLong = fmt.Errorf("it is longer than %d MiB with its variables expanded", maxExpandedBytes>>20)
	errTooMuchText  = fmt.Errorf("the flow's variables expand to more than %d values or %d MiB of text", maxValues, maxTextBytes>>20)
)

// gaveUp reports whether so much is wrong that nothing more is expanded.
func (rs *resolver) gaveUp() bool {
	return rs.spent.OverLimit() || rs.certain.full() || rs.mendable.full()
}

// spend counts expanded text against the limits.
func (rs *resolver) spend(values, bytes int) error {
	if rs.gaveUp() {
		return errReported
	}
	if rs.spent.Values, rs.spent.Bytes = rs.spent.Values+values, rs.spent.Bytes+bytes; rs.spent.OverLimit() {
		return errTooMuchText
	}
	return nil
}

// report adds a problem. varies says that the faulty value has variables in it.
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
	j.dates, j.unknown, j.vague = mergeMaps(j.dates, v.dates), mergeMaps(j.unknown, v.unknown), j.vague || v.vague
	return v, cmp.Or(err, v.refuseSecret())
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
	if j.taskType == nil || j.With == nil || j.vague {
		return
	}
	var err error
	if j.Task, err = j.taskType.Build(j.With); err != nil {
		for line := range strings.Lines(err.Error()) {
			rs.report(j.at.at("with"), j.withVaries, "", errors.New(strings.TrimSuffix(line, "\n")))
		}
	}
}
