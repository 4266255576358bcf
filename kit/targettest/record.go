package targettest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/junban/junban"
)

func (s Store) recorder(name string) junban.Recorder { return s.Target(name).(junban.Recorder) }

func wantRecord(ctx context.Context, r junban.Recorder, want, when string) error {
	got, err := r.Record(ctx)
	if err == nil && string(got) != want {
		err = fmt.Errorf("%s, the record of %s is %.20q, want %.20q", when, r, got, want)
	}
	return err
}

func wantSwap(ctx context.Context, r junban.Recorder, old, record string, want bool) error {
	swapped, err := r.SwapRecord(ctx, []byte(old), []byte(record))
	if err == nil && swapped != want {
		err = fmt.Errorf("SwapRecord of %s from %.20q is %t, want %t", r, old, swapped, want)
	}
	return err
}

func recordsRoundTrip(ctx context.Context, s Store) error {
	const binary = "\x00\xff \r\n'\"\\"
	a := s.recorder("a")
	return cmp.Or(
		wantRecord(ctx, a, "", "in an empty store"),
		wantSwap(ctx, a, "other", binary, false),
		wantSwap(ctx, a, "", binary, true),
		wantExists(ctx, a, false, "with only a record"),
		wantRecord(ctx, s.recorder("a"), binary, "once saved"),
		wantRecord(ctx, s.recorder("b"), "", "with only another's saved"),
		wantSwap(ctx, a, "", "late", false),
		wantSwap(ctx, a, binary, payload, true),
		wantRecord(ctx, a, payload, "once replaced"),
		s.make(ctx, s.Target("b"), "content"),
		wantSwap(ctx, s.recorder("b"), "", binary, true),
		wantExists(ctx, s.Target("b"), true, "once made and given a record"),
	)
}

func ofRivalSwapsOneWins(ctx context.Context, s Store) error {
	var old []byte
	for round := range 2 {
		var wins atomic.Int32
		var rivals sync.WaitGroup
		errs := make([]error, 3)
		for i := range errs {
			rivals.Go(func() {
				var swapped bool
				if swapped, errs[i] = s.recorder("a").SwapRecord(ctx, old, fmt.Append(nil, round, i)); swapped {
					wins.Add(1)
				}
			})
		}
		rivals.Wait()
		err := errors.Join(errs...)
		if err == nil {
			old, err = s.recorder("a").Record(ctx)
		}
		if err != nil {
			return err
		} else if wins.Load() != 1 {
			return fmt.Errorf("%d swaps of one record succeeded at once, want 1", wins.Load())
		}
	}
	return nil
}

// A follower runs a task that makes the target "a" from a local file.
type follower struct {
	Store
	ctx   context.Context
	input string
}

func following(check func(follower) error) func(context.Context, Store) error {
	return func(ctx context.Context, s Store) error {
		dir, err := os.MkdirTemp("", "targettest")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		return check(follower{s, ctx, filepath.Join(dir, "input")})
	}
}

var rebuilding = junban.Workflow{Defaults: junban.Policy{OnChange: junban.Rebuild}}

func (f follower) wantRun(w junban.Workflow, input string, midway func() error, want junban.State, when string) error {
	if err := os.WriteFile(f.input, []byte(input), 0o666); err != nil {
		return err
	}
	return f.Store.wantRun(f.ctx, w, input, midway, want, when, junban.External(junban.File(f.input)))
}

func changeRebuilds(f follower) error {
	return cmp.Or(
		f.wantRun(rebuilding, "one", carryOn, junban.Succeeded, "at first"),
		f.wantRun(rebuilding, "one", carryOn, junban.Skipped, "with its input written again"),
		f.wantRun(rebuilding, "two", carryOn, junban.Succeeded, "with its input changed"),
		f.wantRun(rebuilding, "two", carryOn, junban.Skipped, "after a rebuild"),
		f.wantRun(rebuilding, "six", giveUp, junban.Failed, "when a rebuild fails"),
		f.wantRun(rebuilding, "six", carryOn, junban.Succeeded, "after a rebuild failed"),
	)
}

func foundTargetFollowsItsInput(f follower) error {
	refusing := junban.Workflow{Defaults: junban.Policy{OnChange: junban.Refuse}}
	if is[junban.Unrepeatable](f.Store) {
		refusing = plain
	}
	accepting := junban.Workflow{Accept: func(junban.Task) bool { return true }}
	return cmp.Or(
		f.make(f.ctx, f.Target("a"), "content"),
		f.wantRun(refusing, "one", carryOn, junban.Skipped, "with its output found"),
		f.wantRun(refusing, "two", carryOn, junban.Failed, "when a change is to be refused"),
		wantExists(f.ctx, f.Target("a"), true, "after a change was refused"),
		f.wantRun(accepting, "two", carryOn, junban.Skipped, "when accepted"),
		f.wantRun(refusing, "two", carryOn, junban.Skipped, "once accepted"),
	)
}

