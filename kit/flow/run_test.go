package flow_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
	"github.com/junban/junban/kit/flow"
)

// In diamond, b fails until the file "fixed" exists.
const diamond = `name: diamond
jobs:
  - {name: a, sh: echo a >> ran}
  - {name: b, sh: echo b >> ran; test -e fixed}
  - {name: c, sh: echo c >> ran}
  - {name: d, sh: echo d >> ran}
  - {name: e, sh: echo e >> ran}
edges: [[START, a], [a, b], [a, c], [b, d], [c, d], [c, e]]
`

func TestAFailureBlocksOnlyItsDescendantsAndResumeDoesTheRest(t *testing.T) {
	p := newProject(t, diamond)
	_, err := p.graph().Open(resume)
	require.ErrorIs(t, err, flow.ErrNoRun)
	p.fails(afresh, "a b c e")
	p.fails(resume, "b")
	p.write("fixed", "")
	p.succeeds(resume, "b d")
	p.succeeds(resume, "")
	p.succeeds(afresh, "a b c d e")
}

func TestAnEditedJobRunsAgainWithWhatIsDownstream(t *testing.T) {
	p := newProject(t, diamond)
	p.fails(afresh, "a b c e")
	p.edit("f.yaml", "{name: a,", "{name: a, retries: 1, position: {x: 1, y: 1},")
	p.edit("f.yaml", "echo c", "echo C")
	p.fails(resume, "b C e")
	p.edit("f.yaml", "[c, e]", "[c, e], [a, e]") // a came before it already
	p.fails(resume, "b")
	p.edit("f.yaml", "[c, e], ", "")
	p.fails(resume, "b e")
	p.fails(flow.RunOptions{Resume: "1", Params: map[string]string{"X": "1"}}, "a b C e")
	p.fails(resume, "b")
}

func TestAnEditThatFailedAndWasUndoneIsStillDue(t *testing.T) {
	p := newProject(t, diamond)
	p.fails(afresh, "a b c e")
	p.edit("f.yaml", "echo c >> ran", "exit 1")
	p.fails(resume, "b")
	p.write("f.yaml", diamond)
	p.fails(resume, "b c")
}

func TestRerunFromAJobIsDueUntilItIsDone(t *testing.T) {
	p := newProject(t, diamond)
	p.write("fixed", "")
	p.succeeds(afresh, "a b c d e")
	require.NoError(t, os.Remove(p.path("fixed")))
	p.fails(flow.RunOptions{Resume: flow.Latest, From: [][]string{{"b"}}}, "b")
	p.write("fixed", "")
	p.succeeds(resume, "b d")
	_, err := p.graph().Open(flow.RunOptions{From: [][]string{{"B"}}})
	assert.EqualError(t, err, `the flow has no job "B"; did you mean "b"?`)
}

func TestOutputsAreSkippedUntilTheirDefinitionChanges(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: a, sh: echo a >> ran; echo 1 > out/a, outputs: [out/a]}
  - {name: b, sh: echo b >> ran; mkdir -p parts; cp out/a parts; test ! -e broken, outputs: [parts/]}
edges: [[a, b]]`)
	p.write("out/a", "made by hand\n")
	p.write("broken", "")
	p.fails(afresh, "b")
	require.NoError(t, os.Remove(p.path("broken")))
	p.succeeds(afresh, "b")
	p.succeeds(afresh, "")
	p.edit("f.yaml", "echo 1", "echo 2")
	p.succeeds(afresh, "a b")
	assert.Equal(t, "2\n", p.read("parts/a"))
	p.succeeds(afresh, "")
	p.succeeds(flow.RunOptions{Force: true}, "a b")
	p.succeeds(resume, "")

	p.edit("f.yaml", "[out/a]", "[out/a, out/never]")
	p.fails(afresh, "a")
	p.fails(resume, "a")
}

func TestAnOutputThatWasNotMadeIsExplainedInTheFlowsTerms(t *testing.T) {
	for job, want := range map[string]string{
		"sh: mkdir o, outputs: [o]":   "o is a directory; end it with / in outputs",
		"sh: echo > o, outputs: [o/]": "o is a file; write it with no / at the end in outputs",
		"sh: echo, outputs: [o]":      "the command did not make o;",
	} {
		_, err := newProject(t, "name: f\njobs: [{name: a, "+job+"}]").run(afresh)
		assert.ErrorContains(t, err, want)
	}
}

func TestAJobWaitsForTheMakerOfAnInputThatItNamesThroughALink(t *testing.T) {
	for _, dirs := range [][2]string{{"cur", "real"}, {"real", "cur"}} {
		p := newProject(t, fmt.Sprintf(`name: f
