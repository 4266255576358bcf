package sqltarget_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/sqltarget"
	"github.com/junban/junban/kit/sqltarget/testdata/released/project"
	"github.com/stretchr/testify/require"
)

// An upgrade is this version at work on what the first release has left.
type upgrade struct {
	*testing.T
	d *sqltarget.Database
}

func newUpgrade(t *testing.T) upgrade {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "released", "written"))))
	t.Chdir(dir)
	return upgrade{t, source{"sqlite", filepath.Join(dir, "db")}.open(t)}
}

func (u upgrade) runs(w junban.Workflow, want string) error {
	u.Helper()
	var ran []string
	_, report, stock := project.Tasks(u.d, &ran)
	w.Concurrency = 1
	_, err := w.Run(u.Context(), report, stock)
	require.ElementsMatch(u, strings.Fields(want), ran, "%v", err)
	return err
}

func (u upgrade) edit(name string) { require.NoError(u, os.WriteFile(name, []byte("edited"), 0o666)) }

var fingerprinted = junban.Workflow{Fingerprints: "fingerprints"}

func TestUpgradingRepeatsOnlyTheLoadThatWasDue(t *testing.T) { testUpgrade(t, newUpgrade) }

func testUpgrade(t *testing.T, start func(*testing.T) upgrade) {
	for name, first := range map[string]junban.Workflow{"plain": {}, "fingerprints": fingerprinted} {
		t.Run(name, func(t *testing.T) {
			u := start(t)
			require.NoError(t, u.runs(first, "stock"))
			require.NoError(t, os.RemoveAll("fingerprints"))
			require.NoError(t, u.runs(junban.Workflow{}, ""))
			u.edit("sales")
			require.ErrorIs(t, u.runs(junban.Workflow{}, ""), junban.ErrStale)
			require.NoError(t, u.runs(rebuilding, "sales report"))
		})
	}
}

func TestFingerprintsShowAChangeFromBeforeTheUpgrade(t *testing.T) {
	u := newUpgrade(t)
	u.edit("sales")
	require.NoError(t, u.runs(fingerprinted, "sales report stock"))
	require.NoError(t, u.runs(fingerprinted, ""))
}

func TestFinishedLoadsInAReadOnlyDatabaseAreNoError(t *testing.T) {
	u := newUpgrade(t)
	_, report, _ := project.Tasks(source{"sqlite", "file:db?mode=ro"}.open(t), nil)
	_, err := junban.Run(u.Context(), report)
	require.NoError(t, err)
}
