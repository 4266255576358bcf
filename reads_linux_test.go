package junban_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

// megabytesRead counts what this process reads while it works.
func megabytesRead(t *testing.T, work func()) int {
	total := func() (n int) {
		_, err := fmt.Sscanf(testkit.Read(t, "/proc/self/io"), "rchar: %d", &n)
		require.NoError(t, err)
		return n
	}
	before := total()
	work()
	return (total() - before) >> 20
}

func TestAnInputIsReadOnceForEachChange(t *testing.T) {
	s := newShop(t)
	for _, name := range []string{"big", "dir/a", "dir/b"} {
		testkit.Write(t, name, strings.Repeat("x", 4<<20))
	}
	var roots []junban.Task
	reads := func(readers int) int {
		for i := len(roots); i < readers; i++ {
			roots = append(roots, writer(fmt.Sprint("out/", i), "x", source("big"), junban.External(junban.Dir("dir"))))
		}
		return megabytesRead(t, func() { mustRun(t, s.Workflow, roots...) })
	}
	require.Equal(t, []int{12, 0, 0}, []int{reads(3), reads(3), reads(4)})
	for _, touched := range []string{"big", "dir/b"} {
		require.NoError(t, os.Chtimes(touched, time.Now(), time.Now()))
		require.Equal(t, []int{4, 0}, []int{reads(4), reads(4)})
	}
	require.Equal(t, 1, roots[0].(*job).runs())
}

func TestAHugeInputIsJudgedBySizeAndTime(t *testing.T) {
	s := newShop(t, "huge")
	require.NoError(t, os.Truncate("huge", 1<<30+1))
	task := writer("out", "x", source("huge"))
	require.Zero(t, megabytesRead(t, func() {
		mustRun(t, s.Workflow, task)
		require.NoError(t, os.Chmod("huge", 0o600))
		mustRun(t, s.Workflow, task)
		require.Equal(t, 1, task.runs())
		require.NoError(t, os.Chtimes("huge", time.Time{}, time.Now().Add(time.Hour)))
		mustRun(t, s.Workflow, task)
		require.Equal(t, 2, task.runs())
	}))
}
