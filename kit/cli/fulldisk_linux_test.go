package cli_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each case fills a tmpfs to its last byte, in a mount namespace of its own, and prunes it.
func TestPruningFreesAFullDisk(t *testing.T) {
	const mount = `mount -t tmpfs -o size=16m none "$0" && cd "$0"`
	if out, err := exec.Command("unshare", "-rm", "sh", "-c", mount, t.TempDir()).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a tmpfs: %v: %s", err, out)
	}
	const flow = `echo '{name: f, jobs: [{name: a, sh: "seq -f %099.0f $LINES"}]}' > f.yaml; `
	for name, c := range map[string]struct{ fill, keep string }{
		"an old run of a flow":   {flow + `LINES=50000 junban run -q f.yaml; LINES=1 junban run -q f.yaml`, "1"},
		"the run that filled it": {flow + `LINES=200000 junban run -q f.yaml || true`, "0"},
		"a run of Go tasks":      {`shouter run -q Shout --lines 50000; shouter run -q Shout --lines 1`, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			script := mount + "\n" + c.fill + `
				cat /dev/zero > filler || true
				test "$(stat -f -c %a .)" = 0
				junban prune --dry-run --older-than 0s --keep $1
				junban prune --older-than 0s --keep $1
				test "$(($(stat -f -c '%a * %S' .)))" -gt 4000000
				junban runs --json`
			out, err := exec.Command("unshare", "-rm", "sh", "-ec", script, t.TempDir(), c.keep).CombinedOutput()
			require.NoError(t, err, "%s", out)
			assert.Regexp(t, `would delete 1 record .* MB of logs\ndeleted 1 record `, string(out))
		})
	}
}
