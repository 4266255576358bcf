package soak

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// failSyncs makes each fsync and fdatasync of this process fail with EIO.
func failSyncs() error {
	_, err := installFilter([]unix.SockFilter{
		{Code: loadWord}, // the call's number
		{Code: jumpIfEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EIO)},
	}, 0)
	return err
}

func TestAFailingFsync(t *testing.T) {
	t.Parallel()
	if _, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err != nil {
		t.Skip("this system has no seccomp:", err)
	}
	eachSetting(t, func(t *testing.T, p setting) {
		v := p.in(t, t.TempDir())
		assert.ErrorContains(t, v.suffer(fault{FailSync: true}), "input/output error")
		after, err := v.outputs()
		require.NoError(t, err)
		for i := range v.Nodes {
			for _, output := range v.places(i) {
				assert.Equal(t, v.before.of(output), after.of(output), "what could not be flushed was published")
			}
		}
		v.recovers()
	})
}

const namespaceVariable = "JUNBAN_SOAK_NAMESPACE"

// inMountNamespace reports whether this process has mounts of its own. If not, it runs the test in one that has.
func inMountNamespace(t *testing.T) bool {
	if os.Getenv(namespaceVariable) != "" {
		return true
	}
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, "-test.v", "-test.run=^"+t.Name()+"$", "-test.timeout=10m")
	cmd.Env = append(os.Environ(), namespaceVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS} // which also makes every mount private
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	output, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		t.Skip("a mount namespace is not permitted here:", err)
	}
	require.NoError(t, err, string(output))
	if strings.Contains(string(output), "--- SKIP") {
		t.Skip(string(output))
	}
	return false
}

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	if !inMountNamespace(t) {
		return
	}
	disk := t.TempDir()
	if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=8m,nr_inodes=300"); err != nil {
		t.Skip("mounting is not permitted here:", err)
	}
	defer unix.Unmount(disk, unix.MNT_DETACH) //nolint:errcheck // the mount ends with this process anyway
	dir, ballast := filepath.Join(disk, "project"), filepath.Join(disk, "ballast")

	eachSetting(t, func(t *testing.T, p setting) {
		for _, fill := range []func(dir string, spare int) error{fillBlocks, fillInodes} {
			for _, spare := range []int{0, 1, 4, 11} {
				v := p.in(t, dir)
				require.NoError(t, os.Mkdir(ballast, 0o777))
				require.NoError(t, fill(ballast, spare))
				// With some room a rebuild may get through, as each output frees that of the old one.
				if err := v.suffer(fault{}); err != nil || spare == 0 {
					require.Error(t, err)
					assert.Regexp(t, "(?i)no space left on device", err.Error())
				}
				require.NoError(t, os.RemoveAll(ballast))
				v.recovers()
				require.NoError(t, os.RemoveAll(dir))
			}
		}
	})
}

// fillBlocks leaves the file system of dir so many blocks.
func fillBlocks(dir string, spare int) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "blocks"), make([]byte, (int(stat.Bavail)-spare)*int(stat.Bsize)), 0o666)
}

// fillInodes leaves the file system of dir room for so many files.
func fillInodes(dir string, spare int) error {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	for i := range int(stat.Ffree) - spare {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), nil, 0o666))
	}
	return err
}
