package cli_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// workDir is a directory with the flow f.yaml.
type workDir struct {
	*testing.T
	dir string
}

func withJobs(t *testing.T, jobs string) workDir {
	t.Parallel()
	w := workDir{t, t.TempDir()}
	w.write("f.yaml", "name: f\njobs:\n"+jobs)
	return w
}

func (w workDir) write(name, text string) {
	require.NoError(w, os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o666))
}

func (w workDir) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.dir, name))
	return string(text)
}

func (w workDir) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.Context(), name, args...)
	cmd.Dir, cmd.Env = w.dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0", "TERM=xterm", "HISTFILE=")
	return cmd
}

func (w workDir) await(what string, holds func() bool) {
	w.Helper()
	require.Eventually(w, holds, time.Minute, 2*time.Millisecond, what)
}

// pid waits for a script to write a process ID to a file.
func (w workDir) pid(name string) string {
	w.Helper()
	w.await(name, func() bool { return strings.HasSuffix(w.read(name), "\n") })
	return strings.TrimSpace(w.read(name))
}

func (w workDir) awaitStopped(want bool, names ...string) {
	w.Helper()
	for _, name := range names {
		pid := w.pid(name)
		w.await(fmt.Sprint(name, " stopped: ", want), func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err == nil && strings.Contains(string(stat), ") T ") == want
		})
	}
}

// terminal is a pseudo-terminal with a program on it.
type terminal struct {
	workDir
	keys io.Writer

	mu     sync.Mutex
	unread []byte
}

func (w workDir) onTerminal(name string, args ...string) *terminal {
	cmd := w.command(name, args...)
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
	require.NoError(w, err)
	w.Cleanup(func() {
		file.Close()
		_ = cmd.Wait() // the test's context has killed it
	})
	t := &terminal{workDir: w, keys: file}
	go io.Copy(t, file) //nolint:errcheck // it ends with the terminal
	return t
}

func (w workDir) shell() *terminal { return w.onTerminal("bash", "--norc", "--noediting", "-i") }

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unread = append(t.unread, p...)
	return len(p), nil
}

func (t *terminal) press(keys string) {
	_, err := io.WriteString(t.keys, keys)
	require.NoError(t, err)
}

// expect waits for a pattern, and returns all that was shown up to its end.
func (t *terminal) expect(pattern string) (shown string) {
	t.Helper()
	re := regexp.MustCompile(pattern)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		t.mu.Lock()
		defer t.mu.Unlock()
		at := re.FindIndex(t.unread)
		require.NotNil(c, at, "no %s in %q", pattern, t.unread[max(0, len(t.unread)-2000):])
		shown, t.unread = string(t.unread[:at[1]]), t.unread[at[1]:]
	}, time.Minute, 2*time.Millisecond)
	return shown
}

const (
	ctrlC = "\x03"
	ctrlZ = "\x1a"
)

func TestACommandThatPromptsFailsAndSaysWhy(t *testing.T) {
	for name, command := range map[string]string{
		"a read":                "read answer </dev/tty",
		"a password":            "stty -echo </dev/tty; true",
		"in a group of its own": "timeout 600 head -1 /dev/tty; true",
		"after some time":       "sleep 1.5; head -1 /dev/tty | cat",
	} {
		t.Run(name, func(t *testing.T) {
			shell := withJobs(t, "  - {name: ask, sh: '"+command+"'}\n  - {name: other, sh: 'echo hello >/dev/tty'}").shell()
			shell.press("junban run f.yaml; echo status $?\n")
			shown := shell.expect(`status 1`)
			require.Contains(t, shown, "asked for input on the terminal")
			require.Contains(t, shown, "1 succeeded, 1 failed")
		})
	}
}

func TestACommandThatSomeoneHasPausedIsLeftAlone(t *testing.T) {
	shell := withJobs(t, `  - {name: a, sh: '(sleep 3; kill -s CONT $$) & kill -s STOP $$'}`).shell()
	shell.press("junban run f.yaml; echo status $?\n")
	require.Contains(t, shell.expect(`status \d`), "status 0")
}

func TestCtrlZStopsTheCommandsAndFgContinuesThem(t *testing.T) {
	w := withJobs(t, `
  - name: a
    sh: |
      echo $PPID >engine; echo $$ >leader; mkfifo go
      timeout 600 sh -c 'echo $$ >grandchild; read line <go'
      echo finished`)
	shell := w.shell()
	shell.press("junban run f.yaml\n")
	all := []string{"engine", "leader", "grandchild"}
	w.awaitStopped(false, all...)
	shell.expect(`0/1`)
	for _, resume := range []string{"fg", "bg"} {
		shell.press(ctrlZ)
		shell.expect("Stopped")
		w.awaitStopped(true, all...)
		shell.press(resume + "\n")
		w.awaitStopped(false, all...)
		if resume == "fg" {
			require.NotContains(t, shell.expect(`0/1`), "\x1b[J", "the bar has erased the shell's lines")
		}
	}
	w.write("go", "\n")
	require.NotContains(t, shell.expect(`finished`), "0/1", "a bar in the background")
	shell.expect("1 succeeded")
}

// The terminal's signal also reaches a command that has been forked, and has not yet left the engine's group.
func TestCtrlZWhileCommandsStart(t *testing.T) {
	var jobs strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&jobs, "  - {name: j%d, sh: 'true'}\n", i)
	}
	shell := withJobs(t, jobs.String()).shell()
	shell.press("junban run --workers 8 --no-record f.yaml\n")
	for round := 0; strings.HasSuffix(shell.expect(`\d/5000|succeeded`), "/5000"); round++ {
		if round == 20 {
			shell.press(ctrlC)
			shell.expect(`succeeded`)
			return
		}
		shell.press(ctrlZ)
		if !strings.HasSuffix(shell.expect(`Stopped|succeeded`), "Stopped") {
			return
		}
		shell.press("fg\n")
	}
}

func TestCtrlZDoesNothingWhereNoShellCouldUndoIt(t *testing.T) {
	w := withJobs(t, `  - {name: a, sh: 'mkfifo go; echo $$ >leader; read line <go'}`)
	screen := w.onTerminal("junban", "run", "f.yaml")
	w.pid("leader")
	screen.press(ctrlZ)
	screen.expect(`(?s)\^Z.*0/1.*0/1`)
	w.write("go", "\n")
	screen.expect("1 succeeded")
}

func TestProgressAndALineWithNoEndAreShownWhileTheJobRuns(t *testing.T) {
	w := withJobs(t, `
  - name: a
    sh: |
      mkfifo go on
      for i in $(seq 500); do printf '\r%s of 1000' $i; done; read line <go
      printf '\r1000 of 1000\nsaving... '; read line <on
      echo done`)
	screen := w.onTerminal("junban", "run", "f.yaml")
	screen.expect("500 of 1000")
	w.write("go", "\n")
	screen.expect(`saving\.\.\.`)
	w.write("on", "\n")
	screen.expect("1 succeeded")
	require.Regexp(t, `^(\d+ of 1000\n){1,9}1000 of 1000\nsaving\.\.\. \nsaving\.\.\. done\n$`, w.jobLog())
}
