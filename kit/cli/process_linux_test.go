package cli_test

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	ossignal "os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// jobLog returns the log file of a flow's only job.
func (w workDir) jobLog() string {
	var logs []string
	require.NoError(w, fs.WalkDir(os.DirFS(w.dir), ".junban", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".log") {
			logs = append(logs, path)
		}
		return err
	}))
	require.Len(w, logs, 1)
	return w.read(logs[0])
}

// startPiped starts the flow as `junban run f.yaml 2>&1 |` does.
func (w workDir) startPiped() (*exec.Cmd, *os.File) {
	reader, writer, err := os.Pipe()
	require.NoError(w, err)
	defer writer.Close()
	w.Cleanup(func() { reader.Close() })
	cmd := w.command("junban", "run", "--no-record", "f.yaml")
	cmd.Stdout, cmd.Stderr = writer, writer
	require.NoError(w, cmd.Start())
	return cmd, reader
}

func (w workDir) exitStatus(cmd *exec.Cmd) int {
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // the status tells
	return cmd.ProcessState.ExitCode()
}

// flood prints more than a pipe and the backlog hold.
const (
	floodLines = 12_000
	flood      = `seq -f %01000.0f 12000`
)

func TestATimeoutEndsTheRunThoughNothingReadsItsOutput(t *testing.T) {
	w := withJobs(t, `  - {name: a, timeout: 1s, sh: 'seq 30000; sleep 600'}`)
	cmd, _ := w.startPiped()
	require.Equal(t, 1, w.exitStatus(cmd))
}

func TestTERMEndsTheRunThoughNothingReadsItsOutput(t *testing.T) {
	w := withJobs(t, `
  - name: a
    sh: |
      trap 'echo tidied up; exit 1' TERM
      `+flood+`
      sleep 600 & echo $$ >leader; wait`)
	cmd, _ := w.startPiped()
	w.pid("leader")
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.Equal(t, 130, w.exitStatus(cmd))
	log := w.jobLog()
	require.Equal(t, floodLines+1, strings.Count(log, "\n"))
	require.True(t, strings.HasSuffix(log, "12000\ntidied up\n"))
}

func TestOnlyCtrlCStopsARunWithNoAlert(t *testing.T) {
	const alert = "interrupted: the process that ran it was stopped\n"
	for s, want := range map[syscall.Signal]struct{ state, alerts string }{
		syscall.SIGINT: {"canceled", ""}, syscall.SIGTERM: {"interrupted", alert}, syscall.SIGHUP: {"interrupted", alert},
	} {
		t.Run(s.String(), func(t *testing.T) {
			if s == syscall.SIGHUP && ossignal.Ignored(s) {
				t.Skip("the tests run under nohup")
			}
			w := withJobs(t, `
  - {name: a, sh: 'echo $$ >leader; sleep 600'}
on_failure: 'echo "$JUNBAN_EVENT: $JUNBAN_REASON" >>alerts'`)
			w.write("alerts", "")
			cmd := w.command("junban", "run", "f.yaml")
			require.NoError(t, cmd.Start())
			w.pid("leader")
			require.NoError(t, cmd.Process.Signal(s))
			require.Equal(t, 130, w.exitStatus(cmd))
			require.Equal(t, want.alerts, w.read("alerts"))
			runs, err := w.command("junban", "runs").Output()
			require.NoError(t, err)
			require.Regexp(t, `f\.yaml +`+want.state, string(runs))
		})
	}
}

func TestAPagerThatPausesGetsEverything(t *testing.T) {
	w := withJobs(t, `  - {name: a, sh: 'seq 30000; echo $$ >leader; false'}`)
	cmd, reader := w.startPiped()
	w.pid("leader")
	time.Sleep(5 * time.Second) // longer than a program in a hurry waits
	shown, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.Equal(t, 1, w.exitStatus(cmd))
	require.Equal(t, 30000, strings.Count(string(shown), " a | "))
	require.Contains(t, string(shown[len(shown)-100:]), "To resume")
}

func TestTheRunGoesOnWhenItsReaderHasGone(t *testing.T) {
	w := withJobs(t, `  - {name: a, sh: '`+flood+`; grep SigIgn /proc/self/status >ignored'}`)
	cmd, reader := w.startPiped()
	reader.Close()
	require.Equal(t, 0, w.exitStatus(cmd))
	require.Equal(t, floodLines, strings.Count(w.jobLog(), "\n"))
	var ignored uint64
	_, err := fmt.Sscanf(w.read("ignored"), "SigIgn: %x", &ignored)
	require.NoError(t, err)
	require.Zero(t, ignored&(1<<(syscall.SIGPIPE-1)), "commands must still die of a broken pipe")
}

func TestACommandThatOnlyPrintsEndsQuietlyWhenItsReaderHasGone(t *testing.T) {
	w := withJobs(t, `  - {name: a, sh: 'true'}`)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	reader.Close()
	var stderr strings.Builder
	cmd := w.command("junban", "graph", "f.yaml")
	cmd.Stdout, cmd.Stderr = writer, &stderr
	require.NoError(t, cmd.Start())
	require.Equal(t, 141, w.exitStatus(cmd))
	require.Empty(t, stderr.String())
}

func TestAsTheFirstProcessItReapsOrphansAndKeepsExitStatuses(t *testing.T) {
	jobs := `
  - name: orphans
    sh: |
      test $PPID = 1 || exit 9
      for i in $(seq 50); do (true & echo $! >>pids); (setsid true & echo $! >>pids); done
      for pid in $(cat pids); do while kill -0 $pid 2>/dev/null; do sleep 0.01; done; done
    timeout: 50s
`
	for i := range 200 {
		jobs += fmt.Sprintf("  - {name: j%d, sh: '(true &); exit %d'}\n", i, i%2*7)
	}
	w := withJobs(t, jobs)
	var stderr strings.Builder
	cmd := w.command("junban", "run", "--workers", "8", "f.yaml")
	cmd.Stderr = &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	summary, err := cmd.Output()
	if cmd.Process == nil {
		t.Skipf("this system gives no PID namespace: %v", err)
	}
	require.Contains(t, string(summary), "101 succeeded, 100 failed")
	require.Equal(t, 100, strings.Count(stderr.String(), "exit status 7"))
	require.Equal(t, 1, cmd.ProcessState.ExitCode())
}
