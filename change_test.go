package junban_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

// why runs a task that must make the given files, and returns its cause.
func (s *shop) why(task junban.Task, want ...string) junban.Cause {
	s.Helper()
	return resultOf(s.T, s.rebuilds(task, want...), task).Cause
}

func TestEachDecisionHasATypedCause(t *testing.T) {
	s := newShop(t, "a", "b")
	is := func(kind junban.CauseKind, subject string) junban.Cause {
		return junban.Cause{Kind: kind, Subject: subject}
	}
	task := upper("out", "a", source("a"))
	require.Equal(t, is(junban.OutputMissing, "out"), s.why(task, "out"))
	require.Equal(t, is(junban.UpToDate, ""), s.why(task))
	testkit.Write(t, "a", "edited")
	require.Equal(t, is(junban.InputChanged, "a"), s.why(task, "out"))
	require.Equal(t, is(junban.InputAdded, "b"), s.why(upper("out", "a", source("a"), source("b")), "out"))
	require.Equal(t, is(junban.InputRemoved, "b"), s.why(task, "out"))
	require.Equal(t, is(junban.VersionChanged, `from "" to "2"`), s.why(task.with(junban.Policy{Version: "2"}), "out"))
	task.Name = "renamed"
	require.Equal(t, is(junban.FieldChanged, "Name"), s.why(task, "out"))
	require.NoError(t, os.Remove(ledger))
	require.Equal(t, is(junban.OutputFound, ""), s.why(task))
	require.Equal(t, is(junban.NoOutputs, ""), s.why(newJob("idle", nil)))

	for kind, name := range map[junban.CauseKind]string{
		junban.OutputUnfinished: "unfinished", junban.Forced: "forced", junban.InputMayChange: "input-may-change", junban.RecordIncomplete: "record-incomplete",
		junban.OutputExists: "exists", junban.Accepted: "accepted", junban.Disposed: "disposed", junban.Unverified: "unverified", 200: "CauseKind(200)",
	} {
		require.Equal(t, name, kind.String())
		require.Equal(t, kind == junban.InputMayChange || kind == junban.RecordIncomplete, kind.IsChange())
	}
}

// maker gives a task the output "out", so that the tasks below differ only in their fields.
type maker struct{}

func (maker) Requires() []junban.Task   { return nil }
func (maker) Output() junban.Target     { return junban.File("out") }
func (maker) Run(context.Context) error { return os.WriteFile("out", []byte("x"), 0o666) }

type (
	limit   int64
	row     struct{ Price int }
	wideRow struct {
		Price limit
		Note  string
	}
	rowsV1 struct {
		maker
		Limit int
		Rows  []row
		Tags  map[string]row
		From  junban.Task
		Gone  string
	}
	rowsV2 struct {
		maker
		Added junban.Date
		From  junban.Task
		Tags  map[string]wideRow
		Rows  []wideRow
		Limit limit
	}
	linkV2 struct {
		idle
		N, More int
	}
)

func TestARefactoringIsNoChangeButANewValueIs(t *testing.T) {
	s := newShop(t)
	s.rebuilds(rowsV1{Limit: 1, Rows: []row{{2}, {3}}, Tags: map[string]row{"a": {4}, "b": {5}}, From: link{N: 6}, Gone: "x"}, "out")
	task := rowsV2{Limit: 1, Rows: []wideRow{{2, "n"}, {3, "m"}}, Tags: map[string]wideRow{"a": {4, "o"}, "b": {5, "p"}}, From: linkV2{N: 6, More: 7}}
	s.rebuilds(task)

	for _, change := range []struct {
		field string
		apply func()
	}{
		{"Added", func() { task.Added = junban.NewDate(2027, 1, 2) }}, // the skip has recorded it
		{"Limit", func() { task.Limit++ }},
		{"Rows.Price", func() { task.Rows[0].Price, task.Rows[1].Price = 3, 2 }},
		{"Rows", func() { task.Rows = task.Rows[:1] }},
		{"Tags.Note", func() { task.Tags["a"] = wideRow{4, "new"} }},
		{"Tags", func() { task.Tags = map[string]wideRow{"a": task.Tags["a"], "c": task.Tags["b"]} }},
		{"From.N", func() { task.From = linkV2{N: 8, More: 7} }},
	} {
		change.apply()
		require.Equal(t, junban.Cause{Kind: junban.FieldChanged, Subject: change.field}, s.why(task, "out"))
		s.rebuilds(task)
	}
	s.rebuilds(&junban.Func{Name: "a Func has no fields", Target: task.Output(), Do: task.Run})
}

