package flow

import (
	"cmp"
	"path/filepath"
	"slices"
)

// expand adds a flow's jobs to the graph, its first jobs following after, and returns its last jobs.
func (ld *loading) expand(src *source, in *include, after []*Node) []*Node {
	outer := cmp.Or(in.job, &Node{})
	nodes, followed := make([]*Node, len(src.doc.Jobs)), make([]bool, len(src.doc.Jobs))
	for _, i := range src.doc.order {
		job := &src.doc.Jobs[i]
		n := &Node{
			Path: append(slices.Clip(outer.Path), job.Name), Job: job, After: after, Command: job.Sh, Dir: in.dir, within: in,
			Retries: cmp.Or(job.Retries, outer.Retries), Backoff: cmp.Or(parseDuration(job.Backoff), outer.Backoff),
			Timeout: cmp.Or(parseDuration(job.Timeout), outer.Timeout), at: &src.doc.jobLines[i],
		}
		n.Name, n.Shell = JobName(n.Path), cmp.Or(job.Shell, in.shell)
		n.Reuse, n.OnChange = *cmp.Or(job.Reuse, &outer.Reuse), foldWord(cmp.Or(job.OnChange, src.doc.OnChange, outer.OnChange))
		if parents := src.doc.parents[i]; len(parents) > 0 {
			n.After = make([]*Node, len(parents))
			for p, parent := range parents {
				n.After[p], followed[parent] = nodes[parent], true
			}
		}
		if inner := src.included[i]; inner != nil {
			// This flow's shell stays out of it: the other's commands were not written for that.
			n.Shell = cmp.Or(inner.doc.Shell, job.Shell)
			n.own = &include{doc: inner.doc, dir: filepath.Dir(inner.path), shell: n.Shell, job: n, parent: in}
			n.After = ld.expand(inner, n.own, n.After)
			n.Command, n.OnFailure, n.Dir, n.Limit = inner.doc.OnSuccess, inner.doc.OnFailure, n.own.dir, inner.doc.Concurrency
		} else if job.Task != "" {
			var err error
			if n.taskType, err = ld.Tasks.Lookup(job.Task); err != nil {
				ld.add(n.at.at("task"), "%v", err)
			}
		}
		if ld.edges += len(n.After); ld.edges > maxEdges {
			ld.add(ld.sources[ld.graph.File].doc.lines.at("jobs"), "%s", tooManyJobs)
			return nil
		}
		n.index, nodes[i] = len(ld.graph.Nodes), n
		ld.graph.Nodes = append(ld.graph.Nodes, n)
	}
	var last []*Node
	for i, n := range nodes {
		if !followed[i] {
			last = append(last, n)
		}
	}
	return last
}
