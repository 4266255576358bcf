package junban

import (
	"context"
	"fmt"
	"sync"

	"github.com/junban/junban/internal/localfs"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// adapt returns a target as the engine sees it, and the file or directory that it is or embeds.
// This is the one place where the engine tells targets apart by type.
func (b *builder) adapt(t Target) (output.Output, *localfs.Output) {
	if place, ok := plainLocal(t); ok {
		o := b.fs.Output(place.path, place.isDir)
		return o, o
	}
	a := &adapter{target: t, name: t.String(), builder: b}
	if l, ok := t.(local); ok {
		a.onDisk = b.fs.Output(l.place().path, l.place().isDir)
	} else if r, ok := t.(Recorder); ok {
		a.store = &recorderStore{target: r, home: b.fs.Ledger("").Home()}
	} else if b.ledger != nil {
		a.store = b.ledger
	}
	return a, a.onDisk
}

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
}

func (a *adapter) String() string { return a.name }

func (a *adapter) Place() output.Place {
	if a.onDisk == nil {
		return output.Place{Kind: record.Named, Name: a.name}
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
	return status >= output.Empty, err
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
	scanner := bulkScanner{bulk.BulkKey()}
	_ = map[bulkScanner]bool{scanner: true} // a key that cannot be compared panics here
	return scanner
}

type bulkScanner struct{ key any }

func (bulkScanner) Scan(ctx context.Context, outputs []output.Output, found []output.Check) {
	targets := make([]Target, len(outputs))
	for at, o := range outputs {
		targets[at] = o.(*adapter).target
	}
	exist, err := existAll(ctx, targets)
	for at := range found {
		if found[at].Fail(err); err == nil && exist[at] {
			found[at].Status = output.Finished
		}
	}
}

func existAll(ctx context.Context, targets []Target) (exist []bool, err error) {
	defer catch("ExistAll", &err)
	if exist, err = targets[0].(BulkChecker).ExistAll(ctx, targets); err == nil && len(exist) != len(targets) {
		err = fmt.Errorf("ExistAll of a %T gave %d answers for %d targets", targets[0], len(exist), len(targets))
	}
	return exist, err
}

// A claimedName is a holder's key for a target that is not local.
type claimedName string

func (a *adapter) Claimable() bool {
	_, ok := a.target.(Claimer)
	return ok
}

func (a *adapter) Claim(ctx context.Context) (output.Claim, error) {
	c, err := a.target.(Claimer).Claim(a.builder.fs.With(ctx))
	if err == nil && a.onDisk == nil {
		output.HolderOf(ctx).Add(claimedName(a.name))
	}
	return c, err
}

func (a *adapter) HeldBy(h *output.Holder) bool {
	return a.onDisk != nil && a.onDisk.HeldBy(h) || h.Has(claimedName(a.name))
}

func (a *adapter) WouldKeep(ctx context.Context, otherFields bool) string {
	if a.onDisk == nil {
		return ""
	}
	return a.onDisk.WouldKeep(ctx, otherFields)
}

func (a *adapter) Records() (output.Store, string) {
	if a.onDisk != nil {
		return a.onDisk.Records()
	} else if a.store == nil {
		return nil, ""
	}
	return a.store, localfs.NamedKey(a.name)
}

func (a *adapter) Glance(ctx context.Context) output.Glance {
	if a.onDisk == nil {
		return output.Glance{}
	}
	return a.onDisk.Glance(ctx)
}

func (a *adapter) Look(ctx context.Context, r output.Reading) (output.Look, error) {
	if a.onDisk == nil {
		_, unrepeatable := a.target.(Unrepeatable)
		return output.Look{Unrepeatable: unrepeatable}, nil
	}
	look, err := a.onDisk.Look(ctx, r)
	if a.Place().ByName {
		look.Stamp = 0 // its checksum may follow more than the file
	}
	return look, err
}

func (a *adapter) Digest(ctx context.Context, r output.Reading) (digest record.Digest, look output.Look, err error) {
	defer catch("Fingerprint or Open", &err)
	if summed, ok := a.target.(Fingerprinter); ok && !r.Made {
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

// A recorderStore is the output.Store of one Recorder.
type recorderStore struct {
	target Recorder
	home   string

	mu     sync.Mutex
	loaded bool
	record string
}

func (s *recorderStore) Home() string { return s.home }

func (s *recorderStore) Refresh() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loaded = false
	return nil
}

func (s *recorderStore) Load(ctx context.Context, _ string) (_ string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer catch("Record", &err)
	if !s.loaded {
		var stored []byte
		stored, err = s.target.Record(ctx)
		s.record, s.loaded = string(stored), err == nil
	}
	return s.record, err
}

func (s *recorderStore) Save(ctx context.Context, changes []output.Change, _ bool) (err error) {
	defer catch("SaveRecord", &err)
	change := changes[len(changes)-1]
	if change.Guarded {
		_ = s.Refresh()
		if now, err := s.Load(ctx, ""); now != change.Was || err != nil {
			return err
		}
	}
	defer s.Refresh() //nolint:errcheck // it has none
	return s.target.SaveRecord(ctx, []byte(change.Record))
}
