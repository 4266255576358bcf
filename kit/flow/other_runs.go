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
	for _, s := range r.steps {
		if s.leftOut {
			continue
		}
		for _, preview := range s.resolved.preview {
			dirs[preview.within.dir] = dirs[preview.within.dir] || len(preview.Outputs) > 0
		}
		for _, output := range s.outputs() {
			spellings := links.spellings(output.Path, output.IsDir)
			own.Outputs[spellings[len(spellings)-1]] = s.sourceDigest(digests)
			dirs[s.within.dir], dirs[r.Graph.top.dir] = true, true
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
	for _, target := range junban.Outputs(s.inner.Output()) {
		var output Output
		switch local := target.(type) {
		case junban.LocalFileTarget:
			output.Path = local.Path
		case junban.LocalDirTarget:
			output.Path, output.IsDir = local.Path, true
		default:
			continue
		}
		output.Path, _ = filepath.Abs(output.Path)
		outputs = append(outputs, output)
	}
	return outputs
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
