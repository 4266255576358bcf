package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/junban/junban/internal/testkit"
)

const header = "junban claim 1 begun\n"

func newLock(dir string) (*os.File, error) {
	lock, err := os.Create(filepath.Join(dir, "lock"))
	if err == nil {
		_, err = lock.WriteString(header)
	}
	return lock, err
}

func notesIn(t *testing.T, dir string) []byte {
	notes, ok := strings.CutPrefix(testkit.Read(t, filepath.Join(dir, "lock")), header)
	require.True(t, ok, "the claim's own bytes have changed")
	return []byte(notes)
}

func script(dir, text string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", text)
	cmd.Dir = dir
	return cmd
}

func init() {
	roles["engine"] = func(args []string) error {
		lock, err := newLock(args[0])
		for _, text := range args[1:] {
			if err == nil {
				err = Run(context.Background(), script(args[0], text), []*os.File{lock}, func() {})
			}
		}
		return err
	}
}

// sleeper is a command that writes its process ID to a file, and stays.
func sleeper(name string) string {
	return fmt.Sprintf(`sh -c 'echo $$ >%[1]s.new; mv %[1]s.new %[1]s; exec sleep 600' >/dev/null 2>&1`, name)
}

// awaitSleeper returns what kills it.
func awaitSleeper(t *testing.T, dir, name string) (kill func()) {
	testkit.AwaitFile(t, filepath.Join(dir, name))
	pid, err := strconv.Atoi(strings.TrimSpace(testkit.Read(t, filepath.Join(dir, name))))
	require.NoError(t, err)
	p, err := os.FindProcess(pid)
	require.NoError(t, err)
	kill = func() {
		_ = p.Kill()
		eventually(t, func() bool { p, ok := findProcess(pid); return !ok || p.dead })
	}
	t.Cleanup(kill)
	return kill
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, time.Millisecond)
}

func awaitStart(t *testing.T, dir string) {
	eventually(t, func() bool {
		notes := parseNotes(notesIn(t, dir))
		return len(notes) > 0 && notes[0].group != 0
	})
}

func TestAGrandchildOutlivesItsEngineAndItsCommand(t *testing.T) {
	for name, prefix := range map[string]string{
		"in the group": "", "with no environment": "env -i", "in a session of its own": "setsid",
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			engine := testkit.Start(t, "engine", dir, prefix+" "+sleeper("child")+" & exec "+sleeper("leader"))
			killChild, killLeader := awaitSleeper(t, dir, "child"), awaitSleeper(t, dir, "leader")
			awaitStart(t, dir)
			require.True(t, engine.Kill())
			require.True(t, Outlives(notesIn(t, dir)))
			killLeader()
			require.True(t, Outlives(notesIn(t, dir)))
			killChild()
			require.False(t, Outlives(notesIn(t, dir)))
		})
	}
}

func TestAServerThatAnEarlierCommandLeftDoesNotCount(t *testing.T) {
	dir := t.TempDir()
	engine := testkit.Start(t, "engine", dir, sleeper("server")+" &", "exec "+sleeper("leader"))
	awaitSleeper(t, dir, "server")
	killLeader := awaitSleeper(t, dir, "leader")
	require.True(t, engine.Kill())
	require.True(t, Outlives(notesIn(t, dir)))
	killLeader()
	require.False(t, Outlives(notesIn(t, dir)))
}

func TestTheCommandsOfAnEngineThatIsACommandCountForTheOuterOne(t *testing.T) {
	outer := note{token: 0xabc}
	t.Setenv(tokenVariable, outer.tokenText())
	dir := t.TempDir()
	engine := testkit.Start(t, "engine", dir, "exec "+sleeper("leader"))
	awaitSleeper(t, dir, "leader")
	require.True(t, engine.Kill())
	require.True(t, Outlives(outer.line()))
}

