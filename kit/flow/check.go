package flow

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/junban/junban/kit/internal/suggest"
)

func checkParamName(name string) error { return checkVariableName("param", name) }

func checkVariableName(kind, name string) error {
	switch {
	case !isVariableName(name):
		return fmt.Errorf("%s %q cannot be an environment variable: use ASCII letters, digits and _, and no digit first", kind, name)
	case strings.HasPrefix(name, "JUNBAN_"):
		return fmt.Errorf("%s %q: names that start with JUNBAN_ are set by the run", kind, name)
	}
	return nil
}

var onChangeWords = []string{"rebuild", "keep", "refuse"}

// foldWord hides letter case, full-width forms and outer spaces.
func foldWord(word string) string { return strings.ToLower(strings.TrimSpace(norm.NFKC.String(word))) }

func checkOnChange(word string, at place, found *problemList) {
	if word != "" && !slices.Contains(onChangeWords, foldWord(word)) {
		found.add(at, "on_change must be rebuild, keep or refuse, not %q", word)
	}
}

// keyKinds lists the keys that only some kinds of job take. On a flow job, they are defaults for the included jobs.
var keyKinds = []struct {
	key   string
	kinds []string
}{
	{"with", []string{"task"}}, {"concurrency", []string{"task"}}, {"inputs", []string{"sh"}}, {"outputs", []string{"sh"}},
	{"shell", []string{"sh", "flow"}}, {"reuse", []string{"sh", "flow"}}, {"capture", []string{"sh"}}, {"dir", []string{"sh", "wait"}},
	{"wait", []string{"sh", "task", "wait"}}, {"allow_failure", []string{"sh", "task", "wait"}}, {"resources", []string{"sh", "task", "flow"}},
}

// check reports what is wrong with the document as a whole, and puts its jobs in order.
func (doc *document) check(found *problemList) {
	if strings.TrimSpace(doc.Name) == "" {
		found.add(doc.lines.at("name"), "the flow needs a name")
	}
	if len(doc.Jobs) == 0 {
		found.add(doc.lines.at("jobs"), "the flow has no jobs")
	}
	if _, err := doc.Location(); err != nil || doc.Timezone == "Local" {
		found.add(doc.lines.at("timezone"), "unknown time zone %q; write an IANA name such as Asia/Tokyo or UTC, in that letter case", doc.Timezone)
	}
	if doc.Schedule != "" {
		if _, err := parseSchedule(doc.Schedule, time.UTC); err != nil {
			found.add(doc.lines.at("schedule"), "%v", err)
		}
	}
	doc.checkTiming(found)
	checkOnChange(doc.OnChange, doc.lines.at("on_change"), found)
	checkShellSetting(doc.Shell, doc.lines.at("shell"), found)
	for _, hook := range [][2]string{{"on_success", doc.OnSuccess}, {"on_failure", doc.OnFailure}} {
		if !doc.lines.wasMisread(hook[0]) {
			checkCommand(doc.Shell, hook[1], doc.lines.at(hook[0]), found)
		}
	}
	if len(doc.Jobs) > maxJobs || doc.countEdges() > maxEdges {
		found.add(doc.lines.at("jobs"), "%s", tooManyJobs)
		return
	}
	doc.checkJobs(found)
	index := make(map[string]int, len(doc.Jobs))
	for i := range doc.Jobs {
		job, lines := &doc.Jobs[i], &doc.jobLines[i]
		if first, twice := index[job.Name]; twice && job.Name != "" {
			found.add(lines.at("name"), "duplicate name: the job on line %d has it too", doc.jobLines[first].line)
			continue
		}
		index[job.Name] = i
	}
	doc.index = index
	doc.checkVariables(found)
	doc.link(index, found)
	doc.sort(found)
}

// checkJobs checks each by itself. Parsing commands takes a while, so a large flow's are shared among the cores.
func (doc *document) checkJobs(found *problemList) {
	const worthACore = 1000 // jobs
	parts := make([]problemList, min(1+len(doc.Jobs)/worthACore, runtime.GOMAXPROCS(0)))
	var checking sync.WaitGroup
	for part := range parts {
		checking.Go(func() {
			for i := part * len(doc.Jobs) / len(parts); i < (part+1)*len(doc.Jobs)/len(parts); i++ {
				doc.Jobs[i].check(&doc.jobLines[i], &parts[part])
				doc.checkCommands(&doc.Jobs[i], &doc.jobLines[i], &parts[part])
			}
		})
	}
	checking.Wait()
	for _, part := range parts {
		found.addAll(part)
	}
}

func (doc *document) checkCommands(job *Job, lines *keyLines, found *problemList) {
	checkShellSetting(job.Shell, lines.at("shell"), found)
	if !lines.wasMisread("sh") {
		checkCommand(cmp.Or(job.Shell, doc.Shell), job.Sh, lines.at("sh"), found)
	}
	if !lines.wasMisread("if") {
		checkCommand(doc.Shell, job.If, lines.at("if"), found)
	}
	if job.Wait != nil && !lines.wasMisread("wait") {
		checkCommand(doc.Shell, job.Wait.Sh, lines.at("wait"), found)
	}
}

