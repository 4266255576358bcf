package blobtarget

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"gocloud.dev/blob"
)

// objectKind is the kind of an Object's claim.
type objectKind struct{}

// mayReplace reports whether nothing would be lost with the object in e.
func (s state) mayReplace(e *entry) bool {
	return e == nil || e.checksum() == s.Made || s.Unfinished && s.Tag != "" && e.tag == s.Tag
}

// nextKept returns a key beside an output that is not yet in use.
func (b *Bucket) nextKept(ctx context.Context, key string) (string, error) {
	prefix, last := sibling(key, roleKept), 0
	_, err := b.listPages(ctx, blob.ListOptions{Prefix: prefix, Delimiter: "/"}, math.MaxInt, func(key string, _ *entry) {
		number, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(key, prefix), "/"))
		last = max(last, number)
	})
	return prefix + strconv.Itoa(last+1), err
}

func (p place) keptWords(verb, kept string) string {
	return fmt.Sprintf("the earlier %s, which is not as Junban made it, %s kept as %s", p.bucket.nameOf(p.key), verb, p.bucket.nameOf(kept))
}

// WouldKeep implements [junban.Keeper].
func (o Object) WouldKeep(ctx context.Context, _ bool) string {
	if o.validate() != nil {
		return ""
	} else if e, s, err := o.place().look(ctx); err != nil || s.mayReplace(e) { // the run will report an error
		return ""
	}
	kept, _ := o.bucket.nextKept(ctx, o.key)
	return o.place().keptWords("would be", kept)
}

// beginLocked keeps a copy before the task starts, since it may hand the key to an outside tool.
func (objectKind) beginLocked(ctx context.Context, c *claim) (func(*state), error) {
	if c.state.mayReplace(c.seen) {
		return nil, nil
	}
	kept, err := c.bucket.nextKept(ctx, c.key)
	if err == nil {
		err = c.bucket.copy(ctx, kept, c.key, c.seen.size)
	}
	if err != nil {
		return nil, fmt.Errorf("keep a copy of what Junban did not make: %w", err)
	}
	c.noteKeptLocked(c.keptWords("is", kept))
	return func(s *state) { s.Made = c.seen.checksum() }, nil
}

func (objectKind) madeLocked(ctx context.Context, c *claim, failed bool) (func(*state), error) {
	if !failed {
		return func(s *state) { s.Made = c.seen.checksum() }, nil
	} else if c.written || c.assumed { // it has the tag; or it may have come before the attempt did
		return nil, nil
	}
	now, err := c.bucket.stat(ctx, c.key)
	if c.state.mayReplace(now) || now.stamp() == c.before {
		return nil, err
	}
	return func(s *state) { s.Made = now.checksum() }, nil
}

// maxWriteTries bounds how often a small object is sent, while others keep writing it.
const maxWriteTries = 3

// send writes the object for the claim's holder, on the condition that it is still as last seen.
func (c *claim) send(ctx context.Context, r io.Reader) error {
	hash := sha256.New()
	body, err := readBody(io.TeeReader(r, hash))
	if err != nil {
		return err
	}
	for try := 1; ; try++ {
		l, condition, err := c.clearWay(ctx, body.rest != nil)
		var written *entry
		if err == nil {
			written, err = c.bucket.send(ctx, c.key, body, l, condition)
		}
		if err == nil && written == nil {
			written, err = c.bucket.stat(ctx, c.key)
			if err == nil && (written == nil || c.bucket.service != nil && written.tag != l.tag) {
				err = errContested
			}
		}
		if err == nil {
			c.wrote(written)
			return nil
		} else if !errors.Is(err, errConflict) && !errors.Is(err, errOvertaken) {
			return err
		} else if err := body.drain(); err != nil {
			return err
		}
		if same, err := c.hasBytes(ctx, string(hash.Sum(nil))); same || err != nil {
			return err
		} else if body.rest != nil || try == maxWriteTries {
			return errContested
		}
	}
}

func (c *claim) wrote(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen, c.written = e, true
}

// clearWay returns the label and condition for a write. One that cannot be sent twice gets a new look first.
func (c *claim) clearWay(ctx context.Context, once bool) (l label, _ condition, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if once || c.seen != nil { // in S3 a condition cannot tell the object from a rival's with the same bytes
		if err := c.lookLocked(ctx); err != nil {
			return l, condition{}, err
		}
	}
	s := c.state
	if err := c.checkLocked(&s); err != nil {
		return l, condition{}, err
	}
	if c.seen != nil && (c.seen.stamp() != c.before || c.seen.tag == s.Tag) { // another attempt may be about to commit it
		if err = c.takeOverLocked(ctx, nil); err == nil {
			_, err = objectKind{}.beginLocked(ctx, c)
		}
	}
	if l.tag = s.Tag; c.bucket.isS3() {
		l.replaced = c.seen.checksum()
	}
	return l, still(versionOf(c.seen)), err
}

// hasBytes reports whether another attempt has written what this one would. Otherwise
// the error says if the object may no longer be replaced.
func (c *claim) hasBytes(ctx context.Context, digest string) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.lookLocked(ctx); err != nil {
		return false, err
	}
	s := c.state
	refusal := c.checkLocked(&s)
	if c.seen == nil || !errors.Is(refusal, errOvertaken) && (refusal != nil || c.seen.tag != s.Tag) {
		return false, refusal
	}
	theirs, err := c.bucket.digest(ctx, c.key)
	if err != nil {
		return false, err
	} else if theirs != digest {
		return false, refusal
	}
	c.written, c.mine.Writer = true, s.Writer
	return true, nil
}
