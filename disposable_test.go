package junban_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

var disposable = junban.Policy{Disposable: true}

func TestADisposedOutputIsMadeAgainOnlyForWhatHasToRun(t *testing.T) {
	atEachWidth(t, func(t *testing.T, w junban.Workflow) {
		s := newShop(t, "src", "other")
		s.Concurrency = w.Concurrency
		low := upper("low", "src", source("src")).with(disposable)
		mid := upper("mid", "low", low).with(disposable)
		top := upper("top", "mid", &junban.Func{Name: "group", After: []junban.Task{mid}}, source("other"))
		dispose := func() { require.NoError(t, errors.Join(os.Remove("low"), os.Remove("mid"))) }
		s.rebuilds(top, "low", "mid", "top")
		dispose()
		require.Equal(t, junban.Disposed, resultOf(t, s.rebuilds(top), low).Cause.Kind)

		testkit.Write(t, "other", "new")
		s.rebuilds(top, "low", "mid", "top")
		dispose()
		testkit.Write(t, "src", "new") // a change passes through them
		s.rebuilds(top, "low", "mid", "top")
		dispose()
		s.rebuilds(mid, "low", "mid")
		dispose()
		late := needing("late", "mid", mid)
		require.Equal(t, []junban.State{succeeded, succeeded, succeeded, skipped}, states(t, mustRun(t, s.Workflow, top, late), low, mid, late, top))
		dispose()
		require.NoError(t, os.Remove(ledger))
		s.rebuilds(top, "low", "mid")
	})
}

func TestADisposedOutputThatCannotBeMadeBlocksWhatWantsIt(t *testing.T) {
	s := newShop(t, "src")
	mid := upper("mid", "src", source("src")).with(disposable)
	a, b := upper("a", "mid", mid), upper("b", "mid", mid)
	s.rebuilds(newJob("both", nil, a, b), "mid", "a", "b")
	require.NoError(t, errors.Join(os.Remove("mid"), os.Remove("b")))
	mid.Do = fail
	report, err := junban.Workflow{Concurrency: 1}.Run(t.Context(), a, b)
	require.ErrorIs(t, err, errBoom)
	require.Equal(t, []junban.State{failed, skipped, blocked}, states(t, report, mid, a, b))
}

func TestAnArchivedExternalFailsNothingThatIsUpToDate(t *testing.T) {
	s := newShop(t, "src")
	s.Defaults.Disposable = true
	mid := upper("mid", "src", source("src"))
	top := upper("top", "mid", mid)
	s.rebuilds(top, "mid", "top")
	require.NoError(t, errors.Join(os.Rename("src", "archive"), os.Remove("mid")))
	s.rebuilds(top)

	top.with(junban.Policy{Version: "2"})
	require.ErrorIs(t, runInChild(s.Workflow, top), junban.ErrMissingInput)
	require.True(t, exists(t, top.Output()))
	require.NoError(t, os.Rename("archive", "src"))
	s.rebuilds(top, "mid", "top")
}

func TestAnArchivedExternalAmongManyFailsNothingEither(t *testing.T) {
	s := newShop(t)
	s.Defaults.Disposable, s.NoSync = true, true
	var sources, readers []junban.Task
	for i := range testkit.Many(500) {
		testkit.Write(t, fmt.Sprint("in/", i), "x")
		sources = append(sources, source(fmt.Sprint("in/", i)))
	}
	group := &junban.Func{Name: "group", After: sources}
	for i := range testkit.Many(50) {
		readers = append(readers, writer(fmt.Sprint("out/", i), "x", group))
	}
	mustRun(t, s.Workflow, readers...)
	require.NoError(t, os.Remove("in/7"))
	mustRun(t, s.Workflow, readers...)
	for _, reader := range readers {
		require.Equal(t, 1, reader.(*job).runs())
	}
}

func TestANeededTaskMayBeDisposedOf(t *testing.T) {
	s := newShop(t, "src")
	top := needing("top", "low", upper("low", "src", source("src")).with(disposable))
	s.rebuilds(top, "low", "top")
	require.NoError(t, os.Remove("low"))
	s.rebuilds(top)
	testkit.Write(t, "src", "new")
	s.rebuilds(top, "low", "top")
}
