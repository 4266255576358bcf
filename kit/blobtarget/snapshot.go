package blobtarget

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/junban/junban"
)

// trustedFor is how long a claim takes an object to be missing because a snapshot said so.
// After that it asks again, since someone may have put one there by hand.
const trustedFor = time.Minute

// BulkKey implements [junban.BulkChecker].
func (o Object) BulkKey() any { return o.bucket }

// ExistAll implements [junban.BulkChecker]. Keys that are many and close
// together are checked by listing, and the rest one by one. It reads at most 48
// entries for each key asked about, however large the bucket.
func (o Object) ExistAll(ctx context.Context, targets []junban.Target) ([]bool, error) {
	return existAll(ctx, o, targets)
}

func existAll(ctx context.Context, s junban.Snapshotter, targets []junban.Target) ([]bool, error) {
	snapshots, err := s.SnapshotAll(ctx, targets, junban.SnapshotOptions{})
	if err != nil {
		return nil, err
	}
	found := make([]bool, len(targets))
	var rest []int
	for i, snapshot := range snapshots {
		if found[i] = snapshot != nil && snapshot.Exists; snapshot == nil {
			rest = append(rest, i)
		}
	}
	return found, inParallel(ctx, rest, func(ctx context.Context, _, i int) (err error) {
		found[i], err = targets[i].Exists(ctx)
		return err
	})
}

// SnapshotAll implements [junban.Snapshotter], by listing as for ExistAll. It reads
// the records from an index where it can, and brings that up to date when the run ends.
func (o Object) SnapshotAll(ctx context.Context, targets []junban.Target, options junban.SnapshotOptions) ([]*junban.Snapshot, error) {
	var objects []Object
	var places []int
	for i, t := range targets {
		if object, ok := t.(Object); ok && object.bucket == o.bucket && object.validate() == nil && object.ownClaim(ctx) == nil {
			objects, places = append(objects, object), append(places, i)
		}
	}
	taken, snapshots := time.Now(), make([]*junban.Snapshot, len(targets))
	if objects == nil {
		return snapshots, nil
	}
	listed, states := o.bucket.listWithStates(ctx, objects, options.Records)
	var index *index
	if options.Records && len(states) >= minKeysToList {
		index = o.bucket.openIndex(ctx, states, options.AtEnd)
	}

	// fromListing reports false if it takes a request to find out.
	fromListing := func(object Object) (e *entry, s state, ok bool) {
		p := object.place()
		e, known := listed[p.key]
		stored, stateKnown := states[p.stateKey]
		switch {
		case known && e == nil && !options.Records:
			return nil, s, true
		case !known || !stateKnown:
			return nil, s, false
		case stored == nil:
			return e, flagged(listed[p.key+flagSuffix]), true
		case !options.Records:
			return e, state{Unfinished: unfinishedBySize(stored.size)}, true
		}
		s, err := p.decode(index.get(p.stateKey, stored.version), stored.version)
		return e, s, err == nil && (e == nil || s.fits(e))
	}
	var rest []int
	for at, object := range objects {
		if e, s, ok := fromListing(object); ok {
			snapshots[places[at]] = object.snapshot(e, s, options, taken)
		} else {
			rest = append(rest, at)
		}
	}
	return snapshots, inParallel(ctx, rest, func(ctx context.Context, _, at int) (err error) {
		object, s := objects[at], state{}
		e, known := listed[object.key]
		if !known {
			e, err = object.bucket.stat(ctx, object.key)
		}
		if err == nil && (e != nil || options.Records) {
			s, err = object.place().readState(ctx)
		}
		if err == nil && e != nil && !s.fits(e) { // it has been edited, or rebuilt since it was seen
			e, s, err = object.place().look(ctx)
		}
		snapshots[places[at]] = object.snapshot(e, s, options, taken)
		return describe("check", object, err)
	})
}

// listWithStates lists the states second, for the reason that look gives.
func (b *Bucket) listWithStates(ctx context.Context, objects []Object, evenOfMissing bool) (listed, states map[string]*entry) {
	var keys, stateKeys []string
	for _, object := range objects {
		if object.listable() {
			keys = append(keys, object.key)
		}
	}
	listed = b.findByListing(ctx, keys)
	for _, object := range objects {
		if e, known := listed[object.key]; e != nil || known && evenOfMissing {
			stateKeys = append(stateKeys, object.place().stateKey)
		}
	}
	return listed, b.findByListing(ctx, stateKeys)
}

func (o Object) snapshot(e *entry, s state, options junban.SnapshotOptions, taken time.Time) *junban.Snapshot {
	snapshot := &junban.Snapshot{Exists: e != nil && !s.Unfinished, Unfinished: e != nil && s.Unfinished, Record: s.Record, Fingerprint: e.checksum()}
	if options.Records && e == nil && s.version == "" && !s.Unfinished {
		snapshot.Claim = func(ctx context.Context) (junban.Claim, error) {
			if time.Since(taken) > trustedFor {
				if e, err := o.bucket.stat(ctx, o.key); e != nil || err != nil {
					return o.Claim(ctx)
				}
			}
			return o.place().claim(ctx, o, objectKind{}, (*claim).startAfreshLocked)
		}
	}
	return snapshot
}

// prefixesIn is the BulkKey of a bucket's prefixes.
type prefixesIn struct{ *Bucket }

// BulkKey implements [junban.BulkChecker].
func (p Prefix) BulkKey() any { return prefixesIn{p.bucket} }

// ExistAll implements [junban.BulkChecker]. Each prefix takes its own requests.
func (p Prefix) ExistAll(ctx context.Context, targets []junban.Target) ([]bool, error) {
	return existAll(ctx, p, targets)
}

// SnapshotAll implements [junban.Snapshotter], with three requests for a prefix of up to 1,000 parts.
func (p Prefix) SnapshotAll(ctx context.Context, targets []junban.Target, options junban.SnapshotOptions) ([]*junban.Snapshot, error) {
	snapshots := make([]*junban.Snapshot, len(targets))
	return snapshots, inParallel(ctx, targets, func(ctx context.Context, i int, t junban.Target) (err error) {
		if prefix, ok := t.(Prefix); ok && prefix.validate() == nil && prefix.ownClaim(ctx) == nil {
			snapshots[i], err = prefix.snapshot(ctx, options.Records)
		}
		return describe("check", t, err)
	})
}

func (p Prefix) snapshot(ctx context.Context, record bool) (*junban.Snapshot, error) {
	var parts []part
	marker, err := p.readMarker(ctx)
	if err == nil && ours(marker) {
		parts, err = p.partsMatching(ctx, marker)
	}
	whole := err == nil
	if !whole && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if !whole && !record {
		return new(junban.Snapshot), nil
	}
	s, err := p.place().readState(ctx)
	snapshot := &junban.Snapshot{Exists: whole && !s.Unfinished, Unfinished: whole && s.Unfinished, Record: s.Record}
	if whole && (s.Parts == nil || bytes.Equal(s.Parts, manifestOf(parts))) {
		snapshot.Fingerprint, _ = parseMarker(marker)
	}
	return snapshot, err
}
