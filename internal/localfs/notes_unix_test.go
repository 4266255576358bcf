//go:build unix

package localfs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/testkit"
)

func TestHalfAFileStaysUnfinishedWhileAnotherRunTakesOverItsNote(t *testing.T) {
	t.Chdir(t.TempDir())
	path := filepath.Join("dist", "app")
	killed := begin(t, path)
	require.NoError(t, os.RemoveAll("dist"))
	testkit.Write(t, path, "half")
	killed.Release()

	var rival output.Claim
	defer func() { statAt = statAtSystem }()
	statAt = func(dir int, name string, flags int) (meta, error) {
		m, err := statAtSystem(dir, name, flags)
		if name == entryAt(path).sibling(roleClaim) { // the check has found no claim, and has yet to look for a note
			statAt = statAtSystem
			rival = must(acquire(path))
		}
		return m, err
	}
	assert.Equal(t, output.Unfinished, statusOf(t, path))

	must(rival.Begin(t.Context()))
	testkit.Write(t, path, "whole")
	require.NoError(t, rival.Commit(t.Context()))
	rival.Release()
	assert.Equal(t, output.Finished, statusOf(t, path))
	assert.NoDirExists(t, notesName)
}
