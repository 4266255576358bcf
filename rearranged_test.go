//go:build unix

package junban_test

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

// scripted is a job that a shell command does.
func scripted(target junban.Target, script string, after ...junban.Task) *job {
	do := func(ctx context.Context) error { return junban.Exec(ctx, exec.Command("sh", "-ec", script)) }
	return newJob(target.String(), do, after...).making(target)
}

// byHand changes files as a person would, long enough before a run for their times to be trusted.
func byHand(t *testing.T, script string) {
	t.Helper()
	out, err := exec.Command("sh", "-ec", script).CombinedOutput()
	require.NoError(t, err, "%s: %s", script, out)
	time.Sleep(30 * time.Millisecond)
}

func TestMovingADirectoryWithinAnInputIsAChange(t *testing.T) {
	t.Chdir(t.TempDir())
	byHand(t, "mkdir -p src/a src/b; echo 1 >src/a/f; echo 2 >src/b/g")
	index := scripted(junban.File("index"), "find src >index", junban.External(junban.Dir("src")))
	mustRun(t, junban.Workflow{}, index)
	require.NoError(t, os.Rename("src/a", "src/b/a"))
	mustRun(t, junban.Workflow{}, index)
	byHand(t, "grep src/b/a/f index")
}

func TestADirectoryThatIsMovedAndLinkedToIsRebuiltWhereItIs(t *testing.T) {
	t.Chdir(t.TempDir())
	byHand(t, "echo 1 >in; mkdir vol")
	out := scripted(junban.Dir("out"), "mkdir -p out; cp in out/f", junban.External(junban.File("in")))
	mustRun(t, junban.Workflow{}, out)
	for at, change := range []string{"mv out vol/out; ln -s vol/out out; echo 2 >in", "echo 3 >in", "rm -r vol/out"} {
		byHand(t, change)
		mustRun(t, junban.Workflow{}, out)
		mustRun(t, junban.Workflow{}, out)
		require.Equal(t, at+2, out.runs())
		byHand(t, "test -L out; cmp in vol/out/f; test ! -e vol/.out.junban-kept1")
	}
}

func TestALinkThatItsTaskMadeIsStillTheOutputOnceAccepted(t *testing.T) {
	t.Chdir(t.TempDir())
	byHand(t, "echo v1 >in; mkdir v1 v2; touch v1/one v2/two")
	current := scripted(junban.Dir("current"), `ln -s "$(cat in)" current`, junban.External(junban.File("in")))
	mustRun(t, junban.Workflow{}, current)
	mustRun(t, junban.Workflow{Accept: func(junban.Task) bool { return true }}, current)
	byHand(t, "echo v2 >in")
	mustRun(t, junban.Workflow{}, current)
	byHand(t, "test -f current/two; test -f v1/one")
}

func TestADisposableDirectoryMayBeEmptiedInsteadOfDeleted(t *testing.T) {
	t.Chdir(t.TempDir())
	byHand(t, "echo 1 >in")
	parts := scripted(junban.Dir("parts"), "mkdir parts; cp in parts/f", junban.External(junban.File("in"))).with(junban.Policy{Disposable: true})
	whole := scripted(junban.File("whole"), "cp parts/f whole", parts)
	mustRun(t, junban.Workflow{}, whole)
	byHand(t, "rm parts/*")
	mustRun(t, junban.Workflow{}, whole)
	require.Equal(t, 1, parts.runs())

	byHand(t, "echo 2 >in")
	mustRun(t, junban.Workflow{}, parts)
	byHand(t, "rm parts/*")
	mustRun(t, junban.Workflow{}, whole)
	byHand(t, "cmp in whole")
}

func TestADisposableOutputPutThereByHandStandsForItsContent(t *testing.T) {
	for name, w := range map[string]junban.Workflow{"found": {}, "accepted": {Accept: func(junban.Task) bool { return true }}} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			byHand(t, "echo 1 >in")
			part := scripted(junban.File("tmp/part"), "cp in tmp/part", junban.External(junban.File("in"))).with(junban.Policy{Disposable: true})
			whole := scripted(junban.File("whole"), "cp tmp/part whole", part)
			mustRun(t, junban.Workflow{}, whole)
			byHand(t, "rm -r tmp; mkdir tmp; echo 2 >in; cp in tmp/part")
			mustRun(t, w, part)
			byHand(t, "rm tmp/part")
			mustRun(t, junban.Workflow{}, whole)
			byHand(t, "cmp in whole")

			byHand(t, "rm -r tmp; mkdir tmp; echo mine >tmp/part")
			mustRun(t, w, part)
			byHand(t, "echo 3 >in")
			mustRun(t, junban.Workflow{}, whole)
			byHand(t, "grep mine tmp/.part.junban-kept1")
		})
	}
}
