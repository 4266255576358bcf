package flow

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// linkPatterns has each job wait for those whose outputs its patterns match, or its input directories hold. Unlike a
// plain path, such an input may cover what is made from the job's own results, so a wait that would form a cycle is left out.
func (r *Resolution) linkPatterns(outputs []madeBy, links realPaths) {
	makers := map[*Resolved][]*Node{}
	for _, j := range r.jobs {
		if found := j.makersAmong(outputs, links); found != nil {
			makers[j] = found
		}
		if !r.size.add(0, len(makers[j])) {
			r.report(j.at.at("inputs"), true, "", fmt.Errorf("with the jobs that make its inputs, %s; name those in after", tooManyJobs))
			return
		}
	}
	if len(makers) == 0 {
		return
	}
	component, _ := r.components(makers)
	for j, found := range makers {
		for _, maker := range found {
			if component[r.Job(maker).order] != component[j.order] {
				j.waitsFor = append(j.waitsFor, maker)
			}
		}
	}
}

// makersAmong takes outputs in order of prefix, and leaves out the jobs that j waits for already.
func (j *Resolved) makersAmong(outputs []madeBy, links realPaths) (makers []*Node) {
	inputs := j.Inputs
	if j.isLate() { // it has none of its own
		for _, preview := range j.preview {
			inputs = append(inputs, preview.Inputs...)
		}
	}
	if len(inputs) == 0 {
		return nil
	}
	known := map[*Node]bool{j.Node: true}
	for _, n := range j.waitsFor {
		known[n] = true
	}
	for _, input := range inputs {
		dir := asPrefix(links.of(input.Path))
		at, _ := slices.BinarySearchFunc(outputs, dir, func(o madeBy, dir string) int { return strings.Compare(o.prefix, dir) })
		for ; at < len(outputs) && strings.HasPrefix(outputs[at].prefix, dir); at++ {
			o := &outputs[at]
			if o.maker == nil || o.prefix == dir {
				continue
			}
			if n := o.maker.Node; !known[n] && !known[n.Parent] && input.covers(filepath.ToSlash(o.path[len(dir):]), o.IsDir) {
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
