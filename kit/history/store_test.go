package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/flowstate"
)

const childRuns, childTasks = 5, 301

// TestMain lets the test binary stand in for another program that records.
func TestMain(m *testing.M) {
	role := os.Getenv("HISTORY_TEST_ROLE")
	if role == "" {
		os.Exit(m.Run())
	}
	s, err := Open(".")
	for i := 0; i < childRuns && err == nil; i++ {
		var root junban.Task = branch{Size: childTasks}
		if role == "hang" {
			root = step("after", nothing, step("hang", func(ctx context.Context) error {
				junban.Log(ctx).Info("last words")
				<-ctx.Done()
				return nil
			}, step("before", nothing)))
		}
		_, err = s.Run(context.Background(), role, junban.Workflow{}, root)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func startChild(t *testing.T, dir, role string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "HISTORY_TEST_ROLE="+role)
	if role != "hang" {
		cmd.Stderr = os.Stderr
	}
	require.NoError(t, cmd.Start())
	return cmd
}

func TestManyProcessesMakeAndWriteOneHistory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a #%25 名")
	require.NoError(t, os.Mkdir(dir, 0o777))
	var children []*exec.Cmd
	for range 6 {
		children = append(children, startChild(t, dir, "trees"))
	}
	s := open(t, dir)
	await(t, func() bool {
		interrupted, err := s.Runs(t.Context(), Filter{Status: Interrupted})
		require.NoError(t, err)
		require.Empty(t, interrupted, "a live run was taken for dead")
		done, err := s.Runs(t.Context(), Filter{Status: Succeeded})
		return err == nil && len(done) == len(children)*childRuns
	})
	for _, child := range children {
		require.NoError(t, child.Wait())
	}
	for id := range len(children) * childRuns {
		_, total, err := s.Tasks(t.Context(), int64(id+1), TaskFilter{State: new(junban.Succeeded), Limit: 1})
		require.NoError(t, err)
		assert.Equal(t, childTasks, total)
	}
	assert.FileExists(t, s.path(databaseFile))
}

func startHanging(t *testing.T, s *Store) *exec.Cmd {
	child := startChild(t, s.state.Named, "hang")
	await(t, func() bool {
		lines, _, err := s.Log(t.Context(), 1, LogFilter{})
		return err == nil && len(lines) == 1 && tasksByName(t, s, 1)["hang"].State == junban.Running
	})
	return child
}

func TestAKilledRunIsInterrupted(t *testing.T) {
	s := open(t, t.TempDir())
	child := startHanging(t, s)
	before := latest(t, s)
	require.Equal(t, Running, before.Status)
	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())

	graph, err := s.Graph(t.Context(), 1, before.Revision)
	require.NoError(t, err)
	assert.Equal(t, Interrupted, graph.Run.Status)
	assert.False(t, graph.Run.End.IsZero())
	assert.Equal(t, tally{junban.Succeeded: 1, junban.Canceled: 1, junban.Pending: 1}.counts(), graph.Run.Counts)
	assert.Equal(t, graph.Run.Counts, graph.Groups[0].Counts)
	require.Len(t, graph.Tasks, 1)
	assert.Equal(t, []any{"hang", junban.Canceled, diedMessage}, []any{graph.Tasks[0].Name, graph.Tasks[0].State, graph.Tasks[0].Error})
	assert.Equal(t, []string{"last words"}, logOf(t, s, 1, LogFilter{}))
	assert.NoFileExists(t, s.lockPath(1))
}

func TestCancelReachesAnotherProcess(t *testing.T) {
	s := open(t, t.TempDir())
	child := startHanging(t, s)
	require.NoError(t, s.Cancel(t.Context(), 1))
	require.Error(t, child.Wait())
	assert.Equal(t, Canceled, latest(t, s).Status)
}

func TestADatabaseCutShortIsRefusedOrRebuilt(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(dir)
	require.NoError(t, err)
	_, err = s.Run(t.Context(), "tree", junban.Workflow{}, branch{Size: 100})
	require.NoError(t, err)
	require.NoError(t, s.Close())
	file := s.path(databaseFile)
	whole, err := os.ReadFile(file)
	require.NoError(t, err)

	step := 1
	if testing.Short() {
		step = 1021
	}
	for size := len(whole) - 1; size > 0; size -= step {
		require.NoError(t, os.Truncate(file, int64(size)))
		_, err := Open(dir)
		require.ErrorIs(t, err, ErrDamaged, "at %d bytes", size)
		require.ErrorContains(t, err, "delete "+s.path())
	}
	require.NoError(t, os.Truncate(file, 0))
	runs, err := open(t, dir).Runs(t.Context(), Filter{})
	require.NoError(t, err)
	assert.Empty(t, runs)
}

