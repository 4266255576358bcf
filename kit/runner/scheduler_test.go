package runner_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/registry"
	"github.com/junban/junban/kit/runner"
)

// A site is a directory whose servers come and go. Its clock is synctest's, which starts at 2000-01-01T00:00Z.
type site struct {
	t        *testing.T
	dir      string
	maxRuns  int
	workflow junban.Workflow
	loader   flow.Loader
	log      slog.Handler

	mu        sync.Mutex
	scheduled []runner.Scheduled
	ran, told []string
	busy      int
	busiest   int
}

// work is a job of a flow.
type work struct {
	junban.Base
	Takes time.Duration
	site  *site `junban:"-"`
}

func (w work) Run(ctx context.Context) error {
	job, _ := flow.Current(ctx)
	return w.site.work(ctx, job.Scheduled, w.Takes)
}

func (s *site) work(ctx context.Context, at time.Time, takes time.Duration) error {
	s.locked(func() { s.busy++; s.busiest = max(s.busiest, s.busy) })
	defer s.locked(func() { s.busy-- })
	select {
	case <-time.After(takes):
		s.locked(func() { s.ran = append(s.ran, clock(at)) })
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func clock(t time.Time) string { return t.UTC().Format("15:04") }

func (s *site) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func onSite(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{t: t, dir: t.TempDir(), log: slog.DiscardHandler}
		tasks, err := registry.New(work{site: s})
		require.NoError(t, err)
		s.loader = flow.Loader{Tasks: tasks, AllowShell: true}
		test(t, s)
	})
}

// tasks gives a schedule runs that take so long, and an OnFailure.
func (s *site) tasks(t runner.Tasks, takes time.Duration) runner.Tasks {
	t.Roots = func(at time.Time) ([]junban.Task, error) {
		return []junban.Task{&junban.Func{Name: "work", Do: func(ctx context.Context) error { return s.work(ctx, at, takes) }}}, nil
	}
	t.OnFailure = func(_ context.Context, e flow.Event) error {
		s.locked(func() { s.told = append(s.told, fmt.Sprintf("%s %s: %s", e.Kind, clock(e.Time), e.Reason)) })
		return nil
	}
	return t
}

func (s *site) schedule(all ...runner.Scheduled) { s.locked(func() { s.scheduled = all }) }

func (s *site) write(text string) {
	path := filepath.Join(s.dir, "f.yaml")
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o666))
	s.schedule(runner.FlowFile{Loader: s.loader, Path: path})
}

// flow writes a flow of one job with these keys.
func (s *site) flow(keys string) *flow.Graph {
	s.write(`{name: f, jobs: [{name: a, task: work, with: {Takes: 1s}}], ` + keys + `}`)
	g, err := s.loader.Load(filepath.Join(s.dir, "f.yaml"))
	require.NoError(s.t, err)
	return g
}

type server struct {
	*runner.Runner
	*runner.Scheduler
	t *testing.T
}

func (s *site) server() server {
	w := s.workflow
	w.NoSync = true
	r := runner.New(runner.Config{Dir: s.dir, MaxRuns: s.maxRuns, Logger: slog.New(s.log), Workflow: w})
	s.t.Cleanup(func() { require.NoError(s.t, r.Close()) })
	return server{r, r.Scheduler(func() (all []runner.Scheduled, _ error) {
		s.locked(func() { all = s.scheduled })
		return all, nil
	}), s.t}
}

// serve has a server up until the clock reads so long after midnight.
func (s *site) serve(until time.Duration) {
	v := s.server()
	require.NoError(s.t, v.Scheduler.Start())
	sleepUntil(until)
	require.NoError(s.t, v.Health())
	require.NoError(s.t, v.Close())
}

// passAt makes one pass, and waits for what that starts.
func (v server) passAt(sinceMidnight time.Duration) {
	sleepUntil(sinceMidnight)
	require.NoError(v.t, v.Pass(time.Now()))
	v.Wait()
}

var midnight = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func sleepUntil(sinceMidnight time.Duration) {
	time.Sleep(time.Until(midnight.Add(sinceMidnight)))
	synctest.Wait()
}

func states(t *testing.T, g *flow.Graph, text string) (rows []string) {
	span, err := runner.ParseRange(g.Flow, text)
	require.NoError(t, err)
	times, err := runner.Times(g, span)
	require.NoError(t, err)
	for _, row := range times {
		rows = append(rows, strings.TrimSpace(fmt.Sprint(row.At.UTC().Format("02 15:04 "), row.State, " ", row.Run)))
	}
	return rows
}