concurrency: 1
jobs:
  - {name: read, sh: cp real/o p, inputs: [%s/o], outputs: [p]}
  - {name: make, sh: echo new > real/o, outputs: [%s/o]}`, dirs[0], dirs[1]))
		require.NoError(t, os.Mkdir(p.path("real"), 0o777))
		testkit.MustLink(t, "real", p.path("cur"))
		p.succeeds(afresh, "")
		assert.Equal(t, "new\n", p.read("p"))
	}
}

func TestAJobWaitsForTheMakersOfWhatItsPatternsAndDirectoriesCover(t *testing.T) {
	const file = `{name: make, sh: echo new > out/x/a.csv, outputs: [out/x/a.csv]}`
	for _, c := range [][2]string{
		{"out/x/*.csv", file}, {"out/**/*.csv", file}, {"out/*", file}, {"out/", file},
		{"out/*/a.csv", `{name: make, sh: mkdir -p out/x && echo new > out/x/a.csv, outputs: [out/x/]}`},
		{"out/x/*.csv", `{name: make, for_each: {I: [a]}, sh: echo new > out/x/$I.csv, outputs: ["out/x/${I}.csv"]}`},
		{"out/x/*.csv", `{name: list, sh: echo a, capture: L}, {name: make, after: [list], for_each: {I: "${L}"}, sh: echo new > out/x/$I.csv, outputs: ["out/x/${I}.csv"]}`},
	} {
		p := newProject(t, fmt.Sprintf("name: f\nconcurrency: 1\njobs: [{name: read, sh: cat out/x/*.csv > got, inputs: [%q], outputs: [got]}, %s]", c[0], c[1]))
		p.succeeds(afresh, "")
		assert.Equal(t, "new\n", p.read("got"), c)
	}
}

func TestPatternsOrderTheJobsOfAFlowThatFansOutLate(t *testing.T) {
	needsShell(t)
	p := newProject(t, `name: f
jobs:
  - {name: sum, sh: cat *.csv > sum, inputs: ["*.csv"], outputs: [sum]}
  - {name: list, sh: echo p; echo q, capture: LIST}
  - {name: each, after: [list], for_each: {X: "${LIST}"}, flow: inner.yaml}
  - {name: source, sh: sleep 0.3; echo a > a.txt, outputs: [a.txt]}`)
	p.write("inner.yaml", `{name: inner, jobs: [{name: part, sh: 'echo $X | cat *.txt - > $X.csv', inputs: ["*.txt"], outputs: ["${X}.csv"]}]}`)
	run, err := p.load("f.yaml").Open(afresh)
	require.NoError(t, err)
	_, err = run.Execute(t.Context(), junban.Workflow{Concurrency: 4})
	require.NoError(t, err)
	assert.Equal(t, "a\np\na\nq\n", p.read("sum"))
}

func TestAPatternMakesNoJobWaitInACycleOrForOtherFiles(t *testing.T) {
	needsShell(t)
	p := newProject(t, `name: f
