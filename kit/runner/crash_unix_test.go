//go:build unix

package runner_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/runner"
)

const slowFlow = `{name: f, schedule: "1 0 * * *", jobs: [{name: a, task: work, with: {Takes: 20s}}]}`

// snapshot returns what a kill at this moment would leave: the same files, with no lock held.
func (s *site) snapshot() (dir string) {
	synctest.Wait()
	dir = s.t.TempDir()
	require.NoError(s.t, os.CopyFS(dir, os.DirFS(s.dir)))
	return dir
}

// crashDuringRun has a server start slowFlow's time, and die a second later.
func (s *site) crashDuringRun() {
	v := s.server()
	require.NoError(s.t, v.Pass(time.Now()))
	time.Sleep(second)
	left := s.snapshot()
	require.NoError(s.t, v.Close())
	s.dir = left
	s.write(slowFlow)
}

func (s *site) awaitSlowFlow() {
	s.write(slowFlow)
	s.server().passAt(0)
	sleepUntil(minute)
}

func (s *site) firstMinute() []string {
	g, err := s.loader.Load(filepath.Join(s.dir, "f.yaml"))
	require.NoError(s.t, err)
	return states(s.t, g, "2000-01-01T00:01")
}

// atRunStart is a log that calls a function once a run has been opened, before it shows as running.
type atRunStart func()

func (atRunStart) Enabled(context.Context, slog.Level) bool { return true }
func (h atRunStart) WithAttrs([]slog.Attr) slog.Handler     { return h }
func (h atRunStart) WithGroup(string) slog.Handler          { return h }

func (h atRunStart) Handle(_ context.Context, r slog.Record) error {
	if r.Message == "run started" {
		h()
	}
	return nil
}

func TestARunIsResumedAfterTwoCrashesButNotAfterThree(t *testing.T) {
	for crashes, want := range map[int]string{2: "succeeded", 3: "interrupted"} {
		onSite(t, func(t *testing.T, s *site) {
			s.awaitSlowFlow()
			for range crashes {
				s.crashDuringRun()
			}
			s.serve(10 * minute)
			assert.Equal(t, []string{"01 00:01 " + want + " 1"}, s.firstMinute())
		})
	}
}

func TestACrashCountsOnceHoweverManyServersSeeIt(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.awaitSlowFlow()
		s.crashDuringRun()
		s.crashDuringRun()

		rival := s.server()
		s.log = atRunStart(func() { time.Sleep(second) })
		resumer := s.server()
		require.NoError(t, resumer.Pass(time.Now()))
		require.NoError(t, rival.Pass(time.Now()))
		time.Sleep(2 * second)
		require.NoError(t, resumer.Close())

		rival.passAt(10 * minute)
		assert.Equal(t, []string{"01 00:01 succeeded 1"}, s.firstMinute())
	})
}

// opening calls a function before it opens a run.
type opening struct {
	runner.Scheduled
	before func()
}

func (o opening) Open(ctx context.Context, r *runner.Runner, request runner.Request) (*runner.Run, error) {
	o.before()
	return o.Scheduled.Open(ctx, r, request)
}

func TestARunIsResumedThoughItsServerDiedInThePassThatStartedIt(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		var left string
		s.write(slowFlow)
		s.schedule(s.scheduled[0], opening{s.tasks(runner.Tasks{Name: "next", Cron: "1 0 * * *"}, second), func() { left = s.snapshot() }})
		v := s.server()
		v.passAt(0)
		v.passAt(minute)

		s.dir = left
		s.write(slowFlow)
		s.server().passAt(hour)
		assert.Equal(t, []string{"01 00:01 succeeded 1"}, s.firstMinute())
	})
}
