package targettest

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/junban/junban"
)

var (
	plain  = junban.Workflow{}
	forced = junban.Workflow{Force: func(junban.Task) bool { return true }}
)

// wantRun runs a task that makes the target "a" from content, and checks how it ends.
func (s Store) wantRun(ctx context.Context, w junban.Workflow, content string, midway func() error, want junban.State, when string, after ...junban.Task) error {
	target, wrote := s.Target("a"), false
	task := &junban.Func{Name: "make", Target: target, After: after, Do: func(ctx context.Context) error {
		return s.makeWith(ctx, target, content, func() error {
			wrote = true
			return midway()
		})
	}}
	report, err := w.Run(ctx, task)
	if result, _ := report.Result(task); result.State != want {
		return errors.Join(fmt.Errorf("%s, the task is %v, want %v", when, result.State, want), err)
	}
	if want == junban.Succeeded && !wrote {
		return fmt.Errorf("%s, the task succeeded without writing", when)
	}
	return nil
}

func giveUp() error { return errMidway }

func runResumes(ctx context.Context, s Store) error {
	return cmp.Or(
		s.wantRun(ctx, plain, payload, giveUp, junban.Failed, "when it fails halfway"),
		s.wantRun(ctx, plain, "content", carryOn, junban.Succeeded, "after a failure"),
		s.wantRun(ctx, plain, "content", carryOn, junban.Skipped, "after a success"),
	)
}

func forceRedoes(ctx context.Context, s Store) error {
	return cmp.Or(
		s.wantRun(ctx, plain, "same", carryOn, junban.Succeeded, "at first"),
		s.wantRun(ctx, forced, "same", carryOn, junban.Succeeded, "when forced"),
		s.wantRun(ctx, plain, "same", carryOn, junban.Skipped, "after a forced success"),
	)
}

func failedForceStaysUnfinished(ctx context.Context, s Store) error {
	return cmp.Or(
		s.wantRun(ctx, plain, "old", carryOn, junban.Succeeded, "at first"),
		s.wantRun(ctx, forced, "new", giveUp, junban.Failed, "when forced to fail"),
		wantExists(ctx, s.Target("a"), false, "after a forced task failed"),
		s.wantRun(ctx, plain, "new", carryOn, junban.Succeeded, "after a forced task failed"),
	)
}

func forceMustRemake(ctx context.Context, s Store) error {
	if err := s.wantRun(ctx, plain, "old", carryOn, junban.Succeeded, "at first"); err != nil {
		return err
	}
	idle := &junban.Func{Name: "idle", Target: s.Target("a"), Do: func(context.Context) error { return nil }}
	if _, err := forced.Run(ctx, idle); !errors.Is(err, junban.ErrMissingOutput) {
		return errors.Join(errors.New("a forced task that wrote nothing must fail with ErrMissingOutput"), err)
	}
	return nil
}

func fingerprintFollowsContent(ctx context.Context, s Store) error {
	return followsContent(ctx, s, "fingerprint", junban.Fingerprinter.Fingerprint)
}

func revisionFollowsContent(ctx context.Context, s Store) error {
	if revision, err := s.Target("a").(junban.Revisioner).Revision(ctx); revision != "" || err != nil {
		return errors.Join(fmt.Errorf("the revision of a missing target was %q; want none, and no error", revision), err)
	}
	return followsContent(ctx, s, "revision", junban.Revisioner.Revision)
}

func followsContent[T junban.Target](ctx context.Context, s Store, what string, take func(T, context.Context) (string, error)) error {
	var sums []string
	for _, content := range []string{"one", "two"} { // of one length, and often written in one second
		if err := s.wantRun(ctx, forced, content, carryOn, junban.Succeeded, "when forced"); err != nil {
			return err
		}
		for range 2 {
			sum, err := take(s.Target("a").(T), ctx)
			if err != nil {
				return err
			}
			sums = append(sums, sum)
		}
	}
	if sums[0] != sums[1] || sums[2] != sums[3] || sums[1] == sums[2] {
		return fmt.Errorf("the %s, taken twice before and twice after a change, was %q", what, sums)
	}
	return nil
}
