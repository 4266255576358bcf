// Package record says what an output was made from, and encodes that.
// record.go has the types, and encoding.go the stored format.
package record

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/junban/junban/internal/identity"
)

// A Digest stands for content: the first half of its SHA-256. Zero means unknown.
type Digest [16]byte

// Sum returns the digest of a text.
func Sum(text string) Digest {
	sum := sha256.Sum256([]byte(text))
	return Digest(sum[:])
}

// OfText returns the digest of a store's checksum, which may be a SHA-256 in hex.
func OfText(text string) Digest {
	if sum, err := hex.DecodeString(text); err == nil && len(sum) == sha256.Size {
		return Digest(sum)
	}
	return Sum(text)
}

// Known reports whether d is not zero.
func (d Digest) Known() bool { return d != Digest{} }

// These are the digests of no content.
var (
	Absent  = Digest{1} // nothing was there
	Changed = Digest{2} // it is known only that this is not what is there
)

// A Stamp is a hash of a file's size, times and inode. While it stays the same,
// so does the content. Zero means that there is none to trust.
type Stamp uint64

// A Record belongs to one output.
type Record struct {
	Flags
	// Generation is new each time that the task runs, and shared by its outputs.
	Generation string
	// Digest is that of the bytes which Junban made. If it only found them, it is zero or the record is Found.
	Digest Digest
	Stamp  Stamp

	Version string
	Fields  []identity.Field
	// Home is the absolute directory that the places of inputs were relative to.
	Home string
	// Name is what an output with a store of its own was called, by which the inputs there can move with it.
	Name   string
	Inputs []Input // from Requires
	Passed []Input // what requirements without outputs asked of Need
	Needed []Input // what the task itself did
	// Replaced names the input that made the record Dirty, if one did.
	Replaced string
}

// Flags say the rest of what is known of an output.
type Flags uint8

// The flags.
const (
	Dirty      Flags = 1 << iota // it is out of date, whatever the rest says
	Unstable                     // it is Dirty because an input was edited while its task ran
	Secondary                    // the inputs are in another record of its Generation
	MayBeEmpty                   // it is a directory that was made or accepted with nothing in it
	Disposable                   // the record outlives the output
	Migrated                     // it comes from format 1, which lacks the Versions of requirements
	OwnLink                      // it is a link to a directory, and its task made the link
	Found                        // its Digest is of bytes that Junban only found or accepted
)

// Is reports whether any of the flags is set.
func (f Flags) Is(flags Flags) bool { return f&flags != 0 }

// A Kind says what an input is.
type Kind uint8

// The kinds.
const (
	File    Kind = iota
	Dir          // for these two, Place is a path with forward slashes
	Named        // any other target; Place is its name
	Version      // that of a task without outputs
	Task         // a needed task without outputs, beside what it stands for; Place is its ID, and Stamp sums up what it needed
	Set          // many inputs as one; Place is the directory that holds the local ones
	Value        // what a task without outputs has returned; Place is its ID
)

// Traits say how an input can be checked without its task.
type Traits uint8

// The traits. They share a byte with the Kind.
const (
	Made      Traits = 0x10 << iota // a task makes it; it is no External
	Tracked                         // its own record tells whether that task would run again
	MayVanish                       // its being deleted is no change
)

// Has reports whether any of the traits is set.
func (t Traits) Has(traits Traits) bool { return t&traits != 0 }

// An Input is something that a task read.
type Input struct {
	Kind Kind
	Traits
	Place  string
	Stamp  Stamp
	Digest Digest
	// Members lists what is in a Set. Only the first records to use one have
	// this, or N dependents of N outputs would take N² entries.
	Members []Input
}

// IsPath reports whether places of this kind are paths.
func (k Kind) IsPath() bool { return k == File || k == Dir || k == Set }
