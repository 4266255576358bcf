package junban_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

// A shop builds files from files in the working directory.
type shop struct {
	*testing.T
	junban.Workflow
}

func newShop(t *testing.T, sources ...string) *shop {
	t.Chdir(t.TempDir())
	for _, name := range sources {
		testkit.Write(t, name, name)
	}
	return &shop{t, junban.Workflow{NoSync: true}}
}

const ledger = ".junban-made"

func source(name string) junban.Task { return junban.External(junban.File(name)) }

// upper makes a file of another in capitals, so some edits change nothing.
func upper(name, from string, after ...junban.Task) *job {
	return newJob(name, func(context.Context) error {
		text, err := os.ReadFile(from)
		return errors.Join(err, os.WriteFile(name, bytes.ToUpper(text), 0o666))
	}, after...).making(junban.File(name))
}

// rebuilds runs the roots, and checks which files it made and that a plan foresaw them.
func (s *shop) rebuilds(root junban.Task, want ...string) *junban.Report {
	s.Helper()
	before := testkit.Everything(s.T, ".")
	plan, err := s.Plan(s.Context(), root)
	require.NoError(s, err)
	require.Equal(s, before, testkit.Everything(s.T, "."))

	report := mustRun(s.T, s.Workflow, root)
	var made []string
	for result := range report.All() {
		if result.State == succeeded && result.Task.Output() != nil {
			made = append(made, filepath.ToSlash(result.Task.Output().String()))
		}
	}
	require.ElementsMatch(s, want, made)
	for planned := range plan.All() {
		if planned.State == skipped {
			require.Equal(s, skipped, resultOf(s.T, report, planned.Task).State, planned.ID)
		} else if len(want) == 0 {
			require.Nil(s, planned.Task.Output(), planned.Reason)
		}
	}
	return report
}

func TestOnlyAChangeOfContentRebuilds(t *testing.T) {
	s := newShop(t, "src")
	mid := upper("mid", "src", source("src"))
	top := upper("top", "mid", mid)
	s.rebuilds(top, "mid", "top")
	s.rebuilds(top)

	require.NoError(t, os.Chtimes("src", time.Now(), time.Now().Add(time.Hour)))
	s.rebuilds(top)

	testkit.Write(t, "src", "SRC")
	require.Contains(t, resultOf(t, s.rebuilds(top, "mid"), mid).Reason, "its input src changed")
	require.NoError(t, os.Remove("mid"))
	s.rebuilds(top, "mid")

	testkit.Write(t, "src", "new")
	s.rebuilds(top, "mid", "top")
	require.Equal(t, "NEW", testkit.Read(t, "top"))
}

func TestANewVersionOrSetOfRequirementsRebuilds(t *testing.T) {
	s := newShop(t, "a", "b")
	reason := func(task *job) string { return resultOf(t, s.rebuilds(task, "out"), task).Reason }
	s.rebuilds(upper("out", "a", source("a")), "out")
	require.Contains(t, reason(upper("out", "a", source("a"), source("b"))), "now requires b")
	s.rebuilds(upper("out", "a", source("b"), source("a"), source("b")))
	require.Contains(t, reason(upper("out", "a", source("b"))), "no longer requires a")
	require.Contains(t, reason(upper("out", "a", source("b")).with(junban.Policy{Version: "2"})), "Version")
}

func TestARequirementWithoutOutputsStandsForItsOwn(t *testing.T) {
	s := newShop(t, "src")
	top := upper("top", "src", newJob("outer", nil, newJob("inner", nil, source("src"))))
	s.rebuilds(top, "top")
	s.rebuilds(top)
	testkit.Write(t, "src", "new")
	require.Contains(t, resultOf(t, s.rebuilds(top, "top"), top).Reason, "its input src changed")
}

func TestADirectoryCountsByNamesAndContent(t *testing.T) {
	s := newShop(t, "dir/sub/a")
	top := writer("top", "x", junban.External(junban.Dir("dir")))
	s.rebuilds(top, "top")
	s.rebuilds(top)
	require.NoError(t, os.Rename("dir/sub/a", "dir/sub/b"))
	s.rebuilds(top, "top")
	testkit.Write(t, "dir/sub/b", "new")
	s.rebuilds(top, "top")
}

func TestATargetWithNoContentChangesWhenItsTaskRuns(t *testing.T) {
	s := newShop(t, "src")
	s.Fingerprints = "store"
	top := writer("top", "x", flagger("table", source("src")))
	s.rebuilds(top, "table", "top")
	s.rebuilds(top)
	testkit.Write(t, "src", "new")
	s.rebuilds(top.After[0], "table")
	s.rebuilds(top, "top")
}

