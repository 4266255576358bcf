package flow_test

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

func (p project) paths(names ...string) (paths [][]string) {
	for _, name := range names {
		path, err := p.graph().JobPath(name)
		require.NoError(p, err)
		paths = append(paths, path)
	}
	return paths
}

func (p project) redo(names ...string) flow.RunOptions {
	return flow.RunOptions{Resume: flow.Latest, From: p.paths(names...)}
}

func (p project) report(options flow.RunOptions) (*junban.Report, error) {
	p.write("ran", "")
	return p.open(options).Execute(p.Context(), junban.Workflow{NoSync: true})
}

func (p project) planned(options flow.RunOptions) *junban.Report {
	plan, err := p.graph().Plan(p.Context(), options, junban.Workflow{})
	require.NoError(p, err)
	return plan
}

func (p project) remove(name string) { require.NoError(p, os.Remove(p.path(name))) }

func TestAfterIsAnEdgeFromEach(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: c, after: [a, b], sh: echo c >> ran}
  - {name: b, sh: echo b >> ran}
  - {name: a, after: [START], sh: echo a >> ran}
edges: [[a, b]]`)
	ran, err := p.run(afresh)
	require.NoError(t, err)
	assert.Equal(t, "a b c", ran)
	p.edit("f.yaml", "[START]", "[c]")
	assert.Contains(t, p.problems()[0], "the edges form a cycle")
}

func TestDirIsWhereCommandsRunAndPathsStart(t *testing.T) {
	p := newProject(t, `name: f
params: {TOOLS: tools}
jobs: [{name: a, dir: "${TOOLS}", if: test -e in, sh: cp in out; echo a >> ../ran, inputs: [in], outputs: [out]}]`)
	_, err := p.run(afresh)
	require.ErrorContains(t, err, "there is no directory tools to run it in")
	p.write("tools/in", "one")
	p.succeeds(afresh, "a")
	p.succeeds(afresh, "")
	p.write("tools/in", "two")
	p.succeeds(afresh, "a")
	assert.Equal(t, "two", p.read("tools/out"))
}

func TestACaptureReachesAllDownstreamAndIsKeptForAResume(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: find, sh: echo find >> ran; echo noise >&2; cat value, capture: V}
  - {name: beside, sh: 'echo "beside$V" >> ran'}
  - {name: made, after: [find], sh: 'echo same > made; echo made >> ran', outputs: [made]}
  - {name: far, after: [made], params: {P: "<${V}>"}, sh: 'test -e fixed; echo "$P" | tee far >> ran', outputs: [far]}
  - {name: in, after: [find], flow: in.yaml}
  - {name: note, after: [find], task: Note, with: {Text: "go${V}"}}
on_success: echo "hook$V" >> ran`)
	p.write("in.yaml", "name: in\njobs: [{name: j, sh: 'echo \"in$V\" >> ran'}]")
	p.write("value", "\ufeff ${HOME}$(x)\r\n\n")
	p.fails(afresh, "find beside made in${HOME}$(x) go${HOME}$(x)")
	p.write("value", "two")
	p.write("fixed", "")
	p.succeeds(resume, "<${HOME}$(x)> hook${HOME}$(x)")
	p.succeeds(resume, "")
	assert.Equal(t, "it gets ${V}, which may change", resultOf(p.planned(afresh), "far").Reason)
	p.succeeds(afresh, "find beside made <two> intwo gotwo hooktwo")
	p.succeeds(afresh, "find beside intwo gotwo hooktwo")
	p.write("value", "three")
	p.succeeds(p.redo("find"), "find made <three> inthree gothree hookthree")
	assert.Equal(t, []string{"1.1 noise\ncaptured V=\"two\"\n"}, p.logs("2", "find"))
}