type (
	holder struct {
		idle
		One  junban.Task
		Many []junban.Task
		Keys map[junban.Task]int
	}
	narrowHolder struct {
		idle
		One junban.Task
	}
	widerHolder struct {
		idle
		One junban.Task
		N   int
	}
)

func TestAFieldCountsHoweverDeepItsTaskIsHeld(t *testing.T) {
	for name, wrap := range map[string]func(junban.Task) junban.Task{
		"in a field": func(held junban.Task) junban.Task { return &holder{One: held} },
		"in a list":  func(held junban.Task) junban.Task { return holder{Many: []junban.Task{held, held}} },
		"as a key":   func(held junban.Task) junban.Task { return &holder{Keys: map[junban.Task]int{held: 1, link{N: 9}: 2}} },
	} {
		for _, depth := range []int{1, 2, 3, 4, 300, 10_010} {
			t.Run(fmt.Sprint(depth, " deep ", name), func(t *testing.T) {
				s := newShop(t)
				over := func(held junban.Task) junban.Task {
					for range depth {
						held = wrap(held)
					}
					return rowsV1{From: held}
				}
				ran := func(held junban.Task) bool { return mustRun(t, s.Workflow, over(held)).Count(succeeded) == 1 }
				require.True(t, ran(link{N: 1}))
				require.False(t, ran(link{N: 1}))
				require.True(t, ran(link{N: 2}))
			})
		}
	}
}

func TestRefactoringATaskThatIsHeldDeepIsNoChange(t *testing.T) {
	s := newShop(t)
	over := func(held junban.Task) junban.Task {
		return rowsV1{From: holder{Many: []junban.Task{held, link{N: 1}}}}
	}
	s.rebuilds(over(narrowHolder{One: link{N: 2}}), "out")
	s.rebuilds(over(widerHolder{One: link{N: 2}, N: 7})) // renamed, and with a field that another type has too
	require.Equal(t, junban.Cause{Kind: junban.FieldChanged, Subject: "From.Many.(junban_test.link).N"}, s.why(over(widerHolder{One: link{N: 3}, N: 7}), "out"))
}

func TestInputsAreMatchedByPlaceAndNotByTask(t *testing.T) {
	s := newShop(t, "a", "b")
	mid := upper("mid", "a", source("a"))
	s.rebuilds(upper("top", "mid", mid, source("b")), "mid", "top")
	abs, err := filepath.Abs("b")
	require.NoError(t, err)
	s.rebuilds(upper("top", "mid", newJob("wrapper", nil, source(abs), newJob("inner", nil, source("mid")))))
}

func TestACopiedTreeIsUpToDateAndKnowsItsOwnBytes(t *testing.T) {
	home, shared := t.TempDir(), filepath.Join(t.TempDir(), "shared")
	testkit.Write(t, shared, "shared")
	s := newShop(t)
	tasks := func() junban.Task {
		many := newJob("many", nil, source(shared))
		for i := range 40 {
			many.After = append(many.After, source(fmt.Sprint("in/", i)))
		}
		return upper("out/top", "in/0", many, needing("out/mid", "in/1", upper("out/low", "in/2", source("in/2"), source(shared))))
	}
	for i := range 40 {
		testkit.Write(t, fmt.Sprint("in/", i), "x")
	}
	s.rebuilds(tasks(), "out/top", "out/mid", "out/low")
	copied := filepath.Join(home, "deeper", "copy")
	require.NoError(t, os.CopyFS(copied, os.DirFS(".")))
	t.Chdir(copied)
	s.rebuilds(tasks())

	testkit.Write(t, "in/39", "edited")
	require.Equal(t, "in/39", filepath.ToSlash(s.why(tasks(), "out/top").Subject))
	testkit.Write(t, shared, "edited")
	s.rebuilds(tasks(), "out/top", "out/mid", "out/low")
	require.Equal(t, []string{"low", "mid", "top"}, names(t, "out"))
}

