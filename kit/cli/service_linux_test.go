package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// dueFlows writes flows with these keys, whose time of this year came while no server was running.
func dueFlows(t *testing.T, count int, keys string) (dir string) {
	dir = t.TempDir()
	cursor := fmt.Appendf(nil, `{"version": 2, "schedule": "@yearly", "catchup": %d, "through": "%d-06-01T00:00:00Z"}`, 366*24*time.Hour, time.Now().UTC().Year()-1)
	for i := range count {
		file := fmt.Sprintf("f%d.yaml", i)
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(`{name: f, schedule: "@yearly", catchup: 366d, `+keys+`}`), 0o666))
		require.NoError(t, os.MkdirAll(filepath.Join(dir, ".junban/flows", file), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, ".junban/flows", file, "schedule.json"), cursor, 0o600))
	}
	return dir
}

// await waits up to a minute for a condition.
const awaitFunction = `await() { for i in $(seq 600); do eval "$1" && return; sleep 0.1; done; return 1; }
`

func TestAHundredFlowsDueAtOnceQueueForFewFiles(t *testing.T) {
	cmd := exec.Command("sh", "-ec", awaitFunction+`
		ulimit -n 256
		junban serve > url 2> log &
		trap "kill $!; wait; cat log" EXIT
		await 'test "$(grep -c "run succeeded\|did not succeed" log)" = 100'`)
	cmd.Dir = dueFlows(t, 100, `jobs: [{name: a, sh: sleep 0.3}, {name: b, sh: sleep 0.3}], on_failure: sleep 0.1`)
	log, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", log)
	assert.Equal(t, 100, strings.Count(string(log), "run succeeded"))
	assert.NotContains(t, string(log), "too many open files")
}

// onSmallDisk runs a script in a copy of a due flow's directory on a tmpfs, and returns what on_failure was told.
func onSmallDisk(t *testing.T, jobs, script string) (told, log string) {
	const mount = `mount -t tmpfs -o size=4m none "$0"`
	if out, err := exec.Command("unshare", "-rm", "sh", "-c", mount, t.TempDir()).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a tmpfs: %v: %s", err, out)
	}
	cmd := exec.Command("unshare", "-rm", "sh", "-ec", awaitFunction+mount+`
		export OUT=$PWD
		cp -a . "$0" && cd "$0"
		serve() { junban serve > "$OUT/url" 2> "$OUT/log" & trap "kill $!; wait; cat '$OUT/log'" EXIT; }
		`+script, t.TempDir())
	cmd.Dir = dueFlows(t, 1, jobs+`, on_failure: 'echo $JUNBAN_EVENT $JUNBAN_REASON >> "$OUT/told"'`)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	text, err := os.ReadFile(filepath.Join(cmd.Dir, "told"))
	require.NoError(t, err)
	return string(text), string(out)
}

const freeTheDisk = `
	sleep 3
	rm filler
	await 'junban status --at $(date -u +%Y)-01-01 f0.yaml > /dev/null'`

func TestAFullDiskIsToldOfOnce(t *testing.T) {
	told, log := onSmallDisk(t, `jobs: [{name: a, sh: "true"}]`, `
		junban run -q f0.yaml
		cat /dev/zero > filler || true
		serve
		await 'test -s "$OUT/told"'
		junban run f0.yaml || true`+freeTheDisk)
	assert.Regexp(t, `\A(failed .*no space left on device\n){2}\z`, told, "one for the schedule's run, and one for the command's: %s", log)
}

func TestARunThatAFullDiskCutOffIsResumedOnceThereIsRoom(t *testing.T) {
	told, log := onSmallDisk(t, `jobs: [{name: a, sh: 'echo a >> "$OUT/ran"'},
		{name: b, after: [a], sh: 'test -e "$OUT/told" || cat /dev/zero > filler 2> /dev/null'}]`, `
		serve
		await 'test -s "$OUT/told"'`+freeTheDisk+`
		test "$(cat "$OUT/ran")" = a`)
	assert.Regexp(t, `\Afailed job b: .*\n\z`, told, log)
}