func TestAnOutputMayDependOnACapture(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: find, sh: cat value, capture: V}
  - {name: make, after: [find], if: 'test -n "$V"', sh: 'echo "make$V" | tee "out/$V" >> ran', outputs: ["out/${V}"]}
  - {name: all, after: [make], sh: 'cat out/* > all; echo all >> ran', outputs: [all]}`)
	p.write("value", "v1")
	p.succeeds(afresh, "makev1 all")
	p.succeeds(afresh, "")
	p.write("value", "v2")
	p.succeeds(afresh, "makev2 all")
	p.remove("out/v2")
	assert.Equal(t, junban.Pending, resultOf(p.planned(resume), "make[v2]").State)
	p.succeeds(resume, "makev2")
	p.write("value", "")
	p.succeeds(afresh, "")
	p.write("value", "../f.yaml")
	_, err := p.run(afresh)
	assert.ErrorContains(t, err, "an output holds the flow itself")
}

func TestAJobThatIsSkippedForItsOutputsGivesWhatItCapturedThen(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: export, if: test ! -e off, sh: echo export >> ran; cp in out; wc -l < out, inputs: [in], outputs: [out], capture: ROWS}
  - {name: other, sh: "true"}
  - {name: tell, after: [export, other], sh: echo "rows=$ROWS" >> ran}`)
	p.write("in", "a\n")
	p.succeeds(afresh, "export rows=1")
	p.succeeds(afresh, "rows=1")
	p.write("off", "")
	p.succeeds(afresh, "rows=")
	p.remove("off")
	p.edit("f.yaml", "test ! -e off", "test ! -f off")
	p.succeeds(resume, "rows=1")
	p.remove(".out.captured")
	p.succeeds(afresh, "export rows=1")
	p.write("in", "")
	p.succeeds(afresh, "export rows=0")
	p.write("in", "a\n")
	_, err := p.run(afresh)
	assert.ErrorIs(t, err, junban.ErrStale, "an empty output may stand for work that is not safe to repeat")
}

func TestACaptureIsLimitedToText(t *testing.T) {
	for command, want := range map[string]string{"yes": "more than the 100 KiB", `printf '\377'`: "not UTF-8 text", `printf 'a\0b'`: "not UTF-8 text"} {
		_, err := newProject(t, "name: f\njobs:\n  - name: a\n    capture: V\n    retries: 3\n    backoff: 1h\n    sh: "+command).run(afresh)
		assert.ErrorContains(t, err, want)
	}
}

const fanned = `name: f
params: {LIST: "users\norders"}
jobs:
  - {name: tables, sh: cat tables, capture: TABLES}
  - name: extract
    after: [tables]
    for_each: {TABLE: "${TABLES}", REGION: [eu, jp, eu]}
    sh: test ! -e "broken-$TABLE-$REGION"; echo "$TABLE-$REGION" | tee "out/$TABLE-$REGION" >> ran
    outputs: ["out/${TABLE}-${REGION}"]
  - {name: load, after: [extract], sh: echo load >> ran}`

func TestItemsResumeAndAreRedoneOneByOne(t *testing.T) {
	for _, list := range []string{"${TABLES}", "${LIST}"} {
		p := newProject(t, strings.Replace(fanned, "${TABLES}", list, 1))
		p.write("tables", "users\r\n\r\n orders \r\nusers\r\n")
		p.write("broken-orders-jp", "")
		report, err := p.report(afresh)
		require.ErrorContains(t, err, `job "extract[orders, jp]"`)
		var failed []string
		for result := range report.All() {
			if n, _ := flow.NodeOf(result.Task); flow.Failed(result) {
				failed = append(failed, n.Name, n.Parent.Name, n.Item["TABLE"])
			}
		}
		assert.Equal(t, []string{"extract[orders, jp]", "extract", "orders"}, failed)
		assert.Equal(t, "flow.parentJob", resultOf(report, "extract").Type)
		assert.True(t, flow.FansOut(resultOf(report, "extract").Task))
		assert.Equal(t, junban.Blocked, resultOf(report, "load").State)

		p.remove("broken-orders-jp")
		plan := p.planned(resume)
		assert.Equal(t, junban.Skipped, resultOf(plan, "extract[users, eu]").State)
		assert.Equal(t, junban.Pending, resultOf(plan, "extract[orders, jp]").State)
		p.succeeds(resume, "orders-jp load")
		p.succeeds(resume, "")
		p.succeeds(p.redo("extract[users,eu]"), "users-eu load")
		p.succeeds(flow.RunOptions{From: p.paths("extract[users, jp]")}, "users-jp load")
		p.succeeds(p.redo("extract"), "users-eu users-jp orders-eu orders-jp load")
		p.succeeds(flow.RunOptions{Force: true}, "users-eu users-jp orders-eu orders-jp load")
		_, err = p.graph().Open(p.redo("extract[user, eu]"))
		require.ErrorContains(t, err, `did you mean "extract[users, eu]"`)
		p.succeeds(afresh, "load")
	}
}