func TestARequirementWithoutOutputsStandsForItsVersion(t *testing.T) {
	s := newShop(t)
	top := func(versions ...string) junban.Task {
		task := writer("top", "x")
		for at, version := range versions {
			task.After = append(task.After, newJob(fmt.Sprint(at), nil).with(junban.Policy{Version: version}))
		}
		return task
	}
	s.rebuilds(top("1", "1", "2"), "top")
	s.rebuilds(top("2", "1", "1", ""))
	s.rebuilds(top("2", "2", "1"), "top")
}

func TestTheDecisionWaitsForARequirementThatRemovesOrEdits(t *testing.T) {
	s := newShop(t, "src")
	clean := newJob("clean", func(context.Context) error { return os.RemoveAll("app") })
	for _, onChange := range []junban.OnChange{0, junban.Keep, 0} {
		mustRun(t, s.Workflow, writer("app", "x", newJob("group", nil, clean)).with(junban.Policy{OnChange: onChange}))
		require.FileExists(t, "app")
	}
	table := flagger("table")
	table.After = []junban.Task{newJob("drop", func(context.Context) error { table.Output().(*flag).set.Store(false); return nil })}
	mustRun(t, s.Workflow, finished(table))
	require.Equal(t, 1, table.runs())

	for _, text := range []string{"one", "two", "six"} {
		pull := newJob("pull", func(context.Context) error { return os.WriteFile("src", []byte(text), 0o666) })
		mustRun(t, s.Workflow, writer("beside", "x", source("src")), upper("out", "src", source("src"), pull))
		require.Len(t, testkit.Read(t, "out"), 3)
		require.Equal(t, testkit.Read(t, "out"), map[string]string{"one": "ONE", "two": "TWO", "six": "SIX"}[text])
	}
}

func TestARequirementThatWritesIntoAnInputDirectoryIsSeenAtOnce(t *testing.T) {
	s := newShop(t, "schema", "src/gen")
	src := junban.External(junban.Dir("src"))
	generate := newJob("stamp", func(context.Context) error {
		text := []byte(testkit.Read(t, "schema"))
		return errors.Join(os.WriteFile("src/gen", text, 0o666), os.WriteFile("stamp", []byte("x"), 0o666))
	}, upper("early", "schema", source("schema"), src)).making(junban.File("stamp"))
	top := upper("top", "src/gen", generate, src)
	for _, text := range []string{"one", "one", "one", "two"} {
		testkit.Write(t, "schema", text)
		mustRun(t, s.Workflow, top)
	}
	require.Equal(t, "TWO", testkit.Read(t, "top"))
}

func TestAWriteIntoAnInputDirectoryIsSeenHoweverOftenItHasBeenWalked(t *testing.T) {
	s := newShop(t, "schema", "src/gen")
	src := junban.External(junban.Dir("src"))
	for i := range 400 {
		testkit.Write(t, fmt.Sprint("src/", i), "x")
	}
	build := func(text string) {
		testkit.Write(t, "schema", text)
		last := source("schema")
		for i := range 300 { // each has the directory walked again
			last = upper(fmt.Sprint("out/", i), "schema", last, src)
		}
		generate := newJob("stamp", func(context.Context) error {
			return errors.Join(os.WriteFile("src/gen", []byte(text), 0o666), os.WriteFile("stamp", []byte("x"), 0o666))
		}, last).making(junban.File("stamp"))
		mustRun(t, s.Workflow, upper("top", "src/gen", generate, src))
		require.Equal(t, strings.ToUpper(text), testkit.Read(t, "top"))
	}
	for _, text := range []string{"one", "one", "one", "two"} {
		build(text)
	}
}

func TestAnEditedOutputStaysAndIsAChangeDownstream(t *testing.T) {
	s := newShop(t, "src")
	top := upper("top", "mid", upper("mid", "src", source("src")))
	s.rebuilds(top, "mid", "top")
	testkit.Write(t, "mid", "by hand")
	s.rebuilds(top, "top")
	require.Equal(t, []string{"by hand", "BY HAND"}, []string{testkit.Read(t, "mid"), testkit.Read(t, "top")})
}

