package digdag_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/digdag"
	"github.com/junban/junban/kit/flow"
)

func TestKeysOfAServiceAreExpressedOrNamed(t *testing.T) {
	exportWith := func(keys string) ([]byte, []string, error) {
		g, err := flow.Loader{AllowShell: true}.LoadBytes(filepath.Join(t.TempDir(), "f.yaml"), []byte(`{name: f, schedule: "@daily", jobs: [{name: a, sh: make}], `+keys+`}`))
		require.NoError(t, err)
		return digdag.Export(g, digdag.Options{})
	}
	dig, notes, err := exportWith("paused: false, catchup: 1d, keep: 30d, grace: 1m, hook_timeout: 1m")
	require.NoError(t, err)
	assert.Contains(t, string(dig), "    skip_delayed_by: 86400s\n")
	assert.Subset(t, notes, []string{"keep is left out", "grace is left out", "hook_timeout is left out"})
	_, _, err = exportWith("paused: true, late_after: 2h")
	assert.Regexp(t, "^paused: .*\nlate_after: ", err)
}
