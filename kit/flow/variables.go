package flow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/suggest"
)

// value is text with its variables expanded.
type value struct {
	text     string
	recorded string // with each secret and capture left as a name, so that a record can be made from it
	undated  string // and each date

	// What went into it. The maps are shared, so never changed.
	dates    map[string]string
	captures map[string]bool
	unknown  map[string]bool // those of the captures that have no value yet
	vague    bool            // it has one of those, or the variable of an item to come
	empty    string          // an empty variable
	secret   string
}

func plain(text string) value { return value{text: text, recorded: text, undated: text} }

// concealed is for text from outside the flow, which may hold a secret.
func (rs *resolver) concealed(text string) value {
	hidden := rs.secrets.Hide(text)
	return value{text: text, recorded: hidden, undated: hidden, secret: rs.secrets.In(text)}
}

func dated(name, text string) value {
	return value{text: text, recorded: text, undated: "${" + name + "}", dates: map[string]string{name: text}}
}

// level is where a variable is set. Each comes over those after it.
type level int

const (
	jobLevel  level = iota
	itemLevel       // by for_each
	captureLevel
	outerLevel // by the including job and its flow, or for the run
	flowLevel
	dateLevel
	runLevel
	environmentLevel
)

// scope holds the variables of a job, or of a flow's hooks. Names are looked up through the levels, not merged, so that
// a thousand params do not cost a thousand steps for each job. Once check has run, a scope is only read.
type scope struct {
	*resolver
	in     *include
	file   *fileVariables
	outer  *scope // the including job's; nil in the outermost flow
	job    *Node  // nil for the flow itself
	shared *scope // the flow's, if the job sets nothing that the flow's params name

	expanded map[binding]*expansion
	checked  bool
}

type binding struct {
	level level
	name  string
}

type expansion struct {
	value
	err error
}

// fileVariables is what all the uses of one flow file have in common.
type fileVariables struct {
	doc       *document
	dates     map[string]value
	templates []string        // the params that need expanding
	named     map[string]bool // by those
}

func (rs *resolver) variablesOf(doc *document) *fileVariables {
	if file := rs.files[doc]; file != nil {
		return file
	}
	file := &fileVariables{doc: doc, dates: map[string]value{}, templates: templatesIn(doc.Params), named: map[string]bool{}}
	for name, date := range doc.Dates {
		file.dates[name] = dated(name, rs.Date(name, date))
	}
	for _, name := range file.templates {
		for p, err := range pieces(doc.Params[name]) {
			if err == nil && p.isName {
				file.named[p.text] = true
			}
		}
	}
	rs.files[doc] = file
	return file
}

