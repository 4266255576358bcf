package junban_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

var halfOfRows = strings.Repeat("row\n", 50)

// rows appends 100 rows straight to the final path, and calls midway after 50.
func rows(path string, midway func(context.Context) error) *job {
	return newJob("rows", func(ctx context.Context) error {
		if err := errors.Join(appendTo(path, halfOfRows), midway(ctx)); err != nil || ctx.Err() != nil {
			return err
		}
		return appendTo(path, halfOfRows)
	}).making(junban.File(path))
}

func parts(dir, prefix string, midway func(context.Context) error) *job {
	return newJob("parts", func(ctx context.Context) error {
		err := os.Mkdir(dir, 0o777)
		for i := 0; i < 10 && err == nil; i++ {
			if err = os.WriteFile(filepath.Join(dir, fmt.Sprint(prefix, i)), nil, 0o666); i == 2 {
				err = midway(ctx)
			}
		}
		return err
	}).making(junban.Dir(dir))
}

func carryOn(context.Context) error { return nil }

func runInChild(w junban.Workflow, tasks ...junban.Task) error {
	_, err := w.Run(context.Background(), tasks...)
	return err
}

func init() {
	hangs := func(signal string) func(context.Context) error {
		return func(context.Context) error { return hang(signal) }
	}
	roles["rows"] = func(args []string) error { return runInChild(junban.Workflow{}, rows(args[1], hangs(args[0]))) }
	roles["parts"] = func(args []string) error {
		return runInChild(junban.Workflow{}, parts(args[1], "dead", hangs(args[0])))
	}
	roles["atomic"] = func(args []string) error {
		file := junban.File(args[1])
		return runInChild(junban.Workflow{}, newJob("atomic", func(ctx context.Context) error {
			return file.Stage(ctx, func(string) error { return file.Write(ctx, func(io.Writer) error { return hang(args[0]) }) })
		}).making(file))
	}
}

func TestHalfAFileIsNeverTakenForAWholeOne(t *testing.T) {
	for name, interrupt := range map[string]func(t *testing.T, path string){
		"error":  func(t *testing.T, path string) { require.Error(t, runInChild(junban.Workflow{}, rows(path, fail))) },
		"kill":   func(t *testing.T, path string) { killAt(t, "rows", path) },
		"panic":  failMidway(func(context.CancelFunc) { panic("midway") }),
		"goexit": failMidway(func(context.CancelFunc) { runtime.Goexit() }),
		"cancel": failMidway(func(cancel context.CancelFunc) { cancel() }),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			file := junban.File(dir, "rows")
			interrupt(t, file.Path)
			require.False(t, exists(t, file))
			_, err := file.Open(t.Context())
			require.ErrorIs(t, err, fs.ErrNotExist)

			mustRun(t, junban.Workflow{}, newJob("consumer", func(context.Context) error {
				assert.Equal(t, 100, strings.Count(testkit.Read(t, file.Path), "\n"))
				return nil
			}, rows(file.Path, carryOn)))
			require.Equal(t, []string{"rows"}, names(t, dir))
		})
	}
}

func failMidway(trouble func(context.CancelFunc)) func(*testing.T, string) {
	return func(t *testing.T, path string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		task := rows(path, func(context.Context) error { trouble(cancel); return nil })
		report, err := junban.Run(ctx, task)
		require.Error(t, err)
		_, aside, _ := strings.Cut(resultOf(t, report, task).Reason, "set aside as ")
		require.Equal(t, halfOfRows, testkit.Read(t, aside))
	}
}

func TestAKilledDirectoryIsRebuiltFromNothing(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "parts")
	killAt(t, "parts", dir)
	_, err := junban.Run(t.Context(), junban.External(junban.File(dir, "dead0")))
	require.ErrorIs(t, err, junban.ErrMissingInput, "it lies inside an unfinished directory")
	if link := filepath.Join(t.TempDir(), "link"); testkit.Link(dir, link) {
		require.False(t, exists(t, junban.File(link, "dead0")) || exists(t, junban.Dir(link)))
	}

	mustRun(t, junban.Workflow{}, parts(dir, "part", carryOn))
	require.Len(t, names(t, root), 11)
	require.NotContains(t, strings.Join(names(t, root), " "), "dead")
}

func TestCleanUpSparesANeighbourInANewDirectory(t *testing.T) {
	atEachWidth(t, func(t *testing.T, w junban.Workflow) {
		dir := filepath.Join(t.TempDir(), "new")
		bad, good := rows(filepath.Join(dir, "x"), fail), writer(filepath.Join(dir, "x2"), "good")
		report, _ := w.Run(t.Context(), bad, good)
		require.Equal(t, []junban.State{failed, succeeded}, states(t, report, bad, good))
		require.Equal(t, "good", testkit.Read(t, good.Name))
	})
}