const (
	second, minute, hour, day = time.Second, time.Minute, time.Hour, 24 * time.Hour
	down                      = ": no server was running at that time"
)

func TestAnOutageIsCaughtUpOldestFirstAndTheRestIsMissed(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.schedule(s.tasks(runner.Tasks{Name: "t", Cron: "@hourly", Catchup: 3 * hour, LateAfter: 2 * hour}, second))
		s.serve(second)
		sleepUntil(5*hour + 30*minute)
		s.serve(5*hour + 31*minute)
		s.serve(5*hour + 32*minute)
		assert.Equal(t, []string{"03:00", "04:00", "05:00"}, s.ran)
		assert.Equal(t, []string{"missed 01:00" + down, "missed 02:00" + down, "late 03:00: it is still running, 2h30m0s after its time"}, s.told)
	})
}

func TestATimeWaitsForTheRunBeforeItWithinCatchup(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.schedule(s.tasks(runner.Tasks{Name: "t", Cron: "* * * * *", Catchup: 50 * second}, 100*second))
		s.serve(6*minute + 5*second)
		assert.Equal(t, []string{"00:01", "00:02", "00:04"}, s.ran)
		assert.Equal(t, []string{"missed 00:03: the flow was still running", "missed 00:05: the flow was still running", "interrupted 00:06: the process that ran it was stopped"}, s.told)
	})
}

func TestAHungHookMakesNoTimeMiss(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		tasks := s.tasks(runner.Tasks{Name: "t", Cron: "* * * * *"}, second)
		roots, tell := tasks.Roots, tasks.OnFailure
		tasks.Roots = func(at time.Time) ([]junban.Task, error) {
			if at.Minute() == 1 {
				return []junban.Task{&junban.Func{Name: "bad", Do: func(context.Context) error { return errors.New("no route") }}}, nil
			}
			return roots(at)
		}
		tasks.OnFailure = func(ctx context.Context, e flow.Event) error {
			<-ctx.Done()
			return tell(ctx, e)
		}
		s.schedule(tasks)
		s.serve(6*minute + 30*second)
		assert.Equal(t, []string{"00:02", "00:03", "00:04", "00:05", "00:06"}, s.ran)
		assert.Equal(t, []string{"failed 00:01: bad: no route"}, s.told)
	})
}

func TestARunThatAStopCutOffIsResumedButNotOneThatWasCanceled(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.write(`{name: f, schedule: "1,3 * * * *", jobs: [{name: a, task: work, with: {Takes: 1s}}, {name: b, task: work, with: {Takes: 20s}}], edges: [[a, b]]}`)
		g, err := s.loader.Load(filepath.Join(s.dir, "f.yaml"))
		require.NoError(t, err)
		s.serve(minute + 10*second)
		assert.Equal(t, []string{"01 00:01 interrupted 1"}, states(t, g, "2000-01-01T00:01"))

		go func() {
			time.Sleep(2 * minute)
			run, err := s.server().CancelFlow(t.Context(), "f.yaml")
			assert.Equal(t, []any{"2", nil}, []any{run, err})
		}()
		s.serve(3*minute + 30*second)
		s.serve(4 * minute)
		assert.Equal(t, []string{"00:01", "00:01", "00:03"}, s.ran, "a is not done again")
		assert.Equal(t, []string{"01 00:01 succeeded 1", "01 00:03 canceled 2"}, states(t, g, "2000-01-01T00:00..2000-01-01T00:04"))
	})
}

func TestPausedTimesPassAndAreNotCaughtUp(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		v := s.server()
		s.flow(`schedule: "@hourly", catchup: 1d, paused: true`)
		v.passAt(0)
		v.passAt(hour)
		g := s.flow(`schedule: "@hourly", catchup: 1d`) // while no server is up
		v.passAt(3 * hour)
		require.NoError(t, v.Pause("f.yaml", true))
		v.passAt(4 * hour)
		require.NoError(t, v.Pause("f.yaml", false))
		v.passAt(4*hour + 1*second)
		v.passAt(5 * hour)
		assert.Equal(t, []string{"01 01:00 paused", "01 02:00 paused", "01 03:00 succeeded 1", "01 04:00 paused", "01 05:00 succeeded 2"},
			states(t, g, "2000-01-01T01:00..2000-01-01T05:00"))
	})
}

