package junban_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

// allocated stands for the cost of work here, since unlike time it does not depend on the machine.
func allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

type descent struct {
	junban.Base
	N int
}

func (d descent) Run(ctx context.Context) error {
	if d.N == 0 {
		return errBoom
	}
	return fmt.Errorf("at %d: %w", d.N, junban.Need(ctx, descent{N: d.N - 1}))
}

func TestAFailureAtTheEndOfALongChainOfNeedIsNotRepeated(t *testing.T) {
	var err error
	require.Less(t, allocated(func() { err = runInChild(junban.Workflow{}, descent{N: 10_000}) }), 10_000*10_000)
	require.ErrorIs(t, err, errBoom)
	report, _ := junban.Run(t.Context(), descent{N: 100})
	top := resultOf(t, report, descent{N: 100}).Err
	require.ErrorIs(t, top, errBoom)
	require.Regexp(t, `N=99\).*N=0\): boom$`, top.Error())
	require.Less(t, len(top.Error()), 500)
}

type holding struct {
	junban.Base
	Before junban.Task
}

func (h *holding) Run(ctx context.Context) error {
	if h.Before == nil {
		return nil
	}
	return junban.Need(ctx, h.Before)
}

func TestNeedAlongTasksThatHoldTheirPredecessorsIsLinear(t *testing.T) {
	cost := func(n int) int {
		task := &holding{}
		for range n {
			task = &holding{Before: task}
		}
		return allocated(func() { mustRun(t, junban.Workflow{}, task) })
	}
	require.Less(t, cost(8000), 6*cost(2000))
}

func TestManyDependentsOfManyOutputsAreLinear(t *testing.T) {
	cost := func(n int) (memory, disk int) {
		s := newShop(t, "src")
		var outputs junban.Targets
		split := newJob("split", func(context.Context) (err error) {
			for _, output := range outputs {
				err = errors.Join(err, os.WriteFile(output.String(), []byte("x"), 0o666))
			}
			return err
		})
		var roots []junban.Task
		for i := range n {
			testkit.Write(t, fmt.Sprint("in/", i), "x")
			split.After, outputs = append(split.After, source(fmt.Sprint("in/", i))), append(outputs, junban.File(fmt.Sprint("parts/", i)))
			roots = append(roots, writer(fmt.Sprint("out/", i), "x", split))
		}
		split.making(outputs)
		memory = allocated(func() {
			mustRun(t, s.Workflow, roots...)
			require.Zero(t, mustRun(t, s.Workflow, roots...).Count(succeeded))
		})
		disk = len(testkit.Read(t, "out/"+ledger)) + len(testkit.Read(t, "parts/"+ledger))
		testkit.Write(t, "parts/7", "edited")
		require.Equal(t, n, mustRun(t, s.Workflow, roots...).Count(succeeded))
		return memory, disk
	}
	smallMemory, smallDisk := cost(testkit.Many(200))
	if testing.Short() { // so few have not begun to grow as many do
		return
	}
	memory, disk := cost(800)
	require.Less(t, memory, 5*smallMemory)
	require.Less(t, disk, 5*smallDisk)
}

func TestVeryDeepPathsCostNoMoreThanTheirLength(t *testing.T) {
	t.Chdir(t.TempDir())
	var tasks []junban.Task
	for i := range testkit.Many(1000) {
		tasks = append(tasks, writer(fmt.Sprint(i, strings.Repeat("/d", 1900), "/x"), "x"))
	}
	limit := len(tasks) * 300 << 10
	if runtime.GOOS == "windows" { // each call gets a copy of its path in UTF-16
		limit *= 3
	}
	require.Less(t, allocated(func() {
		plan, _ := junban.Workflow{}.Plan(t.Context(), tasks...)
		require.Equal(t, len(tasks), plan.Len())
	}), limit)
}

func TestANestedRunOfATaskThatIsWaitingForItIsAnError(t *testing.T) {
	inBubbles(t, func(t *testing.T, w junban.Workflow) {
		var parent *job
		child := newJob("child", func(ctx context.Context) error {
			_, err := w.Run(ctx, parent)
			return err
		})
		parent = rows(t.TempDir()+"/x", needs(newJob("between", nil, child)))
		err := runInChild(w, parent)
		require.ErrorIs(t, err, junban.ErrOutputConflict)
		require.ErrorContains(t, err, "is waiting in Need")
	})
}

func TestCheckingANeededTaskGrowsWithItsOutputs(t *testing.T) {
	cost := func(count int) int {
		t.Chdir(t.TempDir())
		var parts junban.Targets
		for at := range count {
			parts = append(parts, junban.File(fmt.Sprint("part", at)))
			require.NoError(t, os.WriteFile(parts[at].String(), nil, 0o666))
		}
		split := newJob("split", nil).making(parts)
		whole := newJob("whole", func(ctx context.Context) error {
			return errors.Join(junban.Need(ctx, split), os.WriteFile("whole", nil, 0o666))
		}).making(junban.File("whole"))
		mustRun(t, junban.Workflow{}, whole)
		return allocated(func() { mustRun(t, junban.Workflow{}, whole, split) })
	}
	require.Less(t, cost(testkit.Many(2000)), 8*cost(testkit.Many(500)))
}