func TestANewItemRebuildsNoOther(t *testing.T) {
	p := newProject(t, strings.Replace(fanned, "sh: echo load >> ran", "sh: echo load | tee all >> ran, outputs: [all]", 1))
	p.write("tables", "users")
	p.succeeds(afresh, "users-eu users-jp load")
	p.write("tables", "orders\nusers")
	p.succeeds(afresh, "orders-eu orders-jp load")
	p.succeeds(afresh, "")
	assert.Equal(t, junban.Skipped, resultOf(p.planned(resume), "load").State)
	p.write("tables", "")
	p.succeeds(afresh, "load")
	_, err := p.run(flow.RunOptions{From: p.paths("extract[users, eu]")})
	assert.ErrorContains(t, err, `the flow has no job "extract[users, eu]"`)
}

func TestARedoOfLateItemsIsDueUntilItIsDone(t *testing.T) {
	p := newProject(t, fanned)
	p.write("tables", "users")
	p.succeeds(afresh, "users-eu users-jp load")
	p.remove("tables")
	p.fails(flow.RunOptions{From: p.paths("extract")}, "")
	p.write("tables", "users")
	p.succeeds(resume, "users-eu users-jp load")
}

func TestItemsAreAcceptedAsAnyJobIs(t *testing.T) {
	p := newProject(t, strings.Replace(fanned, "sh: echo load >> ran", "sh: echo load | tee all >> ran, outputs: [all]", 1))
	p.write("tables", "users")
	p.succeeds(afresh, "users-eu users-jp load")
	p.edit("f.yaml", "test !", "true; test !")
	p.edit("f.yaml", "echo load", "true; echo load")
	accepted, err := p.open(resume).Accept(t.Context(), p.paths("extract", "load"), junban.Workflow{})
	require.NoError(t, err)
	assert.Len(t, accepted, 3)
	p.succeeds(afresh, "")
}

func TestItemsAreTextAndHaveNamesOfTheirOwn(t *testing.T) {
	long := strings.Repeat("x", 300)
	p := newProject(t, `name: f
jobs: [{name: j, for_each: {A: ["a, b", a, "", "$${X}", a/b, `+long+`1, `+long+`2], B: [c, "b, c"]}, sh: 'echo "$A|$B" | tr -d " " >> ran'}]`)
	report, err := p.report(afresh)
	require.NoError(t, err)
	assert.Equal(t, 15, report.Count(junban.Succeeded))
	for result := range report.All() {
		if n, _ := flow.NodeOf(result.Task); n.Parent != nil {
			p.succeeds(p.redo(n.Name), strings.ReplaceAll(n.Item["A"]+"|"+n.Item["B"], " ", ""))
		}
	}
	p.succeeds(p.redo("j[a/b, c]"), "a/b|c")
}