func (doc *document) countEdges() int {
	edges := len(doc.Edges)
	for i := range doc.Jobs {
		edges += len(doc.Jobs[i].After)
	}
	return edges
}

// checkVariables refuses a name that the file sets in two ways, where neither is meant as a default for the other.
func (doc *document) checkVariables(found *problemList) {
	if len(doc.EnvFile) > maxEnvFiles {
		found.add(doc.lines.at("env_file"), "env_file names more than %d files", maxEnvFiles)
	}
	for _, file := range doc.EnvFile {
		if strings.Contains(file, "$") {
			found.add(doc.lines.at("env_file"), "env_file %q: variables are not expanded here", file)
		} else if err := checkPath(file); err != nil {
			found.add(doc.lines.at("env_file"), "env_file %q: %v", file, err)
		}
	}
	sole := map[string]string{} // what sets each name that nothing else may
	for _, name := range doc.Secrets {
		sole[name] = "a secret, which comes from the environment or an env_file"
	}
	doc.captures = map[string]int{}
	for i := range doc.Jobs {
		job := &doc.Jobs[i]
		if job.Capture == "" {
			continue
		}
		at := doc.jobLines[i].at("capture")
		if doc.captures[job.Capture] = i; len(doc.captures) == maxCaptures+1 {
			found.add(at, "more than %d jobs of one file have a capture", maxCaptures)
		}
		if err := checkVariableName("capture", job.Capture); err != nil {
			found.add(at, "%v", err)
		} else if has(sole, job.Capture) {
			found.add(at, "%s is %s; give this capture another name", job.Capture, sole[job.Capture])
		} else {
			sole[job.Capture] = fmt.Sprintf("captured by job %q", job.Name)
		}
	}
	refuse := func(at place, kind string, names iter.Seq[string]) {
		for _, name := range slices.Sorted(names) {
			if has(sole, name) {
				found.add(at, "%s is %s, so it cannot be %s too", name, sole[name], kind)
			}
		}
	}
	if len(sole) == 0 {
		return
	}
	refuse(doc.lines.at("params"), "a param", maps.Keys(doc.Params))
	refuse(doc.lines.at("dates"), "a date", maps.Keys(doc.Dates))
	for i := range doc.Jobs {
		refuse(doc.jobLines[i].at("params"), "a param", maps.Keys(doc.Jobs[i].Params))
		for _, axis := range doc.Jobs[i].ForEach {
			refuse(doc.jobLines[i].at("for_each"), "a for_each variable", slices.Values([]string{axis.Name}))
		}
	}
}

var tooManyJobs = fmt.Sprintf("the flow has more than %d jobs or %d edges, counting those of included flows", maxJobs, maxEdges)

func (job *Job) check(lines *keyLines, found *problemList) {
	switch strings.TrimSpace(job.Name) {
	case "":
		found.add(lines.at("name"), "a job needs a name")
	case Start:
		found.add(lines.at("name"), "%s marks where a flow begins, and cannot name a job", Start)
	}
	if len(job.Name) > maxNameBytes {
		found.add(place{file: lines.file, line: lines.line}, "a job's name is longer than %d bytes", maxNameBytes)
	}
	var kinds []string
	for _, kind := range [][2]string{{"sh", job.Sh}, {"task", job.Task}, {"flow", job.Flow}} {
		if strings.TrimSpace(kind[1]) != "" {
			kinds = append(kinds, kind[0])
		}
	}
	if len(kinds) == 0 && job.Wait != nil {
		kinds = []string{"wait"}
	}
	switch len(kinds) {
	case 0:
		if lines.misread == 0 {
			found.add(lines.place, "it has nothing to do: give it sh, task, flow or wait")
		}
	case 1:
		for _, only := range keyKinds {
			if !slices.Contains(only.kinds, kinds[0]) && lines.has(only.key) {
				found.add(lines.at(only.key), "%s is only for %s jobs, and this is a %s job", only.key, strings.Replace(strings.Join(only.kinds, " and "), " and ", ", ", len(only.kinds)-2), kinds[0])
			}
		}
	default:
		found.add(lines.place, "it has %s; keep one", strings.Join(kinds, " and "))
	}
	for _, duration := range [][2]string{{"backoff", job.Backoff}, {"timeout", job.Timeout}} {
		if duration[1] != "" && parseDuration(duration[1]) <= 0 {
			found.add(lines.at(duration[0]), "%s must be a duration above zero with its unit, such as 30s, 10m or 1h30m, not %q", duration[0], duration[1])
		}
	}
	checkOnChange(job.OnChange, lines.at("on_change"), found)
	for _, axis := range job.ForEach {
		if has(job.Params, axis.Name) {
			found.add(lines.at("for_each"), "%s is among the job's params too; keep one", axis.Name)
		}
	}
	if err := checkPath(job.Dir); job.Dir != "" && err != nil {
		found.add(lines.at("dir"), "dir %q: %v", job.Dir, err)
	}
	for _, input := range job.Inputs {
		if err := checkInput(input); err != nil {
			found.add(lines.at("inputs"), "input %q: %v", input, err)
		}
	}
	for _, output := range job.Outputs {
		if err := checkOutput(output); err != nil {
			found.add(lines.at("outputs"), "output %q: %v", output, err)
		}
	}
}