func TestAnEditWithinATickOfTheClockIsSeen(t *testing.T) {
	s := newShop(t)
	task := upper("out", "src", source("src"))
	for i := range testkit.Many(200) {
		testkit.Write(t, "src", fmt.Sprintf("%03d", i))
		mustRun(t, s.Workflow, task)
		require.Equal(t, testkit.Read(t, "src"), testkit.Read(t, "out"))
	}
}

func TestAnEditThatIsUndoneWhileItsTaskRunsIsSeen(t *testing.T) {
	for _, input := range []junban.Target{junban.File("dir/src"), junban.Dir("dir")} {
		s := newShop(t, "dir/src")
		require.NoError(t, os.Chtimes("dir/src", time.Time{}, time.Now().Add(-time.Hour)))
		task := upper("out", "dir/src", junban.External(input))
		build := task.Do
		task.Do = func(ctx context.Context) error {
			return errors.Join(os.WriteFile("dir/src", []byte("other branch"), 0o666), build(ctx), os.WriteFile("dir/src", []byte("dir/src"), 0o666))
		}
		s.rebuilds(task, "out")
		task.Do = build
		s.rebuilds(task, "out")
		s.rebuilds(task)
		require.Equal(t, "DIR/SRC", testkit.Read(t, "out"))
	}
}

func TestAnEditUnderTwoAttemptsInARowIsSeenThoughUndoneLater(t *testing.T) {
	s := newShop(t, "src")
	task := upper("out", "src", junban.External(junban.File("src")))
	build := task.Do
	task.Do = func(ctx context.Context) error {
		return errors.Join(os.WriteFile("src", []byte("other branch"), 0o666), build(ctx))
	}
	for range 2 {
		s.rebuilds(task, "out")
		testkit.Write(t, "src", "src")
	}
	task.Do = build
	s.rebuilds(task, "out")
	require.Equal(t, "SRC", testkit.Read(t, "out"))
}

func TestOutputsAndJunbansOwnFilesAreNoPartOfAnInputDirectory(t *testing.T) {
	s := newShop(t, "data/src")
	mid := upper("data/out/mid", "data/src", junban.External(junban.Dir("data")))
	top := upper("data/top", "data/out/mid", mid)
	s.rebuilds(top, "data/out/mid", "data/top")
	for _, own := range []string{".x.junban-kept1/y", ".x.junban-failed2", ".junban/history.db"} {
		testkit.Write(t, filepath.Join("data", own), "x")
	}
	s.rebuilds(top)
	testkit.Write(t, "data/.hidden", "x")
	s.rebuilds(top, "data/out/mid")
}

func TestAnEmptyDirectoryIsFinishedOnlyIfItsTaskMadeItSo(t *testing.T) {
	s := newShop(t)
	require.NoError(t, os.Mkdir("site", 0o777))
	s.rebuilds(parts("site", "page", carryOn), "site")
	require.NotContains(t, names(t, "."), ".site.junban-kept1/")
	empty := newJob("empty", func(context.Context) error { return os.Mkdir("none", 0o777) }).making(junban.Dir("none"))
	s.rebuilds(empty, "none")
	s.rebuilds(empty)

	require.NoError(t, os.MkdirAll("book/a/b", 0o777))
	s.rebuilds(parts("book", "page", carryOn), "book")
	skeleton := newJob("skeleton", func(context.Context) error { return os.MkdirAll("tree/a/b", 0o777) }).making(junban.Dir("tree"))
	s.rebuilds(skeleton, "tree")
	s.rebuilds(skeleton)
}