func TestLateItemsWithOneOutputOrTooManyAreRefused(t *testing.T) {
	for change, want := range map[[2]string]string{
		{"-${REGION}\"]", "\"]"}:                                    "extract[users, eu] and extract[users, jp] both make out/users",
		{"sh: echo load >> ran", "sh: ls, outputs: [out/users-jp]"}: "output conflict",
		{"[eu, jp, eu]", `"${TABLES}", MORE: "${TABLES}"`}:          "for_each gives more than 100000 items",
		{"{name: load,", `{name: "extract[users, eu]",`}:            `an item would have the name of job "extract[users, eu]"`,
	} {
		p := newProject(t, strings.Replace(fanned, change[0], change[1], 1))
		p.write("tables", "users\n"+strings.Join(strings.Split("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", ""), "\n"))
		ran, err := p.run(afresh)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "flow.job")
		assert.Empty(t, ran)
	}
}

func TestAnIncludedFlowFansOutWithItsOwnCapturesAndItems(t *testing.T) {
	for _, regions := range []string{"[eu, jp]", `"${REGIONS}"`} {
		p := newProject(t, `name: f
jobs:
  - {name: regions, sh: printf 'eu\njp', capture: REGIONS}
  - {name: region, after: [regions], for_each: {REGION: `+regions+`}, flow: in.yaml}
  - {name: end, after: [region], sh: 'echo "end$PARTS" >> ran'}`)
		p.write("in.yaml", `name: in
concurrency: 1
params: {REGION: none}
jobs:
  - {name: parts, sh: 'mkdir "busy$REGION"; printf "%s\n" "${REGION}1" "${REGION}2"; rmdir "busy$REGION"', capture: PARTS}
  - {name: part, after: [parts], for_each: {PART: "${PARTS}"}, sh: 'mkdir "busy$REGION"; sleep 0.01; rmdir "busy$REGION"; test ! -e "no$PART"; echo $PART >> ran; echo $PART', capture: DONE}
on_success: echo "done-$(echo $DONE | tr ' ' +)" >> ran
on_failure: echo "$JUNBAN_FAILED_JOBS" >> ran`)
		p.write("nojp2", "")
		p.fails(afresh, "eu1 eu2 done-eu1+eu2 jp1 region[jp]/part[jp2]")
		p.remove("nojp2")
		p.succeeds(resume, "jp2 done-jp1+jp2 end")
		p.succeeds(p.redo("region[eu]/part[eu2]"), "eu2 done-eu1+eu2 end")
		p.succeeds(p.redo("region/part"), "eu1 eu2 done-eu1+eu2 jp1 jp2 done-jp1+jp2 end")
	}
}

func TestGoJobsFanOut(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: list, sh: printf 'a\nb', capture: LIST}
  - {name: made, after: [list], for_each: {X: "${LIST}"}, task: Note, with: {Text: "${X}", Out: "${X}.txt"}, concurrency: 2}
  - {name: same, for_each: {X: [1, 2]}, task: Note, with: {Text: same}}`)
	p.succeeds(afresh, "a b same same")
	p.succeeds(afresh, "same same")
	p.succeeds(p.redo("made[b]"), "b")
	p.succeeds(flow.RunOptions{From: p.paths("made[a]")}, "a same same")
}

func TestAParentCapturesWhatItsItemsDo(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: count, for_each: {X: [a, b]}, sh: cat "$X", inputs: ["${X}"], capture: ALL}
  - {name: sum, after: [count], sh: echo $ALL | tr ' ' + >> ran}`)
	p.write("a", "1")
	p.write("b", "2")
	p.succeeds(afresh, "1+2")
	p.write("b", "3")
	p.succeeds(resume, "1+3")
}

func TestIfSkipsAJobAndWhatFollowsOnlyIt(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: daily, sh: echo daily >> ran}
  - {name: weekly, after: [daily], if: exit $(cat status), sh: echo weekly | tee week >> ran, outputs: [week]}
  - {name: upload, after: [weekly], for_each: {X: [a]}, sh: echo upload >> ran}
  - {name: in, after: [upload], flow: in.yaml}
  - {name: both, after: [daily, weekly], sh: echo both | tee both >> ran, outputs: [both]}
