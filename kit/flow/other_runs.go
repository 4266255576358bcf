package flow

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
)

// awaitConflictingRuns keeps the run from going on beside one that makes one of its outputs from something else. Claims are not
// enough: they end when an output is made, and the other run could replace it before this one's jobs have read it.
func (r *Run) awaitConflictingRuns(ctx context.Context, log *slog.Logger) error {
	own := flowstate.Announcement{Flow: r.Graph.File, Run: r.ID, Outputs: map[string]string{}}
	dirs, links, digests := map[string]bool{}, realPaths{}, map[*step]string{}
	announce := func(output Output, digest string) {
		spellings := links.spellings(output.Path, output.IsDir)
		own.Outputs[spellings[len(spellings)-1]], dirs[r.Graph.top.dir] = digest, true
	}
	for _, task := range r.requiredTasks() {
		for _, output := range localOutputs(task) {
			id, _ := junban.ID(task) // it is in a graph
			announce(output, digestOf(id))
		}
	}
	for _, s := range r.steps {
		if s.leftOut {
			continue
		}
		dirs[s.within.dir] = dirs[s.within.dir] || s.inner != nil
		for _, preview := range s.resolved.preview {
			dirs[preview.within.dir] = dirs[preview.within.dir] || len(preview.Outputs) > 0
		}
		for _, output := range s.outputs() {
			announce(output, s.sourceDigest(digests))
			dirs[s.within.dir] = true
		}
	}
	if len(own.Outputs) == 0 {
		return nil
	}
	maps.DeleteFunc(dirs, func(_ string, declares bool) bool { return !declares })
	withdraw, err := r.Graph.state.Announce(ctx, slices.Collect(maps.Keys(dirs)), own, func(other flowstate.Announcement, path string) {
		log.Warn(fmt.Sprintf("waiting for run %s of %s to end: it makes %s too, and may make it differently", other.Run, r.Graph.short(other.Flow), r.Graph.short(path)))
	})
	if withdraw != nil {
		r.atClose = append(r.atClose, withdraw)
	}
	return err
}

// outputs takes in the files of a Go job's own task, and those of late items, with ${NAME} for what is not known yet.
func (s *step) outputs() (outputs []Output) {
	if s.resolved.isLate() {
		for _, preview := range s.resolved.preview {
			outputs = append(outputs, preview.Outputs...)
		}
		return outputs
	}
	if s.inner == nil || !s.declaresOutputs() {
		return s.resolved.Outputs
	}
	return localOutputs(s.inner)
}

func localOutputs(task junban.Task) (outputs []Output) {
	defer func() { _ = recover() }() // the engine reports a panic in Output when the job runs
	for _, target := range junban.Outputs(task.Output()) {
		if path, isDir, ok := junban.LocalPath(target); ok {
			path, _ = filepath.Abs(path)
			outputs = append(outputs, Output{Path: path, IsDir: isDir})
		}
	}
	return outputs
}

var externalType = junban.TypeName(junban.External(nil))

// requiredTasks returns the tasks of the Go jobs, and all that they require and that makes something. A task whose
// requirements cannot be found before its job's turn adds none, and under Prune nobody may look for them.
func (r *Run) requiredTasks() []junban.Task {
	required := junban.DAG{MaxTasks: r.workflow.MaxTasks}
	for _, s := range r.steps {
		if s.inner != nil && !s.leftOut && !r.workflow.Prune {
			_ = required.Add(unwrapped(s.inner)) // if the fault lasts, it is the job's
		}
	}
	return slices.DeleteFunc(required.Sorted(), func(t junban.Task) bool { return junban.TypeName(t) == externalType })
}

// sourceDigest is the same for two jobs, of any flows, only if either would take the other's outputs as up to date.
func (s *step) sourceDigest(known map[*step]string) string {
	if known[s] == "" && len(s.captures) > 0 { // which no two runs can know to be the same
		known[s] = rand.Text()
	} else if known[s] == "" {
		var before []string
		for _, parent := range s.after {
			before = append(before, parent.sourceDigest(known))
		}
		slices.Sort(before)
		fields := s.fields()
		if fields["dir"] = s.resolved.Dir; !s.doesWork() && len(before) == 1 { // it only passes on
			known[s] = before[0]
		} else {
			known[s] = digestOf(fields, s.resolved.Inputs, before)
		}
	}
	return known[s]
}

// lockIncludedJob keeps an included job from running beside itself, with the same params, in another flow that includes it.
func (s *step) lockIncludedJob(ctx context.Context) (unlock func(), err error) {
	if s.within.parent == nil || !s.doesWork() {
		return func() {}, nil
	}
	key := digestOf(s.within.doc.Name, s.Job.Name, s.Command, s.Job.Task, s.Params(s.run.Params))
	for n := s.Node; n != nil; n = n.within.job {
		if n.Item != nil {
			key = digestOf(key, n.Item)
		}
	}
	if s.inner != nil { // it holds the lock without a worker, so another job of this run must not take the last one to wait
		if _, held := s.run.heldJobLocks.LoadOrStore(key, true); held {
			return func() {}, nil
		}
	}
	release, err := flowstate.LockJob(ctx, s.Dir, key, func() {
		junban.Log(ctx).Info("waiting: this job is running, with the same params, in another flow that includes it")
	})
	if err != nil {
		s.run.heldJobLocks.Delete(key)
		return nil, err
	}
	return func() {
		_ = release() // the lock goes with its file in any case
		s.run.heldJobLocks.Delete(key)
	}, nil
}
