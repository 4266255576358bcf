package junban_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

// link is a task in a chain, or in a ring when Ring is set.
type link struct {
	idle
	N, Ring int
}

func (l link) Requires() []junban.Task {
	switch {
	case l.Ring > 0:
		return []junban.Task{link{N: (l.N + 1) % l.Ring, Ring: l.Ring}}
	case l.N != 0:
		return []junban.Task{link{N: l.N - 1}}
	}
	return nil
}

func TestSortedPutsRequirementsFirstInTheOrderGiven(t *testing.T) {
	d := newJob("d", nil)
	b, c := newJob("b", nil, d), newJob("c", nil, d)
	a, e := newJob("a", nil, b, c), newJob("e", nil, c)
	dag, err := junban.NewDAG(a)
	require.NoError(t, err)
	require.NoError(t, dag.Add(e, a))
	require.Equal(t, []junban.Task{d, b, c, a, e}, dag.Sorted())
}

func TestAFailedAddLeavesTheGraphAsItWas(t *testing.T) {
	dir := t.TempDir()
	kept := writer(filepath.Join(dir, "kept"), "")
	var dag junban.DAG
	require.NoError(t, dag.Add(kept))
	require.Error(t, dag.Add(writer(filepath.Join(dir, "sub", "x"), "", link{Ring: 2})))
	require.Equal(t, []junban.Task{kept}, dag.Sorted())

	sub := newJob("sub", nil, link{N: 1}).making(junban.Dir(dir, "sub"))
	require.NoError(t, dag.Add(idle{}, sub))
	require.Equal(t, []junban.Task{kept, idle{}, link{}, link{N: 1}, sub}, dag.Sorted())
}

func TestACycleIsRefusedWithItsPath(t *testing.T) {
	for _, size := range []int{1, 3, 50_000} {
		bystander := newJob("bystander", nil)
		report, err := junban.Run(t.Context(), bystander, newJob("top", nil, link{Ring: size}))
		var cycle *junban.CycleError
		require.ErrorAs(t, err, &cycle)
		require.Len(t, cycle.Path, size+1)
		for at, id := range cycle.Path {
			require.Equal(t, idOf(t, link{N: at % size, Ring: size}), id)
		}
		require.Less(t, len(err.Error()), 500)
		require.Zero(t, report.Len()+bystander.runs())
	}
}

func TestASharedRequirementRunsOnce(t *testing.T) {
	atEachWidth(t, func(t *testing.T, w junban.Workflow) {
		shared := newJob("shared", nil)
		var roots []junban.Task
		for i := range 5000 {
			roots = append(roots, newJob(fmt.Sprint(i), nil, shared, shared))
		}
		require.Equal(t, 5001, mustRun(t, w, roots...).Count(junban.Succeeded))
		require.Equal(t, 1, shared.runs())
	})
}

func TestDepthAndWidthAreNoLimit(t *testing.T) {
	wide := &junban.Func{Name: "wide"}
	for i := range 100_000 {
		wide.After = append(wide.After, boxed(i))
	}
	atEachWidth(t, func(t *testing.T, w junban.Workflow) {
		require.Equal(t, 200_002, mustRun(t, w, wide, link{N: 100_000}).Count(junban.Succeeded))
	})
}

func TestAChainOfAMillionAllocatesUnder250BytesATask(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	report := mustRun(t, junban.Workflow{}, link{N: 999_999})
	runtime.ReadMemStats(&after)
	require.Equal(t, 1_000_000, report.Count(junban.Succeeded))
	require.Less(t, int(after.TotalAlloc-before.TotalAlloc)/1_000_000, 250)
}

func TestARequiresThatNeverEndsIsStopped(t *testing.T) {
	_, err := junban.Workflow{MaxTasks: 100}.Run(t.Context(), link{N: -1})
	require.ErrorContains(t, err, "more than 100 tasks, the last being junban_test.link(N=-101")
	mustRun(t, junban.Workflow{MaxTasks: 100}, link{N: 99})
}

type counted struct {
	Name              string
	Requests, Outputs *atomic.Int32 `junban:"-"`
	Target            *flag         `junban:"-"`
}

func (c counted) Requires() []junban.Task   { c.Requests.Add(1); return nil }
func (c counted) Output() junban.Target     { c.Outputs.Add(1); return c.Target }
func (c counted) Run(context.Context) error { c.Target.set.Store(true); return nil }

func TestRequiresAndOutputAreCalledOnce(t *testing.T) {
	c := counted{"c", new(atomic.Int32), new(atomic.Int32), &flag{name: "c"}}
	user := newJob("user", func(ctx context.Context) error {
		assert.Equal(t, []junban.Target{c.Target, nil, c.Target}, junban.Inputs(ctx))
		return junban.Need(ctx, c)
	}, c, idle{}, c)
	require.NotEmpty(t, mustRun(t, junban.Workflow{Fingerprints: t.TempDir()}, user, c).String())
	require.EqualValues(t, []int32{1, 1}, []int32{c.Requests.Load(), c.Outputs.Load()})
}