// finishedTargetHasItsRecord fails a task just after it has made its target, where a kill could come.
func finishedTargetHasItsRecord(f follower) error {
	target := f.Target("a")
	if err := os.WriteFile(f.input, []byte("one"), 0o666); err != nil {
		return err
	}
	_, err := plain.Run(f.ctx, &junban.Func{Name: "make", Target: target, After: []junban.Task{junban.External(junban.File(f.input))},
		Do: func(ctx context.Context) error { return cmp.Or(f.make(ctx, target, "one"), errMidway) }})
	if !errors.Is(err, errMidway) {
		return errors.Join(errors.New("the task did not get to its end"), err)
	}
	return f.wantRun(rebuilding, "two", carryOn, junban.Succeeded, "with its input changed after an attempt that made it and failed")
}

func snapshotsAgree(ctx context.Context, s Store) error {
	var targets []junban.Target
	for i := range 40 {
		name := fmt.Sprint("day/", i)
		if targets = append(targets, s.Target(name)); i%4 > 0 {
			if err := s.make(ctx, s.Target(name), name); err != nil {
				return err
			}
		}
		if r, ok := s.Target(name).(junban.Recorder); ok && i%3 > 0 {
			if err := wantSwap(ctx, r, "", name, true); err != nil {
				return err
			}
		}
	}
	first := targets[0].(junban.Snapshotter)
	targets = append(targets, embedded{targets[1].(junban.BulkChecker)})
	for round := range 2 { // the second may come from a cache, and follows a change
		snapshots, err := first.SnapshotAll(ctx, targets, junban.SnapshotOptions{Records: true})
		if err != nil {
			return err
		} else if len(snapshots) != len(targets) {
			return fmt.Errorf("SnapshotAll gave %d answers for %d targets", len(snapshots), len(targets))
		}
		for i, snapshot := range snapshots {
			if err := wantSnapshot(ctx, targets[i], snapshot); err != nil {
				return err
			}
		}
		if r, ok := targets[1].(junban.Recorder); ok && round == 0 {
			if err := wantSwap(ctx, r, "day/1", "DAY/1", true); err != nil {
				return err
			}
		}
	}
	return nil
}

func wantSnapshot(ctx context.Context, target junban.Target, snapshot *junban.Snapshot) error {
	if snapshot == nil {
		return nil
	} else if err := wantExists(ctx, target, snapshot.Exists, "beside its snapshot"); err != nil {
		return err
	}
	if r, ok := target.(junban.Recorder); ok {
		if record, err := r.Record(ctx); err != nil || !bytes.Equal(record, snapshot.Record) {
			return errors.Join(fmt.Errorf("the record of %s is %q, and %q in its snapshot", r, record, snapshot.Record), err)
		}
	}
	if f, ok := target.(junban.Fingerprinter); ok && snapshot.Exists && snapshot.Fingerprint != "" {
		if sum, err := f.Fingerprint(ctx); err != nil || sum != snapshot.Fingerprint {
			return errors.Join(fmt.Errorf("the fingerprint of %s is %q, and %q in its snapshot", f, sum, snapshot.Fingerprint), err)
		}
	}
	return nil
}

// keepsOnlyWhatItDidNotMake looks at what is said. Where the bytes go is the target's own affair.
func keepsOnlyWhatItDidNotMake(ctx context.Context, s Store) error {
	found := s.Target("found")
	if err := cmp.Or(s.make(ctx, found, "content"), s.wantRun(ctx, plain, "content", carryOn, junban.Succeeded, "at first")); err != nil {
		return err
	} else if words := s.Target("a").(junban.Keeper).WouldKeep(ctx, false); words != "" {
		return fmt.Errorf("WouldKeep of what a task has just made is %q", words)
	}
	foreseen := found.(junban.Keeper).WouldKeep(ctx, false)
	task := &junban.Func{Name: "make", Target: found, Do: func(ctx context.Context) error { return s.make(ctx, found, "new") }}
	report, err := forced.Run(ctx, task)
	if result, _ := report.Result(task); err == nil && strings.Contains(result.Reason, "kept") != (foreseen != "") {
		return fmt.Errorf("WouldKeep of %s was %q, and then the task's Reason %q", found, foreseen, result.Reason)
	}
	return err
}
