package output

import (
	"context"
	"os"
)

// A Holder is an attempt, as its claims see it. It goes by the context, since a
// user's target may stand between the engine and a local claim. Nil holds nothing.
type Holder struct {
	Outer  *Holder // that of the task whose context a nested run was given
	NoSync bool
	// OtherFields says that the outputs being replaced were made for other field values.
	OtherFields bool
	// Kept lists the earlier outputs that were kept, and not deleted.
	Kept []string
	// Lock is one locked file. One is enough, since no attempt starts without all of its claims.
	Lock *os.File

	keys map[any]bool
}

// HolderKey is the key of a *Holder in a context.
type HolderKey struct{}

// HolderOf returns the innermost attempt around ctx that has outputs, or nil.
func HolderOf(ctx context.Context) *Holder {
	h, _ := ctx.Value(HolderKey{}).(*Holder)
	return h
}

// Add notes a claim, by a key of the output's choosing.
func (h *Holder) Add(key any) {
	if h == nil {
		return
	} else if h.keys == nil {
		h.keys = map[any]bool{}
	}
	h.keys[key] = true
}

// Has reports whether this holder, or one around it, has a claim.
func (h *Holder) Has(key any) bool {
	return h != nil && (h.keys[key] || h.Outer.Has(key))
}

// Locks returns what a command inherits, to keep the claims if this process dies.
func (h *Holder) Locks() (files []*os.File) {
	for ; h != nil; h = h.Outer {
		if h.Lock != nil {
			files = append(files, h.Lock)
		}
	}
	return files
}
