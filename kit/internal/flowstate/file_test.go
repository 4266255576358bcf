package flowstate

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestALocksFileIsOpenForWritingAsNFSDemands(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	lock := NewLock(filepath.Join(dir, "lock"))
	require.NoError(t, lock.Lock())
	defer lock.Close()
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	var access []os.FileMode
	for _, descriptor := range descriptors {
		if file, _ := os.Readlink(descriptor); file == lock.Path() {
			link, err := os.Lstat(descriptor)
			require.NoError(t, err)
			access = append(access, link.Mode()&0o600)
		}
	}
	require.Equal(t, []os.FileMode{0o600}, access)
}

func TestAFileOfTheStateIsReplacedWhileItIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.json")
	require.NoError(t, WriteJSON(path, map[string]int{"n": 1}))
	reader, err := os.Open(path)
	require.NoError(t, err)
	defer reader.Close()
	time.AfterFunc(100*time.Millisecond, func() { reader.Close() })

	require.NoError(t, WriteJSON(path, map[string]int{"n": 2}))
	var got struct{ N int }
	require.NoError(t, ReadJSON(path, 1, &got))
	require.Equal(t, 2, got.N)
}
