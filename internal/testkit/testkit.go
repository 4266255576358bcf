// Package testkit helps tests use real processes and real directories.
package testkit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const roleVariable = "JUNBAN_TEST_ROLE"

// Roles are what a test binary can do in place of its tests, by name.
type Roles map[string]func(args []string) error

// Main is TestMain for a package whose tests call Start.
func Main(m *testing.M, roles Roles) {
	spec := os.Getenv(roleVariable)
	if spec == "" {
		os.Exit(m.Run())
	}
	var args []string
	err := json.Unmarshal([]byte(spec), &args)
	if err == nil {
		err = roles[args[0]](args[1:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A Child is this test binary, playing a role in another process.
type Child struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	exited chan struct{}
	err    error
}

// Start starts a child, which is killed when the test ends.
func Start(t testing.TB, role string, args ...string) *Child {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	spec, err := json.Marshal(append([]string{role}, args...))
	require.NoError(t, err)
	c := &Child{cmd: exec.Command(self), exited: make(chan struct{})}
	c.cmd.Env = append(os.Environ(), roleVariable+"="+string(spec), "GORACE=atexit_sleep_ms=0")
	c.cmd.Stdout, c.cmd.Stderr = &c.output, &c.output
	require.NoError(t, c.cmd.Start())
	go func() {
		c.err = c.cmd.Wait()
		close(c.exited)
	}()
	t.Cleanup(func() { c.Kill() })
	return c
}

// Kill sends SIGKILL, and reports whether the child was still alive to get it.
func (c *Child) Kill() bool {
	err := c.cmd.Process.Kill()
	<-c.exited
	return err == nil && c.err != nil && c.output.Len() == 0
}

// Interrupt is Ctrl-C. Windows cannot send that to one process, so there it kills.
func (c *Child) Interrupt() error {
	if runtime.GOOS == "windows" {
		return c.cmd.Process.Kill()
	}
	return c.cmd.Process.Signal(os.Interrupt)
}

// Result waits for the child, and returns what it printed and how it ended.
func (c *Child) Result() (string, error) {
	<-c.exited
	return c.output.String(), c.err
}

// Wait returns what a child that must succeed has printed.
func (c *Child) Wait(t testing.TB) string {
	t.Helper()
	output, err := c.Result()
	require.NoError(t, err, output)
	return output
}

// AwaitFile waits until a path exists.
func AwaitFile(t testing.TB, path string) {
	t.Helper()
	require.Eventually(t, func() bool {
		_, err := os.Lstat(path)
		return err == nil
	}, time.Minute, time.Millisecond, "%s did not appear", path)
}

// Tree is Everything, less the ledgers.
func Tree(t testing.TB, root string) map[string]string {
	t.Helper()
	tree := Everything(t, root)
	maps.DeleteFunc(tree, func(name, _ string) bool { return filepath.Base(name) == ".junban-made" })
	return tree
}

// Everything returns all that is under a directory, hidden or not: files with their
// content, links with an arrow and their text, and directories with a slash after their names.
func Everything(t testing.TB, root string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		} else if entry.IsDir() {
			tree[path+"/"] = ""
			return nil
		} else if to, err := os.Readlink(filepath.Join(root, path)); err == nil {
			tree[path] = "-> " + to
			return nil
		}
		content, err := os.ReadFile(filepath.Join(root, path))
		tree[path] = string(content)
		return err
	}))
	return tree
}

// Write makes a file, and the directories above it.
func Write(t testing.TB, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o666))
}

// Read returns a file's content.
func Read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// Link makes a symbolic link, and reports whether it could. Windows asks for a privilege, and Wine only pretends to make one.
func Link(to, link string) bool {
	_ = os.Symlink(to, link)
	_, err := os.Readlink(link)
	return err == nil
}

// MustLink is Link for a test that is about links.
func MustLink(t testing.TB, to, link string) {
	t.Helper()
	if made := Link(to, link); !made && runtime.GOOS == "windows" {
		t.Skip("Wine lacks symbolic links, and Windows may not allow them")
	} else if !made {
		t.Fatal("cannot link ", link)
	}
}

// SkipUnderWine skips a test that needs a feature of Windows which Wine lacks.
func SkipUnderWine(t testing.TB, lacks string) {
	t.Helper()
	if runtime.GOOS == "windows" && os.Getenv("WINEPREFIX") != "" {
		t.Skip("Wine lacks " + lacks)
	}
}

// RemovalWhileOpen is what a test needs of Windows if a task removes the directory that its open claim is in.
const RemovalWhileOpen = "the removal of a file that is open"

// Many is n, or a tenth of it under -short, which is for Wine's slow file system.
func Many(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}
