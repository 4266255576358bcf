package flow_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/flow"
)

func TestDurationsAreReadAsPeopleTypeThem(t *testing.T) {
	const day, jobs = 24 * time.Hour, "\nname: f\njobs: [{name: a, sh: make}]"
	f, err := flow.Parse("f.yaml", []byte("Paused: Yes\ncatchup: 1w 2 Days\nlate_after: 1.5h\nkeep: ３０ｄ\ngrace: 1min30s"+jobs))
	require.NoError(t, err)
	assert.True(t, f.IsPaused())
	assert.Equal(t, flow.Timing{Catchup: 9 * day, LateAfter: 90 * time.Minute, Keep: 30 * day, Grace: 90 * time.Second, HookTimeout: 5 * time.Minute}, f.Timing())

	for text, want := range map[string]string{
		"catchup: true": "catchup must be a duration", "late_after: 2": "with its unit", "grace: -1s": "above zero", "hook_timeout: 0s": "above zero",
		"grace: 25h": "up to 1d", "keep: 99999999999999999999d": "up to 36500d", "keep: 6mo": "such as 12h or 30d", "keep: 6M": "months or minutes",
		"paused: later": "true or false",
	} {
		_, err := flow.Parse("f.yaml", []byte(text+jobs))
		assert.ErrorContains(t, err, "f.yaml:1: ", text)
		assert.ErrorContains(t, err, want)
	}
}