func TestEditingAScheduleOrItsZoneKeepsTheTimesAlreadyMissed(t *testing.T) {
	for edit, next := range map[string]string{`schedule: "0 20 * * *"`: "20:00", `schedule: "0 3 * * *", timezone: America/New_York`: "08:00"} {
		onSite(t, func(t *testing.T, s *site) {
			v := s.server()
			s.flow(`schedule: "0 3 * * *"`)
			v.passAt(0)
			v.passAt(3 * hour)
			g := s.flow(edit) // during an outage
			v.passAt(2*day + 22*hour)
			assert.Equal(t, []string{"01 03:00 succeeded 1", "02 03:00 missed", "03 03:00 missed", "04 " + next + " none"},
				slices.DeleteFunc(states(t, g, "2000-01-01T00:00Z..2000-01-04T23:00Z"), func(row string) bool { return row == "03 08:00 none" }))
			if g.Flow.Timezone == "" {
				at, err := runner.ParseTime(g, "2000-01-02")
				require.NoError(t, err)
				assert.Equal(t, "03:00", clock(at))
			}
		})
	}
}

func TestRunsPastTheLimitQueueAndNoneIsMissed(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.maxRuns = 3
		var all []runner.Scheduled
		for i := range 12 {
			all = append(all, s.tasks(runner.Tasks{Name: fmt.Sprint(i), Cron: "1,2 0 * * *"}, 25*second))
		}
		s.schedule(all...)
		s.serve(4*minute + 30*second)
		assert.Equal(t, append(slices.Repeat([]string{"00:01"}, 12), slices.Repeat([]string{"00:02"}, 12)...), s.ran)
		assert.Equal(t, []any{3, []string(nil)}, []any{s.busiest, s.told})
	})
}

func TestRunsStartedByHandKeepToTheLimitToo(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.maxRuns = 1
		v := s.server()
		for _, file := range []string{"a.yaml", "b.yaml", "c.yaml"} {
			g, err := s.loader.LoadBytes(filepath.Join(s.dir, file), []byte(`{name: f, jobs: [{name: a, task: work, with: {Takes: 5s}}]}`))
			require.NoError(t, err)
			_, err = v.Runner.Start(g, runner.Request{})
			require.NoError(t, err)
		}
		require.NoError(t, v.Cancel(t.Context(), 3))
		v.Wait()
		assert.Equal(t, []any{1, 2}, []any{s.busiest, len(s.ran)})
	})
}

func TestAMissedTimeIsMadeUpOnceWhoeverAsks(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		v, g := s.server(), s.flow(`schedule: "@hourly"`)
		v.passAt(0)
		v.passAt(hour + 30*minute)
		request := runner.Request{RunOptions: flow.RunOptions{Scheduled: midnight.Add(hour)}, Waiting: func(error) {}}
		var askers sync.WaitGroup
		for _, request.Trigger = range []history.Trigger{history.Console, history.Command, history.Console, history.Command} {
			r, request := s.server().Runner, request
			askers.Go(func() {
				if _, err := r.Start(g, request); err != nil {
					assert.ErrorIs(t, err, runner.ErrDone)
				}
				r.Wait()
			})
			askers.Go(func() {
				_, err := r.StartBackfill(g, runner.Range{First: request.Scheduled, Last: time.Now()}, runner.Request{})
				assert.NoError(t, err)
			})
		}
		askers.Wait()
		sleepUntil(hour + 31*minute)
		assert.Equal(t, []string{"01:00"}, s.ran)

		request.Again = true
		_, err := v.Runner.Start(g, request)
		assert.NoError(t, err)
	})
}

func TestATimeThatWasRunAheadRunsAgainWhenItComes(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		v, g := s.server(), s.flow(`schedule: "@hourly"`)
		v.passAt(0)
		_, err := v.StartBackfill(g, runner.Range{First: midnight.Add(hour), Last: midnight.Add(hour)}, runner.Request{})
		require.NoError(t, err)
		v.passAt(hour)
		assert.Equal(t, []string{"01 01:00 succeeded 2"}, states(t, g, "2000-01-01T01:00"))
	})
}

func TestABackfillGivesWayToATimeThatWaits(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.write(`{name: f, schedule: "1 * * * *", catchup: 1m, jobs: [{name: a, task: work, with: {Takes: 40s}}]}`)
		g, err := s.loader.Load(filepath.Join(s.dir, "f.yaml"))
		require.NoError(t, err)
		_, err = s.server().StartBackfill(g, runner.Range{First: midnight.Add(-3 * hour), Last: midnight}, runner.Request{})
		require.NoError(t, err)
		s.serve(3 * minute)
		assert.Equal(t, []string{"21:01", "22:01", "00:01", "23:01"}, s.ran)
	})
}