// parseDuration returns 0 for text that is no duration.
func parseDuration(text string) time.Duration {
	if text == "" {
		return 0
	}
	d, _ := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(text), "")))
	return d
}

// link fills parents from the edges, and from each job's after. An edge that is repeated says nothing new, and is no fault.
func (doc *document) link(index map[string]int, found *problemList) {
	names := func(yield func(string) bool) {
		for i := range doc.Jobs {
			if !yield(doc.Jobs[i].Name) {
				return
			}
		}
		yield(Start)
	}
	hints := map[string]string{}
	find := func(what, name string, at place) (int, bool) {
		i, ok := index[name]
		if !ok {
			// Each hint reads every name, so a huge flow gets only a few.
			if _, known := hints[name]; !known && !found.full() && len(hints)*len(doc.Jobs) < 2*maxJobs {
				hints[name] = suggest.Hint(name, names)
			}
			found.add(at, "%s names an unknown job %q%s", what, name, hints[name])
		}
		return i, ok
	}
	doc.parents = make([][]int, len(doc.Jobs))
	for e, edge := range doc.Edges {
		at := doc.lines.onLine(doc.edgeLines[e])
		if edge[1] == Start {
			found.add(at, "an edge cannot lead to %s; write [%s, job]", Start, Start)
			continue
		}
		from, hasFrom := 0, false
		if edge[0] != Start {
			from, hasFrom = find("the edge", edge[0], at)
		}
		if to, hasTo := find("the edge", edge[1], at); hasFrom && hasTo {
			doc.parents[to] = append(doc.parents[to], from)
		}
	}
	for i, parents := range doc.parents {
		for _, name := range doc.Jobs[i].After {
			if name == Start {
				continue
			} else if from, known := find("after", name, doc.jobLines[i].at("after")); known {
				parents = append(parents, from)
			}
		}
		slices.Sort(parents)
		doc.parents[i] = slices.Compact(parents)
	}
}

// sort orders the jobs by a depth-first walk, which keeps the file's order where the edges allow it. It reports
// cycles that share no job, so that one knot is not reported once for each way round it.
func (doc *document) sort(found *problemList) {
	const unseen, finished = 0, -1
	type frame struct{ job, next int }
	depth := make([]int, len(doc.Jobs)) // for a job on the stack, its place there from 1
	var stack []frame
	var cycles [][]string
	for root := range doc.Jobs {
		if depth[root] != unseen {
			continue
		}
		stack, depth[root] = append(stack, frame{job: root}), 1
		reported := 0 // the stack up to here has a job of a known cycle
		for len(stack) > 0 {
			top := &stack[len(stack)-1]
			if top.next == len(doc.parents[top.job]) {
				depth[top.job] = finished
				doc.order = append(doc.order, top.job)
				stack = stack[:len(stack)-1]
				reported = min(reported, len(stack))
				continue
			}
			parent := doc.parents[top.job][top.next]
			top.next++
			if depth[parent] == unseen {
				stack = append(stack, frame{job: parent})
				depth[parent] = len(stack)
			} else if depth[parent] > reported {
				cycle := []string{doc.Jobs[parent].Name}
				for _, f := range slices.Backward(stack[depth[parent]-1:]) {
					cycle = append(cycle, doc.Jobs[f.job].Name)
				}
				cycles, reported = append(cycles, cycle), len(stack)
			}
		}
	}
	for _, cycle := range cycles[:min(len(cycles), maxProblems+1)] {
		found.addCycle(doc.placeOf(Edge(cycle[len(cycle)-2:])), cycle, "the edges form a cycle: %s; remove one of them", cycleText(cycle))
	}
}

func (doc *document) placeOf(edge Edge) place {
	if i := slices.Index(doc.Edges, edge); i >= 0 {
		return doc.lines.onLine(doc.edgeLines[i])
	}
	return doc.jobLines[slices.IndexFunc(doc.Jobs, func(job Job) bool { return job.Name == edge[1] })].at("after")
}

func cycleText(cycle []string) string {
	const shown = 20
	var names []string
	for i, name := range cycle {
		if i < shown || i >= len(cycle)-2 {
			names = append(names, JobName([]string{name}))
		} else if i == shown {
			names = append(names, fmt.Sprintf("(%d more)", len(cycle)-2-shown))
		}
	}
	return strings.Join(names, " -> ")
}
