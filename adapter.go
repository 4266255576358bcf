package junban

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/junban/junban/internal/localfs"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
	"github.com/junban/junban/internal/record"
)

// adapt returns a target as the engine sees it, and the file or directory that it is or embeds.
// This file is the only one that tests whether a target is local.
func (b *builder) adapt(t Target, isExternal bool) (output.Output, *localfs.Output) {
	if place, ok := plainLocal(t); ok {
		o := b.fs.Output(place.path, place.isDir)
		return o, o
	}
	a := &adapter{target: t, name: t.String(), external: isExternal, builder: b}
	if l, ok := t.(local); ok {
		a.onDisk = b.fs.Output(l.place().path, l.place().isDir)
	} else if r, ok := t.(Recorder); ok {
		a.store = &recorderStore{target: r, home: b.fs.Ledger("").Home(), snapshot: &a.snapshot}
	} else if b.ledger != nil {
		a.store = b.ledger
	}
	return a, a.onDisk
}

// plainLocal picks out the targets that the engine may check without their
// Exists. A type that embeds one may have an Exists of its own.
func plainLocal(t Target) (localPlace, bool) {
	switch t := t.(type) {
	case LocalFileTarget:
		return t.place(), true
	case LocalDirTarget:
		return t.place(), true
	}
	return localPlace{}, false
}

// localOutput returns the file or directory that a target is or embeds, or nil.
func localOutput(ctx context.Context, t Target) *localfs.Output {
	if l, ok := t.(local); ok {
		return l.place().at(ctx)
	}
	return nil
}

// finishedTarget is Exists, which a type that embeds a local target may have
// replaced by one that knows nothing of claims.
func finishedTarget(ctx context.Context, t Target) (bool, error) {
	exists, err := t.Exists(ctx)
	if _, plain := plainLocal(t); !plain && exists && err == nil {
		if o := localOutput(ctx, t); o != nil {
			status, _ := o.Check(ctx)
			return status != output.Unfinished && status != output.Enclosed, nil
		}
	}
	return exists, err
}

// isMarker reports whether a target has a record and no content, as a SQL marker does.
func isMarker(t Target) bool {
	switch t.(type) {
	case Fingerprinter, FileTarget:
		return false
	}
	_, ok := t.(Recorder)
	return ok
}

// An adapter is the output.Output of a user's target. A panic in that is its task's error.
type adapter struct {
	target  Target
	name    string
	onDisk  *localfs.Output
	store   output.Store
	builder *builder
	bulkErr error

	external bool
	snapshot atomic.Pointer[Snapshot] // from the scan, until anything newer is known
}

func (a *adapter) String() string { return a.name }

func (a *adapter) Place() output.Place {
	if a.onDisk == nil {
		_, ownRecord := a.store.(*recorderStore)
		_, unrepeatable := a.target.(Unrepeatable)
		return output.Place{Kind: record.Named, Name: a.name, OwnRecord: ownRecord, Unrepeatable: unrepeatable}
	}
	place := a.onDisk.Place()
	_, place.ByName = a.target.(Fingerprinter)
	return place
}

func (a *adapter) Status(ctx context.Context) (status output.Status, err error) {
	defer catch("Exists", &err)
	if a.bulkErr != nil {
		return status, a.bulkErr
	}
	a.snapshot.Store(nil)
	if snapshot, err := a.takeSnapshot(ctx); err != nil {
		return status, err
	} else if snapshot != nil {
		return a.remember(snapshot), nil
	}
	exists, err := a.target.Exists(ctx)
	if exists && err == nil {
		status = output.Finished
	}
	if a.onDisk != nil && err == nil { // its own Exists may know nothing of claims
		if own, _ := a.onDisk.Check(ctx); own == output.Unfinished || exists && own != output.Missing {
			status = own
		}
	}
	return status, err
}

func (a *adapter) Present(ctx context.Context) (bool, error) {
	status, err := a.Status(ctx)
	return status >= output.Empty || status == output.Unfinished && a.onDisk == nil, err // the latter in a plan, which claims nothing
}

func (a *adapter) Explain() string {
	if a.onDisk == nil {
		return ""
	}
	return a.onDisk.Explain()
}

func (a *adapter) Scanner() output.Scanner {
	bulk, ok := a.target.(BulkChecker)
	if !ok || a.onDisk != nil {
		return nil
	}
	defer catch("BulkKey", &a.bulkErr)
	scanner := bulkScanner{key: bulk.BulkKey()}
	if _, ok := bulk.(Snapshotter); ok {
		scanner.records = !a.external
	}
	_ = map[bulkScanner]bool{scanner: true} // a key that cannot be compared panics here
	return scanner
}

