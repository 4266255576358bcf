package localfs

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
	"github.com/junban/junban/internal/testkit"
)

func recordOf(version any) string { return (&record.Record{Version: fmt.Sprint(version)}).Encode() }

func put(t testing.TB, l *Ledger, key string, version any) {
	assert.NoError(t, l.Save(t.Context(), []output.Change{{Key: key, Record: recordOf(version)}}, false))
}

// contents reads a ledger as a new process would.
func contents(dir string) (map[string]string, error) {
	l := new(FS).Ledger(dir)
	err := l.Refresh()
	return maps.Collect(l.records.all), err
}

// sample returns a ledger of three records, and its size after each.
func sample(t testing.TB, dir string) (text string, ends []int) {
	l := new(FS).Ledger(dir)
	for _, key := range []string{"a", "b", "c"} {
		put(t, l, key, key)
		text = testkit.Read(t, filepath.Join(dir, ledgerName))
		ends = append(ends, len(text))
	}
	return text, ends
}

func TestALedgerSurvivesAKillAtAnyByte(t *testing.T) {
	dir := t.TempDir()
	text, ends := sample(t, dir)
	for cut := range len(text) + 1 {
		testkit.Write(t, filepath.Join(dir, ledgerName), text[:cut])
		want := map[string]string{"next": recordOf(cut)}
		for at, key := range []string{"a", "b", "c"} {
			if ends[at] <= cut {
				want[key] = recordOf(key)
			}
		}
		put(t, new(FS).Ledger(dir), "next", cut)
		got, err := contents(dir)
		require.NoError(t, err)
		require.Equal(t, want, got, "cut at %d", cut)
	}
}

func TestZerosAfterAPowerCutAreNoDamage(t *testing.T) {
	dir := t.TempDir()
	text, _ := sample(t, dir)
	long := string(appendFrame([]byte(text), "d", strings.Repeat("x", 2000)))
	for _, written := range []int{len(text), sectorSize, 2 * sectorSize} {
		testkit.Write(t, filepath.Join(dir, ledgerName), long[:written]+strings.Repeat("\x00", len(long)-written))
		got, err := contents(dir)
		require.NoError(t, err)
		require.Len(t, got, 3)
	}
}

func TestOtherDamageIsAnErrorThatNamesTheLedger(t *testing.T) {
	dir := t.TempDir()
	text, _ := sample(t, dir)
	path := filepath.Join(dir, ledgerName)
	for at := range len(text) {
		if at >= len(ledgerMagic) && at < headerSize { // any bytes will do here
			continue
		}
		damaged := []byte(text)
		damaged[at] ^= 0x40
		testkit.Write(t, path, string(damaged))
		_, err := contents(dir)
		require.ErrorContains(t, err, path, "byte %d", at)
		require.Error(t, new(FS).Ledger(dir).Save(t.Context(), []output.Change{{Key: "x", Record: "y"}}, false))
		require.Equal(t, string(damaged), testkit.Read(t, path))
	}
	testkit.Write(t, path, "junban ledger 2\nwho knows")
	_, err := contents(dir)
	require.ErrorContains(t, err, "newer Junban")
}

func TestWritersShareALedgerThatStaysSmall(t *testing.T) {
	dir := t.TempDir()
	writers, rounds := 8, testkit.Many(400)
	want := map[string]string{}
	var group sync.WaitGroup
	for writer := range writers {
		key := fmt.Sprint(writer)
		testkit.Write(t, filepath.Join(dir, key), "x")
		want[key] = recordOf(rounds - 1)
		group.Go(func() {
			l := new(FS).Ledger(dir)
			for round := range rounds {
				put(t, l, key, round)
				put(t, l, fmt.Sprint("deleted ", writer, round), round)
				got, err := contents(dir)
				assert.NoError(t, err)
				assert.Equal(t, recordOf(round), got[key])
			}
		})
	}
	group.Wait()
	got, err := contents(dir)
	require.NoError(t, err)
	maps.DeleteFunc(got, func(key, _ string) bool { return strings.HasPrefix(key, "deleted") })
	require.Equal(t, want, got)
	require.Less(t, len(testkit.Read(t, filepath.Join(dir, ledgerName))), 2*smallLedger)
	require.Len(t, testkit.Tree(t, dir), writers)
}

