package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/history"
)

// runFromGo records a run as another program would, and returns once it has begun.
func (f *fixture) runFromGo(roots ...junban.Task) {
	store, err := history.Open(f.dir)
	require.NoError(f.t, err)
	recorder, err := store.Record(f.t.Context(), "etl")
	require.NoError(f.t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = recorder.Run(f.t.Context(), junban.Workflow{}, func(ctx context.Context, w junban.Workflow) (*junban.Report, error) {
			return w.Run(ctx, roots...)
		})
	}()
	f.t.Cleanup(func() { <-done; require.NoError(f.t, store.Close()) })
}

func (f *fixture) workFromGo(do func(context.Context) error) {
	f.runFromGo(&junban.Func{Name: "work", Do: do})
}

func TestOnlyWhatChangedIsSentAndPromptly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t)
		f.write("n.yaml", threeJobs)
		f.start("n.yaml")
		time.Sleep(time.Second)
		w := newWatcher(t).connect(f, "run=1&log=all")
		w.until(func() bool { return w.run.ID == 1 })
		assert.Equal(t, 5, w.sentTasks, "three jobs, and the tasks of two")
		assert.ElementsMatch(t, []string{"hello", "waiting"}, w.lines)

		failed := time.Now()
		f.verdicts <- errors.New("no luck")
		w.until(w.ended)
		assert.LessOrEqual(t, time.Since(failed), 50*time.Millisecond, "of waiting, by the fake clock")
		assert.Equal(t, 8, w.sentTasks)
		assert.Equal(t, junban.Blocked, w.tasks["three"].State)
	})
}

func TestReconnectingToAnyServerLosesAndRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t)
		var want []string
		for n := range 200 {
			want = append(want, fmt.Sprintf("%d\r data: x", n))
		}
		f.workFromGo(func(ctx context.Context) error {
			for _, line := range want {
				junban.Log(ctx).Info(line)
				time.Sleep(7 * time.Millisecond)
			}
			return nil
		})
		w := newWatcher(t)
		for round := 0; !w.ended(); round++ {
			server := f.another()
			w.connect(server, "run=1&log=0")
			for n := 0; n < 3+round%4 && !w.ended(); n++ {
				require.NoError(t, w.next())
			}
			w.hangUp()
			require.NoError(t, server.Close())
			time.Sleep(30 * time.Millisecond)
		}
		assert.Equal(t, want, w.lines)
		assert.Equal(t, junban.Succeeded, w.tasks["work"].State)
	})
}

func TestAFloodOfLinesIsMarkedAsAGap(t *testing.T) {
	f := setUp(t)
	f.workFromGo(func(ctx context.Context) error {
		for n := range linesPerPage + 1 {
			junban.Log(ctx).Info(fmt.Sprint(n))
		}
		return nil
	})
	f.awaitEnd(1)
	w := newWatcher(t).connect(f, "run=1&log=all")
	w.until(w.ended)
	assert.Equal(t, []any{true, linesPerPage, "1"}, []any{w.gap, len(w.lines), w.lines[0]})
}

func TestTheStreamTellsOfNewRunsAndChangedFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t)
		w := newWatcher(t).connect(f, "")
		w.until(func() bool { return w.flowEvents == 1 })
		f.workFromGo(func(context.Context) error { time.Sleep(time.Second); return nil })
		w.until(func() bool { return w.listed[1].Counts[junban.Running] == 1 })
		w.until(func() bool { return w.listed[1].Status == history.Succeeded })
		f.write("n.yaml", threeJobs)
		w.until(func() bool { return w.flowEvents == 2 })
		f.call("GET /api/events?run=2", nil).refused(http.StatusNotFound, "not_found")
	})
}

func TestAStreamEndsWithItsRightOrItsServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var signedOut atomic.Bool
		f := setUp(t, func(c *Config) {
			c.Authorize = func(*http.Request, Action) error {
				if signedOut.Load() {
					return ErrUnauthenticated
				}
				return nil
			}
		})
		for _, end := range []func(){func() { signedOut.Store(true) }, func() { require.NoError(t, f.Close()) }} {
			signedOut.Store(false)
			w := newWatcher(t).connect(f, "")
			require.NoError(t, errors.Join(w.next(), w.next()))
			end()
			assert.ErrorIs(t, w.next(), io.EOF)
		}
	})
}
