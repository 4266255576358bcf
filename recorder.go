package junban

import (
	"context"

	"github.com/junban/junban/internal/attempt"
	"github.com/junban/junban/internal/output"
)

// A Recorder is a Target that keeps, in its own store, the record of what it was
// made from. Its task is then rebuilt after a change, as one with a local output is.
//
// If it is a [Claimer] too, the engine saves an attempt's record between Begin and
// Commit, so it may hold that back and publish both in one step.
//
// One that is neither a [Fingerprinter] nor a [FileTarget] has no content: to its
// dependents it is its task's Version and requirements, like a task with no output.
type Recorder interface {
	Target
	// Record returns the bytes that were last saved, or none.
	Record(ctx context.Context) ([]byte, error)
	// SwapRecord replaces them in one step if they are still old, and reports whether
	// it did. The target need not exist, and exists no more and no less afterwards.
	// If the store can only be read, the error is fs.ErrPermission.
	SwapRecord(ctx context.Context, old, record []byte) (bool, error)
}

// DraftRecord is for a [Recorder] that becomes finished while its task still runs,
// as a SQL load does. It returns the record to store in that same step, or nil if
// the task that ctx belongs to does not make r.
//
// Call it before finding out whether r is finished already. If r then has another
// attempt's record when the task returns, that stays, and the task fails if it is out of date.
func DraftRecord(ctx context.Context, r Recorder) []byte {
	if draft := attempt.Of(ctx).Draft(r.String()); draft != "" {
		return []byte(draft)
	}
	return nil
}

// NoteRead tells the engine which revision of r the task that ctx belongs to has just read.
// If r is an input, and had another revision before the task, the task is out of date,
// even if the store shows no trace of the change afterwards.
func NoteRead(ctx context.Context, r Revisioner, revision string) {
	attempt.Of(ctx).Read(r.String(), editOf(revision))
}

// An Unrepeatable is a Target that only stands for work which may not be safe to
// do twice, such as a load into a table. Its task's default [OnChange] is Refuse.
type Unrepeatable interface {
	Target
	Unrepeatable()
}

// A Snapshotter is a [BulkChecker] that can get records and fingerprints in bulk
// too, so that a finished run asks nothing about each target.
type Snapshotter interface {
	BulkChecker
	// SnapshotAll returns one snapshot for each target, in order. It gives nil for
	// those that it leaves to ExistAll, such as one of a type that embeds the receiver's.
	SnapshotAll(ctx context.Context, targets []Target, options SnapshotOptions) ([]*Snapshot, error)
}

// SnapshotOptions say what a [Snapshotter] is asked for.
type SnapshotOptions struct {
	Records bool // without this, Record and Claim are not used
	// AtEnd has a function called when the run ends, such as one that saves a cache.
	// It is nil where nothing may be written.
	AtEnd func(func(context.Context))
}

// A Snapshot is what a store held for a target. The engine keeps it for one run at most.
type Snapshot struct {
	Exists      bool
	Unfinished  bool // it does not exist only because of its claim, so Accept can take it
	Record      []byte
	Fingerprint string // if empty, Fingerprint is called when that is needed
	// Claim, if set, is called once in place of the target's own, to start from what was seen.
	Claim func(ctx context.Context) (Claim, error)
}

// A Keeper is a [Claimer] whose claims set aside what Junban did not make before
// a task replaces it, and say so with [NoteKept].
type Keeper interface {
	Claimer
	// WouldKeep words that for a plan, or returns "". For otherFields, see [ReplacesOtherFields].
	WouldKeep(ctx context.Context, otherFields bool) string
}

// NoteKept adds a sentence on what was kept to the report of the task that ctx
// belongs to. Call it from a [Claim]'s Commit.
func NoteKept(ctx context.Context, sentence string) {
	if h := output.HolderOf(ctx); h != nil {
		h.Kept = append(h.Kept, sentence)
	}
}

// ReplacesOtherFields tells a [Claim]'s Begin that the earlier output was made for
// other field values. A target of many parts keeps those that the new one lacks.
func ReplacesOtherFields(ctx context.Context) bool {
	h := output.HolderOf(ctx)
	return h != nil && h.OtherFields
}
