package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

func TestRetriesTheWeekendAndFillsOnlyTheHole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		backfill := func() string {
			var out strings.Builder
			require.NoError(t, run(&out, dir, junban.NewDate(2027, time.January, 1), junban.NewDate(2027, time.January, 4)))
			return out.String()
		}
		require.Equal(t, `410 orders from 2027-01-01 to 2027-01-04
2027-01-01 succeeded, attempts: 1
2027-01-02 succeeded, attempts: 2
2027-01-03 succeeded, attempts: 2
2027-01-04 succeeded, attempts: 1
`, backfill())

		require.NoError(t, os.Remove(filepath.Join(dir, "2027-01-04.json")))
		require.Equal(t, `410 orders from 2027-01-01 to 2027-01-04
2027-01-01 skipped, attempts: 0
2027-01-02 skipped, attempts: 0
2027-01-03 skipped, attempts: 0
2027-01-04 succeeded, attempts: 1
`, backfill())
	})
}
