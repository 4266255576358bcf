// Package testserver starts real servers and child processes for tests. Each
// listens on free ports of the loopback address, and ends with its test.
package testserver

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a test waits for what must happen, on a loaded machine.
const Patience = 90 * time.Second

const roleVariable = "JUNBAN_TEST_ROLE"

// A Process is a child that is killed when its test ends.
type Process struct {
	*os.Process
	log    string
	exited chan struct{}
	err    error
}

// Start starts cmd. Its output is shown if the test fails.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd)
	require.NoError(t, cmd.Start(), "run this test through .ci/servers, which installs what it needs")
	p := &Process{Process: cmd.Process, log: log.Name(), exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		p.err = cmd.Wait()
	}()
	t.Cleanup(func() {
		p.Kill()
		if output := p.Output(); t.Failed() {
			t.Logf("the output of %s ends:\n%s", filepath.Base(cmd.Path), output[max(0, len(output)-2000):])
		}
	})
	return p
}

// Self returns a command that runs this test binary again, for its TestMain to play a [Role].
func Self(t testing.TB, role string, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(binary, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd
}

// Role is empty except in a process made by [Self].
func Role() string { return os.Getenv(roleVariable) }

// Kill sends SIGKILL, and waits until the process is gone.
func (p *Process) Kill() {
	_ = p.Process.Kill() // it may have exited
	<-p.exited
}

// Wait returns how the process exited, and fails the test if it does not.
func (p *Process) Wait(t testing.TB) error {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		t.Fatal("the process did not exit")
	}
	return p.err
}

// Output returns what the process has written so far.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.log)
	return string(output)
}

// Await polls until done is true, and fails the test if it never is.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// awaitReady waits for a server, and fails at once if it exits.
func (p *Process) awaitReady(t testing.TB, what string, ready func() bool) {
	t.Helper()
	Await(t, what, func() bool {
		select {
		case <-p.exited:
			t.Fatalf("%s exited: %v", what, p.err)
		default:
		}
		return ready()
	})
}

// freePorts holds each port until all are chosen, so that they differ.
func freePorts(t testing.TB, n int) []string {
	t.Helper()
	ports := make([]string, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		ports[i] = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}