func TestOnChangeAndAccept(t *testing.T) {
	s := newShop(t, "src")
	task := upper("out", "src", source("src"))
	top := upper("top", "out", task)
	s.rebuilds(top, "out", "top")
	testkit.Write(t, "src", "new")

	s.Defaults.OnChange = junban.Keep
	s.rebuilds(top)
	task.with(junban.Policy{OnChange: junban.Refuse, Retries: 3})
	s.Defaults.OnChange = junban.Rebuild
	for _, run := range []func(context.Context, ...junban.Task) (*junban.Report, error){s.Plan, s.Workflow.Run} {
		report, err := run(t.Context(), top)
		require.ErrorIs(t, err, junban.ErrStale)
		require.Regexp(t, "its input src changed.*Force.*Accept", err.Error())
		require.Equal(t, []junban.State{failed, blocked}, states(t, report, task, top))
	}
	require.True(t, exists(t, task.Output()))

	s.Accept = only(task)
	require.Equal(t, junban.Accepted, resultOf(t, s.rebuilds(top), task).Cause.Kind)
	s.Accept = nil
	s.rebuilds(top)

	testkit.Write(t, "src", "newer")
	s.Accept, s.Force = only(task), only(task)
	s.rebuilds(top, "out", "top")
	require.Equal(t, "SRC", testkit.Read(t, ".out.junban-kept1"), "accepted bytes are not Junban's")
}

func TestAcceptFinishesWhatIsThereAndMakesWhatIsNot(t *testing.T) {
	s := newShop(t)
	killAt(t, "rows", "rows")
	testkit.Write(t, "rows", "mended by hand")
	s.Accept = all
	s.rebuilds(writer("missing", "x", rows("rows", fail)), "missing")
	require.Equal(t, map[string]string{"rows": "mended by hand", "missing": "x"}, testkit.Tree(t, "."))
}

func TestAnEmptyMarkerIsNotRedoneUnasked(t *testing.T) {
	s := newShop(t, "report")
	email := writer("sent", "", source("report"))
	s.rebuilds(email, "sent")
	testkit.Write(t, "report", "new")
	require.ErrorIs(t, runInChild(s.Workflow, email), junban.ErrStale)
	s.Fingerprints = "store"
	s.rebuilds(email, "sent")
}

type load struct{ *flag }

func (load) Unrepeatable() {}

func TestAChangeDoesNotRepeatALoadThatWritesAFileToo(t *testing.T) {
	s := newShop(t, "src")
	table := &flag{name: "table"}
	table.set.Store(true)
	task := upper("log", "src", source("src")).making(junban.Targets{junban.File("log"), load{table}})
	mustRun(t, s.Workflow, task)
	testkit.Write(t, "src", "new")
	require.ErrorIs(t, runInChild(s.Workflow, task), junban.ErrStale)
	mustRun(t, s.Workflow, task.with(junban.Policy{OnChange: junban.Rebuild}))
	require.Equal(t, 2, task.runs())
}

func TestARunUnderKeepOrPruneStillRecordsWhatItMakes(t *testing.T) {
	for _, w := range []junban.Workflow{{Prune: true}, {Defaults: junban.Policy{OnChange: junban.Keep}}} {
		s := newShop(t, "src")
		task := upper("out", "src", source("src"))
		s.rebuilds(task, "out")
		testkit.Write(t, "src", "new")
		require.Equal(t, junban.OutputExists, resultOf(t, mustRun(t, w, task), task).Cause.Kind)
		require.NoError(t, os.Remove("out"))
		mustRun(t, w, task)
		testkit.Write(t, "src", "src")
		s.rebuilds(task, "out")
	}
}

func TestForceMarksNothingBehindAMissingExternal(t *testing.T) {
	s := newShop(t, "src")
	mid := upper("mid", "src", source("src"))
	top := upper("top", "mid", mid)
	s.rebuilds(top, "mid", "top")
	require.NoError(t, os.Rename("src", "archive"))
	require.ErrorIs(t, runInChild(junban.Workflow{Force: all}, top), junban.ErrMissingInput)
	require.True(t, exists(t, junban.Targets{mid.Output(), top.Output()}))
	report, _ := s.Workflow.Run(t.Context(), top)
	require.Equal(t, []junban.State{skipped, skipped}, states(t, report, mid, top))
	require.NoError(t, os.Rename("archive", "src"))
	s.rebuilds(top)
}

