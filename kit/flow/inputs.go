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
	for r.makers[path] == nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return r.makers[path]
}

// linkInputs has each job wait for those that make its inputs, as well as those of its edges.
func (rs *resolver) linkInputs(r *Resolution) {
	if !slices.ContainsFunc(r.jobs, func(j Resolved) bool { return len(j.Inputs) > 0 }) {
		return
	}
	r.makers = map[string]*Node{}
	links := realPaths{}
	for _, j := range r.jobs {
		for _, output := range j.Outputs {
			for _, spelling := range links.spellings(output.Path, output.IsDir) {
				r.makers[spelling] = j.Node
			}
		}
	}
	for i := range r.jobs {
		j := &r.jobs[i]
		for _, input := range j.Inputs {
			if maker := cmp.Or(r.makerOf(input.Path), r.makerOf(links.of(input.Path, 0))); maker == j.Node {
				rs.report(j.at.at("inputs"), true, "", errors.New("an input is among its own outputs, which are cleared before it runs; write to another path"))
			} else if maker != nil && !slices.Contains(j.waitsFor, maker) {
				j.waitsFor = append(j.waitsFor, maker)
			}
		}
	}
	if cycle := r.cycle(); cycle != nil {
		var names []string
		for _, n := range slices.Backward(cycle) {
			names = append(names, n.Name)
		}
		reader := cycle[slices.IndexFunc(cycle, func(n *Node) bool { return len(r.Job(n).waitsFor) > len(n.After) })]
		rs.report(reader.at.at("inputs"), true, "", fmt.Errorf("a job waits for the one that makes its input, and that forms a cycle: %s", cycleText(names)))
	}
}

// cycle returns jobs that each wait for the next, with the first again at the end, or nil.
func (r *Resolution) cycle() []*Node {
	var path []*Node
	entered, left := make([]bool, len(r.jobs)), make([]bool, len(r.jobs))
	var closes func(*Node) bool
	closes = func(n *Node) bool {
		if left[n.index] {
			return false
		}
		if path = append(path, n); entered[n.index] {
			return true
		}
		if entered[n.index] = true; slices.ContainsFunc(r.Job(n).waitsFor, closes) {
			return true
		}
		path, left[n.index] = path[:len(path)-1], true
		return false
	}
	for _, j := range r.jobs {
		if closes(j.Node) {
			return path[slices.Index(path, path[len(path)-1]):]
		}
	}
	return nil
}