concurrency: 1
jobs:
  - {name: read, sh: echo read >> ran; echo > sum, inputs: ["*.csv"], outputs: [sum]}
  - {name: next, after: [read], sh: echo next >> ran; echo > next.csv, outputs: [next.csv]}
  - {name: other, after: [next], sh: echo other >> ran; echo > other.txt, outputs: [other.txt]}
  - {name: make, sh: echo make >> ran; echo > a.csv, outputs: [a.csv]}
  - {name: broken, sh: exit 1, outputs: [b.txt]}`)
	run, err := p.load("f.yaml").Open(afresh)
	require.NoError(t, err)
	_, err = run.Execute(t.Context(), junban.Workflow{})
	require.ErrorContains(t, err, "broken")
	assert.Equal(t, "make\nread\nnext\nother\n", p.read("ran"))
}

func TestOutputsAreRebuiltWhenTheirJobIsRenamed(t *testing.T) {
	p := newProject(t, "name: f\njobs: [{name: one, sh: echo a >> ran; echo 1 > out, outputs: [out]}]")
	p.succeeds(afresh, "a")
	original := p.read("f.yaml")
	p.edit("f.yaml", "one, sh: echo a >> ran; echo 1", "two, sh: echo a >> ran; echo 2")
	p.succeeds(resume, "a")
	assert.Equal(t, "2\n", p.read("out"))
	p.write("f.yaml", original)
	p.succeeds(afresh, "a")
	assert.Equal(t, "1\n", p.read("out"))
}

func TestDotDotMeansWhatItDoesToACommandBehindALink(t *testing.T) {
	p := newProject(t, "name: f\njobs: [{name: in, flow: current/in.yaml}]")
	p.write("releases/1/in.yaml", "name: in\njobs: [{name: a, sh: echo a >> ../../ran; echo > ../out, outputs: [../out]}, {name: b, flow: ../common.yaml}]")
	p.write("releases/common.yaml", "name: c\njobs: [{name: b, sh: echo b >> ../ran}]")
	p.write("out", "another file")
	p.write("common.yaml", "another flow")
	testkit.MustLink(t, filepath.Join("releases", "1"), p.path("current"))
	p.loader.Root = ""
	p.succeeds(afresh, "a b")
	p.succeeds(afresh, "b")
}

func TestAnEditToParamsAtAnyLevelRedoesTheJobsBelowIt(t *testing.T) {
	p := newProject(t, "name: f\nparams: {A: a1}\njobs: [{name: in, flow: in.yaml, params: {B: b1}}, {name: top, sh: echo top >> ran, params: {}}]")
	p.write("in.yaml", "name: in\nparams: {C: c1}\njobs: [{name: j, sh: echo $A$B$C$D >> ran, params: {D: d1}}]")
	p.succeeds(afresh, "top a1b1c1d1")
	for _, c := range [][4]string{
		{"f.yaml", ", params: {}", "", ""}, {"f.yaml", "a1", "a2", "top a2b1c1d1"}, {"f.yaml", "b1", "b2", "a2b2c1d1"},
		{"in.yaml", "c1", "c2", "a2b2c2d1"}, {"in.yaml", "d1", "d2", "a2b2c2d2"},
	} {
		p.edit(c[0], c[1], c[2])
		p.succeeds(resume, c[3])
	}
}

func TestACommandTooLongToStartSaysWhatToDo(t *testing.T) {
	_, err := newProject(t, "name: f\njobs: [{name: a, retries: 9, sh: echo "+strings.Repeat("x", 4<<20)+"}]").run(afresh)
	assert.ErrorContains(t, err, "move the text into a file")
}

func TestOutputReachesTheLogWhileTheJobRuns(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: a, timeout: 1m, sh: "echo 1; echo 2; until grep -q 2 .junban/flows/f.yaml/runs/1/logs/*; do sleep 0.01; done 2>&-; seq 3 50000"}`)
	p.succeeds(afresh, "")
	var want strings.Builder
	for i := range 50_000 {
		fmt.Fprintln(&want, i+1)
	}
	assert.Equal(t, []string{"1.1 " + want.String()}, p.logs("1", "a"))
}