func templatesIn(params map[string]string) (names []string) {
	for name, text := range params {
		if isTemplate(text) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// forJob takes the scope of the job's flow.
func (s *scope) forJob(n *Node) *scope {
	job := &scope{resolver: s.resolver, in: s.in, file: s.file, outer: s.outer, job: n, shared: s}
	if named := s.file.named; named[jobVariable] || anyOf(n.Job.Params, named) || anyOf(n.Item, named) || anyOf(n.captures, named) {
		job.shared = nil
	}
	return job
}

func anyOf[V any](variables map[string]V, names map[string]bool) bool {
	for name := range variables {
		if names[name] {
			return true
		}
	}
	return false
}

// find returns the scope and level that set a name, from a level down.
func (s *scope) find(name string, from level) (*scope, level) {
	if from <= jobLevel && s.job != nil && has(s.job.Job.Params, name) {
		return s, jobLevel
	}
	if from <= itemLevel && s.job != nil && has(s.job.Item, name) {
		return s, itemLevel
	}
	if from <= captureLevel && s.job != nil && s.job.captures[name] {
		return s, captureLevel
	}
	if from <= outerLevel {
		if s.outer == nil && has(s.given, name) {
			return s, outerLevel
		} else if s.outer != nil {
			if owner, at := s.outer.find(name, jobLevel); at <= dateLevel {
				return owner, at
			}
		}
	}
	switch {
	case from <= flowLevel && has(s.file.doc.Params, name) && s.shared != nil:
		return s.shared, flowLevel
	case from <= flowLevel && has(s.file.doc.Params, name):
		return s, flowLevel
	case has(s.file.dates, name):
		return s, dateLevel
	case has(s.run, name) || name == jobVariable && s.job != nil:
		return s, runLevel
	}
	return s, environmentLevel
}

func has[V any](m map[string]V, name string) bool {
	_, ok := m[name]
	return ok
}

func (s *scope) lookup(name string, from level) (value, error) {
	switch owner, at := s.find(name, from); {
	case at == jobLevel:
		return owner.param(binding{at, name}, owner.job.Job.Params[name])
	case at == itemLevel:
		v := plain(owner.job.Item[name])
		v.vague = owner.job.isPreview
		return v, nil
	case at == captureLevel:
		return owner.capture(name), nil
	case at == outerLevel:
		return plain(s.given[name]), nil
	case at == flowLevel:
		return owner.param(binding{at, name}, owner.file.doc.Params[name])
	case at == dateLevel:
		return owner.file.dates[name], nil
	case at == runLevel && name == jobVariable:
		return plain(s.job.Job.Name), nil
	case at == runLevel:
		return s.run[name], nil
	case name == jobVariable:
		return value{}, fmt.Errorf("${%s} is not set for hooks, which get the flow's params too", name)
	case slices.Contains([]string{"JUNBAN_ATTEMPT", "JUNBAN_FAILED_JOBS", "JUNBAN_EVENT", "JUNBAN_REASON", "JUNBAN_LOG"}, name):
		return value{}, fmt.Errorf("${%s} is set only for commands", name)
	}
	if job, captured := s.file.doc.captures[name]; captured {
		return value{}, fmt.Errorf("${%s} is captured by job %q, so only the jobs after that have it", name, s.file.doc.Jobs[job].Name)
	}
	if text, ok := s.environment(s.in, name); ok {
		return s.concealed(text), nil
	}
	if s.in.hasSecret(name) {
		return value{}, errReported
	}
	return value{}, s.unknown(name)
}

func (s *scope) capture(name string) value {
	v := plain("${" + name + "}")
	v.captures = map[string]bool{name: true}
	if text, known := s.captured[s.in.capturer(name)]; known {
		v.text, v.secret = text, s.secrets.In(text)
	} else {
		v.unknown, v.vague = v.captures, true
	}
	return v
}

// capturer returns the name of the job that captures a variable.
func (in *include) capturer(variable string) string {
	var path []string
	if in.job != nil {
		path = slices.Clip(in.job.Path)
	}
	return JobName(append(path, in.doc.Jobs[in.doc.captures[variable]].Name))
}

func (s *scope) unknown(name string) error {
	if s.unknowns++; s.unknowns > 10*maxProblems { // each hint reads every name
		return fmt.Errorf("${%s} is not set", name)
	}
	names := slices.Concat(slices.Sorted(maps.Keys(s.names())), slices.Sorted(maps.Keys(s.run)))
	hint := suggest.Hint(name, slices.Values(slices.DeleteFunc(names, func(other string) bool { return other == name })))
	if !s.graph.trusted {
		return fmt.Errorf("${%s} names no param or date%s", name, hint)
	}
	return fmt.Errorf("${%s} names no param, date or environment variable%s", name, hint)
}

// errReported stands for a fault in another value, which is reported there.
var errReported = errors.New("a value that it names has a fault")

// param expands a param once. Its own name in it means the value that it replaces, as in PATH: "${PATH}:bin".
func (s *scope) param(b binding, text string) (value, error) {
	if !isTemplate(text) {
		return plain(text), nil
	}
	if e := s.expanded[b]; e != nil {
		return e.value, e.err
	}
	if s.expanded == nil {
		s.expanded = map[binding]*expansion{}
	}
	e := &expansion{err: cycleError(b.name)}
	s.expanded[b] = e
	if e.value, e.err = s.expand(text, b, nil); e.err != nil {
		at := s.file.doc.lines.at("params")
		if b.level == jobLevel {
			at = s.job.at.at("params")
		} else if s.job != nil {
			at.job = s.job.Job.Name
		}
		s.report(at, true, "param "+echo.Clip(b.name), e.err)
		e.err = errReported
	}
	return e.value, e.err
}

type cycleError string

func (name cycleError) Error() string {
	return fmt.Sprintf("it names ${%s}, which is made from it in turn", string(name))
}

// expand puts in the variables and a leading ~, each through escape if that is set. What it puts in is never expanded again.
func (s *scope) expand(template string, self binding, escape func(string) string) (value, error) {
	if !isTemplate(template) {
		return plain(template), nil
	}
	if err := s.spend(1, 0); err != nil {
		return value{}, err
	}
	var out value
	var text, recorded, undated strings.Builder
	add := func(v value, isVariable bool) error {
		if isVariable && escape != nil {
			v.text = escape(v.text)
		}
		size := max(len(v.text), len(v.recorded), len(v.undated))
		if max(text.Len(), recorded.Len(), undated.Len())+size > maxExpandedBytes {
			return errValueTooLong
		}
		text.WriteString(v.text)
		undated.WriteString(v.undated)
		recorded.WriteString(v.recorded)
		out.dates, out.captures, out.unknown = mergeMaps(out.dates, v.dates), mergeMaps(out.captures, v.captures), mergeMaps(out.unknown, v.unknown)
		out.vague, out.secret = out.vague || v.vague, cmp.Or(out.secret, v.secret)
		return s.spend(1+len(out.dates)+len(out.captures), size)
	}
	if rest, ok := strings.CutPrefix(template, "~/"); ok {
		home, err := s.home()
		if err == nil {
			err = add(plain(home), true)
		}
		if err != nil {
			return value{}, err
		}
		template = "/" + rest
	}
	for p, err := range pieces(template) {
		if err != nil {
			return value{}, errReported // when the file was parsed
		}
		v := plain(p.text)
		if p.isName {
			from := jobLevel
			if p.text == self.name {
				from = self.level + 1
			}
			if v, err = s.lookup(p.text, from); err != nil {
				return value{}, err
			}
			if v.text == "" {
				out.empty = p.text
			} else if v.empty != "" {
				out.empty = v.empty
			}
		}
		if err := add(v, p.isName); err != nil {
			return value{}, err
		}
	}
	out.text, out.recorded, out.undated = text.String(), recorded.String(), undated.String()
	return out, nil
}

// mergeMaps changes neither, and may return one of them.
func mergeMaps[V any](a, b map[string]V) map[string]V {
	if len(a) == 0 {
		return b
	}
	if len(b) > 0 {
		a = maps.Clone(a)
		maps.Copy(a, b)
	}
	return a
}

func (rs *resolver) home() (string, error) {
	if home, ok := rs.Variable("HOME"); ok && home != "" {
		return strings.TrimSuffix(home, "/"), nil
	}
	if home, err := os.UserHomeDir(); err == nil && rs.graph.trusted { // Windows has another name for it
		return home, nil
	}
	return "", errors.New("~ needs HOME, which is not set here")
}

// check expands every param that the scope's commands get, which reports their faults.
func (s *scope) check() {
	if s.checked || s.gaveUp() {
		return
	}
	s.checked = true
	names := s.file.templates
	if s.shared != nil {
		s.shared.check()
		names = nil
	}
	if s.job != nil {
		names = slices.Concat(names, templatesIn(s.job.Job.Params))
	}
	for _, name := range names {
		_, _ = s.lookup(name, jobLevel)
	}
}

// names returns every param, date, for_each variable and capture that is set.
func (s *scope) names() map[string]bool {
	names := map[string]bool{}
	add := func(params map[string]string) {
		for name := range params {
			names[name] = true
		}
	}
	for add(s.given); s != nil; s = s.outer {
		if add(s.file.doc.Params); s.job != nil {
			add(s.job.Job.Params)
			add(s.job.Item)
			maps.Copy(names, s.job.captures)
		}
		for name := range s.file.dates {
			names[name] = true
		}
	}
	return names
}

// params leaves out the dates and captures.
func (s *scope) params(pick func(value) string) map[string]string {
	params := map[string]string{}
	for name := range s.names() {
		if _, at := s.find(name, jobLevel); at < dateLevel && at != captureLevel {
			v, _ := s.lookup(name, jobLevel) // check has found no fault
			params[name] = pick(v)
		}
	}
	return params
}

// variables returns all that a command gets over the process's environment.
func (s *scope) variables() map[string]string {
	variables := map[string]string{}
	for in := s.in; in != nil; in = in.parent {
		for name := range s.envFiles[in.doc] {
			variables[name], _ = s.environment(s.in, name)
		}
	}
	for name, v := range s.run {
		variables[name] = v.text
	}
	if s.job != nil {
		variables[jobVariable] = s.job.Job.Name
	}
	for name := range s.names() {
		v, _ := s.lookup(name, jobLevel) // check has found no fault
		variables[name] = v.text
	}
	return variables
}
