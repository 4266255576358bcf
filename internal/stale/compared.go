package stale

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// maxMembersCompared bounds the members of sets that a run asks a store about for single tasks.
// Past it they are asked about once more, when the run ends, or N dependents of N objects would take N² requests.
const maxMembersCompared = 10_000

// A comparedInput is judged after the task by its content, and by its revision if its store has one.
type comparedInput struct {
	output   output.Output
	recorded record.Digest
	edit     uint64 // before the task could read it; zero if unknown

	read, readOther atomic.Bool // the task has read it at that revision, or at another
}

// A memberWatch has the members of sets that are compared when the run ends.
type memberWatch struct {
	compared atomic.Int64 // towards maxMembersCompared

	mu     sync.Mutex
	seen   map[*input]bool
	before map[*input]*comparedInput
	sets   []watched
}

func (in *input) isStored() bool {
	return in.output != nil && in.kind == record.Named && in.output.Place().OwnRecord
}

// noteCompared takes inputs and their entries in the draft.
func (r *Recording) noteCompared(inputs []*input, entries []record.Input) error {
	if len(inputs) != len(entries) { // a recipe has listed other files since
		return nil
	}
	j, noted := r.judge, len(r.compared)
	for at, in := range inputs {
		switch {
		case in.anyStored && j.members.compared.Load() < maxMembersCompared:
			members := storedMembers(in, map[*input]bool{})
			j.members.compared.Add(int64(len(members)))
			r.compared = slices.AppendSeq(r.compared, maps.Values(members))
		case in.anyStored:
			if err := j.watchMembers(in); err != nil {
				return err
			}
		case entries[at].Digest.Known() && (in.isStored() || in.output != nil && in.kind == record.File && r.unstable):
			r.compared = append(r.compared, &comparedInput{output: in.output, recorded: entries[at].Digest})
		}
	}
	added := r.compared[noted:]
	if err := j.takeRevisions(added); err != nil {
		return err
	}
	for _, in := range added {
		if in.edit != 0 {
			r.revised.Store(in.output.String(), in)
		}
	}
	return nil
}

// storedMembers returns what a set has in stores, at any depth, but for what is in seen. It adds to that.
func storedMembers(all *input, seen map[*input]bool) (members map[*input]*comparedInput) {
	for pending := []*input{all}; len(pending) > 0; pending = pending[1:] {
		in := pending[0]
		if seen[in] {
			continue
		}
		if seen[in] = true; in.anyStored {
			pending = append(pending, in.members...)
		} else if in.isStored() {
			in.mu.Lock()
			if in.digest.Known() {
				set(&members, in, &comparedInput{output: in.output, recorded: in.digest})
			}
			in.mu.Unlock()
		}
	}
	return members
}

func (j *judge) takeRevisions(inputs []*comparedInput) error {
	return j.each(len(inputs), func(at int) error {
		in := inputs[at]
		if !in.output.Place().OwnRecord {
			return nil
		}
		look, err := in.output.Look(j.ctx, output.Reading{WantEdit: true})
		if err != nil {
			return fmt.Errorf("looking at its input %s: %w", in.output, err)
		}
		in.edit = look.Edit
		return nil
	})
}

// Read takes note of the revision at which the task has read a target, if that is an input.
func (r *Recording) Read(name string, edit uint64) {
	found, _ := r.revised.Load(name)
	if in, ok := found.(*comparedInput); ok && edit == in.edit {
		in.read.Store(!strings.HasSuffix(name, "/")) // a listing says nothing of the parts that are read later
	} else if ok {
		in.readOther.Store(true)
	}
}

// comparedChanged asks again about the compared inputs, since the task may have read later bytes.
func (r *Recording) comparedChanged(ctx context.Context) bool {
	var changed atomic.Bool
	_ = r.judge.each(len(r.compared), func(at int) error {
		// A task that writes its input again after reading it would otherwise be out of date for ever.
		if in := r.compared[at]; in.changed(ctx, r.unstable && in.read.Load()) {
			changed.Store(true)
		}
		return nil
	})
	return changed.Load()
}

// changed is false of an input that cannot be asked, since the task may have used it up.
func (in *comparedInput) changed(ctx context.Context, mayBeRewritten bool) bool {
	if in.readOther.Load() {
		return true
	} else if now, look, err := in.output.Digest(ctx, output.Reading{}); err == nil && !look.Absent && now.Known() && now != in.recorded {
		return true
	} else if in.edit == 0 || mayBeRewritten {
		return false
	}
	look, err := in.output.Look(ctx, output.Reading{WantEdit: true})
	return err == nil && look.Edit != 0 && look.Edit != in.edit
}

// watchMembers has the task at hand judged by a set's members when the run ends.
func (j *judge) watchMembers(all *input) error {
	w := &j.members
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.seen == nil {
		w.seen, w.before = map[*input]bool{}, map[*input]*comparedInput{}
	}
	members := storedMembers(all, w.seen)
	maps.DeleteFunc(members, func(in *input, _ *comparedInput) bool { return w.before[in] != nil })
	if err := j.takeRevisions(slices.Collect(maps.Values(members))); err != nil {
		clear(w.seen) // the next task asks for them again
		return err
	}
	maps.Copy(w.before, members)
	w.sets = append(w.sets, watched{input: all, task: j.node})
	return nil
}

func (j *judge) tasksWithChangedMembers() (tasks []int32) {
	w := &j.members
	members := slices.Collect(maps.Keys(w.before))
	answers := make([]bool, len(members))
	_ = j.each(len(members), func(at int) error {
		answers[at] = w.before[members[at]].changed(j.ctx, false)
		return nil
	})
	known := make(map[*input]bool, len(members))
	for at, in := range members {
		known[in] = answers[at]
	}
	var changed func(*input) bool
	changed = func(in *input) bool {
		if _, asked := known[in]; !asked && in.anyStored {
			known[in] = slices.ContainsFunc(in.members, changed)
		}
		return known[in]
	}
	for _, s := range w.sets {
		if changed(s.input) {
			tasks = append(tasks, s.task)
		}
	}
	return tasks
}
