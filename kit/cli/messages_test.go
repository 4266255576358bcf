package cli_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/testkit"
	"github.com/junban/junban/kit/cli"
)

func TestNoMessageRepeatsALongArgumentWhole(t *testing.T) {
	testkit.SkipUnderWine(t, "the limit on the length of a name")
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("f.yaml", []byte(`{name: f, jobs: [{name: a, sh: "true"}]}`), 0o666))
	output := func(args ...string) string {
		var out strings.Builder
		assert.NotZero(t, cli.App{Name: "junban", Stdout: &out, Stderr: &out}.Run(t.Context(), args...))
		return out.String()
	}
	for _, unit := range []string{"x", "x/", "x ", "x\n", "順"} {
		long := strings.Repeat(unit, 5000)
		if runtime.GOOS == "windows" && unit == "x/" { // there it is a path that can be made
			continue
		}
		for _, command := range []string{
			"@", "help @", "run --help @", "completion @", "run @", "run ./@", "check @", "check --json @", "import @", "runs @", "serve @",
			"serve --addr @", "serve --addr=@:1:2", "--state @ run f.yaml", "run --trace=@ f.yaml",
		} {
			args := strings.Fields(command)
			for i := range args {
				args[i] = strings.Replace(args[i], "@", long, 1)
			}
			out := output(args...)
			assert.Less(t, len(out), 1200, "%s, with %q: %.200s", command, unit, out)
		}
	}
	deep := filepath.Join(strings.Repeat("directory/", 30), "f.yaml")
	assert.Contains(t, output("run", deep), deep)
}
