package flow

import (
	"errors"
	"fmt"
	"slices"
)

// makerOf returns the job that declares a path as an output, or a directory around it.
func (r *Resolution) makerOf(path string) *Node {
	if r == nil {
		return nil
	}
	at := path
	for ; r.makers[at] == nil; at = parentOf(at) {
		if at == parentOf(at) {
			return r.outer.makerOf(path)
		}
	}
	return r.makers[at]
}

// linkInputs has each job wait for those that make its inputs, as well as those of its edges.
func (r *Resolution) linkInputs(outputs []madeBy, links realPaths) {
	if !slices.ContainsFunc(r.jobs, func(j *Resolved) bool { return len(j.Inputs) > 0 || j.isLate() }) {
		return
	}
	r.makers = make(map[string]*Node, len(outputs))
	for _, o := range outputs {
		if o.maker != nil && !o.toCome {
			r.makers[o.path] = o.maker.Node
		}
	}
	for _, j := range r.jobs {
		for _, input := range j.Inputs {
			maker := r.makerOf(input.Path)
			if maker == nil {
				if reached := links.of(input.Path); reached != input.Path {
					maker = r.makerOf(reached)
				}
			}
			if maker == j.Node {
				r.report(j.at.at("inputs"), true, "", errors.New("an input is among its own outputs, which are cleared before it runs; write to another path"))
			} else if maker != nil && !slices.Contains(j.waitsFor, maker) {
				j.waitsFor = append(j.waitsFor, maker)
			}
		}
	}
	if _, cycle := r.components(nil); cycle != nil {
		var names []string
		for _, j := range slices.Backward(cycle) {
			names = append(names, j.Name)
		}
		reader := cycle[slices.IndexFunc(cycle, func(j *Resolved) bool { return len(j.waitsFor) > len(j.After)+len(j.items) })]
		r.report(reader.at.at("inputs"), true, "", fmt.Errorf("a job waits for the one that makes its input, and that forms a cycle: %s", cycleText(names)))
		return
	}
	r.linkPatterns(outputs, links)
}

// components numbers the jobs, by Tarjan's algorithm, so that two have one number if each waits for the other, or would
// with more. It also returns the first cycle: jobs that each wait for the next, with the first again at the end.
func (r *Resolution) components(more map[*Resolved][]*Node) (component []int, cycle []*Resolved) {
	index, component := make([]int, len(r.jobs)), make([]int, len(r.jobs))
	var stack []*Resolved
	var visit func(j *Resolved) (lowest int)
	visit = func(j *Resolved) (lowest int) {
		stack = append(stack, j)
		index[j.order], lowest = len(stack), len(stack)
		for _, n := range append(slices.Clip(j.waitsFor), more[j]...) {
			switch before := r.Job(n); {
			case before.resolution != r || component[before.order] != 0:
			case index[before.order] == 0:
				lowest = min(lowest, visit(before))
			default:
				if lowest = min(lowest, index[before.order]); cycle == nil { // so far the stack is only the way here
					cycle = append(slices.Clone(stack[lowest-1:]), before)
				}
			}
		}
		if lowest == index[j.order] {
			for _, member := range stack[lowest-1:] {
				component[member.order] = j.order + 1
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
	return component, cycle
}