func TestASuccessSweepsItsOwnDebrisAndNoOneElses(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "x")
	for range 20 {
		require.Error(t, runInChild(junban.Workflow{}, rows(path, fail)))
	}
	require.Equal(t, []string{".x.junban-claim", ".x.junban-failed1"}, names(t, dir), "only the last failure is kept")
	killAt(t, "atomic", path)

	require.NoError(t, junban.File(dir, "x2").Write(t.Context(), func(w io.Writer) error {
		mustRun(t, junban.Workflow{}, rows(path, carryOn))
		_, err := io.WriteString(w, "neighbour")
		return err
	}))
	require.Equal(t, map[string]string{"x": halfOfRows + halfOfRows, "x2": "neighbour"}, testkit.Tree(t, dir))
}

func TestAnEarlierOutputComesBackStillUnfinished(t *testing.T) {
	dir := t.TempDir()
	old, second := junban.File(dir, "old"), junban.File(dir, "second")
	testkit.Write(t, old.Path, "good")
	task := rows(old.Path, fail).making(junban.Targets{old, second})
	for range 2 {
		require.ErrorIs(t, runInChild(junban.Workflow{}, task), errBoom)
		require.Equal(t, "good", testkit.Read(t, old.Path))
		require.False(t, exists(t, old))
	}
}

func TestATaskCanReadItsOwnOutputs(t *testing.T) {
	root := t.TempDir()
	dir, inner, file := junban.Dir(root, "dir"), junban.File(root, "dir", "inner"), junban.File(root, strings.Repeat("n", 255))
	mustRun(t, junban.Workflow{}, newJob("own", func(ctx context.Context) error {
		for _, target := range []junban.FileTarget{inner, file} {
			assert.NoError(t, junban.SaveJSON(ctx, target, 7))
			value, err := junban.LoadJSON[int](ctx, target)
			assert.NoError(t, err)
			assert.Equal(t, 7, value)
			assert.False(t, exists(t, target), "others must not see it yet")
		}
		return nil
	}).making(junban.Targets{inner, dir, file, file}))
	require.True(t, exists(t, junban.Targets{dir, inner, file}))
	require.Len(t, names(t, root), 3)
}

func TestASharedTaskRunsOnceAndHoldsNothingUp(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		shared := rows(filepath.Join(t.TempDir(), "shared"), sleep(time.Minute))
		var first sync.WaitGroup
		first.Go(func() { assert.NoError(t, runInChild(w, newJob("a", nil, shared))) })
		synctest.Wait()

		start, unrelated := time.Now(), newJob("unrelated", nil)
		report := mustRun(t, w, newJob("b", nil, shared), unrelated)
		first.Wait()
		require.Equal(t, 1, shared.runs())
		require.Equal(t, skipped, resultOf(t, report, shared).State)
		require.Equal(t, start, resultOf(t, report, unrelated).End)
	})
}

func TestAWaiterTakesOverFromAKilledHolder(t *testing.T) {
	path, signal := filepath.Join(t.TempDir(), "rows"), filepath.Join(t.TempDir(), "hanging")
	holder := testkit.Start(t, "rows", signal, path)
	testkit.AwaitFile(t, signal)
	mustRun(t, junban.Workflow{Observer: junban.ObserverFunc(func(e junban.Event) {
		if strings.HasPrefix(e.Reason, "waiting for another run") {
			holder.Kill()
		}
	})}, rows(path, carryOn))
	require.Equal(t, halfOfRows+halfOfRows, testkit.Read(t, path))
}

func TestWaitingForAClaimCanBeCanceled(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		path := filepath.Join(t.TempDir(), "x")
		mustRun(t, w, rows(path, func(context.Context) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := w.Run(ctx, writer(path, "other"))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			return nil
		}))
		require.Equal(t, halfOfRows+halfOfRows, testkit.Read(t, path))
	})
}

func TestWaitingForOneselfIsAnError(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		var task *job
		task = rows(filepath.Join(t.TempDir(), "x"), func(ctx context.Context) error {
			_, err := w.Run(ctx, task)
			return err
		})
		require.ErrorContains(t, runInChild(w, task), "making itself")
	})
}

