package junban_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

func TestNoWorkerIdlesWhileOutputsWaitForABatch(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		dir, began := t.TempDir(), time.Now()
		var chain []junban.Task
		for i := range 5 {
			chain = []junban.Task{writer(filepath.Join(dir, fmt.Sprint(i)), "x", chain...)}
		}
		mustRun(t, w, chain...)
		assert.Zero(t, time.Since(began))
	})
}

func TestBusyWorkersHoldBackOnlyQuickOutputsAndNotForLong(t *testing.T) {
	for took, wait := range map[time.Duration]time.Duration{0: 50 * time.Millisecond, time.Second: 0} {
		synctest.Test(t, func(t *testing.T) {
			file := junban.File(t.TempDir(), "x")
			first := newJob("first", func(context.Context) error {
				time.Sleep(took)
				return os.WriteFile(file.Path, nil, 0o666)
			}).making(file).with(junban.Policy{Priority: 1})
			var waited time.Duration
			watcher := newJob("watcher", func(ctx context.Context) error {
				for began := time.Now(); ; time.Sleep(time.Millisecond) {
					synctest.Wait()
					if exists, err := file.Exists(ctx); exists || err != nil {
						waited = time.Since(began)
						return err
					}
				}
			})
			mustRun(t, junban.Workflow{Concurrency: 1}, first, watcher)
			assert.Equal(t, wait, waited)
		})
	}
}

func TestALedgerThatCannotBeWrittenFailsOnlyItsOwnPartOfABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		good, bad := t.TempDir(), t.TempDir()
		tasks := []junban.Task{
			writer(filepath.Join(good, "a"), "x"), writer(filepath.Join(bad, "b"), "x"),
			writer(filepath.Join(good, "c"), "x"), writer(filepath.Join(bad, "d"), "x"),
			newJob("spoil", func(context.Context) error { return os.Mkdir(filepath.Join(bad, ".junban-made"), 0o777) }).with(junban.Policy{Priority: -1}),
		}
		report, err := junban.Workflow{Concurrency: 1}.Run(t.Context(), tasks...)
		require.ErrorContains(t, err, "saving a record")
		assert.Equal(t, []junban.State{junban.Succeeded, junban.Failed, junban.Succeeded, junban.Failed, junban.Succeeded}, states(t, report, tasks...))
		assert.NoFileExists(t, filepath.Join(bad, "b"))
	})
}

// brittleFile is a file whose claim panics when it is let go, after failing to flush if asked to.
type brittleFile struct {
	junban.LocalFileTarget
	flushErr error
}

type brittleClaim struct {
	junban.Claim
	flushErr error
}

func (f brittleFile) Claim(ctx context.Context) (junban.Claim, error) {
	c, err := f.LocalFileTarget.Claim(ctx)
	return brittleClaim{c, f.flushErr}, err
}

func (c brittleClaim) Flush(context.Context) error         { return c.flushErr }
func (brittleClaim) Abort(context.Context) (string, error) { panic("no way back") }

func (c brittleClaim) Release() {
	c.Claim.Release()
	panic("no way out")
}

func TestAClaimThatPanicsInCleaningUpChangesNoResult(t *testing.T) {
	for flushErr, want := range map[error]junban.State{nil: junban.Succeeded, os.ErrClosed: junban.Failed} {
		brittle, plain := junban.File(t.TempDir(), "a"), junban.File(t.TempDir(), "b")
		task := newJob("task", func(context.Context) error {
			return errors.Join(os.WriteFile(brittle.Path, nil, 0o666), os.WriteFile(plain.Path, nil, 0o666))
		}).making(junban.Targets{brittleFile{brittle, flushErr}, plain})
		report, err := junban.Run(t.Context(), task)
		require.ErrorIs(t, err, flushErr)
		result, _ := report.Result(task)
		assert.Equal(t, want, result.State)
		assert.Contains(t, result.Reason, "no way out")
		claim, err := plain.Claim(t.Context())
		require.NoError(t, err, "the other claim is still held")
		claim.Release()
	}
}
