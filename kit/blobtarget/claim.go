package blobtarget

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/junban/junban"
)

// flagSuffix names the empty object that marks its neighbour as unfinished. As
// a suffix, it comes with the neighbour in any listing. The flag has no
// content: a new meaning would take a new suffix.
const flagSuffix = ".junban-owed"

// A claim raises an object's flag before an attempt and lowers it after a
// success. It locks out this process only, since a bucket has no lock that dies
// with its holder: two processes may both do the work, and each publishes whole.
type claim struct {
	object     Object
	unfinished bool
	raised     bool

	begun   atomic.Bool
	before  atomic.Pointer[string] // the version found before Begin, which is not this attempt's work; "" for none
	written atomic.Bool
}

// Claim implements [junban.Claimer].
func (o Object) Claim(ctx context.Context) (junban.Claim, error) {
	if err := o.validate(); err != nil {
		return nil, describe("claim", o, err)
	}
	c := &claim{object: o}
	if _, held := o.bucket.claims.LoadOrStore(o.key, c); held {
		return nil, junban.ErrClaimed
	}
	owed, err := o.owed(ctx)
	if err != nil {
		c.Release()
		return nil, describe("claim", o, err)
	}
	c.unfinished, c.raised = owed, owed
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

func (o Object) owed(ctx context.Context) (bool, error) {
	attrs, err := o.bucket.attributes(ctx, o.key+flagSuffix)
	return attrs != nil, err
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

func (c *claim) Unfinished() bool { return c.unfinished }

func (c *claim) Owe(ctx context.Context) error {
	if c.raised {
		return nil
	}
	err := c.object.bucket.upload(ctx, c.object.key+flagSuffix, func(io.Writer) error { return nil })
	c.raised = err == nil
	return describe("flag", c.object, err)
}

func (c *claim) Begin(ctx context.Context) (string, error) {
	if c.before.Load() == nil { // the engine's own check has usually looked
		if _, err := c.made(ctx); err != nil {
			return "", describe("check", c.object, err)
		}
	}
	c.begun.Store(true)
	return "", c.Owe(ctx)
}

// Flush has nothing to do: a store makes a write durable before it answers.
func (c *claim) Flush(context.Context) error { return nil }

func (c *claim) Commit(ctx context.Context) error {
	return describe("commit", c.object, c.object.bucket.remove(ctx, c.object.key+flagSuffix))
}

// Abort leaves the flag up.
func (c *claim) Abort(context.Context) (string, error) { return "", nil }

func (c *claim) Release() { c.object.bucket.claims.CompareAndDelete(c.object.key, c) }
