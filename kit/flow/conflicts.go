package flow

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/junban/junban/kit/internal/echo"
)

// A madeBy is a declared output, in one of its spellings, with its job.
type madeBy struct {
	*Output
	path   string // the spelling
	prefix string // that and a separator, so that what lies inside it sorts right after it
	number int    // in the order of the jobs
	maker  *Resolved
	toCome bool // it is of an item that has yet to be made, and its path will differ
}

func asPrefix(path string) string { return strings.TrimSuffix(path, separator) + separator }

// spellOutputs returns every output, both as it is written and as links lead, in order of prefix. The flow's own
// files are among them, with no Output and no maker.
func (r *Resolution) spellOutputs(links realPaths) (all []madeBy) {
	add := func(path string, followLast bool, o madeBy) {
		for _, o.path = range links.spellings(path, followLast) {
			o.prefix, o.number = asPrefix(o.path), len(all)
			all = append(all, o)
		}
	}
	for _, j := range r.jobs {
		for i, output := range j.Outputs {
			add(output.Path, output.IsDir, madeBy{Output: &j.Outputs[i], maker: j})
		}
		for _, preview := range j.preview {
			for i, output := range preview.Outputs {
				if j.isLate() {
					add(output.Path, output.IsDir, madeBy{Output: &preview.Outputs[i], maker: j, toCome: output.vague})
				}
			}
		}
	}
	if len(all) == 0 {
		return nil
	}
	for _, file := range r.ownFiles {
		add(file, true, madeBy{})
	}
	slices.SortFunc(all, func(a, b madeBy) int { return cmp.Or(strings.Compare(a.prefix, b.prefix), a.number-b.number) })
	return all
}

// checkOutputs reports, by line, the outputs that overlap each other or hold one of the flow's own files.
func (r *Resolution) checkOutputs(outputs []madeBy) {
	var outer madeBy
	for _, e := range outputs {
		if e.toCome {
			continue
		} else if outer.maker == nil || !strings.HasPrefix(e.prefix, outer.prefix) {
			outer = e
			continue
		}
		report := func(n *Resolved, format string, args ...any) {
			r.report(n.at.at("outputs"), outer.varies || e.Output != nil && e.varies, "", fmt.Errorf(format, args...))
		}
		switch {
		case e.Output == outer.Output:
		case e.maker == nil:
			report(outer.maker, "an output holds the flow itself, and a job's outputs are cleared before it runs")
		case e.prefix == outer.prefix && e.maker.Job == outer.maker.Job && e.maker != outer.maker && e.maker.Parent != nil:
			report(e.maker, "%s and %s both make %s; name each for_each variable in the output", outer.maker.Name, e.maker.Name, echo.Clip(e.Text))
		case e.prefix == outer.prefix:
			report(e.maker, "job %q makes %s too", outer.maker.Name, echo.Clip(e.Text))
		default:
			report(e.maker, "%s lies inside an output of job %q", echo.Clip(e.Text), outer.maker.Name)
		}
	}
}

// realPaths follows links as filepath.EvalSymlinks does, but also where the path does not exist yet, and reads each
// directory's link only once.
type realPaths map[string]realPath

type realPath struct {
	path   string
	absent bool // so nothing in it is a link
}

// parentOf is filepath.Dir for a path that is clean already.
func parentOf(path string) string {
	if dir, _ := filepath.Split(path); len(dir) > len(filepath.VolumeName(dir))+len(separator) {
		return dir[:len(dir)-len(separator)]
	}
	return filepath.Dir(path)
}

// spellings returns a path as it is written, and as links lead.
func (known realPaths) spellings(path string, followLast bool) []string {
	all := []string{path, known.inRealDir(path, 0).path}
	if followLast {
		all = append(all, known.of(path))
	}
	return slices.Compact(all)
}

func (known realPaths) of(path string) string { return known.follow(path, 0).path }

// inRealDir follows the links in all of a path but its last name.
func (known realPaths) inRealDir(path string, hops int) realPath {
	written := parentOf(path)
	dir := known.follow(written, hops)
	if dir.path != written {
		path = filepath.Join(dir.path, filepath.Base(path))
	}
	return realPath{path, dir.absent}
}

func (known realPaths) follow(path string, hops int) realPath {
	const maxHops = 40
	if resolved, ok := known[path]; ok {
		return resolved
	} else if parentOf(path) == path {
		return realPath{path: path}
	}
	resolved := known.inRealDir(path, hops)
	if resolved.absent {
		return resolved
	}
	target, err := os.Readlink(resolved.path)
	resolved.absent = errors.Is(err, fs.ErrNotExist)
	known[path] = resolved // which ends a loop of links
	if err == nil && hops < maxHops {
		if resolved.path = parentOf(resolved.path); filepath.IsAbs(target) {
			volume := filepath.VolumeName(target)
			resolved.path, target = volume+separator, target[len(volume):]
		}
		for name := range strings.SplitSeq(target, separator) {
			resolved = known.follow(filepath.Join(resolved.path, name), hops+1)
		}
		known[path] = resolved
	}
	return resolved
}