// A power cut may lose the end of the write-ahead log.
func TestALogCutShortGivesAnEarlierWholeState(t *testing.T) {
	s := open(t, t.TempDir())
	_, err := s.Run(t.Context(), "tree", junban.Workflow{}, branch{Size: 100})
	require.NoError(t, err)
	database, err := os.ReadFile(s.path(databaseFile))
	require.NoError(t, err)
	log, err := os.ReadFile(s.path(databaseFile + "-wal"))
	require.NoError(t, err)

	seen := map[Status]bool{}
	for size := len(log); size > 0; size -= 3001 {
		state, err := flowstate.Locate(t.TempDir(), "")
		require.NoError(t, err)
		survivor := &Store{state: state}
		require.NoError(t, os.MkdirAll(survivor.path(), 0o777))
		require.NoError(t, os.WriteFile(survivor.path(databaseFile), database, 0o666))
		require.NoError(t, os.WriteFile(survivor.path(databaseFile+"-wal"), log[:size], 0o666))
		survivor = open(t, state.Named)
		runs, err := survivor.Runs(t.Context(), Filter{})
		require.NoError(t, err)
		for _, run := range runs {
			seen[run.Status] = true
			assert.Len(t, tasksByName(t, survivor, run.ID), run.Tasks)
		}
	}
	assert.Equal(t, map[Status]bool{Succeeded: true, Interrupted: true}, seen)
}

func TestANewerDatabaseIsLeftAlone(t *testing.T) {
	s := open(t, t.TempDir())
	_, err := s.writer.Exec(fmt.Sprint(`PRAGMA user_version = `, schemaVersion+1))
	require.NoError(t, err)
	_, err = Open(s.state.Named)
	assert.ErrorIs(t, err, ErrTooNew)
}

func TestOnlyOpenMakesAHistoryAndItIsPrivate(t *testing.T) {
	dir := t.TempDir()
	_, err := OpenExisting(dir)
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.NoDirExists(t, filepath.Join(dir, ".junban"))

	info, err := os.Stat(open(t, dir).path())
	require.NoError(t, err)
	assert.True(t, info.Mode().Perm() == 0o700 || runtime.GOOS == "windows")
}

func TestPruneKeepsTheRecentTheLatestAndTheRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		for _, name := range []string{"a", "a", "b", "a", "a"} {
			_, err := s.Run(t.Context(), name, junban.Workflow{}, flaky{Failures: 1}, branch{Size: 1000})
			require.NoError(t, err)
			time.Sleep(24 * time.Hour)
		}
		running, err := s.Record(t.Context(), "c")
		require.NoError(t, err)
		defer running.Close()
		left := func(r Retention) (ids []int64) {
			_, err := s.Prune(t.Context(), r)
			require.NoError(t, err)
			runs, err := s.Runs(t.Context(), Filter{})
			require.NoError(t, err)
			for _, run := range runs {
				ids = append(ids, run.ID)
			}
			return ids
		}
		assert.Equal(t, []int64{6, 5, 4, 3}, left(Retention{OlderThan: 60 * time.Hour, Keep: 1}))
		assert.Equal(t, []int64{6, 5, 3}, left(Retention{Keep: 1}))
		assert.Equal(t, []int64{6}, left(Retention{}))

		var rows, freePages int
		require.NoError(t, s.reader.QueryRow(`SELECT (SELECT count(*) FROM tasks) + (SELECT count(*) FROM logs) +
			(SELECT count(*) FROM attempts) + (SELECT count(*) FROM types), freelist_count FROM pragma_freelist_count`).Scan(&rows, &freePages))
		assert.Zero(t, rows)
		assert.Zero(t, freePages, "the space goes back to the disk")
	})
}

func TestPrunedTextIsGoneFromTheFiles(t *testing.T) {
	dir := t.TempDir()
	s, server := open(t, dir), open(t, dir) // while another store is open, the write-ahead log stays
	for _, word := range []string{"pruned", "pruned", "pruned", "kept"} {
		_, err := s.Run(t.Context(), "one name", junban.Workflow{}, step(word+"-task", func(ctx context.Context) error {
			for n := range 200 {
				junban.Log(ctx).Info(strings.Repeat(word+"-line ", n))
			}
			return errors.New(word + "-error")
		}))
		require.Error(t, err)
	}
	_, err := s.Prune(t.Context(), Retention{Keep: 1})
	require.NoError(t, err)
	var all []byte
	for _, data := range filesOf(t, s.path()) {
		all = append(all, data...)
	}
	assert.Equal(t, []bool{false, true}, []bool{bytes.Contains(all, []byte("pruned-")), bytes.Contains(all, []byte("kept-line"))})
	assert.Len(t, logOf(t, server, latest(t, server).ID, LogFilter{}), 200)
}