on_success: echo success >> ran`)
	p.write("in.yaml", "name: in\njobs: [{name: j, task: Note, with: {Text: go}}]\non_success: echo in >> ran")
	p.write("status", "1")
	assert.Equal(t, "week is missing; an if may yet skip it", resultOf(p.planned(afresh), "weekly").Reason)
	p.succeeds(afresh, "daily both success")
	p.write("status", "0")
	p.succeeds(resume, "")
	p.succeeds(afresh, "daily weekly upload go in both success")

	p.write("status", "1")
	report, err := p.report(flow.RunOptions{Force: true})
	require.NoError(t, err)
	for job, reason := range map[string]string{"weekly": "its if said no", "upload": "the if of weekly said no", "in/j": "the if of weekly said no"} {
		result := resultOf(report, job)
		assert.Equal(t, []any{junban.Skipped, junban.Cause{Kind: junban.Excluded, Subject: "weekly"}, reason}, []any{result.State, result.Cause, result.Reason})
	}
	assert.Equal(t, "weekly\n", p.read("week"))
	p.succeeds(resume, "")

	p.write("status", "2")
	_, err = p.run(afresh)
	assert.ErrorContains(t, err, "its if failed (status 0 runs the job, and 1 skips it): ")
	assert.ErrorContains(t, err, "exit status 2")
}

func TestAResumeKeepsToWhatIfSaidUnlessSomethingIsNew(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: first, sh: "true"}
  - {name: in, after: [first], if: echo asked >> ran; test ! -e done, flow: in.yaml}`)
	p.write("in.yaml", `name: in
jobs:
  - {name: a, sh: touch done; echo a >> ran}
  - {name: b, sh: echo b >> ran}
  - {name: c, after: [a], sh: test -e fixed; echo c >> ran}`)
	p.fails(afresh, "asked a b")
	p.write("fixed", "")
	p.succeeds(resume, "c")
	p.succeeds(p.redo("first"), "asked")
	p.remove("done")
	p.succeeds(resume, "")
	p.succeeds(p.redo("in"), "asked a b c")
}

func TestEachItemAsksItsOwnIfAndASkippedCaptureIsEmpty(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: list, sh: cat list, capture: LIST}
  - {name: never, if: "false", shell: python3, sh: print(1), capture: NONE}
  - {name: some, after: [list, never], for_each: {X: "${LIST}"}, if: 'test "$X" = b', sh: 'echo "$X<$NONE>" >> ran'}
  - {name: end, after: [some], sh: echo end >> ran}`)
	p.write("list", "a\nb")
	p.succeeds(afresh, "b<> end")
	p.write("list", "a\nc")
	p.succeeds(afresh, "")
}

func TestAWaitingJobHoldsNoWorkerAndLogsNoFailures(t *testing.T) {
	p := newProject(t, `name: f
concurrency: 1
jobs:
  - {name: arrive, wait: {sh: touch asked; ls in, every: 5ms}, sh: cp in out; echo copied >> ran, inputs: [in], outputs: [out]}
  - {name: begin, wait: {sh: test -e asked, every: 5ms}}
  - {name: bring, after: [begin], sh: sleep 0.05; echo text > in}`)
	for _, want := range []string{"copied\n", ""} {
		var waited atomic.Bool
		p.write("ran", "")
		_, err := p.open(afresh).Execute(t.Context(), junban.Workflow{Observer: junban.ObserverFunc(func(e junban.Event) {
			assert.NoError(t, e.Err)
			waited.CompareAndSwap(false, flow.Waiting(e.Task))
		})})
		require.NoError(t, err)
		assert.True(t, waited.Load())
		assert.Equal(t, want, p.read("ran"))
		p.remove("asked")
		p.remove("in")
	}
	assert.Equal(t, []string{"1.1 waiting: it asks every 5ms, for up to 24h\n"}, p.logs("1", "arrive"))
}

func TestOnFailureHearsTheLastLineOfAWaitThatTimedOut(t *testing.T) {
	p := newProject(t, `name: f
