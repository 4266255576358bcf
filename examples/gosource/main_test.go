package main

import (
	"context"
	"io"
	"path/filepath"
	"regexp"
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
	testkit.SkipUnderWine(t, "a go command")
	var printed strings.Builder
	require.NoError(t, run(t.Context(), &printed, module, out, 0))
	return printed.String()
}

func TestAnEditRerunsOnlyWhatItReaches(t *testing.T) {
	module, out := t.TempDir(), t.TempDir()
	write := func(name, text string) { testkit.Write(t, filepath.Join(module, name), text) }
	ran := func() (tasks []string) {
		for _, match := range regexp.MustCompile(`(?m)^  (\w+).*/(\w+)"\): `).FindAllStringSubmatch(analyse(t, module, out), -1) {
			tasks = append(tasks, match[1]+" "+match[2])
		}
		return tasks
	}
	write("go.mod", "module example.com/m\n")
	write("m.go", "package m\n\nimport _ \"example.com/m/mid\"\n\nfunc Top() {}\n")
	write("mid/mid.go", "package mid\n\nimport _ \"example.com/m/low\"\n")
	write("low/low.go", "package low\n\nconst A, b = 1, 2\n")
	require.Contains(t, analyse(t, module, out), "example.com/m: 3 packages, 11 lines, 2 exported names\nLongest chain of imports: 2, from example.com/m\n")
	require.Empty(t, ran())

	write("low/low.go", "package low\n\nconst A, b = 1, 3\n")
	require.Equal(t, []string{"Package low"}, ran(), "its result is the same")

	write("low/low.go", "package low\n\nconst A, B = 1, 3\n")
	require.Equal(t, []string{"Package low", "Package mid", "Report m"}, ran())

	write("low/new.go", "package low\n")
	printed := analyse(t, module, out)
	require.Contains(t, printed, "12 lines, 3 exported names")
	require.Regexp(t, `it now requires .*new\.go\n`, printed)
}

func TestADirectoryWithoutGoIsAnError(t *testing.T) {
	testkit.SkipUnderWine(t, "a go command")
	require.ErrorContains(t, run(t.Context(), io.Discard, t.TempDir(), t.TempDir(), 0), "module")
}

func TestKilledRunsEndWithTheSameBytes(t *testing.T) {
	clean, killed := t.TempDir(), t.TempDir()
	require.Contains(t, analyse(t, "", clean), "net/http")

	for _, progress := range []string{"errors", "fmt"} {
		child := testkit.Start(t, "std", killed)
		require.Eventually(t, func() bool {
			found, _ := filepath.Glob(filepath.Join(killed, "packages", progress))
			return len(found) > 0
		}, time.Minute, time.Millisecond)
		child.Kill()
	}
	analyse(t, "", killed)
	require.Equal(t, testkit.Tree(t, clean), testkit.Tree(t, killed))
}
