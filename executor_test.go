package junban_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

// remote passes on only what could cross a network.
var remote = junban.ExecutorFunc(func(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
	workerCtx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	worker := junban.LocalExecutor{Need: func(needCtx context.Context, tasks ...junban.Task) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(needCtx, cancel)()
		return junban.Need(ctx, tasks...)
	}}
	return worker.Execute(workerCtx, junban.Attempt{Task: a.Task, Number: a.Number, Redo: a.Redo, Timeout: a.Timeout, NoSync: a.NoSync})
})

var wrapper = junban.ExecutorFunc(func(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
	return junban.LocalExecutor{}.Execute(context.WithValue(ctx, errBoom, "wrapped"), a)
})

func TestWrappedAndRemoteAttemptsKeepEveryGuarantee(t *testing.T) {
	for name, executor := range map[string]junban.Executor{"wrapper": wrapper, "remote": remote} {
		t.Run(name, func(t *testing.T) {
			inBubbles(t, func(t *testing.T, w junban.Workflow) {
				w.Executor, w.Fingerprints = executor, t.TempDir()
				dir := t.TempDir()
				input, needed := writer(filepath.Join(dir, "input"), "x"), writer(filepath.Join(dir, "needed"), "x")
				task := rows(filepath.Join(dir, "rows"), func(ctx context.Context) error {
					assert.Equal(t, []junban.Target{input.Output()}, junban.Inputs(ctx))
					if attempt, _ := junban.CurrentAttempt(ctx); attempt.Number == 1 {
						return sleep(time.Hour)(ctx)
					}
					return junban.Need(ctx, needed)
				}).with(junban.Policy{Retries: 1, Timeout: time.Minute})
				task.After = []junban.Task{input}

				require.Equal(t, 3, mustRun(t, w, task).Count(succeeded))
				require.Equal(t, 2, mustRun(t, w, task).Count(skipped))
				w.Force = only(task)
				mustRun(t, w, task)
				require.Equal(t, []int{1, 1, 4}, []int{input.runs(), needed.runs(), task.runs()})
				require.Equal(t, map[string]string{"input": "x", "needed": "x", "rows": halfOfRows + halfOfRows}, testkit.Tree(t, dir))
			})
		})
	}
}

func TestAnExecutorIsNotTakenAtItsWord(t *testing.T) {
	file := junban.File(t.TempDir(), "x")
	for want, executor := range map[error]junban.ExecutorFunc{
		junban.ErrMissingOutput: func(context.Context, junban.Attempt) (junban.Outcome, error) { return junban.Outcome{}, nil },
		errBoom: func(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
			_, err := wrapper(ctx, a)
			assert.NoError(t, err)
			panic(errBoom)
		},
	} {
		require.ErrorIs(t, runInChild(junban.Workflow{Executor: executor}, writer(file.Path, "x")), want)
		require.False(t, exists(t, file))
	}
}

type picky struct{ junban.Executor }

func (picky) CheckTask(t junban.Task) error {
	if _, ok := t.(*job); !ok {
		return errBoom
	}
	return nil
}

func TestAnExecutorCanRefuseATaskBeforeAnythingRuns(t *testing.T) {
	w, first := junban.Workflow{Executor: picky{remote}}, newJob("first", nil)
	err := runInChild(w, first, idle{})
	require.ErrorIs(t, err, junban.ErrInvalidTask)
	require.ErrorContains(t, err, "junban_test.idle(): boom")
	require.Zero(t, first.runs())
	mustRun(t, w, &junban.Func{Name: "group", After: []junban.Task{first, junban.External(junban.Dir("."))}})
}
