// Package output is what the engine asks of a target, wherever that lives. Local
// files implement it in localfs; the root package adapts every other target.
package output

import (
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/junban/junban/internal/record"
)

// An Output is one target, as a run sees it.
type Output interface {
	String() string
	Place() Place

	// Status looks now. It may leave out what cannot change during a run.
	Status(ctx context.Context) (Status, error)
	// Scanner returns what checks it together with others, or nil.
	Scanner() Scanner
	// Present is Status for the holder of its claim: whether anything whole is there.
	Present(ctx context.Context) (bool, error)
	// Explain says why it is unfinished and what to do, or returns "".
	Explain() string

	Claimable() bool
	// Claim takes its claim for the Holder of ctx. It does not wait.
	Claim(ctx context.Context) (Claim, error)
	HeldBy(*Holder) bool

	// WouldKeep says what replacing it would keep of what is there, or returns "".
	WouldKeep(ctx context.Context, otherFields bool) string

	// Records returns where its record is kept and under what key, or nil.
	Records() (Store, string)
	// Probe is a cheap check of whether another run is replacing it.
	Probe(ctx context.Context) Probe
	// Look returns what can be known of its content without reading that.
	Look(ctx context.Context, r Reading) (Look, error)
	// Digest reads it. The digest is unknown if it has no content to compare.
	Digest(ctx context.Context, r Reading) (record.Digest, Look, error)
}

// A Place says where an output is.
type Place struct {
	Kind record.Kind
	// Dir is a local output's directory: absolute, with forward slashes and one at the end.
	Dir  string
	Name string
	// DirNumber is the same for all outputs whose Dir is, and small. It may be zero.
	DirNumber int32
	// Spelt is Dir as the user wrote it.
	Spelt string
	// Linked is the absolute path of the directory that the output is a link to, if any.
	Linked string
	// ByName says that as an input it goes by its String, though it is local: it has a checksum of its own.
	ByName bool
	// OwnRecord says that it is not local, and keeps its record in its own store.
	OwnRecord bool
	// Unrepeatable says that the work behind it may not be safe to do twice.
	Unrepeatable bool
}

// Path returns a local output's absolute path, and the name of any other.
func (p Place) Path() string { return p.Dir + p.Name }

// A Status says whether an output can be used.
type Status uint8

// The statuses.
const (
	Missing    Status = iota
	Unfinished        // its claim says so
	Enclosed          // it lies in a directory that is unfinished
	Empty             // it is a directory with nothing in it
	Finished
)

// A Scanner checks many outputs at once. Equal ones are given their outputs together.
type Scanner interface {
	Scan(ctx context.Context, outputs []Output, found []Check)
}

// A Check is what a Scanner is asked of one output, and what it finds.
type Check struct {
	Status Status
	// WantStamp asks for the Stamp that Look would give, if that is cheap to have now.
	WantStamp bool
	Stamp     record.Stamp
	Err       *error // nil for none, which keeps a million checks small
}

// Fail takes an error, or nil.
func (c *Check) Fail(err error) {
	if err != nil {
		c.Status, c.Err = Missing, new(err)
	}
}

// A Look is an output's metadata at one moment.
type Look struct {
	Stamp record.Stamp
	// Edit changes when it is written, but unlike Stamp not when it is linked to or its mode is set.
	Edit      uint64
	Entries   int32 // of a directory, at any depth
	Absent    bool
	EmptyFile bool
	NoFile    bool // it is a directory with only directories in it
	OwnLink   bool // it is a directory output that is a link, and the link is what a rebuild replaces
}

// A Probe is the Look of a file, or of a directory without its entries, and the state of its claim.
type Probe struct {
	Look
	Inode      uint64 // it changes when another file takes its place
	Unfinished bool
}

// A Reading says how to sum up an output.
type Reading struct {
	// Except has the paths that are no part of a directory as true, and the directories above them as false.
	Except map[string]bool
	// Cache is where the digests of large files may be kept for later runs.
	Cache Store
	// Made asks for the digest by which Junban will know the bytes as its own, if it can delete them.
	Made bool
	// Disposable asks besides for a digest that can stand for it once it is gone.
	Disposable bool
	// AsScanned says that what the scan found will do, if the output has kept that.
	AsScanned bool
	// WantEmpty asks Look for EmptyFile even where that takes a request.
	WantEmpty bool
	// WantEdit likewise asks for Edit, which stays zero if the store cannot tell.
	WantEdit bool
}

// A Store keeps encoded records.
type Store interface {
	// Home is the directory that its records' places are relative to.
	Home() string
	// Refresh makes Load see what others have saved.
	Refresh() error
	// Load returns "" for no record.
	Load(ctx context.Context, key string) (string, error)
	// Save returns once the changes would outlive this process, or if durable a power cut.
	Save(ctx context.Context, changes []Change, durable bool) error
}

// A Change sets one record.
type Change struct {
	Key, Record string
	// With Guarded, the change is dropped unless the record is still Was.
	Guarded bool
	Was     string
}

// IsReadOnly reports whether an error says that a store cannot be written at all.
func IsReadOnly(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// ErrClaimed is the answer of Claim while another has the claim.
var ErrClaimed = errors.New("claimed by another run")

// A Claim is the sole right to make one output. The root package's Claim documents it.
type Claim interface {
	Unfinished() bool
	Owe(ctx context.Context) error
	Begin(ctx context.Context) (note string, err error)
	Flush(ctx context.Context) error
	Commit(ctx context.Context) error
	Abort(ctx context.Context) (note string, err error)
	Release()
}