// lattice is a graph of files, each of which holds its name and all its inputs.
func lattice(dir string, seed uint64) (roots []junban.Task) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 40 {
		var after []junban.Task
		for range min(i, 2) {
			after = append(after, roots[random.IntN(i)])
		}
		file := junban.File(dir, "out", fmt.Sprint(i))
		roots = append(roots, newJob(fmt.Sprint(i), func(ctx context.Context) error {
			err := errors.Join(appendTo(filepath.Join(dir, "ran"), fmt.Sprintln(i)), appendTo(file.Path, fmt.Sprint(i, "(")))
			for _, input := range junban.Inputs(ctx) {
				text, readErr := os.ReadFile(input.String())
				time.Sleep(time.Millisecond)
				err = errors.Join(err, readErr, appendTo(file.Path, string(text)))
			}
			return errors.Join(err, appendTo(file.Path, ")"))
		}, after...).making(file))
	}
	rand.New(rand.NewPCG(seed, 1)).Shuffle(len(roots), func(i, j int) { roots[i], roots[j] = roots[j], roots[i] })
	return roots
}

func init() {
	roles["lattice"] = func(args []string) error {
		seed, _ := strconv.ParseUint(args[1], 10, 64)
		time.Sleep(time.Duration(seed) * 5 * time.Millisecond)
		return runInChild(junban.Workflow{Concurrency: 3, Fingerprints: args[2]}, lattice(args[0], seed)...)
	}
}

func TestProcessesRacingOverSlowPlainWritesRunEachTaskOnce(t *testing.T) {
	clean := t.TempDir()
	mustRun(t, junban.Workflow{}, lattice(clean, 0)...)
	for _, store := range []string{"", t.TempDir()} {
		dir := t.TempDir()
		var children []*testkit.Child
		for seed := range 8 {
			children = append(children, testkit.Start(t, "lattice", dir, fmt.Sprint(seed), store))
		}
		for _, child := range children {
			child.Wait(t)
		}
		require.Equal(t, testkit.Tree(t, filepath.Join(clean, "out")), testkit.Tree(t, filepath.Join(dir, "out")))
		ran := strings.Fields(testkit.Read(t, filepath.Join(dir, "ran")))
		require.Len(t, ran, 40)
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(ran))), 40)
	}
}

func TestManyFilesInOneDirectoryAreToldApart(t *testing.T) {
	dir := t.TempDir()
	var tasks []junban.Task
	for i := range 100 {
		tasks = append(tasks, writer(filepath.Join(dir, fmt.Sprint(i)), "x"))
	}
	mustRun(t, junban.Workflow{}, tasks...)
	require.NoError(t, os.Remove(filepath.Join(dir, "1")))
	require.Error(t, runInChild(junban.Workflow{Force: all}, rows(filepath.Join(dir, "2"), fail)))
	require.NoError(t, os.Remove(filepath.Join(dir, "3")))
	require.NoError(t, os.Mkdir(filepath.Join(dir, "3"), 0o777))

	report, err := junban.Run(t.Context(), tasks...)
	require.ErrorContains(t, err, "is a directory")
	require.Equal(t, []junban.State{skipped, succeeded, succeeded, failed}, states(t, report, tasks[:4]...))
	require.Equal(t, 97, report.Count(skipped))
}

type nonEmpty struct{ junban.LocalFileTarget }

func (n nonEmpty) Exists(ctx context.Context) (bool, error) {
	exists, err := n.LocalFileTarget.Exists(ctx)
	content, _ := os.ReadFile(n.Path)
	return exists && len(content) > 0, err
}

func TestATargetThatEmbedsAFileKeepsItsOwnExistsAndItsClaim(t *testing.T) {
	target := nonEmpty{junban.File(t.TempDir(), "x")}
	testkit.Write(t, target.Path, "")
	require.ErrorIs(t, runInChild(junban.Workflow{}, rows(target.Path, fail).making(target)), errBoom)
	mustRun(t, junban.Workflow{}, rows(target.Path, carryOn).making(target))
	require.Equal(t, halfOfRows+halfOfRows, testkit.Read(t, target.Path))
}

type statOnly struct{ junban.LocalFileTarget }

func (s statOnly) Exists(context.Context) (bool, error) {
	_, err := os.Stat(s.Path)
	return err == nil, nil
}

type bundle struct{ junban.Targets }

func TestEmbeddingATargetCannotLoseItsClaim(t *testing.T) {
	file := junban.File(t.TempDir(), "x")
	for _, target := range []junban.Target{statOnly{file}, bundle{junban.Targets{file}}} {
		killAt(t, "rows", file.Path)
		task := rows(file.Path, carryOn).making(target)
		completed, err := junban.Completed(t.Context(), task)
		require.False(t, completed, err)
		require.ErrorContains(t, runInChild(junban.Workflow{}, junban.External(target)), ".x.junban-claim to accept")
		mustRun(t, junban.Workflow{}, task)
		require.Equal(t, halfOfRows+halfOfRows, testkit.Read(t, file.Path))
		require.NoError(t, os.Remove(file.Path))
	}
}

