package stale

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/parallel"
	"github.com/junban/junban/internal/record"
)

// digestOf returns an input's digest and stamp. It reads nothing if the stamp is that of known.
func (j *judge) digestOf(in *input, known *record.Input) (record.Digest, output.Look, error) {
	return j.digestSince(in, known, j.since(in))
}

func (j *judge) digestSince(in *input, known *record.Input, since uint32) (_ record.Digest, _ output.Look, err error) {
	if in.output == nil && in.members == nil {
		digest, err := in.fixedDigest()
		return digest, output.Look{}, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if err := j.lookLocked(in, since); err != nil {
		return record.Digest{}, in.look, err
	}
	if !in.read && known != nil && known.Stamp != 0 && known.Stamp == in.look.Stamp && known.Digest.Known() {
		in.digest, in.read = known.Digest, true
	} else if !in.read {
		if in.members != nil {
			err = j.readSetLocked(in)
		} else {
			err = j.readLocked(in)
		}
		in.read = err == nil
	}
	return in.digest, in.look, err
}

// maxWalked bounds the entries that a run looks at again in one directory or set, which may serve thousands of tasks.
// It holds only for tasks that run anyway: none is skipped on an older look.
const maxWalked = 100_000

// since returns how recent a look at an input must be: later than any task upstream. For a directory
// that a task makes, and past maxWalked, only those without outputs count, whose work could be anywhere.
func (j *judge) since(in *input) uint32 {
	since := j.before.sideEffect
	switch made := in.traits.Has(record.Made); {
	case in.kind == record.File && j.fresh:
		return math.MaxUint32
	case in.kind == record.File || in.unowned || !made && (j.unbounded || in.walked.Load() < maxWalked):
		since = j.before.ran
	case !made && since < j.before.ran:
		j.bounded.Store(true)
	}
	if in.owner != nil && !j.beforeRun {
		since = max(since, in.owner.settled.Load())
	}
	return since
}

func (j *judge) reading(in *input) output.Reading {
	untouched := j.before.sideEffect == 0 && (j.before.ran == 0 || in.traits.Has(record.Made))
	return output.Reading{Except: in.except, Cache: j.store, AsScanned: untouched && !j.fresh}
}

func (j *judge) lookLocked(in *input, since uint32) (err error) {
	if in.lookedAt > since || in.fixed && in.lookedAt > 0 {
		return nil
	}
	now, look := j.clock.Load()+1, output.Look{}
	if in.members != nil {
		look, err = j.lookAtSet(in, since)
	} else if look, err = in.output.Look(j.ctx, j.reading(in)); err != nil {
		err = fmt.Errorf("looking at its input %s: %w", in.name, err)
	} else if look.NoFile && in.traits.Has(record.Made) && in.traits.Has(record.MayVanish) {
		look = output.Look{Absent: true} // emptying it is one way to dispose of it
	}
	if err == nil {
		in.read = in.read && look.Stamp != 0 && look.Stamp == in.look.Stamp
		in.look, in.lookedAt = look, now
		in.walked.Add(int64(look.Entries))
	}
	return err
}

func (j *judge) readLocked(in *input) (err error) {
	var made record.Record
	if in.traits.Has(record.Made) {
		_, _ = load(j.ctx, in.output, &made) // it only saves reading; damage is its own task's failure
	}
	if in.kind == record.Named && in.output.Place().ByName {
		made.Digest = record.Digest{}
	}
	disposed := in.traits.Has(record.MayVanish) && (in.owner == nil || in.owner.disposed.Load())
	if disposed && (in.look.Absent || in.kind == record.Named) || made.Stamp != 0 && made.Stamp == in.look.Stamp {
		in.digest = made.Digest
		return nil
	}
	digest, look, err := in.output.Digest(j.ctx, j.reading(in))
	if err != nil {
		return fmt.Errorf("reading its input %s: %w", in.name, err)
	}
	if !digest.Known() && made.Generation == "" && j.Fingerprints != nil { // a dry run has saved no record
		made.Generation = j.Fingerprints.Generation(in.output)
	}
	if !digest.Known() && made.Generation != "" { // with no content, it changes whenever its task runs
		digest = record.Sum(made.Generation)
	}
	in.digest, in.look = digest, look
	return nil
}

// each does a few jobs here, and many in parallel.
func (j *judge) each(n int, do func(at int) error) error {
	const few = 32
	if n > few {
		return cmp.Or(parallel.Try(j.ctx, n, do)...)
	}
	for at := range n {
		if err := do(at); err != nil {
			return err
		}
	}
	return nil
}

// lookAtSet gives a Look whose Edit follows only the members that no task makes.
func (j *judge) lookAtSet(set *input, since uint32) (all output.Look, err error) {
	looks := make([]output.Look, len(set.members))
	err = j.each(len(looks), func(at int) (err error) {
		in := set.members[at]
		if in.output == nil && in.members == nil {
			digest, err := in.fixedDigest()
			looks[at].Stamp = record.Stamp(binary.LittleEndian.Uint64(digest[:]) | 1)
			return err
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		if since != math.MaxUint32 && in.owner != nil && in.members != nil {
			err = j.lookLocked(in, max(j.before.sideEffect, in.owner.settled.Load()))
		} else {
			err = j.lookLocked(in, since)
		}
		looks[at] = in.look
		return err
	})
	trusted := true
	for at, look := range looks {
		in, hash := set.members[at], fnv.New64a()
		hash.Write(binary.LittleEndian.AppendUint64([]byte(in.place), uint64(look.Stamp)))
		all.Stamp, trusted = all.Stamp+record.Stamp(hash.Sum64()), trusted && look.Stamp != 0
		all.Entries += 1 + look.Entries
		if !in.traits.Has(record.Made) {
			all.Edit, all.Absent = all.Edit+look.Edit, all.Absent || look.Absent
		}
	}
	if !trusted {
		all.Stamp = 0
	}
	return all, err
}

// readSetLocked takes places from the set's own directory, so that a tree can move.
func (j *judge) readSetLocked(set *input) error {
	lines := make([]string, len(set.members))
	err := j.each(len(lines), func(at int) error {
		in := set.members[at]
		digest, _, err := j.digestSince(in, nil, 0)
		place := in.place
		if in.kind.IsPath() {
			place = strings.TrimPrefix(place, set.place)
		}
		lines[at] = fmt.Sprintf("%d %q %x", in.kind, place, digest)
		return err
	})
	slices.Sort(lines)
	set.digest = record.Sum(strings.Join(slices.Compact(lines), "\n"))
	return err
}