func TestParamsAndTheScheduledTimeReachCommandsAsVariables(t *testing.T) {
	p := newProject(t, `name: f
timezone: Asia/Tokyo
params: {A: "$(touch pasted);'", B: flow, C: flow}
jobs:
  - name: 一
    sh: printf '%s\n' "$A" $B $C $JUNBAN_DATE $JUNBAN_SCHEDULED_TIME $JUNBAN_FLOW.$JUNBAN_JOB.$JUNBAN_RUN.$JUNBAN_ATTEMPT >> ran; false
    params: {C: job}`)
	want := "$(touch pasted);' given job 2027-01-02 2027-01-02T03:00:00+09:00 f.一.1.1"
	p.fails(flow.RunOptions{Scheduled: time.Date(2027, 1, 1, 18, 0, 0, 0, time.UTC), Params: map[string]string{"B": "given", "C": "given"}}, want)
	p.fails(resume, want)
	assert.NoFileExists(t, p.path("pasted"))
}

func TestGoTasksFollowTheEdges(t *testing.T) {
	p := newProject(t, `name: f
params: {WHO: twice}
jobs:
  - {name: first, task: Note, with: {Text: "${WHO}"}}
  - {name: make, sh: touch input; echo make >> ran}
  - {name: use, task: note, with: {text: use, input: input, out: used, day: "${JUNBAN_DATE}"}}
  - {name: last, task: Note, with: {Text: "${WHO}"}}
edges: [[first, make], [make, use], [use, last]]`)
	options := flow.RunOptions{Scheduled: time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)}
	ran, err := p.run(options)
	require.NoError(t, err)
	assert.Equal(t, "twice make use@2027-01-02/03:00 twice", ran)
	p.succeeds(options, "twice make twice")
	p.succeeds(flow.RunOptions{Resume: flow.Latest, From: [][]string{{"use"}}}, "use@2027-01-02/03:00 twice")
	assert.Equal(t, []string{"1.1 noting text=twice\n"}, p.logs("1", "last"))
}

func TestARedoThatWasCutShortIsDueByTheNextRunToo(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: a, sh: echo a >> ran; echo 1 > out, outputs: [out]}
  - {name: gate, sh: test ! -e closed}
  - {name: b, task: Note, with: {Text: b, Out: noted}}
edges: [[a, gate], [gate, b]]`)
	p.succeeds(afresh, "a b")
	p.write("closed", "")
	p.fails(flow.RunOptions{From: [][]string{{"a"}}}, "a")
	require.NoError(t, os.Remove(p.path("closed")))
	p.succeeds(afresh, "b")
	p.succeeds(afresh, "")
}

func TestIncludedFlowsRunInPlaceAndResumeByJob(t *testing.T) {
	p := newProject(t, `name: f
params: {OUTER: f}
jobs:
  - {name: before, sh: echo before >> ran}
  - {name: eu, flow: sub/in.yaml, params: {R: eu}}
  - {name: us, flow: sub/in.yaml}
  - {name: after, sh: echo after >> ran}
edges: [[before, eu], [eu, us], [us, after]]
on_success: echo success >> ran
on_failure: echo failure:$JUNBAN_FAILED_JOBS >> ran`)
	p.write("sub/in.yaml", `name: in
params: {R: default, OUTER: in}
jobs:
  - {name: x, sh: echo x.$R.$OUTER >> ../ran}
  - {name: y, sh: test $R = eu -o -e fixed}
