package flow

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A madeBy is a declared output, in one of its spellings, with its job.
type madeBy struct {
	Output
	maker *Resolved
}

// linkPatterns has each job wait for those whose outputs its patterns match, or its input directories hold. Unlike a
// plain path, such an input may cover what is made from the job's own results, so a wait that would form a cycle is left out.
func (r *Resolution) linkPatterns(links realPaths) {
	var outputs []madeBy
	for _, j := range r.jobs {
		for _, output := range j.orPreview().Outputs {
			for _, output.Path = range links.spellings(output.Path, output.IsDir) {
				outputs = append(outputs, madeBy{output, j})
			}
		}
	}
	slices.SortFunc(outputs, func(a, b madeBy) int { return strings.Compare(a.Path, b.Path) })
	makers, found := make([][]*Node, len(r.jobs)), false
	for _, j := range r.jobs {
		makers[j.order] = j.makersAmong(outputs, links)
		if found = found || makers[j.order] != nil; !r.size.add(0, len(makers[j.order])) {
			r.report(j.at.at("inputs"), true, "", fmt.Errorf("with the jobs that make its inputs, %s; name those in after", tooManyJobs))
			return
		}
	}
	if !found {
		return
	}
	component := r.components(makers)
	for _, j := range r.jobs {
		for _, maker := range makers[j.order] {
			if component[r.Job(maker).order] != component[j.order] {
				j.waitsFor = append(j.waitsFor, maker)
			}
		}
	}
}

// orPreview returns the job, or for a late parent what is known of its items.
func (j *Resolved) orPreview() *Resolved {
	if j.isLate() && len(j.preview) > 0 {
		return j.preview[len(j.preview)-1]
	}
	return j
}

// makersAmong takes outputs in order of path, and leaves out the jobs that j waits for already.
func (j *Resolved) makersAmong(outputs []madeBy, links realPaths) (makers []*Node) {
	inputs := j.orPreview().Inputs
	if len(inputs) == 0 {
		return nil
	}
	known := map[*Node]bool{j.Node: true}
	for _, n := range j.waitsFor {
		known[n] = true
	}
	for _, input := range inputs {
		dir := strings.TrimSuffix(links.of(input.Path, 0), separator) + separator
		at, _ := slices.BinarySearchFunc(outputs, dir, func(o madeBy, dir string) int { return strings.Compare(o.Path, dir) })
		for ; at < len(outputs) && strings.HasPrefix(outputs[at].Path, dir); at++ {
			o := outputs[at]
			if n := o.maker.Node; !known[n] && !known[n.Parent] && input.covers(filepath.ToSlash(o.Path[len(dir):]), o.IsDir) {
				known[n], makers = true, append(makers, n)
			}
		}
	}
	return makers
}

// covers reports whether the input may take in something of an output, whose path is given from the input's.
func (in Input) covers(path string, isDir bool) bool {
	if in.Pattern == "" || doublestar.MatchUnvalidated(strings.TrimSuffix(in.Pattern, "/")+"/**", path) {
		return true
	}
	for end, c := range in.Pattern {
		if isDir && c == '/' && doublestar.MatchUnvalidated(in.Pattern[:end], path) {
			return true
		}
	}
	return false
}

// components numbers the jobs, by Tarjan's algorithm, so that two have one number if each would wait for the other.
func (r *Resolution) components(more [][]*Node) []int {
	index, component := make([]int, len(r.jobs)), make([]int, len(r.jobs))
	var stack []int
	var visit func(j *Resolved) (lowest int)
	visit = func(j *Resolved) (lowest int) {
		stack = append(stack, j.order)
		index[j.order], lowest = len(stack), len(stack)
		for _, n := range slices.Concat(j.waitsFor, more[j.order]) {
			switch before := r.Job(n); {
			case before.resolution != r || component[before.order] != 0:
			case index[before.order] == 0:
				lowest = min(lowest, visit(before))
			default:
				lowest = min(lowest, index[before.order])
			}
		}
		if lowest == index[j.order] {
			for _, member := range stack[lowest-1:] {
				component[member] = j.order + 1
			}
			stack = stack[:lowest-1]
		}
		return lowest
	}
	for _, j := range r.jobs {
		if index[j.order] == 0 {
			visit(j)
		}
	}
	return component
}
