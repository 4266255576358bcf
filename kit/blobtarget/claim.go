package blobtarget

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"github.com/junban/junban"
)

// commitTimeout keeps a silent store from hanging a run: no cancel reaches a commit.
const commitTimeout = 30 * time.Second

var (
	errForced    = errors.New("another run has forced it since this attempt began, perhaps on new inputs; run again")
	errOvertaken = errors.New("another process made it meanwhile, so this attempt's work was dropped; run again")
)

// A claim raises an object's flag before an attempt and lowers it after a
// success. It locks out this process only, since a bucket has no lock that dies
// with its holder: two processes may both do the work, and the first to finish keeps it.
type claim struct {
	object Object
	redo   bool
	flag   flag // as this claim found or made it

	begun   atomic.Bool
	before  atomic.Pointer[string] // the version found before Begin, which is not this attempt's work; "" for none
	written atomic.Bool
}

// Claim implements [junban.Claimer].
func (o Object) Claim(ctx context.Context) (junban.Claim, error) {
	if err := o.validate(); err != nil {
		return nil, describe("claim", o, err)
	}
	attempt, _ := junban.CurrentAttempt(ctx)
	c := &claim{object: o, redo: attempt.Redo}
	if _, held := o.bucket.claims.LoadOrStore(o.key, c); held {
		return nil, junban.ErrClaimed
	}
	var err error
	if c.flag, err = o.readFlag(ctx); err != nil {
		c.Release()
		return nil, describe("claim", o, err)
	}
	return c, nil
}

// ownClaim returns the running task's claim on o, or nil.
func (o Object) ownClaim(ctx context.Context) *claim {
	c, claimed := o.bucket.claims.Load(o.key)
	if prefix, isMarker := o.markerOf(); claimed && (junban.Holds(ctx, o) || isMarker && junban.Holds(ctx, prefix)) {
		return c.(*claim)
	}
	return nil
}

// made is Exists for the claim's holder.
func (c *claim) made(ctx context.Context) (bool, error) {
	if c.written.Load() {
		return true, nil
	}
	attrs, err := c.object.bucket.attributes(ctx, c.object.key)
	if err != nil {
		return false, err
	}
	var now string
	if attrs != nil {
		now = version(attrs)
	}
	if !c.begun.Load() {
		c.before.Store(&now)
		return now != "", nil
	}
	return now != "" && now != *c.before.Load(), nil
}

// mayPublish says why this attempt must not replace the object or lower its
// flag, if another process has been at it since the attempt began.
func (c *claim) mayPublish(ctx context.Context) error {
	now, err := c.object.readFlag(ctx)
	switch {
	case err != nil:
		return err
	case now.debt != "" && now.debt != c.flag.debt:
		return errForced
	case now.up:
		return nil
	}
	attrs, err := c.object.bucket.attributes(ctx, c.object.key)
	if attrs != nil {
		return errOvertaken
	}
	return err
}

// Unfinished holds for any redo: with no lock, a lowered flag does not prove
// that the other process began after this run's Owe.
func (c *claim) Unfinished() bool { return c.flag.up || c.redo }

func (c *claim) Owe(ctx context.Context) error { return c.raise(ctx, rand.Text()) }

func (c *claim) raise(ctx context.Context, debt string) error {
	if err := c.object.raiseFlag(ctx, debt); err != nil {
		return describe("flag", c.object, err)
	}
	c.flag = flag{up: true, debt: debt}
	return nil
}

func (c *claim) Begin(ctx context.Context) (string, error) {
	if c.before.Load() == nil { // the engine's own check has usually looked
		if _, err := c.made(ctx); err != nil {
			return "", describe("check", c.object, err)
		}
	}
	c.begun.Store(true)
	if c.flag.up {
		return "", nil
	}
	return "", c.raise(ctx, "")
}

// Flush has nothing to do: a store makes a write durable before it answers.
func (c *claim) Flush(context.Context) error { return nil }

func (c *claim) Commit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	err := c.mayPublish(ctx)
	if err == nil {
		err = c.object.bucket.remove(ctx, c.object.key+flagSuffix)
	} else if errors.Is(err, errOvertaken) { // the flag is down already
		return nil
	}
	return describe("commit", c.object, err)
}

// Abort leaves the flag up.
func (c *claim) Abort(context.Context) (string, error) { return "", nil }

func (c *claim) Release() { c.object.bucket.claims.CompareAndDelete(c.object.key, c) }
