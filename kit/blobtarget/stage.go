package blobtarget

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Two empty objects in each scratch prefix let processes notice each other.
const (
	// The witness is deleted before the rest, so while it stands the scratch
	// parts are all there, and no other process has cleared the prefix.
	witnessName = "_junban-attempt"
	// The notice is written before the first copy into place, and deleted after
	// the rest. While it stands, its writer may overwrite a part.
	noticeName = "_junban-publishing"
)

var errMixed = errors.New("another process is publishing other parts to it at the same time; run again")

// Stage lends fill an empty scratch prefix, to write with [Prefix.Part] or to
// hand to an outside tool. If fill returns nil, the store copies those parts
// into p, the earlier parts are deleted, and the marker is written. If fill
// fails, or p holds parts that Junban did not make, p stays as it was.
//
// If two processes stage p at once, either may fail, and a mix of their parts is
// never finished.
func (p Prefix) Stage(ctx context.Context, fill func(scratch Prefix) error) error {
	if err := p.validate(); err != nil {
		return describe("write", p, err)
	}
	s := &staging{place: p, scratch: Prefix{p.bucket, p.Key() + scratchDir + rand.Text()}, claim: p.ownClaim(ctx)}
	s.withClaim(func(_ *claim, k *prefixKind) { k.staged = true })
	err := s.touch(ctx, witnessName)
	if err == nil {
		err = fill(s.scratch)
	}
	if err == nil {
		err = s.publish(ctx)
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpGrace)
		defer cancel()
		// A rival may have yet to see the notice, or have deleted it though a copy came later.
		// It also says that the parts may be its own. The next success clears what this leaves.
		if s.copying {
			_ = s.touch(ctx, noticeName)
		}
		_ = s.scratch.deleteWhere(ctx, func(part part) bool { return part.name != noticeName })
	}
	return describe("write", p, err)
}

// A staging is one call of [Prefix.Stage].
type staging struct {
	place, scratch Prefix
	claim          *claim // nil outside the prefix's task
	copying        bool
}

func (s *staging) withClaim(do func(*claim, *prefixKind)) {
	if c := s.claim; c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		do(c, c.kind.(*prefixKind))
	}
}

func (s *staging) touch(ctx context.Context, name string) error {
	return s.place.bucket.upload(ctx, s.scratch.Key()+name, func(io.Writer) error { return nil })
}

func (s *staging) publish(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	parts, err := s.scratch.listData(ctx)
	if err != nil {
		return err
	}
	leftOver, err := s.clearWay(ctx, parts)
	var copies []part
	if err == nil {
		copies, err = s.copyIntoPlace(ctx, parts, leftOver)
	}
	if s.place.bucket.notFound(err) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("a part has gone, perhaps because %w: %v", errMixed, err) //nolint:errorlint // this is no "missing"
	} else if err != nil {
		return err
	}
	if err := s.place.deleteWhere(ctx, func(p part) bool { return p.isBookkeeping() && !p.outlivesStage() }); err != nil {
		return err
	}
	digest, err := s.confirm(ctx, copies)
	if err != nil {
		return err
	}
	s.withClaim(func(_ *claim, k *prefixKind) { k.own, k.published = manifestOf(copies), true })
	return s.place.writeMarker(ctx, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, markerKind, markerFormat, digest)
		return err
	})
}

// confirm returns the digest of the copies, if they are still all that is in place. A rival's
// notice may just have been deleted, and a late part of its would then pass for a stranger's.
func (s *staging) confirm(ctx context.Context, copies []part) (string, error) {
	now, err := s.place.listData(ctx)
	if err != nil {
		return "", err
	}
	digest, err := s.place.digest(ctx, now)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Equal(manifestOf(now), manifestOf(copies)) {
		return "", errMixed
	}
	return digest, err
}

func (p part) outlivesStage() bool {
	return p.name == markerName+flagSuffix || strings.HasPrefix(p.role(), roleKept)
}

// clearWay makes sure that all the parts in place may go, and returns those that no new one replaces.
// It announces the new ones in the state, so that after a kill they can be told from someone else's.
func (s *staging) clearWay(ctx context.Context, parts []part) (leftOver []part, err error) {
	var known state
	var otherFields bool
	if s.claim == nil {
		known, err = s.place.place().readState(ctx)
	}
	s.withClaim(func(c *claim, k *prefixKind) {
		err = c.takeOverLocked(ctx, k.own.with(manifestOf(parts)))
		known.Parts, otherFields = c.state.Parts, k.otherFields && !k.published
	})
	if err != nil {
		return nil, err
	}
	old, inDoubt, err := s.place.replaceable(ctx, known)
	if err == nil {
		err = s.keep(ctx, inDoubt, afterACutShort)
	}
	names := map[string]bool{}
	for _, part := range parts {
		names[part.name] = true
	}
	leftOver = slices.DeleteFunc(old, func(p part) bool { return names[p.name] })
	if otherFields && err == nil {
		err = s.keep(ctx, leftOver, forOtherFields)
	}
	return leftOver, err
}

