package flow_test

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/registry"
)

// overtaken returns the jobs that a refused resume names, and those of them to redo.
func (p project) overtaken(options flow.RunOptions) (jobs, first []string) {
	p.Helper()
	ran, err := p.run(options)
	var refusal *flow.OvertakenError
	require.ErrorAs(p, err, &refusal)
	require.Empty(p, ran)
	for _, n := range refusal.Jobs {
		jobs = append(jobs, n.Name)
	}
	for _, n := range refusal.First() {
		first = append(first, n.Name)
	}
	return jobs, first
}

func TestAnOvertakenRunIsResumedOnlyByChoice(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: a, sh: echo a >> ran}
  - {name: b, sh: echo b >> ran; touch out, outputs: [out]}
  - {name: c, task: Note, with: {Text: c}}
  - {name: d, task: Note, with: {Text: d, Out: noted}}
  - {name: send, sh: echo send >> ran; test -e fixed}
  - {name: aside, sh: echo aside >> ran}
  - {name: last, sh: echo last >> ran; touch end, outputs: [end]}
edges: [[a, b], [b, c], [c, send], [d, send], [aside, last]]`)
	first, second := flow.RunOptions{Resume: "1"}, flow.RunOptions{Resume: "2"}
	p.fails(afresh, "a b c d send aside last")
	p.fails(afresh, "a c send aside")
	p.fails(second, "send")
	jobs, redo := p.overtaken(first)
	assert.Equal(t, [][]string{{"a", "c"}, {"a"}}, [][]string{jobs, redo})
	jobs, _ = p.overtaken(flow.RunOptions{Resume: "1", From: [][]string{{"c"}}})
	assert.Equal(t, []string{"a"}, jobs)
	p.fails(second, "send") // a refused resume has overwritten nothing

	p.fails(flow.RunOptions{Resume: "1", From: [][]string{{"a"}}}, "a b c send")
	p.fails(first, "send")
	require.NoError(t, os.Remove(p.path("end")))
	jobs, _ = p.overtaken(first)
	assert.Equal(t, []string{"aside"}, jobs, "it leads to work only now")

	p.overtaken(second) // the newer run is overtaken in its turn
	p.fails(flow.RunOptions{Resume: "2", Trust: true}, "send last")
	p.fails(second, "send")
}

func TestOnSuccessIsWorkThatAnOvertakenJobLeadsTo(t *testing.T) {
	p := newProject(t, "name: f\njobs: [{name: a, sh: echo a >> ran}]\non_success: test -e fixed")
	p.fails(afresh, "a")
	p.write("fixed", "")
	p.succeeds(afresh, "a")
	p.overtaken(flow.RunOptions{Resume: "1"})
	p.succeeds(flow.RunOptions{Resume: "1", Trust: true}, "")
	p.succeeds(flow.RunOptions{Resume: "2"}, "")
}

func TestAJobThatBeganAndDidNotFinishIsForced(t *testing.T) {
	p := newProject(t, "name: f\njobs: [{name: a, sh: echo half > o; exit 1}]")
	p.fails(afresh, "")
	p.edit("f.yaml", "echo half > o; exit 1", "echo a >> ran; echo whole > o, outputs: [o]")
	p.succeeds(resume, "a")
	assert.Equal(t, "whole\n", p.read("o"))
}

func (p project) load(file string) *flow.Graph {
	g, err := p.loader.Load(p.path(file))
	require.NoError(p, err)
	return g
}

func TestAFlowDoesNotRunBesideOneThatIncludesIt(t *testing.T) {
	p := newProject(t, including("sub/in.yaml"))
	p.write("sub/in.yaml", diamond)
	p.write("sub/other.yaml", diamond)
	for _, files := range [][2]string{{"f.yaml", "sub/in.yaml"}, {"sub/in.yaml", "f.yaml"}} {
		running, err := p.load(files[0]).Open(afresh)
		require.NoError(t, err)
		_, err = p.load(files[1]).Open(afresh)
		require.ErrorIs(t, err, flow.ErrRunning)
		assert.ErrorContains(t, err, "includes")
		other, err := p.load("sub/other.yaml").Open(afresh)
		require.NoError(t, err)
		require.NoError(t, other.Close())
		require.NoError(t, running.Close())
	}
}

func TestFlowsThatShareAnIncludeTakeTurnsOnlyForTheSameParams(t *testing.T) {
	// Each job goes on only when the other has started too, or has said that it waits.
	const shared = `name: in
jobs:
  - name: j
    timeout: 1m
    sh: mkdir "busy$WHO"; touch "began$WHO"; until test -e waited -o -e begana -a -e beganb; do sleep 0.01; done; rmdir "busy$WHO"`
	for who, wantWait := range map[string]bool{"a": true, "b": false} {
		p := newProject(t, "name: f\njobs: [{name: one, flow: in.yaml, params: {WHO: a}}]")
		p.write("g.yaml", "name: g\njobs: [{name: two, flow: in.yaml, params: {WHO: "+who+"}}]")
		p.write("in.yaml", shared)
		logger := slog.New(slog.NewTextHandler(onLine(func(line string) {
			if strings.Contains(line, "in another flow") {
				assert.NoError(t, os.WriteFile(p.path("waited"), nil, 0o666))
			}
		}), nil))
		first := p.open(afresh)
		second, err := p.load("g.yaml").Open(afresh)
		require.NoError(t, err)
		var runs sync.WaitGroup
		for _, run := range []*flow.Run{first, second} {
			runs.Go(func() {
				_, err := run.Execute(t.Context(), junban.Workflow{Logger: logger})
				assert.NoError(t, err)
			})
		}
		runs.Wait()
		_, err = os.Stat(p.path("waited"))
		assert.Equal(t, wantWait, err == nil)
	}
}

func TestRunsThatMakeOneOutputFromDifferentParamsTakeTurns(t *testing.T) {
	needsShell(t)
	// A reader goes on only when the other has started too, or the other's run has said that it waits.
	const reader = `
  - name: read
    timeout: 1m
    sh: touch "../began$JUNBAN_FLOW"; until test -e ../waited -o -e ../beganf -a -e ../begang; do sleep 0.01; done; cp ../lib/shared got
