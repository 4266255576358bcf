package junban

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/junban/junban/internal/output"
)

// A Target is something that a task makes. One that is not a [Claimer] must
// appear all at once, so that it never exists half made.
type Target interface {
	// Exists reports whether the target is finished. A failure to find out is an
	// error, never false.
	Exists(ctx context.Context) (bool, error)
	// String names the place: two targets with one name are one output. A name
	// that ends in "/" also takes every name that begins with it, as a [Dir] does.
	String() string
}

// Targets is a Target that exists when all of its members do.
type Targets []Target

// Exists reports whether every member exists.
func (ts Targets) Exists(ctx context.Context) (bool, error) {
	for _, t := range Outputs(ts) {
		if exists, err := finishedTarget(ctx, t); !exists || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (ts Targets) members() Targets { return ts }

func (ts Targets) String() string {
	var names []string
	for _, t := range Outputs(ts) {
		names = append(names, t.String())
	}
	return strings.Join(names, ", ")
}

// Outputs lists the single targets in t, looking into [Targets] and passing over nil.
func Outputs(t Target) []Target { return appendOutputs(nil, t) }

func appendOutputs(list []Target, t Target) []Target {
	switch t := t.(type) {
	case nil:
	case *Targets:
		list = appendOutputs(list, *t)
	case Targets:
		for _, member := range t {
			list = appendOutputs(list, member)
		}
	case interface{ members() Targets }: // it embeds Targets, and may have an Exists of its own
		list = append(appendOutputs(list, t.members()), t.(Target))
	default:
		list = append(list, t)
	}
	return list
}

// A FileTarget is a Target that holds bytes.
type FileTarget interface {
	Target
	// Open reads the target. If it does not exist, the error is fs.ErrNotExist.
	Open(ctx context.Context) (io.ReadCloser, error)
	// Write publishes what fill writes if fill returns nil, and otherwise nothing.
	Write(ctx context.Context, fill func(io.Writer) error) error
}

// SaveJSON writes v to t as JSON.
func SaveJSON(ctx context.Context, t FileTarget, v any) error {
	if err := t.Write(ctx, func(w io.Writer) error { return json.NewEncoder(w).Encode(v) }); err != nil {
		return fmt.Errorf("saving %s: %w", t, err)
	}
	return nil
}

// LoadJSON reads a T from t.
func LoadJSON[T any](ctx context.Context, t FileTarget) (T, error) {
	var value, zero T
	data, err := readAll(ctx, t)
	if err != nil {
		return zero, err
	} else if err := json.Unmarshal([]byte(strings.TrimPrefix(string(data), "\ufeff")), &value); err != nil {
		return zero, fmt.Errorf("loading %s: %w", t, err)
	}
	return value, nil
}

func readAll(ctx context.Context, t FileTarget) ([]byte, error) {
	r, err := t.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", t, err)
	}
	return data, nil
}

// A BulkChecker is a Target whose store can check many targets at once.
type BulkChecker interface {
	Target
	// BulkKey returns a comparable value. Targets with equal keys go to one call of ExistAll.
	BulkKey() any
	// ExistAll is Exists for each target, in order. A target may be of a type
	// that only embeds the receiver's: ask its own Exists then.
	ExistAll(ctx context.Context, targets []Target) ([]bool, error)
}

// A Fingerprinter is a Target that can sum up its content, so that a change to
// it makes its dependents out of date. Any other that is not local counts only by
// its name, unless [Workflow.Fingerprints] is set.
type Fingerprinter interface {
	Target
	Fingerprint(ctx context.Context) (string, error)
}

// A Revisioner is a [Recorder] and [Fingerprinter] whose store can tell that it has been
// written again, even with the same content. The engine asks before and after each task
// that reads it, and so sees a change that was undone before the task ended.
type Revisioner interface {
	Recorder
	Fingerprinter
	// Revision returns a text that changes at each write, such as a generation
	// or a modification time. It is "" if the target is not there.
	Revision(ctx context.Context) (string, error)
}

// A Claimer is a Target that one run at a time can claim. While its claim is
// unfinished it must not exist, except for the task that [Holds] the claim.
type Claimer interface {
	Target
	// Claim never waits. It returns ErrClaimed when the claim is held, and the
	// engine asks again. A holder's death must free the claim.
	Claim(ctx context.Context) (Claim, error)
}

// ErrClaimed is the answer of a [Claimer] whose claim is held.
var ErrClaimed = output.ErrClaimed

// A Claim is the sole right to make one output. The engine calls Owe; or Begin,
// and then either Flush and Commit or Abort; or, to accept what is there, only
// Commit. It always calls Release. A note is added to the task's Reason.
type Claim interface {
	// Unfinished reports whether an earlier holder called Owe or Begin, and not Commit.
	Unfinished() bool
	// Owe makes the output unfinished, and leaves it in place.
	Owe(ctx context.Context) error
	// Begin makes the output unfinished, and clears the way for a new one.
	Begin(ctx context.Context) (note string, err error)
	// Flush makes the output durable. It is not called under NoSync.
	Flush(ctx context.Context) error
	// Commit makes the output finished.
	Commit(ctx context.Context) error
	// Abort undoes what it can of a failed attempt. The output stays unfinished.
	Abort(ctx context.Context) (note string, err error)
	// Release frees the claim for others.
	Release()
}

// Holds reports whether the task that ctx belongs to has claimed c. The Exists
// of a [Claimer] asks this, to let its own task see an unfinished output.
func Holds(ctx context.Context, c Claimer) bool {
	if o := localOutput(ctx, c); o != nil {
		return o.HeldBy(output.HolderOf(ctx))
	}
	return output.HolderOf(ctx).Has(claimedName(c.String()))
}
