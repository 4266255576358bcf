package localfs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/testkit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func acquire(path string) (output.Claim, error) {
	return At(context.Background(), path, false).Claim(context.Background())
}

func begin(t *testing.T, path string) output.Claim {
	c, err := acquire(path)
	require.NoError(t, err)
	_, err = c.Begin(t.Context())
	require.NoError(t, err)
	return c
}

func statusOf(t *testing.T, path string) output.Status {
	status, err := At(t.Context(), path, false).Check(t.Context())
	require.NoError(t, err)
	return status
}

// listed returns what a listing finds of the files 0 to n-1.
func listed(dir string, n int) []output.Check {
	f, outputs, members, found := new(FS), make([]output.Output, n), make([]int32, n), make([]output.Check, n)
	for i := range outputs {
		outputs[i], members[i] = f.Output(filepath.Join(dir, fmt.Sprint(i)), false), int32(i)
	}
	list(outputs, members, found)
	return found
}

func TestALockOnAnUnlinkedClaimIsNoLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x")
	var holders atomic.Int32
	var racers sync.WaitGroup
	for range 16 {
		racers.Go(func() {
			for range testkit.Many(500) {
				c, err := acquire(path)
				if errors.Is(err, output.ErrClaimed) || !assert.NoError(t, err) {
					continue
				}
				assert.EqualValues(t, 1, holders.Add(1))
				present(path) // a system call, to let others in
				holders.Add(-1)
				c.Release()
			}
		})
	}
	racers.Wait()
}

func TestAListingThatMissedAClaimIsNotBelieved(t *testing.T) {
	dir := t.TempDir()
	for i := range minListed {
		testkit.Write(t, filepath.Join(dir, fmt.Sprint(i)), "half")
	}
	// To the first listing, this is a claim made behind it for a file made ahead of it.
	defer func(old func()) { afterListing = old }(afterListing)
	afterListing = func() { testkit.Write(t, entryAt(filepath.Join(dir, "3")).sibling(roleClaim), stateBegun) }
	for i, found := range listed(dir, minListed) {
		require.Equal(t, i != 3, found.Status == output.Finished, i)
	}
}

func TestWorkThatKeepsStartingAndFailingIsNeverSeenAsFinished(t *testing.T) {
	dir := t.TempDir() + string(filepath.Separator)
	for i := range testkit.Many(3000) { // enough that a listing takes many system calls
		testkit.Write(t, fmt.Sprint(dir, "padding-padding-padding-", i), "")
	}
	outputs := int32(testkit.Many(600))
	var next atomic.Int32
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := range outputs {
			c := begin(t, fmt.Sprint(dir, i))
			assert.NoError(t, os.WriteFile(fmt.Sprint(dir, i), []byte("half"), 0o666))
			if i%2 == 0 {
				_, err := c.Abort(t.Context())
				assert.NoError(t, err)
			}
			c.Release()
			next.Add(1)
		}
	})
	for next.Load() < outputs && !t.Failed() {
		for i, found := range listed(dir, testkit.Many(1000)) {
			assert.NotEqual(t, output.Finished, found.Status, i)
		}
		assert.NotEqual(t, output.Finished, statusOf(t, fmt.Sprint(dir, next.Load())))
	}
	writer.Wait()
}

func TestAFewQueriesDoNotListAHugeDirectory(t *testing.T) {
	dir := t.TempDir()
	for i := range testkit.Many(5000) {
		testkit.Write(t, filepath.Join(dir, fmt.Sprint(i)), "")
	}
	seen := 0
	opened := must(os.Open(dir))
	defer opened.Close()
	require.False(t, readNames(opened, entriesPerOutput*minListed, func([]byte, os.FileMode) { seen++ }))
	require.Less(t, seen, testkit.Many(4000))
}

