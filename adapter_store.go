package junban

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
)

// A bulkScanner is the output.Scanner of the targets with one BulkKey.
type bulkScanner struct {
	key     any
	records bool
}

func (bulkScanner) Scan(ctx context.Context, outputs []output.Output, found []output.Check) {
	targets := make([]Target, len(outputs))
	for at, o := range outputs {
		targets[at] = o.(*adapter).target
	}
	snapshots, err := snapshotAll(ctx, targets, outputs[0].(*adapter).snapshotOptions())
	var rest []Target
	for at, snapshot := range snapshots {
		if snapshot == nil {
			rest = append(rest, targets[at])
		}
	}
	var exist []bool
	if err == nil && rest != nil {
		exist, err = existAll(ctx, rest)
	}
	for at := range found {
		if found[at].Fail(err); err != nil {
			continue
		}
		if snapshots[at] != nil {
			found[at].Status = outputs[at].(*adapter).remember(snapshots[at])
			continue
		} else if exist[0] {
			found[at].Status = output.Finished
		}
		exist = exist[1:]
	}
}

func snapshotAll(ctx context.Context, targets []Target, options SnapshotOptions) (snapshots []*Snapshot, err error) {
	defer catch("SnapshotAll", &err)
	s, ok := targets[0].(Snapshotter)
	if !ok {
		return make([]*Snapshot, len(targets)), nil
	}
	if snapshots, err = s.SnapshotAll(ctx, targets, options); err == nil && len(snapshots) != len(targets) {
		return nil, fmt.Errorf("SnapshotAll of a %T gave %d answers for %d targets", s, len(snapshots), len(targets))
	}
	return snapshots, err
}

func existAll(ctx context.Context, targets []Target) (exist []bool, err error) {
	defer catch("ExistAll", &err)
	if exist, err = targets[0].(BulkChecker).ExistAll(ctx, targets); err == nil && len(exist) != len(targets) {
		err = fmt.Errorf("ExistAll of a %T gave %d answers for %d targets", targets[0], len(exist), len(targets))
	}
	return exist, err
}

func (a *adapter) snapshotOptions() SnapshotOptions {
	options := SnapshotOptions{Records: !a.external}
	if !a.builder.fs.ReadOnly && !a.builder.workflow.remote {
		options.AtEnd = a.builder.endings.add
	}
	return options
}

// endings are the functions that targets have asked to be called when the run ends.
type endings struct {
	mu    sync.Mutex
	calls []func(context.Context)
}

func (e *endings) add(call func(context.Context)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.calls = append(e.calls, call)
}

func (e *endings) run(ctx context.Context) {
	parallel.Do(context.WithoutCancel(ctx), len(e.calls), func(at int) {
		defer catch("a function for AtEnd", new(error)) // the run's results stand
		e.calls[at](ctx)
	})
}

// takeSnapshot returns nil where only Exists can answer, as for the holder of the claim.
func (a *adapter) takeSnapshot(ctx context.Context) (*Snapshot, error) {
	if _, ok := a.target.(Snapshotter); !ok || a.onDisk != nil || a.HeldBy(output.HolderOf(ctx)) {
		return nil, nil
	}
	snapshots, err := snapshotAll(ctx, []Target{a.target}, a.snapshotOptions())
	if err != nil {
		return nil, err
	}
	return snapshots[0], nil
}

func (a *adapter) remember(snapshot *Snapshot) output.Status {
	a.snapshot.Store(snapshot)
	if s, ok := a.store.(*recorderStore); ok && !a.external {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.record, s.loaded = string(snapshot.Record), true
	}
	switch {
	case snapshot.Exists:
		return output.Finished
	case snapshot.Unfinished:
		return output.Unfinished
	}
	return output.Missing
}

// A recorderStore is the output.Store of one Recorder.
type recorderStore struct {
	target   Recorder
	home     string
	snapshot *atomic.Pointer[Snapshot] // its adapter's, which must be no older than the record

	mu     sync.Mutex
	loaded bool
	record string
}

func (s *recorderStore) Home() string { return s.home }

func (s *recorderStore) Refresh() error {
	s.snapshot.Store(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loaded = false
	return nil
}

func (s *recorderStore) Load(ctx context.Context, _ string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loadLocked(ctx)
}

func (s *recorderStore) loadLocked(ctx context.Context) (_ string, err error) {
	defer catch("Record", &err)
	if !s.loaded {
		var stored []byte
		stored, err = s.target.Record(ctx)
		s.record, s.loaded = string(stored), err == nil
	}
	return s.record, err
}

func (s *recorderStore) Save(ctx context.Context, changes []output.Change, _ bool) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer catch("SwapRecord", &err)
	change := changes[len(changes)-1]
	// Each lost swap is another process's success, so only a broken store loses this many.
	for range 100 {
		old := change.Was
		if !change.Guarded {
			if old, err = s.loadLocked(ctx); err != nil {
				return err
			}
		}
		s.loaded = false
		swapped, err := s.target.SwapRecord(ctx, []byte(old), []byte(change.Record))
		if swapped && err == nil {
			s.record, s.loaded = change.Record, true
		}
		if swapped || change.Guarded || err != nil {
			return err
		}
	}
	return fmt.Errorf("SwapRecord of %s keeps refusing the bytes that Record returns", s.target)
}