func TestATaskThatOnlyASkippedNeedReachesIsNamed(t *testing.T) {
	s := newShop(t, "src")
	low := upper("low", "src", source("src"))
	top := needing("top", "low", low)
	s.rebuilds(top, "low", "top")
	low.with(junban.Policy{Version: "2"})
	s.Force = only(low)
	report := s.rebuilds(top)
	require.Equal(t, junban.Cause{Kind: junban.UpToDate, Unchecked: "low"}, resultOf(t, report, top).Cause)
	require.Regexp(t, `could not be checked in full:\n.*it asked Need for low.*Force.*Requires`, report.String())

	low.Do = writer("low", "new").Do
	require.Empty(t, resultOf(t, s.rebuilds(newJob("both", nil, top, low), "low", "top"), top).Cause.Unchecked)
}

func TestANeededTaskWithoutOutputsIsFollowedIfTheRunHasIt(t *testing.T) {
	s := newShop(t, "a", "b")
	group := newJob("group", nil, source("a"))
	top := needing("top", "a", group)
	s.rebuilds(top, "top")
	group.After = append(group.After, source("b"))
	require.Equal(t, group.id(), s.why(top).Unchecked)
	s.rebuilds(newJob("both", nil, top, group), "top")
	s.rebuilds(newJob("both", nil, top, group))
}

func TestATaskThatNowWaitsForWhatNeededItIsNoDeadlock(t *testing.T) {
	s := newShop(t, "src")
	s.rebuilds(needing("a", "b", upper("b", "src")), "a", "b")
	s.rebuilds(upper("b", "a", upper("a", "src")), "a", "b")
}

// A cell is a target that keeps its own record, and has no content.
type cell struct {
	flag
	mu     sync.Mutex
	record []byte
}

func (c *cell) Record(context.Context) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record, nil
}

func (c *cell) SwapRecord(_ context.Context, old, record []byte) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if string(c.record) != string(old) {
		return false, nil
	}
	c.record = record
	return true, nil
}

func TestARecorderIsJudgedByItsOwnRecordAndStandsForItsInputs(t *testing.T) {
	s := newShop(t, "src")
	mark := &cell{flag: flag{name: "mark"}}
	task := newJob("task", func(context.Context) error { mark.set.Store(true); return nil }, source("src")).making(mark)
	top := upper("top", "src", task)
	s.rebuilds(top, "mark", "top")
	s.rebuilds(top)
	mark.set.Store(false)
	mustRun(t, s.Workflow, top)
	require.Equal(t, []int{2, 1}, []int{task.runs(), top.runs()})
	testkit.Write(t, "src", "new")
	s.rebuilds(top, "mark", "top")

	mark.record = []byte{2}
	require.ErrorContains(t, runInChild(s.Workflow, top), "the record of mark: it was written by a newer Junban")
}

func TestARemoteWorkerLeavesARecordBeforeItsCoordinatorHears(t *testing.T) {
	s := newShop(t, "src", "extra")
	task := needing("out", "src", source("extra"))
	task.After = []junban.Task{newJob("group", nil, source("src"))}
	lost := junban.ExecutorFunc(func(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
		outcome, err := remote(ctx, a)
		if a.Task == junban.Task(task) {
			err = errBoom
		}
		return outcome, err
	})
	for _, edited := range []string{"src", "extra"} {
		require.ErrorIs(t, runInChild(junban.Workflow{Executor: lost, Force: only(task)}, task), errBoom)
		require.Equal(t, junban.UpToDate, s.why(task).Kind)
		testkit.Write(t, edited, "new")
		s.rebuilds(task, "out")
	}
}

func TestWorkThatAWorkerDidOnOlderInputsIsDoneAgain(t *testing.T) {
	s := newShop(t, "src")
	task := upper("out", "src", source("src"))
	s.Executor = junban.ExecutorFunc(func(ctx context.Context, a junban.Attempt) (junban.Outcome, error) {
		if a.Redo {
			return remote(ctx, a)
		}
		// It joins an attempt that another run began before an edit.
		return junban.Outcome{}, errors.Join(os.WriteFile("src", []byte("old"), 0o666), runInChild(junban.Workflow{}, task), os.WriteFile("src", []byte("src"), 0o666))
	})
	mustRun(t, s.Workflow, task)
	require.Equal(t, "SRC", testkit.Read(t, "out"))
}