func TestTwoTasksCannotMakeOnePlace(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	t.Chdir(dir)
	require.NoError(t, os.Mkdir("real", 0o777))
	raw := func(path string) junban.Target { return junban.LocalFileTarget{Path: path} }
	cases := [][2]junban.Target{
		{raw("out/x"), raw("./out/../out/x")},
		{raw("out/x"), junban.File(dir, "out", "x")},
		{junban.Dir("out"), junban.LocalDirTarget{Path: "out/"}},
		{junban.Dir("out"), raw("out/deep/x")},
		{junban.Dir("out"), junban.Dir("out", "sub")},
		{raw("out"), raw("out/x")},
		{junban.Targets{raw("a"), junban.Targets{raw("b")}}, &junban.LocalFileTarget{Path: "b"}},
		{&flag{name: "table"}, probe{name: "table"}},
		{raw("out/x"), &flag{name: "out/x"}},
		{&flag{name: "s3://b/out/"}, &flag{name: "s3://b/out/deep/x"}},
	}
	if testkit.Link("real", "link") {
		cases = append(cases, [][2]junban.Target{
			{raw("real/x"), raw("link/x")}, {junban.Dir("real"), raw("link/new/x")}, {junban.Dir("link"), raw("link/x")},
			{junban.Dir("link"), &flag{name: filepath.ToSlash(dir) + "/real"}},
		}...)
	}
	for _, c := range cases {
		a, b := newJob("a", nil).making(c[0]), newJob("b", nil).making(c[1])
		for _, roots := range [][]junban.Task{{a, b}, {b, a}} {
			_, err := junban.Run(t.Context(), roots...)
			require.ErrorIs(t, err, junban.ErrOutputConflict, "%v", c)
			require.ErrorContains(t, err, a.id())
			require.ErrorContains(t, err, b.id())
		}
		require.Zero(t, a.runs()+b.runs())
	}
}

func TestAPlaceStaysTakenWhenItsDirectoryBecomesALink(t *testing.T) {
	for _, path := range []string{"./out/39/x", "out/39/x/inside"} {
		t.Chdir(t.TempDir())
		require.NoError(t, os.Mkdir("far", 0o777))
		testkit.MustLink(t, "../far", "link")
		var parts []junban.Task
		for i := range 40 { // enough to be looked up in one listing
			parts = append(parts, writer(fmt.Sprintf("out/%d/x", i), "x"))
		}
		require.NoError(t, os.Mkdir("out", 0o777))
		_, err := junban.Run(t.Context(), newJob("mover", func(ctx context.Context) error {
			if err := errors.Join(os.RemoveAll("out/39"), os.Rename("link", "out/39")); err != nil {
				return err
			}
			return junban.Need(ctx, newJob("late", nil).making(junban.LocalFileTarget{Path: path}))
		}, parts...))
		require.ErrorIs(t, err, junban.ErrOutputConflict, path)
	}
}

func TestNeighboursAndInputsDoNotConflict(t *testing.T) {
	t.Chdir(t.TempDir())
	require.Equal(t, 6, countTasks(t,
		flagger("s3://b/out"), flagger("s3://b/out/x"),
		newJob("a", nil).making(junban.Targets{junban.Dir("out"), junban.File("out/own"), junban.File("out/own")}),
		newJob("b", nil).making(junban.File("out2/x")),
		newJob("c", nil).making(junban.File("out2/x2")),
		junban.External(junban.File("out/own"))))
}

func TestNamesStayTextInDrawings(t *testing.T) {
	hostile := &junban.Func{Name: "a\"];\nb -> c \\N &lt; <i>`x`#1;"}
	dag, err := junban.NewDAG(&junban.Func{Name: "日本", After: []junban.Task{hostile, hostile}})
	require.NoError(t, err)
	var dot, mermaid strings.Builder
	require.NoError(t, dag.WriteDOT(&dot))
	require.NoError(t, dag.WriteMermaid(&mermaid))
	assert.Equal(t, `digraph junban {
  rankdir=LR;
  node [shape=box];
  n1 [label="a\"];\nb -> c \\N &amp;lt; <i>`+"`x`"+`#1;"];
  n0 [label="日本"];
  n1 -> n0;
}
`, dot.String())
	assert.Equal(t, `flowchart LR
  n1["a#34;#93;#59;#10;b -#62; c #92;N #38;lt#59; #60;i#62;#96;x#96;#35;1#59;"]
  n0["日本"]
  n1 --> n0
`, mermaid.String())
}
