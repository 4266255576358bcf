package junban_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

// filling makes a directory with the given files in it.
func filling(name, dir string, files ...string) *job {
	return newJob(name, func(context.Context) (err error) {
		for _, file := range files {
			path := filepath.Join(dir, file)
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(name), 0o666))
		}
		return err
	}).making(junban.Dir(dir))
}

func TestWhatJunbanOnlyFoundIsKeptAndNamed(t *testing.T) {
	s := newShop(t, "data/mine.csv")
	s.Force = all
	task := filling("task", "data", "new")
	plan, err := s.Plan(t.Context(), task)
	require.NoError(t, err)
	for _, report := range []*junban.Report{plan, mustRun(t, s.Workflow, task)} {
		require.Contains(t, resultOf(t, report, task).Reason, "kept as .data.junban-kept1")
		require.Contains(t, report.String(), "kept as .data.junban-kept1")
	}
	require.NotContains(t, mustRun(t, s.Workflow, task).String(), "kept", "these bytes are its own")

	testkit.Write(t, "data/later.csv", "later")
	mustRun(t, s.Workflow, task)
	require.Equal(t, map[string]string{
		"data/": "", "data/new": "task", ".data.junban-kept1/": "", ".data.junban-kept1/mine.csv": "data/mine.csv",
		".data.junban-kept2/": "", ".data.junban-kept2/new": "task", ".data.junban-kept2/later.csv": "later",
	}, testkit.Tree(t, "."))
}

func TestAFirstRunKeepsAFileThatItsTaskAppendsTo(t *testing.T) {
	s := newShop(t)
	history := strings.Repeat("line\n", 1000)
	testkit.Write(t, "log", history)
	task := newJob("task", func(context.Context) error {
		return errors.Join(appendTo("log", "one more\n"), appendTo("second", "x"))
	}).making(junban.Targets{junban.File("log"), junban.File("second")})
	mustRun(t, s.Workflow, task)
	require.Equal(t, map[string]string{"log": "one more\n", "second": "x", ".log.junban-kept1": history}, testkit.Tree(t, "."))
}

func TestAnEarlierOutputSurvivesItsClaimBeingDeletedByHand(t *testing.T) {
	s := newShop(t, "x")
	killAt(t, "forced rows", "x")
	require.NoError(t, os.Remove(".x.junban-claim"))
	s.Force = all
	mustRun(t, s.Workflow, writer("x", "new"))
	require.Equal(t, map[string]string{"x": "new", ".x.junban-kept1": "x", ".x.junban-kept2": halfOfRows}, testkit.Tree(t, "."))
}

func TestEntriesForOtherFieldValuesAreKept(t *testing.T) {
	s := newShop(t)
	s.rebuilds(filling("monday", "reports", "index", "days/1", "both/x"), "reports")
	tuesday := filling("tuesday", "reports", "index", "days/2", "both/x")
	s.rebuilds(tuesday, "reports")
	s.rebuilds(filling("tuesday", "reports", "index").with(junban.Policy{Version: "2"}), "reports")
	require.Equal(t, map[string]string{
		"reports/": "", "reports/index": "tuesday", ".reports.junban-kept1/": "", ".reports.junban-kept1/days/": "", ".reports.junban-kept1/days/1": "monday",
	}, testkit.Tree(t, "."))
}

func TestAFailedAttemptsBytesAreGoneWhenTheNextBegins(t *testing.T) {
	s := newShop(t)
	var found [][]string
	task := rows("x", func(context.Context) error { found = append(found, names(t, ".")); return errBoom })
	require.ErrorIs(t, runInChild(s.Workflow, task.with(junban.Policy{Retries: 2, Backoff: 1})), errBoom)
	during := []string{".x.junban-claim", "x"}
	require.Equal(t, [][]string{during, during, during}, found)
	require.Equal(t, halfOfRows, testkit.Read(t, ".x.junban-failed1"))
}

// remaking removes a directory above its output, and then writes that.
func remaking(dir, path string, midway func(context.Context) error) *job {
	task := rows(path, midway)
	write := task.Do
	task.Do = func(ctx context.Context) error {
		return errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Dir(path), 0o777), write(ctx))
	}
	return task
}

func init() {
	roles["remaking"] = func(args []string) error {
		return runInChild(junban.Workflow{Force: all}, remaking(args[1], args[2], func(context.Context) error { return hang(args[0]) }))
	}
	roles["forced rows"] = func(args []string) error {
		return runInChild(junban.Workflow{Force: all}, rows(args[1], func(context.Context) error { return hang(args[0]) }))
	}
}

