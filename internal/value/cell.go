// Package value keeps what tasks compute, and turns it into JSON without loss.
// A value is always handled as a pointer to it, which keeps its static type.
package value

import (
	"sync"
	"sync/atomic"
	"weak"

	"github.com/junban/junban/internal/record"
)

// A Cell holds one task's value for one run.
type Cell struct {
	// Saved says that the value is in the task's output, and that the cell only spares reading that.
	Saved bool

	held atomic.Pointer[any]

	mu       sync.Mutex
	attempt  int32
	open     bool
	returned bool
	large    weak.Pointer[any]
	digest   record.Digest
}

// maxHeld is the size of JSON past which a saved value is kept only until the next
// garbage collection, so that a long run does not hold all that it has read.
const maxHeld = 1 << 10

// Open empties the cell, for an attempt to fill.
func (c *Cell) Open(attempt int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held.Store(nil)
	c.attempt, c.open, c.returned, c.large = attempt, true, false, weak.Pointer[any]{}
}

// Set takes an attempt's value, or calls save for it, and reports false if that attempt is over.
func (c *Cell) Set(attempt int32, v any, save func() error) (ok bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.open || attempt != c.attempt {
		return false, nil
	} else if c.Saved {
		err = save()
	} else {
		c.held.Store(&v)
	}
	c.returned = err == nil
	return true, err
}

// Close ends the attempt, and reports whether it gave a value.
func (c *Cell) Close() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open = false
	return c.returned
}

// Held returns the value, if it is in memory.
func (c *Cell) Held() any {
	if v := c.held.Load(); v != nil {
		return *v
	}
	return nil
}

// Load returns a saved value. It calls read, which also gives the size of the JSON, unless it has one from before.
func (c *Cell) Load(read func() (any, int, error)) (any, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if v := c.large.Value(); v != nil {
		return *v, nil
	}
	v, size, err := read()
	if err != nil {
		return nil, err
	}
	if c.large = weak.Make(&v); size <= maxHeld {
		c.held.Store(&v)
	}
	return v, nil
}

// Digest sums up a value that is kept in memory. It is unknown where the task has not run.
func (c *Cell) Digest() (record.Digest, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if v := c.Held(); v != nil && !c.open && !c.digest.Known() {
		text, err := Encode(v)
		if err != nil {
			return c.digest, err
		}
		c.digest = record.Sum(string(text))
	}
	return c.digest, nil
}
