package flow

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/junban/junban/kit/internal/echo"
)

// checkOutputs reports, by line, the outputs that overlap each other or hold one of the flow's own files. Paths are
// compared both as they are written and as links lead.
func (r *Resolution) checkOutputs() {
	type entry struct {
		prefix string // the path and a separator, so that what lies inside it sorts right after it
		output *Output
		owner  *Node // nil for the flow's own files
	}
	var entries []entry
	links := realPaths{}
	add := func(path string, followLast bool, e entry) {
		for _, spelling := range links.spellings(path, followLast) {
			e.prefix = strings.TrimSuffix(spelling, separator) + separator
			entries = append(entries, e)
		}
	}
	for _, j := range r.jobs {
		for _, output := range j.declared() {
			add(output.Path, output.IsDir, entry{output: &output, owner: j.Node})
		}
	}
	if len(entries) == 0 {
		return
	}
	for _, file := range r.ownFiles {
		add(file, true, entry{})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.prefix, b.prefix) })
	var outer entry
	for _, e := range entries {
		if outer.owner == nil || !strings.HasPrefix(e.prefix, outer.prefix) {
			outer = e
			continue
		}
		report := func(n *Node, format string, args ...any) {
			r.report(n.at.at("outputs"), outer.output.varies || e.output != nil && e.output.varies, "", fmt.Errorf(format, args...))
		}
		switch {
		case e.output == outer.output:
		case e.owner == nil:
			report(outer.owner, "an output holds the flow itself, and a job's outputs are cleared before it runs")
		case e.prefix == outer.prefix && e.owner.Job == outer.owner.Job && e.owner != outer.owner && e.owner.Parent != nil:
			report(e.owner, "%s and %s both make %s; name each for_each variable in the output", outer.owner.Name, e.owner.Name, echo.Clip(e.output.Text))
		case e.prefix == outer.prefix:
			report(e.owner, "job %q makes %s too", outer.owner.Name, echo.Clip(e.output.Text))
		default:
			report(e.owner, "%s lies inside an output of job %q", echo.Clip(e.output.Text), outer.owner.Name)
		}
	}
}

// realPaths follows links as filepath.EvalSymlinks does, but also where the path does not exist yet, and reads each
// directory's link only once.
type realPaths map[string]string

// spellings returns a path as it is written, and as links lead.
func (known realPaths) spellings(path string, followLast bool) []string {
	all := []string{path, filepath.Join(known.of(filepath.Dir(path), 0), filepath.Base(path))}
	if followLast {
		all = append(all, known.of(path, 0))
	}
	return slices.Compact(all)
}

func (known realPaths) of(path string, hops int) string {
	const maxHops = 40
	parent := filepath.Dir(path)
	if resolved, ok := known[path]; ok {
		return resolved
	} else if parent == path {
		return path
	}
	parent = known.of(parent, hops)
	resolved := filepath.Join(parent, filepath.Base(path))
	known[path] = resolved // which ends a loop of links
	if target, err := os.Readlink(resolved); err == nil && hops < maxHops {
		if resolved = parent; filepath.IsAbs(target) {
			volume := filepath.VolumeName(target)
			resolved, target = volume+separator, target[len(volume):]
		}
		for name := range strings.SplitSeq(target, separator) {
			resolved = known.of(filepath.Join(resolved, name), hops+1)
		}
		known[path] = resolved
	}
	return resolved
}
