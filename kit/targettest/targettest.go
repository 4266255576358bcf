// Package targettest checks that a kind of [junban.Target] keeps the promises
// that the engine relies on. Call [Run] from a test of your own target.
package targettest

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/junban/junban"
)

// A Store is an empty place for targets of the kind under test.
type Store struct {
	// Target returns the target with a name such as "a" or "day/07". It must be
	// safe for concurrent use. Required.
	Target func(name string) junban.Target

	// Make does what a task's Run would do to make the target from content.
	// After it has written some of the content, and before it publishes, it
	// must call midway, and give up if that returns an error. Nil means Write,
	// for a [junban.FileTarget].
	Make func(ctx context.Context, target junban.Target, content string, midway func() error) error

	// Unreachable is a target in a store that denies or fails every request.
	// Nil leaves out the checks that an error is never taken for "missing".
	Unreachable junban.Target
}

// Run runs each check that applies to the store's targets as a subtest, on a
// new Store from open. Which apply depends on the optional interfaces that the
// targets implement: FileTarget, BulkChecker, Snapshotter, Fingerprinter, Claimer,
// Recorder, Revisioner, Unrepeatable and Keeper.
func Run(t *testing.T, open func(t *testing.T) Store) {
	t.Helper()
	sample := open(t)
	if sample.Target == nil || sample.Make == nil && !is[junban.FileTarget](sample) {
		t.Fatal("targettest: the Store needs Target, and Make too unless its targets are FileTargets")
	}
	for _, c := range checks {
		if c.applies(sample) {
			t.Run(c.name, func(t *testing.T) {
				if err := c.run(t.Context(), open(t)); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

// A check returns an error, not a test failure, so that it can be tested itself.
type check struct {
	name    string
	applies func(Store) bool
	run     func(context.Context, Store) error
}

var checks = []check{
	{"NamesTellPlacesApart", always, namesTellPlacesApart},
	{"ExistsOnceMade", always, existsOnceMade},
	{"AwkwardNames", always, awkwardNames},
	{"UnseenUntilPublished", always, unseenUntilPublished},
	{"FailurePublishesNothing", always, interrupted(failMidway)},
	{"CancelPublishesNothing", always, interrupted(cancelMidway)},
	{"PanicPublishesNothing", always, interrupted(panicMidway)},
	{"FailedRequestIsNotMissing", func(s Store) bool { return s.Unreachable != nil }, failedRequestIsNotMissing},
	{"RunResumes", always, runResumes},
	{"ForceRedoes", always, forceRedoes},
	{"ContentRoundTrips", is[junban.FileTarget], contentRoundTrips},
	{"MissingFileDoesNotOpen", is[junban.FileTarget], missingFileDoesNotOpen},
	{"FailedRewriteKeepsOldContent", is[junban.FileTarget], failedRewriteKeepsOldContent},
	{"RivalWritesDoNotMix", is[junban.FileTarget], rivalWritesDoNotMix},
	{"BulkAgreesWithExists", is[junban.BulkChecker], bulkAgreesWithExists},
	{"FingerprintFollowsContent", is[junban.Fingerprinter], fingerprintFollowsContent},
	{"RevisionFollowsContent", is[junban.Revisioner], revisionFollowsContent},
	{"FailedForceStaysUnfinished", is[junban.Claimer], failedForceStaysUnfinished},
	{"ForceMustRemake", is[junban.Claimer], forceMustRemake},
	{"RecordsRoundTrip", is[junban.Recorder], recordsRoundTrip},
	{"OfRivalSwapsOneWins", is[junban.Recorder], ofRivalSwapsOneWins},
	{"ChangeRebuilds", is[junban.Recorder], following(changeRebuilds)},
	{"FoundTargetFollowsItsInput", is[junban.Recorder], following(foundTargetFollowsItsInput)},
	{"FinishedTargetHasItsRecord", is[junban.Recorder], following(finishedTargetHasItsRecord)},
	{"SnapshotsAgree", is[junban.Snapshotter], snapshotsAgree},
	{"KeepsOnlyWhatItDidNotMake", is[junban.Keeper], keepsOnlyWhatItDidNotMake},
}

func always(Store) bool { return true }

func is[T junban.Target](s Store) bool {
	_, ok := s.Target("sample").(T)
	return ok
}

func (s Store) makeWith(ctx context.Context, target junban.Target, content string, midway func() error) error {
	if s.Make != nil {
		return s.Make(ctx, target, content, midway)
	}
	return writeFile(ctx, target.(junban.FileTarget), content, midway)
}

func (s Store) make(ctx context.Context, target junban.Target, content string) error {
	if err := s.makeWith(ctx, target, content, carryOn); err != nil {
		return fmt.Errorf("make %s: %w", target, err)
	}
	return nil
}

func carryOn() error { return nil }

func writeFile(ctx context.Context, file junban.FileTarget, content string, midway func() error) error {
	return file.Write(ctx, func(w io.Writer) error {
		if _, err := io.WriteString(w, content[:len(content)/2]); err != nil {
			return err
		}
		if err := midway(); err != nil {
			return err
		}
		_, err := io.WriteString(w, content[len(content)/2:])
		return err
	})
}

func wantExists(ctx context.Context, target junban.Target, want bool, when string) error {
	got, err := target.Exists(ctx)
	if err != nil {
		return fmt.Errorf("%s, Exists of %s failed: %w", when, target, err)
	}
	if got != want {
		return fmt.Errorf("%s, Exists of %s is %t, want %t", when, target, got, want)
	}
	return nil
}
