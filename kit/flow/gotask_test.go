package flow_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/registry"
)

// Work requires so many parts. Each takes a minute, and fails its first attempts.
type Work struct {
	Name     string
	Parts    int
	Failures int
	Database bool
	Out      bool
	Meter    *meter `junban:"-"`
}

type meter struct {
	sync.Mutex
	dir           string
	running, peak int
	runs          map[string]int
}

func (w Work) Requires() (parts []junban.Task) {
	for i := range w.Parts {
		part := w
		part.Name, part.Parts = fmt.Sprint(w.Name, i), 0
		parts = append(parts, part)
	}
	return parts
}

func (w Work) Output() junban.Target {
	if !w.Out {
		return nil
	}
	return junban.File(w.Meter.dir, w.Name)
}

func (w Work) Policy() (policy junban.Policy) {
	if w.Database {
		policy.Resources = map[string]int{"db": 1}
	}
	return policy
}

func (w Work) Run(ctx context.Context) error {
	m := w.Meter
	m.Lock()
	m.running++
	m.runs[w.Name]++
	m.peak = max(m.peak, m.running)
	m.Unlock()
	select {
	case <-ctx.Done():
	case <-time.After(time.Minute):
	}
	m.Lock()
	defer m.Unlock()
	if m.running--; m.runs[w.Name] <= w.Failures {
		return errors.New("not yet")
	}
	if _, inFlow := flow.Current(ctx); !inFlow {
		return errors.New("there is no current job")
	}
	if junban.Log(ctx).Info("done"); w.Out {
		return os.WriteFile(w.Output().String(), []byte("made"), 0o666)
	}
	return nil
}

func workProject(t *testing.T, text string) (project, *meter) {
	p := newProject(t, "name: f\n"+text)
	m := &meter{dir: p.dir, runs: map[string]int{}}
	var err error
	p.loader.Tasks, err = registry.New(Work{Meter: m})
	require.NoError(t, err)
	return p, m
}

func TestLimitsCoverAllThatGoJobsRequire(t *testing.T) {
	jobs := func(n int, settings, with string) (text string) {
		for i := range n {
			text += fmt.Sprintf("\n- {name: j%d, task: Work, %s with: {%s Name: j%[1]d-, Parts: 6}}", i, settings, with)
		}
		return "jobs:" + text
	}
	for text, peak := range map[string]int{
		jobs(1, "", ""): 1, jobs(3, "", ""): 3, jobs(3, "concurrency: 3,", "Database: true,"): 1,
		"concurrency: 1\n" + jobs(3, "concurrency: 4,", ""): 4, "concurrency: 2\n" + jobs(5, "timeout: 8m,", ""): 2,
		"concurrency: 1\n" + jobs(4, "concurrency: 3, timeout: 4m,", ""): 3,
	} {
		synctest.Test(t, func(t *testing.T) {
			p, m := workProject(t, text)
			_, err := p.open(afresh).Execute(t.Context(), junban.Workflow{NoSync: true, Resources: map[string]int{"db": 1}})
			require.NoError(t, err, text)
			assert.Equal(t, peak, m.peak, text)
		})
	}
}

func TestAGoJobsRetriesAndTimeoutCoverTheWhole(t *testing.T) {
	for settings, want := range map[string]string{"retries: 1": "not yet", "retries: 2": "", "retries: 2, timeout: 30s": "it was stopped at its timeout of 30s"} {
		synctest.Test(t, func(t *testing.T) {
			p, _ := workProject(t, "jobs: [{name: a, task: Work, with: {Name: w, Parts: 1, Failures: 1}, "+settings+"}]")
			if _, err := p.run(afresh); want != "" {
				require.ErrorContains(t, err, want)
			} else {
				require.NoError(t, err)
				assert.Regexp(t, `Name="w0".*: task failed: not yet(?s:.*)Name="w0".*: done`, strings.Join(p.logs("1", "a"), ""))
			}
		})
	}
}

func TestTwoGoJobsCannotMakeOneOutput(t *testing.T) {
	_, err := newProject(t, "name: f\njobs: [{name: a, task: Note, with: {Text: a, Out: o}}, {name: b, task: Note, with: {Text: b, Out: o}}]").run(afresh)
	assert.ErrorIs(t, err, junban.ErrOutputConflict)
}

func TestAResumeDoesNotLetOneGoJobReplaceAnothersOutput(t *testing.T) {
	p := newProject(t, `name: f
jobs: [{name: a, task: Note, with: {Text: a, Out: o}}, {name: b, task: Note, with: {Text: b, Out: o}}]
edges: [[a, b]]`)
	p.fails(afresh, "a")
	_, err := p.run(resume)
	require.ErrorIs(t, err, junban.ErrOutputConflict)
	assert.Equal(t, "a", p.read("o"))
	p.edit("f.yaml", "b, Out: o", "b, Out: o2")
	p.succeeds(resume, "b")
}

func TestAConflictNamesACommandsJobAsTheFlowDoes(t *testing.T) {
	p := newProject(t, "name: f\njobs: [{name: a, task: Note, with: {Out: o}}, {name: b, sh: echo > o, outputs: [o]}]")
	_, err := p.run(afresh)
	require.ErrorIs(t, err, junban.ErrOutputConflict)
	assert.ErrorContains(t, err, `an output of job "b";`)
}

func TestForceReachesAllThatAGoJobRequiresAndRedoOnlyItsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, m := workProject(t, "jobs: [{name: a, task: Work, with: {Name: w, Parts: 1, Out: true}}]")
		for _, options := range []flow.RunOptions{afresh, afresh, {Force: true}, {From: [][]string{{"a"}}}, afresh} {
			p.succeeds(options, "")
		}
		assert.Equal(t, map[string]int{"w": 3, "w0": 2}, m.runs)
	})
}

func TestTheExecutorAndPruneAreForGoTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, m := workProject(t, "jobs: [{name: a, task: Work, with: {Name: w, Parts: 1, Out: true}}]")
		var executed []string
		w := junban.Workflow{NoSync: true, Prune: true, Executor: junban.ExecutorFunc(func(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
			executed = append(executed, a.Task.(Work).Name)
			return junban.LocalExecutor{}.Execute(ctx, a)
		})}
		for range 2 {
			_, err := p.open(afresh).Execute(t.Context(), w)
			require.NoError(t, err)
			require.NoError(t, os.RemoveAll(p.path("w0")))
		}
		assert.Equal(t, []string{"w0", "w"}, executed)
		assert.Len(t, m.runs, 2)
	})
}

func TestAGoJobFollowsItsTasksRecordAndItsOwnOnChange(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: a, sh: echo 1 > in}
  - {name: b, task: Note, with: {Text: b, Input: in, Out: noted}}
  - {name: c, sh: echo c >> ran; echo c > out, outputs: [out]}
edges: [[a, b], [b, c]]`)
	p.succeeds(afresh, "b c")
	p.succeeds(afresh, "")
	p.edit("f.yaml", "echo 1", "echo 2")
	p.succeeds(afresh, "b c")
	p.edit("f.yaml", "echo 2", "echo 3")
	p.edit("f.yaml", "name: b,", "name: b, on_change: refuse,")
	p.fails(afresh, "")
	_, err := p.run(resume)
	require.ErrorIs(t, err, junban.ErrStale)
	assert.NotRegexp(t, "OnChange|Force|Accept|Rebuild", err.Error())
	_, err = p.open(resume).Accept(t.Context(), [][]string{{"b"}, {"c"}}, junban.Workflow{})
	require.NoError(t, err)
	p.succeeds(resume, "")
}

func TestAGoJobsTaskIsMadeFromTheJobsBeforeIt(t *testing.T) {
	for _, outputs := range []string{"", ", outputs: [in]"} {
		p := newProject(t, `name: f
jobs:
  - {name: a, sh: echo 1 > in`+outputs+`}
  - {name: gate, sh: test ! -e closed}
  - {name: b, task: Note, with: {Text: b, Out: noted}}
  - {name: c, task: Note, with: {Text: c, Out: last}}
edges: [[a, gate], [gate, b], [b, c]]`)
		p.succeeds(afresh, "b c")
		p.succeeds(afresh, "")

		p.edit("f.yaml", "echo 1", "echo 2")
		p.write("closed", "")
		p.fails(afresh, "")
		require.NoError(t, os.Remove(p.path("closed")))
		p.succeeds(afresh, "b c")

		p.edit("f.yaml", "echo 2", "echo 3")
		p.edit("f.yaml", "name: b,", "name: b, on_change: refuse,")
		_, err := p.run(afresh)
		require.ErrorIs(t, err, junban.ErrStale)
		_, err = p.open(resume).Accept(t.Context(), [][]string{{"b"}, {"c"}}, junban.Workflow{})
		require.NoError(t, err)
		p.succeeds(afresh, "")
	}
}

func TestAGoTaskIsNotRedoneForBeingRunElsewhere(t *testing.T) {
	p := newProject(t, `name: f
jobs: [{name: a, sh: echo 1 > in, outputs: [in]}, {name: b, task: Note, with: {Text: b, Out: noted}}]
edges: [[a, b]]`)
	alone := func(w junban.Workflow) int {
		report, err := w.Run(t.Context(), Note{Text: "b", Out: "noted", Dir: p.dir})
		require.NoError(t, err)
		require.NoError(t, os.RemoveAll(p.path("ran")))
		return report.Count(junban.Succeeded)
	}
	forced := junban.Workflow{Force: func(junban.Task) bool { return true }}
	p.succeeds(afresh, "b")
	assert.Equal(t, []int{0, 1}, []int{alone(junban.Workflow{}), alone(forced)})
	p.succeeds(afresh, "")
	p.edit("f.yaml", "name: f", "name: renamed")
	p.succeeds(afresh, "")

	alone(forced)
	p.edit("f.yaml", "echo 1", "echo 2")
	p.succeeds(afresh, "b")
}

func TestAGoTaskStillFollowsItsJobsAfterBeingAcceptedOrRunElsewhere(t *testing.T) {
	for _, outputs := range []string{"", ", outputs: [in]"} {
		for _, how := range []string{"forced", "accepted", "accepted as a job"} {
			p := newProject(t, `name: f
jobs:
  - {name: a, sh: echo 1 > in`+outputs+`}
  - {name: gate, sh: test ! -e closed}
  - {name: b, task: Note, with: {Text: b, Out: noted}}
edges: [[a, gate], [gate, b]]`)
			p.succeeds(afresh, "b")
			var err error
			switch all, task := func(junban.Task) bool { return true }, (Note{Text: "b", Out: "noted", Dir: p.dir}); how {
			case "forced":
				_, err = junban.Workflow{Force: all}.Run(t.Context(), task)
			case "accepted":
				_, err = junban.Workflow{Accept: all}.Run(t.Context(), task)
			default:
				_, err = p.open(resume).Accept(t.Context(), [][]string{{"b"}}, junban.Workflow{})
			}
			require.NoError(t, err, how)
			require.NoError(t, os.RemoveAll(p.path("ran")))

			p.edit("f.yaml", "echo 1", "echo 2")
			p.write("closed", "")
			p.fails(afresh, "")
			require.NoError(t, os.Remove(p.path("closed")))
			p.succeeds(afresh, "b")
		}
	}
}
