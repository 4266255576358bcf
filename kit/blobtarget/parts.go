package blobtarget

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/junban/junban"
)

// A manifest says which parts are Junban's own: it is a short hash of each one's name, size and checksum.
type manifest []byte

const hashBytes = 8

func (p part) hash() []byte {
	sum := sha256.Sum256([]byte(p.line()))
	return sum[:hashBytes]
}

// manifestOf wants the parts' checksums filled in.
func manifestOf(parts []part) (m manifest) {
	for _, part := range parts {
		m = append(m, part.hash()...)
	}
	return m
}

func (m manifest) without(parts []part) []part {
	listed := make(map[string]bool, len(m)/hashBytes)
	for hash := range slices.Chunk(m, hashBytes) {
		listed[string(hash)] = true
	}
	return slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return listed[string(p.hash())] })
}

func (m manifest) with(other manifest) manifest {
	hashes := slices.Collect(slices.Chunk([]byte(slices.Concat(m, other)), hashBytes))
	slices.SortFunc(hashes, bytes.Compare)
	return slices.Concat(slices.CompactFunc(hashes, bytes.Equal)...)
}

var errStrangers = errors.New("Junban deletes only what it made: move or delete those, or give the task a prefix of its own") //nolint:staticcheck // it is a name

// replaceable returns the parts under p, or an error if one is surely someone else's. A part is Junban's
// if its state or its marker says so. After an attempt that was cut short, any other is in doubt.
func (p Prefix) replaceable(ctx context.Context, s state) (parts, inDoubt []part, err error) {
	all, err := p.list(ctx)
	if err != nil {
		return nil, nil, err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(all, func(p part) bool { return path.Base(p.name) == name })
	}
	// An attempt may have written in place, unless it is still filling the scratch prefix of a Stage.
	writing := has(noticeName) || s.Begun && !has(witnessName)
	parts = slices.DeleteFunc(all, part.isBookkeeping)
	digest, err := p.digest(ctx, parts)
	strangers := s.Parts.without(parts)
	if err != nil || len(strangers) == 0 {
		return parts, nil, err
	}
	marker, err := p.readMarker(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	} else if recorded, err := parseMarker(marker); err != nil || recorded == digest {
		return parts, nil, err
	} else if writing {
		return parts, strangers, nil
	}
	more := ""
	if len(strangers) > 1 {
		more = fmt.Sprintf(" and %d more", len(strangers)-1)
	}
	return nil, nil, fmt.Errorf("it holds %q%s, which Junban did not make, or which changed since; %w", strangers[0].name, more, errStrangers)
}

// The reasons for keeping parts.
const (
	forOtherFields = "for other field values, and now lacks,"
	afterACutShort = "after an attempt was cut short, and Junban may not have made,"
)

func (p Prefix) keptWords(why, verb, kept string) string {
	return fmt.Sprintf("what %s held %s %s kept in %s/", p, why, verb, p.bucket.nameOf(kept))
}

// WouldKeep implements [junban.Keeper].
func (p Prefix) WouldKeep(ctx context.Context, otherFields bool) string {
	if p.validate() != nil {
		return ""
	}
	s, err := p.place().readState(ctx)
	var parts, inDoubt []part
	if err == nil {
		parts, inDoubt, err = p.replaceable(ctx, s)
	}
	why := forOtherFields
	switch {
	case errors.Is(err, errStrangers):
		return fmt.Sprintf("%s would be kept, and its task refused: %v", p, err)
	case inDoubt != nil:
		why = afterACutShort
	case len(parts) == 0 || !otherFields: // the run will report any other error
		return ""
	}
	kept, _ := p.bucket.nextKept(ctx, p.key)
	return p.keptWords(why, "would be", kept)
}

// prefixKind is the kind of a Prefix's claim.
type prefixKind struct {
	prefix      Prefix
	own         manifest // as at Begin, and then as Stage has published
	staged      bool     // the task has called Stage, and so writes nothing in place
	published   bool
	otherFields bool
}

// beginLocked keeps copies before the task starts, since it may hand the prefix to an outside tool.
func (k *prefixKind) beginLocked(ctx context.Context, c *claim) (func(*state), error) {
	parts, inDoubt, err := k.prefix.replaceable(ctx, c.state)
	if errors.Is(err, errStrangers) || inDoubt != nil {
		// Another attempt may have begun since the state was read.
		if s, _ := c.readState(ctx); s.version != c.state.version {
			parts, inDoubt, err = k.prefix.replaceable(ctx, s)
		} else if !s.Begun && err != nil { // or they may be those of a rival that is about to write its marker
			err = junban.Permanent(err)
		}
	}
	if err != nil {
		return nil, err
	}
	kept, err := k.prefix.keep(ctx, inDoubt, afterACutShort)
	c.noteKeptLocked(kept)
	k.own, k.otherFields = manifestOf(parts), junban.ReplacesOtherFields(ctx)
	return func(s *state) { s.Begun, s.Parts = true, s.Parts.with(k.own) }, err
}

func (k *prefixKind) madeLocked(ctx context.Context, c *claim, failed bool) (func(*state), error) {
	if !k.published && (!k.staged || !failed) {
		parts, err := k.prefix.listData(ctx)
		if err == nil {
			_, err = k.prefix.digest(ctx, parts)
		}
		if err != nil {
			return nil, err
		}
		k.own = manifestOf(parts)
	}
	return func(s *state) {
		if s.Begun, s.Made = false, c.seen.checksum(); failed {
			s.Parts = s.Parts.with(k.own) // a Stage may have copied some that it announced
		} else {
			s.Parts = k.own
		}
	}, nil
}

// keep copies parts that may soon be replaced, and returns the sentence on that.
func (p Prefix) keep(ctx context.Context, parts []part, why string) (string, error) {
	if len(parts) == 0 {
		return "", nil
	}
	kept, err := p.bucket.nextKept(ctx, p.key)
	if err == nil {
		err = inParallel(ctx, parts, func(ctx context.Context, _ int, part part) error {
			return p.bucket.copy(ctx, kept+"/"+part.name, p.Key()+part.name, part.size)
		})
	}
	if err != nil {
		return "", fmt.Errorf("keep a copy of its parts: %w", err)
	}
	return p.keptWords(why, "is", kept), nil
}