func TestKeepPrunesRunsButNotThatTheirTimesSucceeded(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		v, g := s.server(), s.flow(`schedule: "@daily", keep: 36h`)
		for i := range time.Duration(5) {
			v.passAt(i * day)
		}
		runs, err := g.Runs()
		require.NoError(t, err)
		recorded, err := v.Runs(t.Context(), history.Filter{})
		require.NoError(t, err)
		assert.Equal(t, []int{2, 2}, []int{len(runs), len(recorded)})
		assert.Equal(t, []string{"02 00:00 succeeded 1", "03 00:00 succeeded 2"}, states(t, g, "2000-01-02..2000-01-03"))
		_, err = v.OpenTime(t.Context(), g, runner.Request{RunOptions: flow.RunOptions{Scheduled: midnight.Add(day)}})
		assert.ErrorIs(t, err, runner.ErrDone)
	})
}

func TestTheFirstReleasesCursorsStillCount(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		require.NoError(t, os.CopyFS(filepath.Join(s.dir, ".junban/console"), os.DirFS("../cli/testdata/released/state/console")))
		s.flow(`schedule: "0 3 * * *", timezone: Asia/Tokyo`)
		v := s.server()
		require.NoError(t, v.Pass(time.Date(2027, time.January, 5, 0, 0, 0, 0, time.UTC)))
		missed, err := v.Runs(t.Context(), history.Filter{Status: history.Missed})
		require.NoError(t, err)
		assert.Len(t, missed, 3)
	})
}

func TestEachTimeRunsOnceOrIsToldOfOnceHoweverServersComeAndGo(t *testing.T) {
	const minutes = 12
	for seed := range uint64(6) {
		onSite(t, func(t *testing.T, s *site) {
			random := rand.New(rand.NewPCG(seed, 0))
			some := func(most time.Duration) time.Duration { return time.Duration(random.Int64N(int64(most))) }
			catchup := []time.Duration{0, 2 * minute}[seed%2]
			s.schedule(s.tasks(runner.Tasks{Name: "t", Cron: fmt.Sprintf("1-%d 0 * * *", minutes), Catchup: catchup}, some(90*second)))
			s.serve(second)
			var servers sync.WaitGroup
			for range 1 + seed%3/2 {
				spells := make([]time.Duration, 6)
				for i := range spells {
					spells[i] = some(3 * minute)
				}
				servers.Go(func() {
					for spell := range slices.Chunk(spells, 2) {
						time.Sleep(spell[0])
						v := s.server()
						assert.NoError(t, v.Scheduler.Start())
						time.Sleep(spell[1])
						assert.NoError(t, v.Close())
					}
				})
			}
			servers.Wait()
			v := s.server()
			for i := range time.Duration(minutes) {
				v.passAt(max(time.Since(midnight), (minutes+i)*minute))
			}
			var want []string
			for i := range time.Duration(minutes) {
				want = append(want, clock(midnight.Add((i+1)*minute)))
			}
			got := slices.Clone(s.ran)
			for _, event := range s.told {
				if at, missed := strings.CutPrefix(event, "missed "); missed {
					got = append(got, at[:len("00:00")])
				}
			}
			assert.ElementsMatch(t, want, got, "seed %d: %q", seed, s.told)
			assert.True(t, slices.IsSorted(s.ran), "oldest first: %v", s.ran)
			assert.Equal(t, 1, s.busiest)
		})
	}
}

func TestAFlowsResourcesHoldAcrossAServersRuns(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		var all []runner.Scheduled
		for i := range 4 {
			path := filepath.Join(s.dir, fmt.Sprint(i, ".yaml"))
			require.NoError(t, os.WriteFile(path, []byte(`{name: f, schedule: "1 * * * *", resources: {db: 2}, jobs: [
				{name: a, task: work, with: {Takes: 3s}, resources: {db: 1}}, {name: b, task: work, with: {Takes: 4s}, resources: {db: 1}}]}`), 0o666))
			all = append(all, runner.FlowFile{Loader: s.loader, Path: path})
		}
		s.schedule(all...)
		s.serve(minute + 30*second)
		assert.Equal(t, []int{8, 2}, []int{len(s.ran), s.busiest})
	})
}