jobs: [{name: a, wait: {sh: echo looking; echo not yet; exit 1, every: 200ms, timeout: 200ms}}]
on_failure: echo "$JUNBAN_REASON" > reason`)
	_, err := p.run(afresh)
	require.Error(t, err)
	assert.Regexp(t, `^job a: its wait had not succeeded by its timeout of 200ms(: not yet)?\n$`, p.read("reason"), "a busy machine may not get as far as the output")
}

func TestAWaitEndsInAFlowsWords(t *testing.T) {
	for wait, want := range map[string]string{
		"{sh: echo not yet; exit 2, every: 200ms, timeout: 200ms}": "its wait had not succeeded by its timeout of 200ms; its last output was:\nnot yet",
		"{sh: exec sleep 600, every: 10ms, timeout: 10ms}":         "its wait had not succeeded by its timeout of 10ms",
		"{sh: exit 127}": "its wait cannot be run: sh: exit status 127",
	} {
		report, _ := newProject(t, "name: f\njobs: [{name: a, wait: "+wait+"}]").report(afresh)
		assert.EqualError(t, resultOf(report, "a").Err, want)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report, _ := newProject(t, "name: f\njobs: [{name: a, wait: {sh: exit 1}}]").open(afresh).Execute(ctx, junban.Workflow{Observer: junban.ObserverFunc(func(e junban.Event) {
		if e.Kind == junban.TaskChanged && e.State == junban.Pending {
			cancel()
		}
	})})
	assert.EqualError(t, resultOf(report, "a").Err, "canceled")
}

func TestAnAllowedFailureStopsNothingAndIsTriedAgainByAResume(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: extra, allow_failure: true, sh: echo extra >> ran; echo half > extra; test -e fixed; echo whole > extra, outputs: [extra]}
  - {name: go, allow_failure: true, task: Note, with: {Text: go, Input: absent}}
  - {name: value, allow_failure: true, for_each: {X: [1, 2]}, sh: echo $X; test $X = 2, capture: V}
  - {name: report, after: [extra, go], sh: cat extra > report || echo none > report; echo report >> ran, outputs: [report]}
  - {name: mail, after: [value], sh: echo mail$V >> ran}
on_success: echo success >> ran
on_failure: echo failure >> ran`)
	report, err := p.report(afresh)
	require.NoError(t, err)
	result := resultOf(report, "extra")
	assert.Equal(t, []any{junban.Failed, true, false}, []any{result.State, result.Allowed, flow.Failed(result)})
	assert.ElementsMatch(t, []string{"extra", "report", "mail2", "success"}, strings.Fields(p.read("ran")))
	assert.Equal(t, "none\n", p.read("report"))
	p.succeeds(resume, "extra")
	p.write("fixed", "")
	p.succeeds(resume, "extra report success")
	assert.Equal(t, "whole\n", p.read("report"))
}

func TestResourcesHoldAcrossItemsIncludesAndRunsOfOnePool(t *testing.T) {
	const exclusive = "sh: mkdir db; sleep 0.01; rmdir db"
	const text = `name: f
resources: {db: 2}
jobs:
  - {name: a, for_each: {X: [1, 2, 3]}, resources: {db: 2}, ` + exclusive + `}
  - {name: in, flow: in.yaml, resources: {db: 2}}`
	p := newProject(t, text)
	p.write("g.yaml", text)
	p.write("in.yaml", "name: in\nresources: {db: 9}\njobs: [{name: b, "+exclusive+"}, {name: c, "+exclusive+"}]")
	p.succeeds(afresh, "")
	w, errs := junban.Workflow{Pool: junban.NewPool(10, nil)}, make(chan error)
	for _, file := range []string{"f.yaml", "g.yaml"} {
		run, err := p.load(file).Open(afresh)
		require.NoError(t, err)
		go func() {
			_, err := run.Execute(t.Context(), w)
			errs <- err
		}()
	}
	assert.NoError(t, <-errs)
	assert.NoError(t, <-errs)
}

