package localfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/testkit"
)

// All of this package's tests get the locks of NFS: see "NFS details" in flock(2).
func init() {
	flock = func(fd, how int) error {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err == nil && how&unix.LOCK_EX != 0 && flags&unix.O_ACCMODE == unix.O_RDONLY {
			return unix.EBADF
		}
		return unix.Flock(fd, how)
	}
}

// cacheAttributes makes a stat by name repeat what it first said of each file, as on NFS.
func cacheAttributes(t *testing.T) {
	var cache sync.Map
	t.Cleanup(func() { statAt = statAtSystem })
	statAt = func(dir int, path string, flags int) (meta, error) {
		m, err := statAtSystem(dir, path, flags)
		if err != nil {
			return m, err
		}
		first, _ := cache.LoadOrStore(m.id, m)
		return first.(meta), nil
	}
}

func TestAClaimThatWasEmptyAMomentAgoIsNotBelieved(t *testing.T) {
	cacheAttributes(t)
	path := filepath.Join(t.TempDir(), "x")
	c := must(acquire(path))
	defer c.Release()
	require.Equal(t, output.Missing, statusOf(t, path))

	must(c.Begin(t.Context()))
	require.NoError(t, c.(*claim).removeNotes()) // as where no directory above can be written
	testkit.Write(t, path, "half")
	assert.Equal(t, output.Unfinished, statusOf(t, path))
	assert.True(t, At(t.Context(), path, false).Probe(t.Context()).Unfinished)
}

func TestALedgerThatHasGrownIsReadDespiteItsCachedSize(t *testing.T) {
	dir := t.TempDir()
	put(t, new(FS).Ledger(dir), "x", "old")
	cacheAttributes(t)
	ours := new(FS).Ledger(dir)
	require.NoError(t, ours.Refresh())
	put(t, new(FS).Ledger(dir), "x", "new")
	require.NoError(t, ours.Refresh())
	assert.Equal(t, recordOf("new"), must(ours.Load(t.Context(), "x")))
}

// asUsers runs each in a goroutine that is a user of its own to the file system, if this is root.
func asUsers(count int, each func(user int)) {
	var users sync.WaitGroup
	for user := range count {
		users.Go(func() {
			runtime.LockOSThread()          // for good, so that the thread ends with the goroutine
			_ = unix.Setfsuid(60000 + user) // anyone else stays as they are, and is kept out by the files' modes
			each(user)
		})
	}
	users.Wait()
}

func sharedDir(t *testing.T) string {
	dir := must(os.MkdirTemp("", "junban"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o777))
	return dir
}

func TestOneOfManyTakesOverAClaimThatNoneCanWrite(t *testing.T) {
	dir := sharedDir(t)
	for round := range 50 {
		e := entryAt(filepath.Join(dir, fmt.Sprint(round)))
		require.NoError(t, os.WriteFile(e.sibling(roleClaim), []byte(stateBegun), 0o444))
		if round%2 == 1 { // its owner was killed while taking it over
			require.NoError(t, os.WriteFile(e.numbered(roleNext, 1), nil, 0o444))
		}
		var holders atomic.Int32
		var held atomic.Pointer[claim]
		asUsers(4, func(int) {
			for held.Load() == nil && !t.Failed() {
				if c, err := acquire(e.path()); !errors.Is(err, output.ErrClaimed) && assert.NoError(t, err) {
					holders.Add(1)
					held.Store(c.(*claim))
				}
			}
		})
		require.EqualValues(t, 1, holders.Load())
		require.True(t, held.Load().begun)
		held.Load().Release()
	}
}

func TestUsersWhoCannotWriteEachOthersLedgerLoseNoRecord(t *testing.T) {
	dir := sharedDir(t)
	sample(t, dir)
	require.NoError(t, os.Chmod(filepath.Join(dir, ledgerName), 0o444))
	const users, rounds = 4, 20
	asUsers(users, func(user int) {
		l := new(FS).Ledger(dir)
		for round := range rounds {
			put(t, l, NamedKey(fmt.Sprint(user, round)), round)
		}
	})
	assert.Len(t, must(contents(dir)), users*rounds)
	assert.Empty(t, testkit.Tree(t, dir))
}

func TestADamagedLedgerThatIsALinkIsReadAgainOnce(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	text, _ := sample(t, elsewhere)
	damaged := []byte(text)
	damaged[headerSize] ^= 0x40
	testkit.Write(t, filepath.Join(elsewhere, ledgerName), string(damaged))
	testkit.MustLink(t, filepath.Join(elsewhere, ledgerName), filepath.Join(dir, ledgerName))
	locks, original := 0, flock
	t.Cleanup(func() { flock = original })
	flock = func(fd, how int) error { locks++; return original(fd, how) }
	_, err := contents(dir)
	require.ErrorIs(t, err, errDamaged)
	require.Equal(t, 1, locks)
}