func FuzzAnyRecordKeepsTheOutputUnfinishedAndLosesNothing(f *testing.F) {
	for cut := 1; cut <= len(stateBegun); cut++ {
		f.Add(stateBegun[:cut])
		f.Add(stateInvalidated[:cut] + string(make([]byte, len(stateInvalidated)-cut)))
	}
	f.Fuzz(func(t *testing.T, record string) {
		if record == "" {
			t.Skip("an empty claim says that nothing has begun")
		}
		dir := t.TempDir()
		path := filepath.Join(dir, "x")
		testkit.Write(t, path, "bytes")
		testkit.Write(t, entryAt(path).sibling(roleClaim), record)
		require.Equal(t, output.Unfinished, statusOf(t, path))
		c, err := acquire(path)
		if err != nil {
			require.ErrorContains(t, err, "newer Junban")
			require.NotContains(t, stateBegun, record)
			return
		}
		defer c.Release()
		_, err = c.Begin(t.Context())
		require.NoError(t, err)
		require.True(t, c.Unfinished())
		if !strings.HasPrefix(record, stateBegun) { // otherwise they were a killed attempt's
			require.Contains(t, slices.Collect(maps.Values(testkit.Tree(t, dir))), "bytes")
		}
	})
}

func TestAClaimOfANewerVersionIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x")
	for _, record := range []string{"junban claim 2 begun\n", "junban claim 10 x\n"} {
		testkit.Write(t, entryAt(path).sibling(roleClaim), record)
		_, err := acquire(path)
		require.ErrorContains(t, err, "newer Junban")
		require.Equal(t, record, testkit.Read(t, entryAt(path).sibling(roleClaim)))
	}
}

func TestAnEmptyClaimMeansNothingAndIsSwept(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "x")
	testkit.Write(t, path, "good")
	testkit.Write(t, entryAt(path).sibling(roleClaim), "")
	status, _, err := (&checker{sweep: true}).alone(new(FS).Output(path, false))
	require.NoError(t, err)
	require.Equal(t, output.Finished, status)
	require.Equal(t, map[string]string{"x": "good"}, testkit.Tree(t, dir))
}

func TestAFailingFsyncPublishesNothing(t *testing.T) {
	failure := errors.New("input/output error")
	defer func(old func(*os.File) error) { syncFile = old }(syncFile)
	syncFile = func(*os.File) error { return failure }

	path := filepath.Join(t.TempDir(), "x")
	require.ErrorIs(t, Write(path, true, func(*os.File) error { return nil }), failure)
	require.Equal(t, output.Missing, statusOf(t, path))

	c := begin(t, path)
	defer c.Release()
	testkit.Write(t, filepath.Join(path, "sub", "part"), "x")
	require.ErrorIs(t, c.Flush(t.Context()), failure)
}

func TestARivalLeavesAloneADirectoryThatAnAttemptIsRemaking(t *testing.T) {
	testkit.SkipUnderWine(t, testkit.RemovalWhileOpen)
	dir := filepath.Join(t.TempDir(), "dist")
	defer begin(t, filepath.Join(dir, "app")).Release()
	require.NoError(t, os.RemoveAll(dir))

	_, err := acquire(filepath.Join(dir, "app"))
	require.ErrorIs(t, err, output.ErrClaimed)
	assert.NoError(t, os.Mkdir(dir, 0o777))
}

// A kill would leave it there for good.
func TestADirectoryThatIsWhollyReplacedIsNeverNamedAsKept(t *testing.T) {
	t.Chdir(t.TempDir())
	c := must(At(t.Context(), "dir", true).Claim(t.Context())).(*claim)
	for i := range testkit.Many(300) {
		testkit.Write(t, fmt.Sprint("dir/sub/", i), "new")
		testkit.Write(t, fmt.Sprint(c.entry().sibling(roleOther), "/sub/", i), "old")
	}
	c.debris = true
	committed := make(chan error, 1)
	go func() { committed <- c.Commit(t.Context()) }()
	seen := false
	for len(committed) == 0 {
		seen = seen || present(c.entry().numbered(roleKept, 1))
	}
	require.NoError(t, <-committed)
	c.Release()
	assert.False(t, seen)
	assert.Len(t, must(os.ReadDir(".")), 1)
}
