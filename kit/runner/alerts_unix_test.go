//go:build unix

package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const goodFlow = `name: f
schedule: "@hourly"
catchup: 90m
params: {TO: told}
on_failure: echo "$JUNBAN_EVENT $JUNBAN_SCHEDULED_TIME $JUNBAN_REASON" >> "$TO"
jobs:
  - {name: a, task: work}
`

func (s *site) hookHeard() []string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "told"))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func TestAnyTypoInAScheduledFlowIsToldOfOnceAndItsTimesWaitForTheMending(t *testing.T) {
	for _, typo := range [][2]string{
		{"task: work}", "task: work"}, {"task:", "tsak:"}, {"schedule:", "shedule:"}, {"@hourly", "@horly"}, {"on_failure", "on_falure"},
		{"catchup", "cachup"}, {"params: {", `params: {A: "${UNSET_IN_THIS_TEST}", `}, {goodFlow, ""},
	} {
		onSite(t, func(t *testing.T, s *site) {
			v := s.server()
			s.write(goodFlow)
			v.passAt(0)
			s.write("name: half-saved")
			v.passAt(second)
			s.write(goodFlow)
			v.passAt(2 * second)
			require.Empty(t, s.hookHeard())

			s.write(strings.Replace(goodFlow, typo[0], typo[1], 1))
			v.passAt(minute)
			v.passAt(2 * minute)
			v = s.server()
			v.passAt(hour)
			v.passAt(2 * hour)
			v.passAt(2*hour + 40*minute)
			s.write(goodFlow)
			v.passAt(2*hour + 41*minute)
			heard := s.hookHeard()
			require.Len(t, heard, 2, typo)
			assert.Regexp(t, `^invalid \S+ \S*f.yaml:`, heard[0])
			assert.Regexp(t, `^missed 2000-01-01T01:00:00Z the flow could not start: \S*f.yaml:`, heard[1])
			assert.Equal(t, []string{"02:00"}, s.ran)
		})
	}
}

func TestAFlowThatNeverLoadedTellsWhatCanBeReadOfItsHook(t *testing.T) {
	for typo, want := range map[[2]string]int{{"@hourly", "@horly"}: 1, {"task:", "tsak:"}: 1, {"told}", `"${UNSET_IN_THIS_TEST}"}`}: 0} {
		onSite(t, func(t *testing.T, s *site) {
			v := s.server()
			s.write(strings.NewReplacer(typo[0], typo[1], `>> "$TO"`, `$TO >> told`).Replace(goodFlow))
			v.passAt(0)
			v.passAt(minute)
			assert.Len(t, s.hookHeard(), want, "no hook runs with a param of its own missing")
		})
	}
}

func TestAScheduledFlowThatIsGoneIsToldOfOnceWhenItsTimePassesUnlessItWasPaused(t *testing.T) {
	for keys, want := range map[string]int{"": 1, "paused: true": 0} {
		onSite(t, func(t *testing.T, s *site) {
			v := s.server()
			s.write(goodFlow + keys)
			v.passAt(0)
			require.NoError(t, os.Remove(filepath.Join(s.dir, "f.yaml")))
			v.passAt(59 * minute)
			require.Empty(t, s.hookHeard())
			v.passAt(hour + minute)
			v.passAt(3 * hour)
			require.Len(t, s.hookHeard(), want)
			for _, heard := range s.hookHeard() {
				assert.Regexp(t, `^invalid \S+ f.yaml is gone, so it did not run at 2000-01-01T01:00:00Z`, heard)
			}
		})
	}
}