func TestOnlyRunsJustThatJobAndFinishesNoRun(t *testing.T) {
	p := newProject(t, fanned+"\n  - {name: other, sh: echo other >> ran}\non_success: echo success >> ran")
	only := func(options flow.RunOptions, names ...string) flow.RunOptions {
		options.Only = p.paths(names...)
		return options
	}
	p.write("tables", "users")
	_, err := p.graph().Open(only(afresh, "load"))
	require.ErrorContains(t, err, `job "load" gets ${TABLES} from job "tables", which has not captured it in this run`)
	p.succeeds(only(afresh, "tables", "extract[users, jp]"), "users-jp")
	p.succeeds(only(resume, "load"), "load")
	runs, err := p.graph().Runs()
	require.NoError(t, err)
	assert.False(t, runs[0].Finished)
	p.succeeds(resume, "users-eu load other success")
	p.succeeds(only(flow.RunOptions{Resume: flow.Latest, Force: true}, "extract[users, eu]"), "users-eu")
	p.succeeds(only(resume, "load"), "")
	p.succeeds(resume, "")
}

func TestFaultsInTheKeysOfAJobNameTheirCause(t *testing.T) {
	for jobs, want := range map[string]string{
		"{name: a, after: [bb], sh: ls}, {name: b, sh: ls}":                          `after names an unknown job "bb"`,
		"{name: a, sh: ls, capture: V}, {name: b, sh: ls, capture: V}":               `V is captured by job "a"; give this capture another name`,
		"{name: a, sh: ls, capture: V}, {name: b, sh: ls, params: {V: 1}}":           "so it cannot be a param too",
		"{name: a, sh: ls, capture: V}, {name: b, sh: ls, outputs: ['${V}']}":        `${V} is captured by job "a", so only the jobs after that have it`,
		"{name: a, sh: ls, for_each: {X: [1, 2]}, outputs: [x]}":                     "a[1] and a[2] both make x",
		"{name: a, sh: ls, for_each: {X: []}, outputs: ['${Y}']}":                    "${Y} names no param",
		"{name: a, sh: ls, for_each: {X: $LIST}}":                                    "a variable is written ${LIST} here",
		"{name: a, sh: ls, for_each: {X: }}":                                         "for_each X needs a list",
		"{name: a, sh: ls, for_each: [1]}":                                           "must be a map",
		"{name: a, sh: ls, for_each: {X: [1]}, params: {X: 2}}":                      "X is among the job's params too",
		"{name: a, task: Note, for_each: {X: [1, 2]}, with: {Text: a, Day: '${X}'}}": "Day",
		"{name: a, sh: ls, if: 'test ('}":                                            "syntax",
		"{name: a, wait: ls}":                                                        "wait must be a map",
		"{name: a, wait: {sh: ls, every: 5}}":                                        "the every of wait must be a duration",
		"{name: a, wait: {sh: ls}, capture: V}":                                      "capture is only for sh jobs, and this is a wait job",
		"{name: a, sh: ls, resources: {dbb: 1}}":                                     `unknown resource "dbb"; did you mean "db"?`,
		"{name: a, sh: ls, resources: {db: 3}}":                                      "so it could never start",
		"{name: a, sh: ls, dir: $HOME}":                                              "a variable is written ${NAME} here",
	} {
		assert.ErrorContains(t, newProject(t, "name: f\nresources: {db: 2}\njobs: ["+jobs+"]").check(), want)
	}
	p := newProject(t, "name: f\nsecrets: [A]\nenv_file: [a]\njobs: [{name: a, if: ls, wait: {sh: ls}}]")
	p.loader.AllowShell = false
	assert.Len(t, p.problems(), 4)
}
