//go:build unix

package junban_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
)

func shell(script string, args ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		return junban.Exec(ctx, exec.Command("sh", append([]string{"-c", script, "sh"}, args...)...))
	}
}

func TestOutputGoesToTheLogAndItsEndIntoTheError(t *testing.T) {
	var log bytes.Buffer
	task := newJob("task", shell(`for i in $(seq 100); do echo line $i; done; printf 'no newline' >&2; exit 3`, "secret"))
	err := runInChild(junban.Workflow{Logger: slog.New(slog.NewTextHandler(&log, nil))}, task)

	var exit *exec.ExitError
	require.ErrorAs(t, err, &exit)
	require.Equal(t, 3, exit.ExitCode())
	require.Regexp(t, `line 100\s+no newline$`, err.Error())
	require.NotContains(t, err.Error(), "line 50")
	require.NotContains(t, err.Error(), "secret")
	require.Contains(t, log.String(), fmt.Sprintf(`msg="line 1" task=%q attempt=1 stream=output`, task.id()))
}

func TestAStreamThatTheCallerSetIsLeftAlone(t *testing.T) {
	var stdout strings.Builder
	cmd := exec.Command("sh", "-c", "echo out; echo err >&2; false")
	cmd.Stdout = &stdout
	var failure *junban.ExecError
	require.ErrorAs(t, junban.Exec(t.Context(), cmd), &failure)
	require.Equal(t, []string{"out\n", "err"}, []string{stdout.String(), failure.Tail})
}

func TestAnEndlessLineTakesBoundedMemory(t *testing.T) {
	err := shell(`head -c 20000000 /dev/zero | tr '\0' x; false`)(t.Context())
	require.ErrorContains(t, err, "xxx")
	require.Less(t, len(err.Error()), 4000)
}

func TestAWaitForAProcessInTheBackgroundIsNotSilent(t *testing.T) {
	t.Parallel()
	stop := filepath.Join(t.TempDir(), "stop")
	var warning string
	log := slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.MessageKey {
			warning = a.Value.String()
			testkit.Write(t, stop, "")
		}
		return a
	}}))
	mustRun(t, junban.Workflow{Logger: log}, newJob("starts", shell(`until [ -e "$1" ]; do sleep .1; done &`, stop)))
	require.Contains(t, warning, "a process in the background")
}

func TestAMissingProgramIsNamed(t *testing.T) {
	err := junban.Exec(t.Context(), exec.Command("no-such-program"))
	require.ErrorIs(t, err, exec.ErrNotFound)
	require.ErrorContains(t, err, "no-such-program")
}

func alive(t *testing.T, pidFile string) bool {
	pid, err := strconv.Atoi(strings.TrimSpace(testkit.Read(t, pidFile)))
	require.NoError(t, err)
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}

func TestACancelLeavesNoDescendantEvenOneThatIgnoresTERM(t *testing.T) {
	t.Parallel()
	pid := filepath.Join(t.TempDir(), "pid")
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		result <- shell(`sh -c 'trap "" TERM; echo $$ >"$0.new"; mv "$0.new" "$0"; while :; do sleep 1; done' "$1" & wait`, pid)(ctx)
	}()
	testkit.AwaitFile(t, pid)
	require.True(t, alive(t, pid))
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)
	require.False(t, alive(t, pid))
}

func TestAFailedCommandTakesItsChildrenWithIt(t *testing.T) {
	t.Parallel()
	pid := filepath.Join(t.TempDir(), "pid")
	require.Error(t, shell(`sleep 1000 & echo $! >"$1"; false`, pid)(t.Context()))
	require.False(t, alive(t, pid))
}

func init() {
	roles["orphan"] = func(args []string) error {
		script := `(exec >/dev/null 2>&1 3>&-; touch "$1"; while [ -e "$1" ]; do sleep 0.01; done; echo orphan >>"$2") & wait`
		return runInChild(junban.Workflow{}, newJob("orphan", shell(script, args...)).making(junban.File(args[1])))
	}
}

func TestNoAttemptStartsWhileAnOrphanCanWrite(t *testing.T) {
	path, signal := filepath.Join(t.TempDir(), "x"), filepath.Join(t.TempDir(), "running")
	child := testkit.Start(t, "orphan", signal, path)
	testkit.AwaitFile(t, signal)
	require.True(t, child.Kill())

	waited := false
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := junban.Workflow{Observer: junban.ObserverFunc(func(e junban.Event) {
		if strings.HasPrefix(e.Reason, "waiting for another run") {
			waited = true
			os.Remove(signal)
		}
	})}.Run(ctx, rows(path, carryOn))
	require.NoError(t, err)
	require.True(t, waited)
	require.Equal(t, halfOfRows+halfOfRows, testkit.Read(t, path))
}

func TestInputThatBlocksOrFailsDoesNotPassForEnded(t *testing.T) {
	run := func(ctx context.Context, input io.Reader, program string) error {
		cmd := exec.Command(program)
		cmd.Stdin = input
		return junban.Exec(ctx, cmd)
	}
	idle, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, run(ctx, idle, "cat"), context.DeadlineExceeded)
	require.ErrorIs(t, run(t.Context(), iotest.ErrReader(errBoom), "cat"), errBoom)
	require.NoError(t, run(t.Context(), bytes.NewReader(make([]byte, 1<<20)), "true"))
}

func TestACommandWithAContextOfItsOwnGetsTERMFirstToo(t *testing.T) {
	ready := filepath.Join(t.TempDir(), "ready")
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		result <- junban.Exec(ctx, exec.CommandContext(ctx, "sh", "-c", `trap 'echo cleaned up; exit' TERM; : >"$0"; while :; do sleep 0.01; done`, ready))
	}()
	testkit.AwaitFile(t, ready)
	cancel()
	require.ErrorContains(t, <-result, "cleaned up")
}

func init() {
	roles["grandchild"] = func(args []string) error {
		// As with Python's subprocess, the child lacks the lock's descriptor, and its parent ends with the engine's pipe.
		script := `(exec >/dev/null 2>&1 10>&-; touch "$1"; while [ -e "$1" ]; do sleep 0.01; done; echo orphan >>"$2") & while echo working; do sleep 0.01; done`
		return runInChild(junban.Workflow{}, newJob("orphan", func(ctx context.Context) error {
			return junban.Exec(ctx, exec.Command("bash", append([]string{"-c", script, "bash"}, args...)...))
		}).making(junban.File(args[1])))
	}
}

func TestNoAttemptStartsWhileAGrandchildWithoutTheLockCanWrite(t *testing.T) {
	path, signal := filepath.Join(t.TempDir(), "x"), filepath.Join(t.TempDir(), "running")
	child := testkit.Start(t, "grandchild", signal, path)
	testkit.AwaitFile(t, signal)
	require.True(t, child.Kill())
	claim, err := os.Open(filepath.Join(filepath.Dir(path), ".x.junban-claim"))
	require.NoError(t, err)
	require.NoError(t, errors.Join(syscall.Flock(int(claim.Fd()), syscall.LOCK_EX), claim.Close()), "this waits until the lock is free")

	waited := false
	mustRun(t, junban.Workflow{Observer: junban.ObserverFunc(func(e junban.Event) {
		if strings.HasPrefix(e.Reason, "waiting for another run") {
			waited = true
			os.Remove(signal)
		}
	})}, rows(path, carryOn))
	require.True(t, waited)
	require.Equal(t, halfOfRows+halfOfRows, testkit.Read(t, path))
}
