//go:build e2e

package digdag_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/digdag"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/testserver"
)

// This file runs an export on Digdag 0.9.42's own loader, compiler, templates, executor and run command. Only the sh>
// operator is ours (testdata/engine). .ci/digdag installs it, and runs the tests that have OnDigdag in their names.

// sessionTime is on the clock of the flow's zone.
const sessionTime = "2027-01-02 03:00:00"

// A digdagRun is what came of one `digdag run`.
type digdagRun struct {
	// Output has what each task that ran wrote, over all its tries, by the name of its job, or "success" or "error"
	// for a hook.
	Output map[string]string
	// Failed has the same names, for the tasks that failed.
	Failed map[string]bool
}

var (
	// Version 0.9 has no limit, and its schedulers come with the standard operators.
	limit    = regexp.MustCompile(`_parallel:\n +limit: \d+`)
	schedule = regexp.MustCompile(`(?m)^schedule:\n( .*\n)+`)

	renamedJob = regexp.MustCompile(`# (.*)\n *\+(\w+):`)
	failedTask = regexp.MustCompile(`(?m)^  \* (\+\S+):$`)
)

// runOnDigdag exports g into its directory and runs it there, in the C locale, with env added to the environment.
// A second call resumes the first. It fails the test if Digdag refuses the file. Each call costs seconds, so give one flow many jobs.
func runOnDigdag(t *testing.T, g *flow.Graph, exact bool, env ...string) digdagRun {
	t.Helper()
	dir, name, outputs := filepath.Dir(g.File), digdag.FileName(g.Flow), t.TempDir()
	dig := schedule.ReplaceAll(limit.ReplaceAll(export(t, g, exact), []byte("_parallel: true")), nil)
	require.NoError(t, os.MkdirAll(dir, 0o777))
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), dig, 0o666))

	cmd := java(t, "-Djunban.output="+outputs, "io.digdag.cli.Launcher", name, sessionTime)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, env...)
	log, err := cmd.CombinedOutput()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("Digdag said:\n%.4000s\nof:\n%.8000s", log, dig)
		}
	})
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 3 {
		require.NoError(t, err, "run this test through .ci/digdag")
	}

	run := digdagRun{map[string]string{}, map[string]bool{}}
	renamed := map[string]string{}
	for _, match := range renamedJob.FindAllSubmatch(dig, -1) {
		renamed[string(match[2])] = string(match[1])
	}
	jobOf := func(task string) string {
		task = task[strings.LastIndexAny(task, "+^")+1:]
		return cmp.Or(renamed[task], task)
	}
	files, readErr := os.ReadDir(outputs)
	require.NoError(t, readErr)
	for _, file := range files {
		output, err := os.ReadFile(filepath.Join(outputs, file.Name()))
		require.NoError(t, err)
		run.Output[jobOf(file.Name())] += string(output)
	}
	for _, match := range failedTask.FindAllSubmatch(log, -1) {
		run.Failed[jobOf(string(match[1]))] = true
	}
	delete(run.Failed, "failure-alert") // Digdag's own, for which nothing is set up
	require.Equal(t, err != nil, len(run.Failed) > 0)
	return run
}

func java(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*testserver.Patience)
	t.Cleanup(cancel)
	quickStart := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xverify:none"}
	cmd := exec.CommandContext(ctx, "java", append(quickStart, args...)...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	return cmd
}