edges: [[x, y]]
on_success: echo ok.$R >> ../ran
on_failure: echo bad.$R >> ../ran`)
	ran, err := p.run(afresh)
	require.Error(t, err)
	assert.Equal(t, "before x.eu.f ok.eu x.default.f bad.default failure:us/y", ran)
	p.write("sub/fixed", "")
	p.succeeds(resume, "ok.default after success")
	p.succeeds(resume, "")
	p.succeeds(flow.RunOptions{Resume: flow.Latest, From: [][]string{{"us"}}}, "x.default.f ok.default after success")
}

func TestConcurrencyLimitsHold(t *testing.T) {
	alone := "name: one\nconcurrency: 1\njobs:\n"
	for i := range 8 {
		alone += fmt.Sprintf("- {name: j%d, sh: mkdir busy && sleep 0.01 && rmdir busy}\n", i)
	}
	newProject(t, alone).succeeds(afresh, "")
	p := newProject(t, including("in.yaml"))
	p.write("in.yaml", alone)
	p.succeeds(afresh, "")
}

func TestAFailedHookLeavesTheRunUnfinished(t *testing.T) {
	p := newProject(t, "name: f\njobs: [{name: a, sh: echo a >> ran}]\non_success: echo hook >> ran; test -e fixed")
	var last junban.Event
	_, err := p.open(afresh).Execute(t.Context(), junban.Workflow{Observer: junban.ObserverFunc(func(e junban.Event) { last = e })})
	require.ErrorContains(t, err, "on_success")
	assert.Equal(t, junban.RunEnded, last.Kind)
	assert.Equal(t, err, last.Err)
	p.write("fixed", "")
	p.succeeds(resume, "hook")
}

// onLine calls back with each message that is logged.
type onLine func(string)

func (f onLine) Write(line []byte) (int, error) {
	f(string(line))
	return len(line), nil
}

func TestACancelledJobIsUnfinishedEvenIfItExitsWell(t *testing.T) {
	p := newProject(t, `name: f