func TestOfTheCapacitiesThatRunsGiveAResourceTheLeastCounts(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		v := s.server()
		start := func(capacity int) {
			g, err := s.loader.LoadBytes(filepath.Join(s.dir, fmt.Sprint(capacity, ".yaml")), fmt.Appendf(nil, `{name: f, resources: {db: %d},
				jobs: [{name: a, for_each: {I: [1, 2, 3]}, task: work, with: {Takes: 3s}, resources: {db: 1}}]}`, capacity))
			require.NoError(t, err)
			_, err = v.Runner.Start(g, runner.Request{})
			require.NoError(t, err)
			synctest.Wait()
		}
		start(1)
		start(3)
		sleepUntil(8 * second)
		s.locked(func() { assert.Equal(t, 1, s.busiest) })
		v.Wait()
		start(3)
		v.Wait()
		assert.Equal(t, []int{9, 3}, []int{len(s.ran), s.busiest}, "a run that has ended limits no other")
	})
}

// loading is a Go task that holds the resource db.
type loading struct {
	junban.Base
	Part int
	site *site `junban:"-"`
}

func (loading) Policy() junban.Policy { return junban.Policy{Resources: map[string]int{"db": 1}} }

func (l loading) Run(ctx context.Context) error { return l.site.work(ctx, midnight, 3*second) }

func TestAProgramsResourcesHoldForScheduledTasksAndFlowsAlike(t *testing.T) {
	for name, c := range map[string]struct {
		workflow func() junban.Workflow
		busiest  int
	}{
		"in a pool, for all runs": {func() junban.Workflow { return junban.Workflow{Pool: junban.NewPool(8, map[string]int{"db": 1})} }, 1},
		// One for each run of Go tasks, and one that the flows share.
		"in the workflow": {func() junban.Workflow { return junban.Workflow{Concurrency: 8, Resources: map[string]int{"db": 1}} }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(t *testing.T, s *site) {
				s.workflow = c.workflow()
				var all []runner.Scheduled
				for _, name := range []string{"a", "b"} {
					path := filepath.Join(s.dir, name+".yaml")
					require.NoError(t, os.WriteFile(path, []byte(`{name: f, schedule: "1 * * * *", resources: {db: 5},
						jobs: [{name: a, for_each: {I: [1, 2]}, task: work, with: {Takes: 3s}, resources: {db: 1}}]}`), 0o666))
					all = append(all, runner.FlowFile{Loader: s.loader, Path: path}, runner.Tasks{Name: name, Cron: "1 * * * *",
						Roots: func(time.Time) ([]junban.Task, error) {
							return []junban.Task{loading{Part: 1, site: s}, loading{Part: 2, site: s}}, nil
						}})
				}
				s.schedule(all...)
				s.serve(minute + 30*second)
				assert.Equal(t, []int{8, c.busiest}, []int{len(s.ran), s.busiest})
			})
		})
	}
}

func TestEventsThatAServerDidNotGetToTellAreToldByTheNext(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		tasks := s.tasks(runner.Tasks{Name: "t", Cron: "@hourly"}, second)
		hanging := tasks
		hanging.OnFailure = func(ctx context.Context, e flow.Event) error {
			err := tasks.OnFailure(ctx, e)
			<-ctx.Done()
			return err
		}
		s.schedule(hanging)
		s.serve(second)
		sleepUntil(3*hour + 30*minute)
		s.serve(3*hour + 30*minute + second)
		require.Equal(t, []string{"missed 01:00" + down}, s.told)

		s.schedule(tasks)
		s.serve(3*hour + 31*minute)
		s.serve(3*hour + 32*minute)
		assert.Equal(t, []string{"missed 01:00" + down, "missed 02:00" + down, "missed 03:00" + down}, s.told)
	})
}

func TestThousandsOfLateTimesAreToldOfInOnePassButNotOneThatHasEnded(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.schedule(s.tasks(runner.Tasks{Name: "t", Cron: "* * * * *", Catchup: 8 * day, LateAfter: hour}, second))
		v := s.server()
		v.passAt(0)
		sleepUntil(7 * day)
		run, err := s.scheduled[0].Open(t.Context(), v.Runner, runner.Request{RunOptions: flow.RunOptions{Scheduled: midnight.Add(3 * day)}})
		require.NoError(t, err)
		_, err = run.Record(t.Context())
		require.NoError(t, err)
		_, err = run.Execute(t.Context())
		require.NoError(t, err)
		v.passAt(7*day + minute/2)
		require.Len(t, s.told, 10)
		assert.Contains(t, s.told[0], "so were 10009 earlier times from 2000-01-01T00:01:00Z")
	})
}