func (s *staging) keep(ctx context.Context, parts []part, why string) error {
	kept, err := s.place.keep(ctx, parts, why)
	s.withClaim(func(c *claim, _ *prefixKind) { c.noteKeptLocked(kept) })
	return err
}

// copyIntoPlace returns the copies, with their checksums, once it is sure that all are
// its own. A marker with their digest is void if any is overwritten later.
func (s *staging) copyIntoPlace(ctx context.Context, parts, leftOver []part) ([]part, error) {
	bucket := s.place.bucket
	rivalBefore, err := s.findRival(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.touch(ctx, noticeName); err != nil {
		return nil, err
	}
	s.copying = true
	if err := bucket.remove(ctx, s.place.Key()+markerName); err != nil {
		return nil, err
	}
	// These go first: where there are real directories, a new part may need the name of one.
	gone := map[string]bool{}
	for _, part := range leftOver {
		gone[part.name] = true
	}
	if len(gone) > 0 {
		if err := s.place.deleteWhere(ctx, func(p part) bool { return gone[p.name] || p.isDir }); err != nil {
			return nil, err
		}
	}
	err = inParallel(ctx, parts, func(ctx context.Context, _ int, part part) error {
		return bucket.copy(ctx, s.place.Key()+part.name, s.scratch.Key()+part.name, part.size)
	})
	if err != nil {
		return nil, err
	}

	copies, err := s.place.listData(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(parts, copies, func(a, b part) bool { return a.name == b.name && a.size == b.size }) {
		return nil, errMixed
	}
	if _, err := s.place.digest(ctx, copies); err != nil {
		return nil, err
	}
	rivalAfter, err := s.findRival(ctx)
	if err == nil && (rivalBefore || rivalAfter) {
		err = s.compare(ctx, parts, copies)
	}
	return copies, err
}

// findRival reports whether another process, live or dead, has begun to copy
// its parts into place. It fails if one has cleared this attempt's parts.
func (s *staging) findRival(ctx context.Context) (bool, error) {
	all := Prefix{s.place.bucket, path.Dir(s.scratch.key)}
	entries, err := all.list(ctx)
	if err != nil {
		return false, err
	}
	// The witness is read second, so that no notice can have been deleted unseen.
	if witness, err := all.bucket.stat(ctx, s.scratch.Key()+witnessName); witness == nil {
		return false, cmp.Or(err, errOvertaken)
	}
	return slices.ContainsFunc(entries, func(entry part) bool {
		return path.Base(entry.name) == noticeName && all.Key()+entry.name != s.scratch.Key()+noticeName
	}), nil
}

// compare makes sure that the copies hold the bytes of the parts. It downloads
// those whose checksums differ, as they may for equal bytes: a copy of a
// multipart upload gets a new one.
func (s *staging) compare(ctx context.Context, parts, copies []part) error {
	return inParallel(ctx, parts, func(ctx context.Context, i int, part part) error {
		if part.checksum == copies[i].checksum {
			return nil
		}
		want, err := s.place.bucket.digest(ctx, s.scratch.Key()+part.name)
		if err != nil {
			return err
		}
		got, err := s.place.bucket.digest(ctx, s.place.Key()+part.name)
		if err == nil && got != want {
			return errMixed
		}
		return err
	})
}

// deleteWhere deletes the objects under p that doomed picks: witnesses first and notices last,
// and then the directories that are left empty, in a store that has such.
func (p Prefix) deleteWhere(ctx context.Context, doomed func(part) bool) error {
	parts, err := p.list(ctx)
	if err != nil {
		return err
	}
	var witnesses, others, notices, dirs []string
	for _, part := range parts {
		switch key := p.Key() + part.name; {
		case !doomed(part) || strings.HasSuffix(key, "/"): // some stores take that to mean all that is in the folder
		case part.isDir:
			dirs = append(dirs, part.name)
		case path.Base(key) == witnessName:
			witnesses = append(witnesses, key)
		case path.Base(key) == noticeName:
			notices = append(notices, key)
		default:
			others = append(others, key)
		}
	}
	for _, keys := range [][]string{witnesses, others, notices} {
		err := inParallel(ctx, keys, func(ctx context.Context, _ int, key string) error { return p.bucket.remove(ctx, key) })
		if err != nil {
			return err
		}
	}
	inUse := map[string]bool{}
	for _, part := range parts {
		for dir := path.Dir(part.name); !part.isDir && dir != "." && dir != "/" && !inUse[dir] && !doomed(part); dir = path.Dir(dir) {
			inUse[dir] = true
		}
	}
	for _, dir := range slices.Backward(dirs) {
		if !inUse[dir] {
			_ = p.bucket.remove(ctx, p.Key()+dir) // a rival may be using it, and an empty one does no harm
		}
	}
	return nil
}
