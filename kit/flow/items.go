package flow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/junban/junban/kit/internal/echo"
)

// A job with for_each is a parent, which does no work, and each of its items is a copy of its body. So is a job whose paths
// or fields name a capture, with one item. If the items depend on a capture the parent is late: they are made once that is
// known, by a Resolution of their own.

// fanOut resolves a job with for_each.
func (j *Resolved) fanOut() {
	r := j.resolution
	j.fansOut, j.scope = true, r.flowScope(j.within).forJob(j.Node)
	axes := j.axes()
	if j.makePreview(); j.isLate() || r.previewing {
		return
	}
	if j.items = r.addItems(j, axes); len(j.items) > 0 {
		j.preview = nil
	}
	for _, item := range j.items {
		j.waitsFor = append(j.waitsFor, item.Node)
	}
}

// makeLate makes a late parent of a job that has been resolved as far as it can be.
func (j *Resolved) makeLate() {
	preview := *j
	j.Inputs, j.Outputs, j.With, j.Dir = nil, nil, nil, j.Node.Dir
	j.fansOut, j.preview = true, []*Resolved{&preview}
}

func (j *Resolved) isLate() bool { return j.fansOut && len(j.unknown) > 0 }

// makePreview resolves the body with its variables left as they are written, which finds its faults before there are items.
func (j *Resolved) makePreview() {
	r := j.resolution
	preview := r.fork(r.captured)
	preview.certain, preview.mendable, preview.previewing, preview.spent = r.certain, r.mendable, true, r.spent
	names := map[string]string{}
	for _, axis := range j.Job.ForEach {
		names[axis.Name] = "${" + axis.Name + "}"
	}
	var item *Resolved
	for _, n := range j.copyBody(j.Job.Name, names) {
		n.isPreview = true
		item = preview.add(n)
	}
	if item.own == nil {
		j.unknown = mergeMaps(j.unknown, item.unknown)
	}
	for _, job := range preview.jobs {
		if j.preview = append(j.preview, job.preview...); !job.fansOut {
			j.preview = append(j.preview, job)
		}
	}
}

// axes returns the values of each variable, without repeats.
func (j *Resolved) axes() (axes [][]string) {
	for _, axis := range j.Job.ForEach {
		templates := axis.List
		if axis.List == nil {
			templates = []string{axis.Text}
		}
		var values []string
		seen := map[string]bool{}
		for _, template := range templates {
			v, err := j.expand(template, nil)
			if err != nil {
				j.scope.report(j.at.at("for_each"), true, "for_each "+echo.Clip(axis.Name), err)
			}
			lines := []string{v.text}
			if j.listed = mergeMaps(j.listed, v.captures); axis.List == nil {
				lines = strings.FieldsFunc(v.text, func(r rune) bool { return r == '\n' || r == '\r' })
			}
			for _, line := range lines {
				if axis.List == nil {
					line = strings.TrimSpace(line)
				}
				if err == nil && !seen[line] && (line != "" || axis.List != nil) {
					seen[line], values = true, append(values, line)
				}
			}
		}
		axes = append(axes, values)
	}
	return axes
}

// addItems adds an item for each combination of the values. Those of the last variable change fastest.
func (r *Resolution) addItems(parent *Resolved, axes [][]string) (items []*Resolved) {
	count, jobs, edges := 1, 0, 0
	for _, values := range axes {
		count = min(count*len(values), maxItems+1)
	}
	walk(parent.body, func(n *Node) { jobs, edges = jobs+1, edges+len(n.After)+1 })
	varies := slices.ContainsFunc(parent.Job.ForEach, func(axis Axis) bool { return isTemplate(axis.Text) })
	if count > maxItems {
		r.report(parent.at.at("for_each"), varies, "", fmt.Errorf("for_each gives more than %d items; let each item do a batch of them", maxItems))
		return nil
	} else if !r.size.add(count*jobs, count*edges) {
		r.report(parent.at.at("for_each"), varies, "", fmt.Errorf("with its items, %s", tooManyJobs))
		return nil
	}
	for number := 0; number < count && !r.gaveUp(); number++ {
		item, values := map[string]string{}, make([]string, len(axes))
		for i, rest := len(axes)-1, number; i >= 0; i, rest = i-1, rest/len(axes[i]) {
			values[i] = axes[i][rest%len(axes[i])]
			item[parent.Job.ForEach[i].Name] = values[i]
		}
		items = append(items, r.addItem(parent, values, item))
	}
	return items
}

