package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
)

// A later job's glob would still read the outputs of an item that a for_each has lost. So each parent's outputs are
// listed in the state before they are made, and those of an item that is gone are moved out of the way. None is deleted.

// settleItems takes steps that are about to run: the run's own, or a late parent's batch.
func (r *Run) settleItems(ctx context.Context, steps []*step, lateParent *step) error {
	current := map[*step]flowstate.ItemOutputs{}
	if lateParent != nil && lateParent.body != nil {
		current[lateParent] = flowstate.ItemOutputs{}
	}
	for _, s := range steps {
		if s.body != nil && !s.resolved.isLate() && current[s] == nil {
			current[s] = flowstate.ItemOutputs{}
		}
		for n := s.Node; n != nil && len(s.resolved.Outputs) > 0 && !s.leftOut && s.onChange() != junban.Keep; n = n.within.job {
			if n.Item == nil {
				continue
			}
			parent := r.stepOf(n.Parent)
			if current[parent] == nil {
				current[parent] = flowstate.ItemOutputs{}
			}
			for _, output := range s.resolved.Outputs {
				current[parent][n.Name] = append(current[parent][n.Name], r.Graph.short(output.Path))
			}
		}
	}
	r.settling.Lock()
	defer r.settling.Unlock()
	var errs []error
	for parent, outputs := range current {
		errs = append(errs, parent.settleItemsLocked(ctx, outputs))
	}
	return errors.Join(errs...)
}

func (s *step) onChange() junban.OnChange {
	n := s.Node
	if n.body != nil { // the settings are its items'
		n = n.body[len(n.body)-1]
	}
	return cmp.Or(onChanges[n.OnChange], s.run.workflow.Defaults.OnChange)
}

func (s *step) settleItemsLocked(ctx context.Context, current flowstate.ItemOutputs) error {
	state, key := s.run.state.Flow, s.itemsKey()
	listed, err := state.Items(key)
	if err != nil {
		return err
	}
	before := maps.Clone(listed)
	removed := s.removedItems(listed)
	for _, left := range s.leftovers(listed, removed) {
		if s.onChange() == junban.Refuse && s.redo == notForced {
			return fmt.Errorf("%w: %s is left from %s, which is no longer an item, and on_change is refuse; "+
				"remove the file, run it again with --redo, or set its on_change to rebuild or keep", junban.ErrStale, left.path, left.item)
		}
		kept, err := setAside(ctx, s.run.Graph.fromShort(left.path), true)
		if err != nil {
			return fmt.Errorf("%s is left from %s, which is no longer an item, and cannot be set aside: %w", left.path, left.item, err)
		}
		s.run.logger.Warn(fmt.Sprintf("%s is no longer an item, so %s is kept as %s; on_change: keep leaves such files in place", left.item, left.path, s.run.Graph.short(kept)))
	}
	for _, item := range removed {
		delete(listed, item)
	}
	for item, paths := range current {
		listed[item] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed[item], paths))))
	}
	if maps.EqualFunc(listed, before, slices.Equal) {
		return nil
	}
	return state.SaveItems(key, listed)
}

// itemsKey is the same in two runs if the items of one replace those of the other. They do not if their outputs go
// elsewhere, or if the list may be that of one time, such as the files that came that night.
func (s *step) itemsKey() string {
	r, captured := s.run, s.resolved.resolution.captured
	var places []string
	belongsTo := []any{s.resolved.dates}
	if s.resolved.isLate() {
		captured = s.itemsFrom
	}
	if len(s.resolved.listed) > 0 {
		for _, before := range s.after {
			if before.dates != "" {
				belongsTo = append(belongsTo, before.dates)
			}
		}
		if r.TimeGiven {
			belongsTo = []any{r.Scheduled.Unix()}
		}
	}
	parent := &Resolved{Node: s.Node, resolution: s.resolved.resolution.fork(captured)}
	parent.makePreview()
	for _, job := range parent.preview {
		for _, output := range job.Outputs {
			places = append(places, r.Graph.short(output.Path))
		}
	}
	slices.Sort(places)
	return digestOf(s.Name, places, belongsTo)
}

// removedItems returns none where a capture is empty only because its job was skipped, or has failed.
func (s *step) removedItems(listed flowstate.ItemOutputs) []string {
	lists := slices.DeleteFunc(slices.Clone(s.captures), func(c capture) bool { return !s.resolved.listed[c.variable] })
	if _, known := s.run.capturedValues(lists); !known || s.leftOut || s.onChange() == junban.Keep {
		return nil
	}
	gone := maps.Clone(listed)
	for _, item := range s.items {
		delete(gone, item.Name)
	}
	return slices.Sorted(maps.Keys(gone))
}

type leftover struct{ item, path string }