func TestAnotherGroupWithTheSameNumberDoesNotCount(t *testing.T) {
	dir := t.TempDir()
	cmd := script(dir, sleeper("child")+" & exec "+sleeper("leader"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	killChild, killLeader := awaitSleeper(t, dir, "child"), awaitSleeper(t, dir, "leader")
	leader, _ := findProcess(cmd.Process.Pid)
	outlives := func(change func(*note)) bool {
		n := note{token: 1 << 63, system: thisSystem(), group: leader.pid, session: leader.session, started: leader.started}
		change(&n)
		return Outlives(n.line())
	}
	require.True(t, outlives(func(*note) {}))
	require.False(t, outlives(func(n *note) { n.system++ }), "another boot, host or namespace")
	require.False(t, outlives(func(n *note) { n.started-- }), "an earlier leader")

	killLeader()
	require.Error(t, cmd.Wait())
	require.True(t, outlives(func(*note) {}))
	require.False(t, outlives(func(n *note) { n.session++ }), "another session")
	killChild()
	require.False(t, outlives(func(*note) {}))
}

func TestALeaderIsNotedAsProcShowsIt(t *testing.T) {
	dir := t.TempDir()
	lock, err := newLock(dir)
	require.NoError(t, err)
	defer lock.Close()
	for i := range 100 { // some start as the clock ticks
		cmd := exec.Command("true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: i%2 == 0}
		g, err := start(cmd, []*os.File{lock})
		require.NoError(t, err)
		leader, _ := findProcess(cmd.Process.Pid)
		require.Equal(t, []note{{g.noted.token, thisSystem(), leader.group, leader.session, leader.started}}, parseNotes(notesIn(t, dir)))
		require.NoError(t, cmd.Wait())
		g.close()
	}
}

func TestAZombieDoesNotCount(t *testing.T) {
	dir := t.TempDir()
	lock, err := newLock(dir)
	require.NoError(t, err)
	defer lock.Close()
	cmd := script(dir, "exec "+sleeper("leader"))
	_, err = start(cmd, []*os.File{lock})
	require.NoError(t, err)
	kill := awaitSleeper(t, dir, "leader")
	require.True(t, Outlives(notesIn(t, dir)))
	kill()
	require.NoError(t, syscall.Kill(cmd.Process.Pid, 0), "it has not been waited for")
	require.False(t, Outlives(notesIn(t, dir)))
	require.Error(t, cmd.Wait())
}

func TestNotesTakeRoomOnlyForCommandsInProgress(t *testing.T) {
	dir := t.TempDir()
	lock, err := newLock(dir)
	require.NoError(t, err)
	defer lock.Close()
	locks := []*os.File{lock}
	long := make(chan error)
	go func() { long <- Run(t.Context(), script(dir, "exec "+sleeper("long")), locks, func() {}) }()
	kill := awaitSleeper(t, dir, "long")

	var quick errgroup.Group
	quick.SetLimit(3)
	for range 200 {
		quick.Go(func() error { return Run(t.Context(), exec.Command("true"), locks, func() {}) })
	}
	require.NoError(t, quick.Wait())
	require.Error(t, Run(t.Context(), exec.Command("/no/such/program"), locks, func() {}))
	require.LessOrEqual(t, len(notesIn(t, dir)), 4*noteWidth)
	require.Len(t, parseNotes(notesIn(t, dir)), 1)
	require.True(t, Outlives(notesIn(t, dir)))

	kill()
	require.Error(t, <-long)
	require.Empty(t, strings.TrimSpace(string(notesIn(t, dir))))
}

func TestTheLongestNoteFitsAndDamageIsNoNote(t *testing.T) {
	longest := note{token: 1<<64 - 1, system: 1<<64 - 1, group: 1<<31 - 1, session: 1<<31 - 1, started: 1<<64 - 1}
	require.Len(t, longest.line(), noteWidth)
	require.Equal(t, []note{longest}, parseNotes(longest.line()))
	for _, damaged := range []string{"", "\x00\x00\x00", "command 1 ", "command 1 77 0 -1 -1 0\n"} {
		require.False(t, Outlives([]byte(damaged)), "%q", damaged)
	}
}
