package flow

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// makerOf returns the job that declares a path as an output, or a directory around it.
func (r *Resolution) makerOf(path string) *Node {
	if r == nil {
		return nil
	}
	at := path
	for r.makers[at] == nil && at != filepath.Dir(at) {
		at = filepath.Dir(at)
	}
	return cmp.Or(r.makers[at], r.outer.makerOf(path))
}

// linkInputs has each job wait for those that make its inputs, as well as those of its edges.
func (r *Resolution) linkInputs() {
	if !slices.ContainsFunc(r.jobs, func(j *Resolved) bool { return len(j.Inputs) > 0 || j.isLate() }) {
		return
	}
	r.makers = map[string]*Node{}
	links := realPaths{}
	for _, j := range r.jobs {
		for _, output := range j.declared() {
			for _, spelling := range links.spellings(output.Path, output.IsDir) {
				r.makers[spelling] = j.Node
			}
		}
	}
	for _, j := range r.jobs {
		for _, input := range j.Inputs {
			if maker := cmp.Or(r.makerOf(input.Path), r.makerOf(links.of(input.Path, 0))); maker == j.Node {
				r.report(j.at.at("inputs"), true, "", errors.New("an input is among its own outputs, which are cleared before it runs; write to another path"))
			} else if maker != nil && !slices.Contains(j.waitsFor, maker) {
				j.waitsFor = append(j.waitsFor, maker)
			}
		}
	}
	if cycle := r.cycle(); cycle != nil {
		var names []string
		for _, j := range slices.Backward(cycle) {
			names = append(names, j.Name)
		}
		reader := cycle[slices.IndexFunc(cycle, func(j *Resolved) bool { return len(j.waitsFor) > len(j.After)+len(j.items) })]
		r.report(reader.at.at("inputs"), true, "", fmt.Errorf("a job waits for the one that makes its input, and that forms a cycle: %s", cycleText(names)))
		return
	}
	r.linkPatterns(links)
}

// cycle returns jobs that each wait for the next, with the first again at the end, or nil.
func (r *Resolution) cycle() []*Resolved {
	var path []*Resolved
	entered, left := make([]bool, len(r.jobs)), make([]bool, len(r.jobs))
	var closes func(*Node) bool
	closes = func(n *Node) bool {
		j := r.Job(n)
		if j.resolution != r || left[j.order] {
			return false
		}
		if path = append(path, j); entered[j.order] {
			return true
		}
		if entered[j.order] = true; slices.ContainsFunc(j.waitsFor, closes) {
			return true
		}
		path, left[j.order] = path[:len(path)-1], true
		return false
	}
	for _, j := range r.jobs {
		if closes(j.Node) {
			return path[slices.Index(path, path[len(path)-1]):]
		}
	}
	return nil
}