func TestAClaimOutlivesTheRemovalOfItsDirectory(t *testing.T) {
	testkit.SkipUnderWine(t, testkit.RemovalWhileOpen)
	elsewhere := filepath.Join(t.TempDir(), "dist")
	for path, dir := range map[string]string{"dist/app": "dist", "dist/a/b/c/app": "dist", filepath.Join(elsewhere, "a", "b", "c", "app"): elsewhere} {
		s := newShop(t)
		good, file := remaking(dir, path, carryOn), junban.File(path)
		for _, interrupt := range []func(){
			func() {},
			func() { killAt(t, "remaking", dir, path) },
			func() { require.ErrorIs(t, runInChild(s.Workflow, remaking(dir, path, fail)), errBoom) },
		} {
			require.NoError(t, os.RemoveAll(dir))
			interrupt()
			require.False(t, exists(t, file))
			s.rebuilds(good, path)
			s.rebuilds(good)
			require.Equal(t, halfOfRows+halfOfRows, testkit.Read(t, path))
			require.NotContains(t, strings.Join(append(names(t, "."), names(t, filepath.Dir(elsewhere))...), " "), ".junban-")
		}
	}
}

func TestAnotherRunWaitsForATaskThatHasRemovedItsClaim(t *testing.T) {
	testkit.SkipUnderWine(t, testkit.RemovalWhileOpen)
	s := newShop(t)
	rival := writer("dist/app", "rival")
	mustRun(t, s.Workflow, remaking("dist", "dist/app", func(context.Context) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := junban.Workflow{Observer: junban.ObserverFunc(func(e junban.Event) {
			if strings.HasPrefix(e.Reason, "waiting for another run") {
				cancel()
			}
		})}.Run(ctx, rival)
		require.ErrorIs(t, err, context.Canceled)
		return nil
	}))
	require.Zero(t, rival.runs())
}

func TestALateDecisionSeesATaskThatHasRemovedItsClaim(t *testing.T) {
	testkit.SkipUnderWine(t, testkit.RemovalWhileOpen)
	s := newShop(t)
	task := remaking("dist", "dist/app", carryOn)
	mustRun(t, s.Workflow, task)
	// After this run's scan, another begins the task and is killed.
	task.After = []junban.Task{newJob("first", func(context.Context) error { killAt(t, "remaking", "dist", "dist/app"); return nil })}
	mustRun(t, s.Workflow, task)
	require.Equal(t, halfOfRows+halfOfRows, testkit.Read(t, "dist/app"))
}

func TestAnEmptyClaimDoesNotHideAKilledTaskThatRemovedItsOwn(t *testing.T) {
	testkit.SkipUnderWine(t, testkit.RemovalWhileOpen)
	s := newShop(t)
	killAt(t, "remaking", "dist", "dist/app")
	testkit.Write(t, "dist/.app.junban-claim", "") // the next run was killed as it claimed
	s.rebuilds(remaking("dist", "dist/app", carryOn), "dist/app")
	require.Equal(t, halfOfRows+halfOfRows, testkit.Read(t, "dist/app"))
}

func TestALinkToADirectoryStaysAndThatIsRebuilt(t *testing.T) {
	s := newShop(t, "vol/out/mine")
	testkit.MustLink(t, "vol/out", "out")
	s.Force = all
	task := filling("task", "out", "new")
	for range 2 {
		mustRun(t, s.Workflow, task)
	}
	want := map[string]string{"out": "-> vol/out", "vol/": "", "vol/out/": "", "vol/out/new": "task", "vol/.out.junban-kept1/": "", "vol/.out.junban-kept1/mine": "vol/out/mine"}
	require.Equal(t, want, testkit.Tree(t, "."))

	require.ErrorContains(t, runInChild(s.Workflow, remaking("out", "out/x", carryOn).making(junban.Dir("out"))), "it was a link to vol/out")
	require.False(t, exists(t, task.Output()))
	s.Force = nil
	s.rebuilds(task, "out")
	require.NoError(t, os.RemoveAll("vol/out"))
	s.rebuilds(task, "out")
	require.Equal(t, want, testkit.Tree(t, "."))
}

func TestAnyOtherLinkIsItselfTheOutput(t *testing.T) {
	s := newShop(t, "real", "releases/1/x", "releases/2/x")
	testkit.MustLink(t, "real", "file")
	s.Force = all
	mustRun(t, s.Workflow, writer("file", "new"))
	for _, release := range []string{"releases/1", "releases/2"} {
		mustRun(t, s.Workflow, newJob("latest", func(context.Context) error { return os.Symlink(release, "latest") }).making(junban.Dir("latest")))
	}
	tree := testkit.Tree(t, ".")
	require.Equal(t, []string{"real", "new", "-> real", "-> releases/2", "releases/1/x"},
		[]string{tree["real"], tree["file"], tree[".file.junban-kept1"], tree["latest"], tree["releases/1/x"]})
}

func TestTwoDotsAfterALinkLeadWhereTheSystemSays(t *testing.T) {
	s := newShop(t, "real/sub/x", "report.txt", "src")
	testkit.MustLink(t, "real/sub", "cur")
	task := upper("cur/../report.txt", "src", source("src"))
	s.rebuilds(task, "cur/../report.txt")
	s.rebuilds(task)
	require.Equal(t, []string{"SRC", "report.txt"}, []string{testkit.Read(t, "real/report.txt"), testkit.Read(t, "report.txt")})
	require.ErrorIs(t, runInChild(s.Workflow, task, writer("real/report.txt", "x")), junban.ErrOutputConflict)
	require.Equal(t, "report.txt", junban.File("real/../report.txt").Path)
}
