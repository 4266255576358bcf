package runner_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/registry"
	"github.com/junban/junban/kit/runner"
)

type takeAMinute struct{ junban.Base }

func (takeAMinute) Run(ctx context.Context) error {
	select {
	case <-time.After(time.Minute):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func setUp(t *testing.T) (*runner.Runner, *flow.Graph) {
	file := filepath.Join(t.TempDir(), "f.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`{name: f, jobs: [{name: a, task: takeAMinute}]}`), 0o666))
	tasks, err := registry.New(takeAMinute{})
	require.NoError(t, err)
	g, err := flow.Loader{Tasks: tasks}.Load(file)
	require.NoError(t, err)
	r := runner.New(runner.Config{Dir: filepath.Dir(file), Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r, g
}

func TestARunWaitsItsTurnAndKnowsWhetherItWasGivenItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, g := setUp(t)
		id, err := r.Start(g, runner.Request{RunOptions: flow.RunOptions{Scheduled: time.Now()}})
		require.NoError(t, err)
		_, err = r.Start(g, runner.Request{})
		require.ErrorIs(t, err, flow.ErrRunning)
		second, err := r.Open(t.Context(), g, runner.Request{Waiting: func(error) { require.NoError(t, r.Cancel(t.Context(), id)) }})
		require.NoError(t, err)
		_, err = second.Execute(t.Context())
		require.NoError(t, err)

		recorded, err := r.Resumable(t.Context(), id, false)
		require.NoError(t, err)
		_, err = r.Start(g, runner.Request{RunOptions: flow.RunOptions{Resume: recorded.FlowRun}})
		require.NoError(t, err)
		r.Wait()
		runs, err := g.Runs()
		require.NoError(t, err)
		assert.Equal(t, []any{"2", false, "1", true, true}, []any{runs[0].ID, runs[0].TimeGiven, runs[1].ID, runs[1].TimeGiven, runs[1].Finished})
		_, err = r.Resumable(t.Context(), id, false)
		assert.ErrorIs(t, err, runner.ErrNotResumable)
	})
}

func TestOneWhoWaitsForATimeResumesTheRunThatWasStoredMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, g := setUp(t)
		options := flow.RunOptions{Scheduled: time.Now()}
		first, err := g.Open(options)
		require.NoError(t, err)
		// A run names itself as its time's before it is stored, and that is how a kill leaves the time too.
		state := flowstate.Located(filepath.Dir(g.File), g.StateDir()).Flow("f.yaml")
		markRunning := func() {
			require.NoError(t, state.UpdateTimes([]time.Time{options.Scheduled}, func(known *flowstate.Time) {
				known.State, known.Run, known.Ended = flowstate.Running, first.ID, time.Time{}
			}))
		}
		markRunning()
		second, err := r.OpenTime(t.Context(), g, runner.Request{RunOptions: options, Waiting: func(error) {
			_, err := first.Execute(t.Context(), junban.Workflow{Defaults: junban.Policy{Timeout: time.Second}})
			require.Error(t, err)
			markRunning()
		}})
		require.NoError(t, err)
		assert.Equal(t, first.ID, second.Flow.ID)
		require.NoError(t, second.Close())
	})
}

func TestARunnerOutlivesItsHistory(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let the state of a running flow be deleted")
	}
	synctest.Test(t, func(t *testing.T) {
		r, g := setUp(t)
		_, err := r.Start(g, runner.Request{})
		require.NoError(t, err)
		time.Sleep(time.Second)
		require.NoError(t, os.RemoveAll(g.StateDir()))
		_, err = r.Start(g, runner.Request{})
		require.ErrorIs(t, err, flow.ErrRunning)
		r.Wait()

		_, err = r.Start(g, runner.Request{})
		require.NoError(t, err)
		r.Wait()
		runs, err := r.Runs(t.Context(), history.Filter{})
		require.NoError(t, err)
		require.Len(t, runs, 1)
		assert.Equal(t, []any{"2", history.Succeeded}, []any{runs[0].Number(), runs[0].Status})
	})
}