func needing(name, from string, tasks ...junban.Task) *job {
	j := upper(name, from)
	do := j.Do
	j.Do = func(ctx context.Context) error {
		if err := junban.Need(ctx, tasks...); err != nil {
			return err
		}
		return do(ctx)
	}
	return j
}

func TestInputsIncludeAllUpstreamOfNeed(t *testing.T) {
	for name, wrap := range map[string]func(junban.Task) junban.Task{
		"directly":        func(task junban.Task) junban.Task { return task },
		"through a group": func(task junban.Task) junban.Task { return newJob("group", needs(task)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, "src")
			low := upper("low", "src", source("src"))
			top := needing("top", "mid", wrap(upper("mid", "low", newJob("static group", nil, low))))
			s.rebuilds(top, "low", "mid", "top")
			s.rebuilds(top)
			testkit.Write(t, "src", "new")
			require.Contains(t, resultOf(t, s.rebuilds(top, "low", "mid", "top"), top).Reason, "its input src changed")
			require.NoError(t, os.Remove("low"))
			s.rebuilds(top, "low", "top")
			s.rebuilds(top)
		})
	}
}

func TestARequirementWithoutOutputsPassesOnWhatItNeeds(t *testing.T) {
	s := newShop(t, "src")
	top := upper("top", "src", newJob("finder", needs(source("src"))))
	s.rebuilds(top, "top")
	s.rebuilds(top)
	testkit.Write(t, "src", "new")
	s.rebuilds(top, "top")
}

func TestANeededTaskThatTheRunRebuildsIsWaitedFor(t *testing.T) {
	atEachWidth(t, func(t *testing.T, w junban.Workflow) {
		s := newShop(t)
		s.Concurrency = w.Concurrency
		for _, version := range []string{"one", "two"} {
			low := writer("low", version).with(junban.Policy{Version: version})
			root := newJob("root", nil, needing("top", "low", low), low)
			s.rebuilds(root, "low", "top")
			s.rebuilds(root)
		}
	})
}

func TestOutputsWithNoRecordAreAdoptedUnlessAnInputWasRebuilt(t *testing.T) {
	s := newShop(t, "src", "mid", "top")
	top := upper("top", "mid", upper("mid", "src", source("src")))
	s.rebuilds(top)
	testkit.Write(t, "src", "new")
	s.rebuilds(top, "mid", "top")

	require.NoError(t, errors.Join(os.Remove(ledger), os.Remove("mid")))
	s.rebuilds(top, "mid")

	require.NoError(t, os.Remove(ledger))
	s.Force = only(top.After[0])
	s.rebuilds(top.After[0], "mid")
	s.Force = nil
	s.rebuilds(top) // it was in no run that replaced its input

	require.NoError(t, errors.Join(os.Remove(ledger), os.Remove("mid")))
	s.Fingerprints = "store"
	s.rebuilds(top, "mid", "top")
}

func TestAChangePassesThroughAMissingOutputToOneWithNoRecord(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		s := newShop(t, "src", "top")
		low := upper("low", "src", source("src"))
		s.rebuilds(low, "low")
		testkit.Write(t, "src", "new")
		top, want := upper("top", "mid", upper("mid", "low", low)), []string{"low", "mid", "top"}
		if stopped {
			require.ErrorIs(t, runInChild(s.Workflow, upper("top", "mid", newJob("mid", fail, low).making(junban.File("mid")))), errBoom)
			want = want[1:]
		}
		s.rebuilds(top, want...)
	}
}

func TestAStopBetweenARebuildAndItsDependentAdoptsNothing(t *testing.T) {
	s := newShop(t, "src", "top")
	mid := upper("mid", "src", source("src"))
	s.rebuilds(mid, "mid")
	testkit.Write(t, "src", "new")
	ctx, cancel := context.WithCancel(t.Context())
	stopper := newJob("stopper", func(context.Context) error { cancel(); return nil }, mid)
	_, err := s.Workflow.Run(ctx, upper("top", "mid", mid, stopper))
	require.ErrorIs(t, err, context.Canceled)
	top := upper("top", "mid", mid)
	require.Equal(t, junban.Cause{Kind: junban.InputReplaced, Subject: mid.id()}, resultOf(t, s.rebuilds(top, "top"), top).Cause)
}