func TestAnOutputInsideAnUnfinishedDirectoryIsAConflict(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "parts")
	killAt(t, "parts", dir)
	require.ErrorIs(t, runInChild(junban.Workflow{}, writer(filepath.Join(dir, "dead0"), "")), junban.ErrOutputConflict)
}

func TestOneUnfinishedDirectoryIsSeenAmongManyThatAreListedTogether(t *testing.T) {
	dir := t.TempDir()
	var tasks []junban.Task
	for i := range 200 {
		tasks = append(tasks, writer(filepath.Join(dir, fmt.Sprint(i), "part"), "x"))
	}
	mustRun(t, junban.Workflow{NoSync: true}, tasks...)
	killAt(t, "parts", filepath.Join(dir, "parts"))
	last := func(task junban.Task) error {
		return runInChild(junban.Workflow{}, append(tasks[:200:200], task)...)
	}
	require.ErrorContains(t, last(writer(filepath.Join(dir, "parts", "dead0"), "")), "lies inside another task's directory")

	testkit.MustLink(t, "parts", filepath.Join(dir, "to-parts"))
	require.ErrorContains(t, last(writer(filepath.Join(dir, "to-parts", "dead0"), "")), "lies inside another task's directory")
	testkit.MustLink(t, "7", filepath.Join(dir, "seven"))
	require.ErrorIs(t, last(writer(filepath.Join(dir, "seven", "part"), "y")), junban.ErrOutputConflict)
}

func TestATaskFailsIfAnotherRunRedoesItsInputUnderIt(t *testing.T) {
	dir := t.TempDir()
	input := writer(filepath.Join(dir, "input"), "x")
	reader := rows(filepath.Join(dir, "reader"), func(context.Context) error { return runInChild(junban.Workflow{Force: all}, input) })
	reader.After = []junban.Task{newJob("group", nil, input)}
	require.ErrorContains(t, runInChild(junban.Workflow{}, reader), input.Name+" is being redone")
	require.False(t, exists(t, reader.Output()))
}

func TestAnExternalWaitsForATaskThatMakesIt(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		dir := filepath.Join(t.TempDir(), "parts")
		maker, reader := parts(dir, "part", sleep(time.Minute)), newJob("reader", nil, junban.External(junban.File(dir, "part9")))
		plan, err := w.Plan(t.Context(), reader, maker)
		require.NoError(t, err)
		require.Equal(t, 3, plan.Count(pending))
		report := mustRun(t, w, reader, maker)
		require.Equal(t, resultOf(t, report, maker).End, resultOf(t, report, reader).Start)

		w.Force = all
		require.ErrorIs(t, runInChild(w, reader, parts(dir, "renamed", carryOn)), junban.ErrMissingInput)

		maker.After = reader.After
		require.ErrorContains(t, runInChild(w, maker), "cycle", "a rebuild would delete its own input")
	})
}

// slowDisk is a file whose flush takes a minute, and then gives err.
type slowDisk struct {
	junban.LocalFileTarget
	err error
}

type slowClaim struct {
	junban.Claim
	err error
}

func (d slowDisk) Claim(ctx context.Context) (junban.Claim, error) {
	claim, err := d.LocalFileTarget.Claim(ctx)
	return slowClaim{claim, d.err}, err
}

func (c slowClaim) Flush(context.Context) error { time.Sleep(time.Minute); return c.err }

func TestASlowDiskIdlesNoWorkerAndAFailedFlushPublishesNothing(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		dir, start := t.TempDir(), time.Now()
		var tasks []junban.Task
		for i, err := range []error{errBoom, nil, nil, nil} {
			file := junban.File(dir, fmt.Sprint(i))
			tasks = append(tasks, writer(file.Path, "x").making(slowDisk{file, err}))
		}
		dependent := newJob("dependent", nil, tasks[1:]...)
		report, err := w.Run(t.Context(), tasks[0], dependent)
		require.ErrorIs(t, err, errBoom)
		require.Equal(t, start.Add(time.Minute), resultOf(t, report, dependent).Start)
		require.False(t, exists(t, tasks[0].Output()))
	})
}

func TestACancelDuringTheChecksSkipsNothingInAnUnfinishedDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "parts")
	killAt(t, "parts", dir)
	var inputs []junban.Task
	for i := range 20 { // enough to be found by a listing, which comes before the probe
		testkit.Write(t, filepath.Join(dir, fmt.Sprint(i)), "half")
		inputs = append(inputs, junban.External(junban.File(dir, fmt.Sprint(i))))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	canceler := junban.External(probe{"canceler", func(context.Context) (bool, error) { cancel(); return true, nil }})
	report, err := junban.Run(ctx, append(inputs, canceler)...)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, len(inputs), report.Count(canceled))
}