edges: [[make, read]]`
	for who, wantWait := range map[string]bool{"a": false, "b": true} {
		for _, state := range []string{"", t.TempDir()} {
			p := newProject(t, "")
			p.loader.State = state
			p.write("lib/in.yaml", "name: in\njobs: [{name: j, sh: printf $WHO > shared, outputs: [shared]}]")
			p.write("f/f.yaml", "name: f\njobs:\n  - {name: make, flow: ../lib/in.yaml, params: {WHO: a}}"+reader)
			p.write("g/g.yaml", "name: g\njobs:\n  - {name: make, flow: ../lib/in.yaml, params: {WHO: "+who+"}}"+reader)
			logger := slog.New(slog.NewTextHandler(onLine(func(line string) {
				if strings.Contains(line, "waiting for run 1 of ") {
					assert.Regexp(t, `[fg]\.yaml to end: it makes .*lib/shared too`, line)
					assert.NoError(t, os.WriteFile(p.path("waited"), nil, 0o666))
				}
			}), nil))
			var runs sync.WaitGroup
			for _, file := range []string{"f/f.yaml", "g/g.yaml"} {
				run, err := p.load(file).Open(afresh)
				require.NoError(t, err)
				runs.Go(func() {
					_, err := run.Execute(t.Context(), junban.Workflow{Logger: logger})
					assert.NoError(t, err)
				})
			}
			runs.Wait()
			_, err := os.Stat(p.path("waited"))
			assert.Equal(t, wantWait, err == nil)
			assert.Equal(t, "a"+who, p.read("f/got")+p.read("g/got"))
		}
	}
}

func TestRunsWhoseGoJobsMakeOneFileDifferentlyTakeTurns(t *testing.T) {
	needsShell(t)
	// A reader goes on only when the other has started too, or the other's run has said that it waits.
	const reader = `
  - name: read
    timeout: 1m
    sh: touch "began$JUNBAN_FLOW"; until test -e waited -o -e beganf -a -e begang; do sleep 0.01; done; cp shared "got$JUNBAN_FLOW"
edges: [[make, read]]`
	p := newProject(t, "")
	logger := slog.New(slog.NewTextHandler(onLine(func(line string) {
		if strings.Contains(line, "waiting for run 1 of ") {
			assert.NoError(t, os.WriteFile(p.path("waited"), nil, 0o666))
		}
	}), nil))
	var runs sync.WaitGroup
	for _, name := range []string{"f", "g"} {
		p.write(name+".yaml", "name: "+name+"\njobs:\n  - {name: make, task: Note, with: {text: "+name+", out: shared}}"+reader)
		run, err := p.load(name + ".yaml").Open(afresh)
		require.NoError(t, err)
		runs.Go(func() {
			_, err := run.Execute(t.Context(), junban.Workflow{Logger: logger})
			assert.NoError(t, err)
		})
	}
	runs.Wait()
	assert.Equal(t, "fg", p.read("gotf")+p.read("gotg"))
}

func TestARunThatDiedKeepsNoOtherWaiting(t *testing.T) {
	const text = "name: f\njobs: [{name: a, sh: 'cp -r .junban/making left; echo $JUNBAN_FLOW > out', outputs: [out]}]"
	p := newProject(t, text)
	p.succeeds(afresh, "")
	require.NoError(t, os.CopyFS(p.path(".junban/making"), os.DirFS(p.path("left"))))
	p.write("g.yaml", strings.Replace(text, "name: f", "name: g", 1))
	run, err := p.load("g.yaml").Open(afresh)
	require.NoError(t, err)
	_, err = run.Execute(t.Context(), junban.Workflow{})
	require.NoError(t, err)
	assert.Equal(t, "g\n", p.read("out"))
}

type logsLikeTheEngine struct{ junban.Base }

func (logsLikeTheEngine) Run(ctx context.Context) error {
	junban.Log(ctx).Info("task started", "event", "started")
	junban.Log(ctx).With("user", 7).WithGroup("shop").Info("bought", "event", "ended", "stream", "orders")
	return nil
}

func TestATasksOwnAttributesStayInItsLog(t *testing.T) {
	p := newProject(t, "name: f\njobs: [{name: a, task: logsLikeTheEngine}]")
	var err error
	p.loader.Tasks, err = registry.New(logsLikeTheEngine{})
	require.NoError(t, err)
	p.succeeds(afresh, "")
	assert.Equal(t, []string{"1.1 task started event=started\nbought user=7 shop.event=ended shop.stream=orders\n"}, p.logs("1", "a"))
}
