package claim

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/testkit"
)

func begin(t *testing.T, path string) *Claim {
	c, err := Acquire(path)
	require.NoError(t, err)
	_, err = c.Begin(false)
	require.NoError(t, err)
	return c
}

func statusOf(t *testing.T, path string) Status {
	status, err := new(Checker).Check(path, false)
	require.NoError(t, err)
	return status
}

func TestALockOnAnUnlinkedClaimIsNoLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x")
	var holders atomic.Int32
	var racers sync.WaitGroup
	for range 16 {
		racers.Go(func() {
			for range 500 {
				c, err := Acquire(path)
				if errors.Is(err, ErrHeld) || !assert.NoError(t, err) {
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
	var queries []Query
	for i := range minQueries {
		queries = append(queries, Query{Name: fmt.Sprint(i)})
		testkit.Write(t, filepath.Join(dir, fmt.Sprint(i)), "half")
	}
	// To the first listing, this is a claim made behind it for a file made ahead of it.
	defer func(old func()) { betweenListings = old }(betweenListings)
	betweenListings = func() { testkit.Write(t, outputAt(filepath.Join(dir, "3")).sibling(roleClaim), recordBegun) }
	List(dir+string(filepath.Separator), queries)
	for i, q := range queries {
		require.Equal(t, i != 3, q.Finished, q.Name)
	}
}

func TestWorkThatKeepsStartingAndFailingIsNeverSeenAsFinished(t *testing.T) {
	dir := t.TempDir() + string(filepath.Separator)
	for i := range 3000 { // enough that a listing takes many system calls
		testkit.Write(t, fmt.Sprint(dir, "padding-padding-padding-", i), "")
	}
	const outputs = 600
	var next atomic.Int32
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := range outputs {
			c := begin(t, fmt.Sprint(dir, i))
			assert.NoError(t, os.WriteFile(c.path(), []byte("half"), 0o666))
			if i%2 == 0 {
				_, err := c.Abort()
				assert.NoError(t, err)
			}
			c.Release()
			next.Add(1)
		}
	})
	for next.Load() < outputs && !t.Failed() {
		queries := make([]Query, 1000)
		for i := range queries {
			queries[i].Name = fmt.Sprint(i)
		}
		List(dir, queries)
		for _, q := range queries {
			assert.False(t, q.Finished, q.Name)
		}
		assert.NotEqual(t, Finished, statusOf(t, fmt.Sprint(dir, next.Load())))
	}
	writer.Wait()
}

func TestAFewQueriesDoNotListAHugeDirectory(t *testing.T) {
	dir := t.TempDir()
	for i := range 5000 {
		testkit.Write(t, filepath.Join(dir, fmt.Sprint(i)), "")
	}
	seen := 0
	require.False(t, scan(dir, entriesPerQuery*minQueries, func([]byte, os.FileMode) { seen++ }))
	require.Less(t, seen, 2000)
}

func FuzzAnyRecordKeepsTheOutputUnfinishedAndLosesNothing(f *testing.F) {
	for cut := 1; cut <= len(recordBegun); cut++ {
		f.Add(recordBegun[:cut])
		f.Add(recordOwed[:cut] + string(make([]byte, len(recordOwed)-cut)))
	}
	f.Fuzz(func(t *testing.T, record string) {
		if record == "" {
			t.Skip("an empty claim says that nothing has begun")
		}
		dir := t.TempDir()
		path := filepath.Join(dir, "x")
		testkit.Write(t, path, "bytes")
		testkit.Write(t, outputAt(path).sibling(roleClaim), record)
		require.Equal(t, Unfinished, statusOf(t, path))
		c, err := Acquire(path)
		if err != nil {
			require.ErrorContains(t, err, "newer Junban")
			require.NotContains(t, recordBegun, record)
			return
		}
		defer c.Release()
		_, err = c.Begin(false)
		require.NoError(t, err)
		require.True(t, c.Unfinished())
		require.Contains(t, slices.Collect(maps.Values(testkit.Tree(t, dir))), "bytes")
	})
}

func TestAClaimOfANewerVersionIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x")
	for _, record := range []string{"junban claim 2 begun\n", "junban claim 10 x\n"} {
		testkit.Write(t, outputAt(path).sibling(roleClaim), record)
		_, err := Acquire(path)
		require.ErrorContains(t, err, "newer Junban")
		require.Equal(t, record, testkit.Read(t, outputAt(path).sibling(roleClaim)))
	}
}

func TestAnEmptyClaimMeansNothingAndIsSwept(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "x")
	testkit.Write(t, path, "good")
	testkit.Write(t, outputAt(path).sibling(roleClaim), "")
	status, err := (&Checker{Sweep: true}).Check(path, false)
	require.NoError(t, err)
	require.Equal(t, Finished, status)
	require.Equal(t, map[string]string{"x": "good"}, testkit.Tree(t, dir))
}

func TestAFailingFsyncPublishesNothing(t *testing.T) {
	failure := errors.New("input/output error")
	defer func(old func(*os.File) error) { syncFile = old }(syncFile)
	syncFile = func(*os.File) error { return failure }

	path := filepath.Join(t.TempDir(), "x")
	require.ErrorIs(t, Write(path, true, func(*os.File) error { return nil }), failure)
	require.Equal(t, Missing, statusOf(t, path))

	c := begin(t, path)
	defer c.Release()
	testkit.Write(t, filepath.Join(path, "sub", "part"), "x")
	require.ErrorIs(t, c.Flush(), failure)
}