func TestALedgerShrinksWithItsDirectoryButKeepsWhatIsDisposable(t *testing.T) {
	dir := t.TempDir()
	l, lasting := new(FS).Ledger(dir), (&record.Record{Flags: record.Disposable}).Encode()
	require.NoError(t, l.Save(t.Context(), []output.Change{{Key: "disposed", Record: lasting}}, false))
	for i := range 300 {
		testkit.Write(t, filepath.Join(dir, fmt.Sprint(i)), "x")
		put(t, l, fmt.Sprint(i), i)
	}
	for i := range 299 {
		require.NoError(t, os.Remove(filepath.Join(dir, fmt.Sprint(i))))
	}
	put(t, new(FS).Ledger(dir), "299", "new")
	got, err := contents(dir)
	require.NoError(t, err)
	require.Equal(t, map[string]string{"299": recordOf("new"), "disposed": lasting}, got)
}

func TestAGuardedChangeYieldsToAnotherProcess(t *testing.T) {
	dir := t.TempDir()
	ours := new(FS).Ledger(dir)
	require.NoError(t, ours.Refresh())
	put(t, new(FS).Ledger(dir), "x", "theirs")
	require.NoError(t, ours.Save(t.Context(), []output.Change{{Key: "x", Record: recordOf("ours"), Guarded: true}}, false))
	got, err := ours.Load(t.Context(), "x")
	require.NoError(t, err)
	require.Equal(t, recordOf("theirs"), got)
}

func TestACopyByHardLinksKeepsALedgerOfItsOwn(t *testing.T) {
	dir, backup := t.TempDir(), t.TempDir()
	text, _ := sample(t, dir)
	require.NoError(t, os.Link(filepath.Join(dir, ledgerName), filepath.Join(backup, ledgerName)))
	testkit.Write(t, filepath.Join(dir, "a"), "x")
	put(t, new(FS).Ledger(dir), "a", "new")
	require.Equal(t, text, testkit.Read(t, filepath.Join(backup, ledgerName)))
	got, err := contents(dir)
	require.NoError(t, err)
	require.Equal(t, recordOf("new"), got["a"])
}

func TestAnotherUsersLedgerInAStickyDirectoryIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	text, _ := sample(t, dir)
	if os.Chown(filepath.Join(dir, ledgerName), user+1, -1) != nil {
		t.Skip("only root can make another user's file")
	}
	require.NoError(t, os.Chmod(dir, 0o777|os.ModeSticky))
	testkit.Write(t, filepath.Join(dir, "mine"), "x")
	put(t, new(FS).Ledger(dir), "mine", 1)
	require.Equal(t, text, testkit.Read(t, filepath.Join(dir, ledgerName)))
	require.NoError(t, os.Remove(filepath.Join(dir, ledgerName)))
	got, err := contents(dir)
	require.NoError(t, err)
	require.Equal(t, map[string]string{"mine": recordOf(1)}, got)
	require.True(t, isOwn(fmt.Sprint(ledgerName, user)))
}

func FuzzALedgerIsReadOrRefusedAndThenTakesARecord(f *testing.F) {
	text, _ := sample(f, f.TempDir())
	f.Add(text)
	f.Add(text[:len(text)-3])
	f.Fuzz(func(t *testing.T, text string) {
		dir := t.TempDir()
		testkit.Write(t, filepath.Join(dir, ledgerName), text)
		testkit.Write(t, filepath.Join(dir, "x"), "x")
		if _, err := contents(dir); err != nil {
			require.ErrorContains(t, err, ledgerName)
			return
		}
		put(t, new(FS).Ledger(dir), "x", 1)
		got, err := contents(dir)
		require.NoError(t, err)
		require.Equal(t, recordOf(1), got["x"])
	})
}
