package flowstate

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAJournalKeepsAnyRecordAndACutLosesOnlyLaterLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	rapid.Check(t, func(t *rapid.T) {
		j := &Journal{path: path, entries: map[string]Entry{}}
		require.NoError(t, j.store())
		defer j.close()
		states := map[int64]map[string]Entry{} // by the file's size
		want := map[string]Entry{}
		for range rapid.IntRange(1, 5).Draw(t, "changes") {
			name := rapid.SampledFrom([]string{"a", "a b", " 名前 "}).Draw(t, "name")
			want = maps.Clone(want)
			want[name] = Entry{rapid.SampledFrom([]Status{Dirty, Begun, Finished, Suspect}).Draw(t, "status"), string(rapid.SliceOf(rapid.Byte()).Draw(t, "record"))}
			require.NoError(t, j.Set(name, want[name]))
			info, err := os.Stat(path)
			require.NoError(t, err)
			states[info.Size()] = want
		}
		for _, size := range slices.Backward(slices.Sorted(maps.Keys(states))) {
			read, err := readJournal(path) // whole at first, and then with all but the last byte of a further line
			require.NoError(t, err)
			require.Equal(t, states[size], read.entries)
			require.NoError(t, os.Truncate(path, size-1))
		}
	})
}

func TestDirectoriesThatJoinAStateAtOnceEachKeepTheirPlace(t *testing.T) {
	root, state := t.TempDir(), filepath.Join(t.TempDir(), "state")
	places := make([]string, 8)
	var joining sync.WaitGroup
	for i := range places {
		dir := filepath.Join(root, fmt.Sprint(i), "app")
		require.NoError(t, os.MkdirAll(dir, 0o777))
		joining.Go(func() {
			d, err := Locate(dir, state)
			assert.NoError(t, errors.Join(err, d.Make()))
			places[i] = d.Path()
		})
	}
	joining.Wait()
	dirs, err := Directories(state)
	require.NoError(t, err)
	require.Len(t, dirs, len(places))
	for i, dir := range dirs {
		d, err := Locate(dir, state)
		require.NoError(t, err)
		assert.Equal(t, places[i], d.Path())
	}

	for text, want := range map[string]string{`{"version": 1, "dir`: "is damaged", `{"version": 2}`: "use a newer Junban"} {
		require.NoError(t, os.WriteFile(filepath.Join(state, indexFile), []byte(text), FileMode))
		_, err = Locate(dirs[0], state)
		assert.ErrorContains(t, err, want)
	}
}