// leftovers passes over what a job still names, and an item's empty files: without them, work that is not safe to
// repeat would be done again if the item came back. A list that is not written out may be only this run's share, such
// as an inbox's files, so what its earlier items made is in the way only of a job that would read it.
func (s *step) leftovers(listed flowstate.ItemOutputs, removed []string) (all []leftover) {
	if len(removed) == 0 {
		return nil
	}
	used, isWritten := s.run.usedPaths(), s.listIsWritten()
	for _, item := range removed {
		var found []leftover
		onlyEmpty := true
		for _, short := range listed[item] {
			path := s.run.Graph.fromShort(short)
			if info, err := os.Lstat(path); err == nil && !used.names(path) && (isWritten || used.takesIn(path, info.IsDir())) {
				found, onlyEmpty = append(found, leftover{item, short}), onlyEmpty && !info.IsDir() && info.Size() == 0
			}
		}
		if !onlyEmpty {
			all = append(all, found...)
		}
	}
	return all
}

func (s *step) listIsWritten() bool {
	hasVariable := func(text string) bool { return strings.Contains(text, "$") }
	return !slices.ContainsFunc(s.Job.ForEach, func(axis Axis) bool { return hasVariable(axis.Text) || slices.ContainsFunc(axis.List, hasVariable) })
}

// usedPaths holds the paths of the jobs that are known so far, as links lead.
type usedPaths struct {
	links  realPaths
	named  map[string]bool    // outputs and inputs, and the directories around them
	inputs map[string][]Input // by where they start
}

func (r *Run) usedPaths() usedPaths {
	r.mu.RLock()
	defer r.mu.RUnlock()
	u := usedPaths{realPaths{}, map[string]bool{}, map[string][]Input{}}
	name := func(written string) {
		for _, path := range u.links.spellings(written, true) {
			for ; !u.named[path]; path = parentOf(path) {
				u.named[path] = true
			}
		}
	}
	for _, s := range r.byID {
		for _, output := range s.resolved.Outputs {
			name(output.Path)
		}
		for _, job := range append(slices.Clip(s.resolved.preview), s.resolved) {
			for _, input := range job.Inputs {
				name(input.Path)
				if start := u.links.of(input.Path); !slices.Contains(u.inputs[start], input) {
					u.inputs[start] = append(u.inputs[start], input)
				}
			}
		}
	}
	return u
}

func (u usedPaths) names(path string) bool { return u.named[u.links.inRealDir(path, 0).path] }

// takesIn reports whether a job's pattern or input directory covers an output.
func (u usedPaths) takesIn(path string, isDir bool) bool {
	path = u.links.inRealDir(path, 0).path
	for dir := path; dir != parentOf(dir); {
		dir = parentOf(dir)
		rest := filepath.ToSlash(path[len(asPrefix(dir)):])
		if slices.ContainsFunc(u.inputs[dir], func(in Input) bool { return in.covers(rest, isDir) }) {
			return true
		}
	}
	return false
}

// Leftovers says what a run would do with the outputs of the items that a job in a plan has lost, or nothing.
func Leftovers(task junban.Task) string {
	s := stepOf(task)
	if s == nil || s.run.executing || s.body == nil || s.resolved.isLate() && s.batch == nil {
		return ""
	}
	listed, _ := s.run.state.Flow.Items(s.itemsKey()) // the run will report it
	var paths []string
	for _, left := range s.leftovers(listed, s.removedItems(listed)) {
		paths = append(paths, left.path)
	}
	switch {
	case len(paths) == 0:
		return ""
	case s.onChange() == junban.Refuse && s.redo == notForced:
		return "the run would be refused, for what removed items left: " + someOf(paths)
	}
	return "what removed items left would be set aside: " + someOf(paths)
}

// setAside gives an output the next of the names under which the engine keeps one. It takes the claim, so that nobody is
// making it meanwhile. If no job will make it again, the claim ends, with what its attempts have left.
func setAside(ctx context.Context, path string, forGood bool) (kept string, err error) {
	const longestName, patience, pause = 200, 2 * time.Second, 10 * time.Millisecond
	claim, err := junban.File(path).Claim(ctx)
	// One who only looks at a claim, or is just exiting, holds it for an instant.
	for waited := time.Duration(0); errors.Is(err, junban.ErrClaimed) && waited < patience; waited += pause {
		time.Sleep(pause)
		claim, err = junban.File(path).Claim(ctx)
	}
	if err != nil {
		return "", err
	}
	defer claim.Release()
	dir, name := filepath.Split(path)
	if len(name) > longestName {
		name = digestOf(name)
	}
	for n := 1; err == nil; n++ {
		kept = fmt.Sprint(dir, ".", name, ".junban-kept", n)
		_, err = os.Lstat(kept)
	}
	if err := os.Rename(path, kept); err != nil || !forGood {
		return kept, err
	}
	return kept, claim.Commit(ctx)
}

// fromShort undoes short.
func (g *Graph) fromShort(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(g.File), path)
}
