package proc

import (
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestASlowCommandAfterQuickOnesGivesUpItsProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	cmd := exec.Command("sh", "-c", "read line; exit 3")
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lastWasQuick.Store(true)
	time.AfterFunc(100*quick, func() { input.Close() })
	require.EqualError(t, wait(cmd), "exit status 3")
	require.False(t, lastWasQuick.Load())
}