func (r *Resolution) addItem(parent *Resolved, values []string, variables map[string]string) (item *Resolved) {
	name := itemName(parent.Job.Name, values)
	if has(parent.within.doc.index, name) {
		r.report(parent.at.at("for_each"), true, "", fmt.Errorf("an item would have the name of job %q; rename that", name))
	}
	for _, n := range parent.copyBody(name, variables) {
		item = r.add(n)
	}
	return item
}

// resolveLate makes a late parent's items from the captures that it gets, by the names of their jobs.
func (j *Resolved) resolveLate(captured map[string]string) (r *Resolution, items []*Resolved, err error) {
	r = j.resolution.fork(captured)
	parent := &Resolved{Node: j.Node, resolution: r, scope: r.flowScope(j.within).forJob(j.Node)}
	if j.body != nil {
		items = r.addItems(parent, parent.axes())
	} else {
		var values []string
		for _, name := range slices.Sorted(maps.Keys(j.unknown)) {
			v, _ := parent.scope.lookup(name, jobLevel)
			values = append(values, r.secrets.Mask(v.text))
		}
		items = []*Resolved{r.addItem(parent, values, nil)}
	}
	r.finish()
	return r, items, r.certain.err()
}

// copyBody returns the jobs of one item, each after those it follows. The last stands for the item.
func (j *Resolved) copyBody(name string, variables map[string]string) []*Node {
	body := j.body
	if body == nil {
		body = []*Node{j.Node}
	}
	nodes, includes := map[*Node]*Node{}, map[*include]*include{}
	walk(body, func(n *Node) {
		clone := *n
		if nodes[n] = &clone; n.own != nil {
			own := *n.own
			includes[n.own] = &own
		}
	})
	copies := func(list []*Node) []*Node {
		list = slices.Clone(list)
		for i, n := range list {
			list[i] = cmp.Or(nodes[n], n)
		}
		return list
	}
	for _, n := range nodes {
		n.Path = slices.Clone(n.Path)
		n.Path[len(j.Path)-1] = name
		n.Name, n.After, n.body, n.within = JobName(n.Path), copies(n.After), copies(n.body), cmp.Or(includes[n.within], n.within)
		if n.own, n.isCopy = includes[n.own], true; n.own != nil {
			n.own.job, n.own.parent = n, n.within
		}
	}
	body = copies(body)
	body[len(body)-1].Parent, body[len(body)-1].Item = j.Node, variables
	return body
}

// walk visits the nodes, and those of their bodies.
func walk(nodes []*Node, visit func(*Node)) {
	for _, n := range nodes {
		walk(n.body, visit)
		visit(n)
	}
}

const maxLabelBytes = 200

// itemName gives extract[users, eu]. It differs for different values, and stays short enough to read.
func itemName(job string, values []string) string {
	labels := make([]string, len(values))
	for i, value := range values {
		if len(value) > maxLabelBytes {
			value = strings.ToValidUTF8(value[:maxLabelBytes/2], "") + "…" + digestOf([]byte(value))[:12]
		}
		if value == "" || value != strings.TrimSpace(value) || strings.ContainsAny(value, `,[]"`) || strconv.QuoteToGraphic(value) != `"`+strings.ReplaceAll(value, `\`, `\\`)+`"` {
			value = strconv.QuoteToGraphic(value)
		}
		labels[i] = value
	}
	return job + "[" + strings.Join(labels, ", ") + "]"
}
