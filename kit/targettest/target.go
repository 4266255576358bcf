package targettest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/junban/junban"
)

var errMidway = errors.New("targettest: stopped midway")

// payload is too long to sit in a writer's buffer.
var payload = strings.Repeat("0123456789abcdef", 16<<10)

func namesTellPlacesApart(_ context.Context, s Store) error {
	a, again, b := s.Target("a").String(), s.Target("a").String(), s.Target("b").String()
	if a == "" || a != again || a == b {
		return fmt.Errorf("String gives %q and %q for one place, and %q for another", a, again, b)
	}
	return nil
}

func existsOnceMade(ctx context.Context, s Store) error {
	return cmp.Or(
		wantExists(ctx, s.Target("day/1"), false, "in an empty store"),
		s.make(ctx, s.Target("day/1"), "content"),
		wantExists(ctx, s.Target("day/1"), true, "once made"),
		wantExists(ctx, s.Target("day/10"), false, "with only day/1 made"),
		wantExists(ctx, s.Target("da"), false, "with only day/1 made"),
	)
}

func awkwardNames(ctx context.Context, s Store) error {
	for _, name := range []string{"a b", "a+b", "a%20b", "a_b", "a%", "it's; --", "a&b=c#d", "順番/é"} {
		err := cmp.Or(
			wantExists(ctx, s.Target(name), false, "with only other names made"),
			s.make(ctx, s.Target(name), "content"),
			wantExists(ctx, s.Target(name), true, "once made"),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func unseenUntilPublished(ctx context.Context, s Store) error {
	seen := errors.New("the Store's Make did not call midway")
	err := s.makeWith(ctx, s.Target("a"), payload, func() error {
		seen = wantExists(ctx, s.Target("a"), false, "while half made")
		return nil
	})
	return cmp.Or(err, seen)
}

// An interruption stops a write halfway.
type interruption func(cancel context.CancelFunc) error

func failMidway(context.CancelFunc) error          { return errMidway }
func cancelMidway(cancel context.CancelFunc) error { cancel(); return nil }
func panicMidway(context.CancelFunc) error         { panic(errMidway) }

func interrupted(interrupt interruption) func(context.Context, Store) error {
	return func(ctx context.Context, s Store) error {
		target := s.Target("a")
		if err := s.makeInterrupted(ctx, target, interrupt); !errors.Is(err, errMidway) && !errors.Is(err, context.Canceled) {
			return errors.Join(errors.New("an interrupted write did not return the cause"), err)
		}
		return cmp.Or(
			wantExists(ctx, target, false, "after an interrupted write"),
			s.make(ctx, target, "content"),
			wantExists(ctx, target, true, "after a second try"),
		)
	}
}

func (s Store) makeInterrupted(ctx context.Context, target junban.Target, interrupt interruption) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			var isError bool
			if err, isError = p.(error); !isError {
				panic(p)
			}
		}
	}()
	return s.makeWith(ctx, target, payload, func() error { return interrupt(cancel) })
}

func failedRequestIsNotMissing(ctx context.Context, s Store) error {
	if found, err := s.Unreachable.Exists(ctx); err == nil {
		return fmt.Errorf("Exists of the unreachable %s is %t, want an error", s.Unreachable, found)
	}
	if bulk, ok := s.Unreachable.(junban.BulkChecker); ok {
		if _, err := bulk.ExistAll(ctx, []junban.Target{bulk}); err == nil {
			return fmt.Errorf("ExistAll of the unreachable %s gave no error", bulk)
		}
	}
	if r, ok := s.Unreachable.(junban.Recorder); ok {
		if _, err := r.Record(ctx); err == nil {
			return fmt.Errorf("Record of the unreachable %s gave no error", r)
		}
	}
	if bulk, ok := s.Unreachable.(junban.Snapshotter); ok {
		if snapshots, err := bulk.SnapshotAll(ctx, []junban.Target{bulk}, junban.SnapshotOptions{Records: true}); err == nil && snapshots[0] != nil {
			return fmt.Errorf("SnapshotAll of the unreachable %s gave no error", bulk)
		}
	}
	if file, ok := s.Unreachable.(junban.FileTarget); ok {
		if _, err := readFile(ctx, file); err == nil || errors.Is(err, fs.ErrNotExist) {
			return errors.Join(fmt.Errorf("Open of the unreachable %s must fail, and not with fs.ErrNotExist", file), err)
		}
	}
	return nil
}

// embedded is a user's type that embeds a target and narrows its Exists.
type embedded struct{ junban.BulkChecker }

func (embedded) Exists(context.Context) (bool, error) { return false, nil }

func bulkAgreesWithExists(ctx context.Context, s Store) error {
	var targets []junban.Target
	var want []bool
	for i := 100; i > 0; i-- {
		target, made := s.Target(fmt.Sprintf("d%d/%d", i%2, i)), i%3 == 0
		if made {
			if err := s.make(ctx, target, "content"); err != nil {
				return err
			}
		}
		targets, want = append(targets, target), append(want, made)
	}
	made := targets[1].(junban.BulkChecker)
	targets, want = append(targets, made, embedded{made}), append(want, true, false)

	// The engine makes one call for each BulkKey.
	groups := map[any][]int{}
	for i, target := range targets {
		key := target.(junban.BulkChecker).BulkKey()
		groups[key] = append(groups[key], i)
	}
	for _, members := range groups {
		var group []junban.Target
		for _, i := range members {
			group = append(group, targets[i])
		}
		got, err := group[0].(junban.BulkChecker).ExistAll(ctx, group)
		if err != nil {
			return err
		}
		if len(got) != len(group) {
			return fmt.Errorf("ExistAll gave %d answers for %d targets", len(got), len(group))
		}
		for at, i := range members {
			if got[at] != want[i] {
				return fmt.Errorf("ExistAll gave %t for %s (a %T), want %t", got[at], targets[i], targets[i], want[i])
			}
		}
	}
	return nil
}
