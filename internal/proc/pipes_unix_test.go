//go:build unix

package proc

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/testkit"
)

type slowWriter struct{ taken int }

func (w *slowWriter) Write(p []byte) (int, error) {
	if w.taken == 0 {
		time.Sleep(2 * time.Second) // longer than a pipe is waited for
	}
	w.taken += len(p)
	return len(p), nil
}

func TestAQuickFailuresOutputWaitsForASlowWriter(t *testing.T) {
	t.Parallel()
	var out slowWriter
	cmd := exec.Command("sh", "-c", `printf %40000s; exit 1`)
	cmd.Stdout = &out
	require.EqualError(t, Run(t.Context(), cmd, nil, func() {}), "exit status 1")
	require.Equal(t, 40000, out.taken)
}

func TestACanceledCommandsLastOutputWaitsForASlowWriter(t *testing.T) {
	t.Parallel()
	written := filepath.Join(t.TempDir(), "written")
	ctx, cancel := context.WithCancel(t.Context())
	var lines []string
	cmd := exec.Command("sh", "-c", `echo first; until test -e "$0.go"; do sleep 0.01; done; echo last; : >"$0"; sleep 600`, written)
	cmd.Stdout = &Lines{Emit: func(line string) {
		if lines = append(lines, line); line == "first" {
			testkit.Write(t, written+".go", "")
			testkit.AwaitFile(t, written)
			cancel()
			time.Sleep(2 * time.Second) // longer than a pipe is waited for
		}
	}}
	require.ErrorIs(t, Run(ctx, cmd, nil, func() {}), context.Canceled)
	require.Equal(t, "first last", strings.Join(lines, " "))
}
