package main

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/testkit"
)

func TestMain(m *testing.M) {
	testkit.Main(m, testkit.Roles{"std": func(args []string) error { return run(context.Background(), io.Discard, "", args[0], 0) }})
}

func analyse(t *testing.T, module, out string) string {
	var printed strings.Builder
	require.NoError(t, run(t.Context(), &printed, module, out, 0))
	return printed.String()
}

func TestAnEditGetsAReportOfItsOwn(t *testing.T) {
	module, out := t.TempDir(), t.TempDir()
	testkit.Write(t, filepath.Join(module, "go.mod"), "module example.com/m\n")
	testkit.Write(t, filepath.Join(module, "m.go"), "package m\n\nimport _ \"example.com/m/low\"\n\nfunc Top() {}\n")
	testkit.Write(t, filepath.Join(module, "low", "low.go"), "package low\n\nconst A, b = 1, 2\n")

	first := analyse(t, module, out)
	require.Contains(t, first, "example.com/m: 2 packages, 8 lines, 2 exported names\nLongest chain of imports: 1, from example.com/m\n")
	require.Contains(t, first, ": 3 succeeded\n")
	require.Contains(t, analyse(t, module, out), ": 3 skipped\n")

	testkit.Write(t, filepath.Join(module, "low", "low.go"), "package low\n\nconst A, B = 1, 2\n")
	require.Contains(t, analyse(t, module, out), "8 lines, 3 exported names")
}

func TestADirectoryWithoutGoIsAnError(t *testing.T) {
	require.ErrorContains(t, run(t.Context(), io.Discard, t.TempDir(), t.TempDir(), 0), "module")
}

func TestKilledRunsEndWithTheSameBytes(t *testing.T) {
	clean, killed := t.TempDir(), t.TempDir()
	require.Contains(t, analyse(t, "", clean), "net/http")

	for _, progress := range []string{"errors", "fmt"} {
		child := testkit.Start(t, "std", killed)
		require.Eventually(t, func() bool {
			found, _ := filepath.Glob(filepath.Join(killed, "*", "packages", progress))
			return len(found) > 0
		}, time.Minute, time.Millisecond)
		child.Kill()
	}
	analyse(t, "", killed)
	require.Equal(t, testkit.Tree(t, clean), testkit.Tree(t, killed))
}