func TestAnInputEditedDuringARunRebuildsNextTime(t *testing.T) {
	s := newShop(t, "src")
	task := upper("out", "src", source("src"))
	build := task.Do
	task.Do = func(ctx context.Context) error {
		return errors.Join(build(ctx), os.WriteFile("src", []byte("new"), 0o666))
	}
	s.rebuilds(task, "out")
	s.rebuilds(task, "out")
	s.rebuilds(task)
}

func TestALargeFileEditedUnderItsOldSizeAndTimeIsSeen(t *testing.T) {
	s := newShop(t)
	when, task := time.Now().Add(-time.Hour), writer("out", "x", source("large"))
	for _, letter := range "ab" {
		testkit.Write(t, "large", string(bytes.Repeat([]byte{byte(letter)}, 1<<20)))
		require.NoError(t, os.Chtimes("large", when, when))
		s.rebuilds(task, "out")
		s.rebuilds(task)
	}
}

func TestTwoRunsRebuildAStaleTaskOnceAndKeepWhatItNeeded(t *testing.T) {
	for _, executor := range []junban.Executor{nil, wrapper} {
		s := newShop(t, "src")
		s.Executor = executor
		task := rows("out", needs(source("src")))
		s.rebuilds(task, "out")
		testkit.Write(t, "src", "new")
		synctest.Test(t, func(t *testing.T) {
			var runs sync.WaitGroup
			for i := range time.Duration(2) {
				// The sensor lets both runs find the task stale before either has begun.
				task := sensing{task, func(ctx context.Context) (bool, error) { return true, sleep((i + 1) * time.Second)(ctx) }}
				runs.Go(func() { assert.NoError(t, runInChild(s.Workflow, task)) })
			}
			runs.Wait()
		})
		require.Equal(t, 2, task.runs())
		testkit.Write(t, "src", "newer")
		s.rebuilds(task, "out")
	}
}

func TestATaskThatOutlivesAFailedNeedIsStale(t *testing.T) {
	s := newShop(t)
	task := newJob("task", func(ctx context.Context) error {
		return os.WriteFile("out", fmt.Append(nil, junban.Need(ctx, source("optional")) == nil), 0o666)
	}).making(junban.File("out"))
	require.ErrorIs(t, runInChild(s.Workflow, task), junban.ErrMissingInput)
	testkit.Write(t, "optional", "")
	s.rebuilds(task, "out")
	s.rebuilds(task)
}

func TestARecordFollowsItsOutputsHoweverTheyAreListed(t *testing.T) {
	s := newShop(t, "src", "a", "b")
	abs, err := filepath.Abs("a")
	require.NoError(t, err)
	a, b := junban.File("a"), junban.File("b")
	for edit, outputs := range []junban.Targets{{a, b}, {b}, {a, b}, {junban.File(abs)}, {a}} {
		task := newJob("task", func(context.Context) (err error) {
			for _, output := range outputs {
				err = errors.Join(err, os.WriteFile(output.String(), []byte("x"), 0o666))
			}
			return err
		}, source("src")).making(outputs)
		testkit.Write(t, "src", fmt.Sprint(edit))
		mustRun(t, s.Workflow, task)
		require.Equal(t, min(edit, 1), task.runs(), "%v", outputs)
	}
}

func TestALinkedDirectoryInAnInputIsLookedInto(t *testing.T) {
	s := newShop(t, "dir/a", "elsewhere/b")
	testkit.MustLink(t, "../elsewhere", "dir/link")
	testkit.MustLink(t, ".", "dir/loop")
	testkit.MustLink(t, "nowhere", "dir/broken")
	task := writer("out", "x", junban.External(junban.Dir("dir")))
	for _, content := range []string{"one", "one", "two"} {
		testkit.Write(t, "elsewhere/b", content)
		mustRun(t, s.Workflow, task)
	}
	require.Equal(t, 2, task.runs())
}

func TestTheStoreCannotLieInAnOutput(t *testing.T) {
	newShop(t)
	require.ErrorContains(t, runInChild(junban.Workflow{Fingerprints: "out/store"}, parts("out", "", carryOn)), "holds the Fingerprints directory")
	require.NoDirExists(t, "out")
}

func TestAnInterruptedRebuildIsStaleEvenIfItsInputChangesBack(t *testing.T) {
	s := newShop(t, "src")
	s.Fingerprints = "store"
	task := flagger("table", source("src")) // no claim covers this output
	s.rebuilds(task, "table")

	testkit.Write(t, "src", "new")
	task.Do = fail
	require.ErrorIs(t, runInChild(s.Workflow, task), errBoom)
	testkit.Write(t, "src", "src")
	task.Do = nil
	s.rebuilds(task, "table")
}