jobs: [{name: a, sh: "echo a >> ran; test -e fixed && exit; trap 'exit 0' TERM; echo waiting; while :; do sleep 0.01; done"}]
on_failure: echo failure >> ran`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	logger := slog.New(slog.NewTextHandler(onLine(func(line string) {
		if strings.Contains(line, "msg=waiting") {
			cancel()
		}
	}), nil))
	report, err := p.open(afresh).Execute(ctx, junban.Workflow{Logger: logger})
	require.ErrorIs(t, err, context.Canceled)
	assert.NotContains(t, err.Error(), "context")
	assert.ErrorContains(t, resultOf(report, "a").Err, "sh: canceled")
	assert.Equal(t, "a\n", p.read("ran"))
	p.write("fixed", "")
	p.succeeds(resume, "a")
}

func TestATimeoutFailsTheJob(t *testing.T) {
	report, err := newProject(t, "name: f\njobs: [{name: a, sh: exec sleep 600, timeout: 10ms}, {name: b, sh: ls}]\nedges: [[a, b]]").open(afresh).Execute(t.Context(), junban.Workflow{})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorContains(t, err, `job "a": it was stopped at its timeout of 10ms`)
	assert.EqualError(t, resultOf(report, "a").Err, "it was stopped at its timeout of 10ms")
	assert.EqualError(t, resultOf(report, "b").Err, `job "a": it was stopped at its timeout of 10ms`)
}

func (p project) logs(run string, job ...string) (texts []string) {
	logs, err := flow.Logs(p.path("f.yaml"), run, job)
	require.NoError(p, err)
	for _, log := range logs {
		text, err := os.ReadFile(log.File)
		require.NoError(p, err)
		texts = append(texts, fmt.Sprintf("%d.%d %s", log.Start, log.Attempt, text))
	}
	return texts
}

func TestOutputIsKeptForEachAttempt(t *testing.T) {
	p := newProject(t, "name: f\njobs: [{name: ../名前, sh: echo out $JUNBAN_ATTEMPT; echo err >&2; false, retries: 1, backoff: 1ms}]")
	p.fails(afresh, "")
	p.fails(resume, "")
	assert.Equal(t, []string{"1.1 out 1\nerr\n", "1.2 out 2\nerr\n", "2.1 out 1\nerr\n", "2.2 out 2\nerr\n"}, p.logs("1", "../名前"))
}

func TestOneRunOfAFlowAtATime(t *testing.T) {
	p := newProject(t, diamond)
	first := p.open(afresh)
	_, err := p.graph().Open(afresh)
	require.ErrorIs(t, err, flow.ErrRunning)
	require.NoError(t, first.Close())
	p.fails(afresh, "a b c e")
}

func TestAFlowDoesNotRunBesideItselfThroughALink(t *testing.T) {
	p := newProject(t, diamond)
	testkit.MustLink(t, "f.yaml", p.path("current.yaml"))
	linked, err := p.loader.Load(p.path("current.yaml"))
	require.NoError(t, err)
	first := p.open(afresh)
	_, err = linked.Open(afresh)
	require.ErrorIs(t, err, flow.ErrRunning)
	require.NoError(t, first.Close())
	second, err := linked.Open(afresh)
	require.NoError(t, err)
	_, err = p.graph().Open(afresh)
	require.ErrorIs(t, err, flow.ErrRunning)
	require.NoError(t, second.Close())
	p.open(afresh)
}

func TestPlanWritesNothingAndAgreesWithTheRun(t *testing.T) {
	p := newProject(t, diamond)
	pending := func(options flow.RunOptions) (names []string) {
		report, err := p.graph().Plan(t.Context(), options, junban.Workflow{})
		require.NoError(t, err)
		for result := range report.All() {
			if n, _ := flow.NodeOf(result.Task); result.State == junban.Pending {
				names = append(names, n.Name)
			}
		}
		return names
	}
	assert.Len(t, pending(afresh), 5)
	assert.NoDirExists(t, p.path(".junban"))
	p.fails(afresh, "a b c e")
	assert.ElementsMatch(t, []string{"b", "d"}, pending(resume))
}

func TestStateCutShortNeverPassesForFinishedWork(t *testing.T) {
	p := newProject(t, diamond)
	p.fails(afresh, "a b c e")
	p.fails(resume, "b")
	for _, name := range []string{"runs/1/journal", "runs/1/run.json"} {
		name = filepath.Join(".junban/flows/f.yaml", name)
		whole := p.read(name)
		for n := range len(strings.TrimSpace(whole)) {
			p.write(name, whole[:n])
			_, err := p.graph().Plan(t.Context(), resume, junban.Workflow{})
			require.ErrorContains(t, err, "is damaged", "%s cut at %d", name, n)
		}
		p.write(name, strings.NewReplacer("junban-journal 2", "junban-journal 3", `"version":2`, `"version":3`).Replace(whole))
		_, err := p.graph().Open(resume)
		require.ErrorContains(t, err, "use a newer Junban")
		p.write(name, whole)
	}

	p.write("fixed", "")
	p.succeeds(resume, "b d")
	journal := ".junban/flows/f.yaml/runs/1/journal"
	p.write(journal, string(bytes.TrimSuffix([]byte(p.read(journal)), []byte("\n"))))
	p.succeeds(resume, "d")
}

func TestPruneKeepsTheLatestRun(t *testing.T) {
	p := newProject(t, "name: f\njobs: [{name: a, sh: echo a}]")
	for range 4 {
		p.succeeds(afresh, "")
	}
	for _, c := range []struct {
		before      time.Time
		keep, count int
	}{{time.Now().Add(-time.Hour), 0, 0}, {time.Now(), 3, 1}, {time.Now(), 0, 2}} {
		removed, err := flow.Prune(p.dir, c.before, c.keep)
		require.NoError(t, err)
		assert.Equal(t, c.count, removed)
	}
	assert.Empty(t, p.logs("3", "a"))
	assert.Len(t, p.logs("4", "a"), 1)
	assert.Equal(t, "5", p.open(afresh).ID)
}
