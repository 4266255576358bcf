package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSixTasksTakeThreeRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		require.NoError(t, run(&out, 5*time.Second, 4))
		lines := strings.Split(out.String(), "\n")
		require.Equal(t, " 0.0s  step 6 starts", lines[0])
		require.ElementsMatch(t, []string{" 5.0s  step 2 starts", " 5.0s  step 3 starts", " 5.0s  step 4 starts", " 5.0s  step 5 starts"}, lines[1:5])
		require.Equal(t, []string{"10.0s  step 1 starts", "6 tasks in 15s: 6 succeeded"}, lines[5:7])
	})
}
