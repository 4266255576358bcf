package flow

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/junban/junban/kit/internal/suggest"
)

// expand adds a flow's jobs to a list, its first jobs following after, and returns its last jobs.
func (ld *loading) expand(list *[]*Node, src *source, in *include, after []*Node) []*Node {
	ld.graph.includes = append(ld.graph.includes, in)
	outer := cmp.Or(in.job, &Node{})
	nodes, followed := make([]*Node, len(src.doc.Jobs)), make([]bool, len(src.doc.Jobs))
	for _, i := range src.doc.order {
		job, parents := &src.doc.Jobs[i], src.doc.parents[i]
		n := &Node{
			Path: append(slices.Clip(outer.Path), job.Name), Job: job, After: after, Dir: in.dir,
			within: in, at: &src.doc.jobLines[i], first: len(parents) == 0,
		}
		if n.Name, n.plain = JobName(n.Path), n.Path; !n.first {
			n.After = make([]*Node, 0, len(parents))
			for _, parent := range parents {
				if followed[parent] = true; nodes[parent] != nil { // or there is a cycle, which has been reported
					n.After = append(n.After, nodes[parent])
					n.inheritCaptures(nodes[parent])
				}
			}
		}
		if len(job.ForEach) == 0 {
			ld.expandWork(list, n, src.included[i])
		} else {
			item := *n
			ld.expandWork(&n.body, &item, src.included[i])
			n.body = append(n.body, &item)
		}
		if ld.graph.edges += len(n.After); ld.graph.edges > maxEdges {
			ld.add(ld.sources[ld.graph.File].doc.lines.at("jobs"), "%s", tooManyJobs)
			return nil
		}
		n.index, nodes[i] = len(*list), n
		*list = append(*list, n)
	}
	var last []*Node
	for i, n := range nodes {
		if !followed[i] {
			last = append(last, n)
		}
	}
	return last
}

// expandWork gives a node what it does and how, and adds the jobs of the flow that it includes.
func (ld *loading) expandWork(list *[]*Node, n *Node, inner *source) {
	job, in, outer := n.Job, n.within, cmp.Or(n.within.job, &Node{})
	n.Command, n.Shell, n.Retries = job.Sh, cmp.Or(job.Shell, in.shell), cmp.Or(job.Retries, outer.Retries)
	n.Backoff, n.Timeout = cmp.Or(parseDuration(job.Backoff), outer.Backoff), cmp.Or(parseDuration(job.Timeout), outer.Timeout)
	n.Reuse, n.OnChange = *cmp.Or(job.Reuse, &outer.Reuse), foldWord(cmp.Or(job.OnChange, in.doc.OnChange, outer.OnChange))
	n.Resources = mergeMaps(outer.Resources, job.Resources)
	if inner != nil {
		// This flow's shell stays out of it: the other's commands were not written for that.
		n.Shell = cmp.Or(inner.doc.Shell, job.Shell)
		n.own = &include{doc: inner.doc, dir: filepath.Dir(inner.path), shell: n.Shell, job: n, parent: in}
		n.After = ld.expand(list, inner, n.own, n.After)
		n.Command, n.OnFailure, n.Dir, n.Limit = inner.doc.OnSuccess, inner.doc.OnFailure, n.own.dir, inner.doc.Concurrency
	} else if job.Task != "" {
		var err error
		if n.taskType, err = ld.Tasks.Lookup(job.Task); err != nil {
			ld.add(n.at.at("task"), "%v", err)
		}
	}
}

func (n *Node) inheritCaptures(parent *Node) {
	for name := range parent.captures {
		if !n.captures[name] {
			n.captures = mergeMaps(n.captures, parent.captures)
			break
		}
	}
	if name := parent.Job.Capture; name != "" && !n.captures[name] {
		n.captures = mergeMaps(n.captures, map[string]bool{name: true})
	}
}

// gatherResources takes each capacity from the outermost flow, or else the least that an included one gives.
func (ld *loading) gatherResources() {
	g := ld.graph
	g.Resources = map[string]int{}
	documents := map[*document]bool{}
	for _, in := range g.includes {
		if !documents[in.doc] {
			for name, capacity := range in.doc.Resources {
				if known, given := g.Resources[name]; !given || capacity < known {
					g.Resources[name] = capacity
				}
			}
		}
		documents[in.doc] = true
	}
	maps.Copy(g.Resources, g.Flow.Resources)
	walk(g.Nodes, func(n *Node) {
		if len(n.Job.Resources) == 0 || ld.full() {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(n.Job.Resources)) {
			if capacity, given := g.Resources[name]; !given {
				hint := suggest.Hint(name, slices.Values(slices.Sorted(maps.Keys(g.Resources))))
				ld.add(n.at.at("resources"), "unknown resource %q%s", name, cmp.Or(hint, "; give it a capacity in the flow's resources"))
			} else if amount := n.Job.Resources[name]; amount > capacity {
				ld.add(n.at.at("resources"), "it asks for %d of the resource %q, and the flow has %d, so it could never start", amount, name, capacity)
			}
		}
	})
}