// A claimedName is a holder's key for a target that is not local.
type claimedName string

func (a *adapter) Claimable() bool {
	_, ok := a.target.(Claimer)
	return ok
}

func (a *adapter) Claim(ctx context.Context) (output.Claim, error) {
	claim := a.target.(Claimer).Claim
	if snapshot := a.snapshot.Swap(nil); snapshot != nil && snapshot.Claim != nil && !a.external {
		claim = snapshot.Claim
	}
	c, err := claim(a.builder.fs.With(ctx))
	if err == nil && a.onDisk == nil {
		output.HolderOf(ctx).Add(claimedName(a.name))
	}
	return c, err
}

func (a *adapter) HeldBy(h *output.Holder) bool {
	return a.onDisk != nil && a.onDisk.HeldBy(h) || h.Has(claimedName(a.name))
}

func (a *adapter) WouldKeep(ctx context.Context, otherFields bool) string {
	if a.onDisk != nil {
		return a.onDisk.WouldKeep(ctx, otherFields)
	} else if keeper, ok := a.target.(Keeper); ok {
		return keeper.WouldKeep(ctx, otherFields)
	}
	return ""
}

func (a *adapter) Records() (output.Store, string) {
	if a.onDisk != nil {
		return a.onDisk.Records()
	} else if a.store == nil {
		return nil, ""
	}
	return a.store, localfs.NamedKey(a.name)
}

func (a *adapter) Probe(ctx context.Context) output.Probe {
	if a.onDisk == nil {
		return output.Probe{}
	}
	return a.onDisk.Probe(ctx)
}

func (a *adapter) Look(ctx context.Context, r output.Reading) (output.Look, error) {
	if revised, ok := a.target.(Revisioner); ok && r.WantEdit {
		return lookAtRevision(ctx, revised)
	} else if a.onDisk == nil {
		file, ok := a.target.(FileTarget)
		return output.Look{EmptyFile: ok && r.WantEmpty && mayBeEmpty(ctx, file)}, nil
	}
	look, err := a.onDisk.Look(ctx, r)
	if a.Place().ByName {
		look.Stamp = 0 // its checksum may follow more than the file
	}
	return look, err
}

func lookAtRevision(ctx context.Context, t Revisioner) (look output.Look, err error) {
	defer catch("Revision", &err)
	revision, err := t.Revision(ctx)
	return output.Look{Edit: editOf(revision)}, err
}

func editOf(revision string) uint64 {
	if revision == "" {
		return 0
	}
	return maphash.String(revisionSeed, revision) | 1
}

var revisionSeed = maphash.MakeSeed()

// mayBeEmpty is true of a file that cannot be read, since the safe answer is to repeat nothing.
func mayBeEmpty(ctx context.Context, file FileTarget) bool {
	content, err := file.Open(ctx)
	if err == nil {
		defer content.Close()
		_, err = io.ReadFull(content, make([]byte, 1))
	}
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}

func (a *adapter) Digest(ctx context.Context, r output.Reading) (digest record.Digest, look output.Look, err error) {
	defer catch("Fingerprint or Open", &err)
	if summed, ok := a.target.(Fingerprinter); ok && (!r.Made || r.Disposable && a.onDisk == nil) {
		if snapshot := a.snapshot.Load(); r.AsScanned && snapshot != nil && snapshot.Fingerprint != "" {
			return record.OfText(snapshot.Fingerprint), look, nil
		}
		text, err := summed.Fingerprint(ctx)
		return record.OfText(text), look, err
	} else if a.onDisk != nil {
		return a.onDisk.Digest(ctx, r)
	}
	file, ok := a.target.(FileTarget)
	if !ok || r.Made || a.builder.ledger == nil {
		return digest, look, nil
	}
	content, err := file.Open(ctx)
	if err != nil {
		return digest, look, err
	}
	defer content.Close()
	digest, err = localfs.Sum(ctx, content)
	return digest, look, err
}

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
		options.AtEnd = a.builder.endHooks.add
	}
	return options
}

// endHooks are the functions that targets have asked to be called when the run ends.
type endHooks struct {
	mu    sync.Mutex
	calls []func(context.Context)
}

func (e *endHooks) add(call func(context.Context)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.calls = append(e.calls, call)
}

func (e *endHooks) run(ctx context.Context) {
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
