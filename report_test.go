package junban_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

func sampleReport(t *testing.T) *junban.Report {
	task := func(name string, length time.Duration, after ...junban.Task) *junban.Func {
		return &junban.Func{Name: name, Do: sleep(length), After: after}
	}
	first := task("first", time.Second)
	parent := &junban.Func{Name: "parent", After: []junban.Task{first}, Do: needs(task("found", 5*time.Second))}
	report, err := junban.Workflow{Concurrency: 2}.Run(t.Context(),
		task("last", time.Second, parent, task("side", 3*time.Second, first)),
		newJob("behind", nil, newJob("broken", fail)), finished(flagger("done")))
	require.Error(t, err)
	return report
}

func TestTheSummaryPutsFailuresFirstAndNamesTheCriticalPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		require.Equal(t, `8 tasks in 7s: 1 failed, 1 blocked, 5 succeeded, 1 skipped
  failed junban_test.job(Name="broken"): boom
  junban_test.job  1 failed, 1 blocked, 1 skipped
  Func             5 succeeded
Critical path: 6s through 3 tasks
        5s  found
        0s  parent
        1s  last`, sampleReport(t).String())
	})
}

func TestAReportAsJSON(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got struct {
			Version int
			Counts  map[junban.State]int
			Tasks   []struct {
				ID, Error        string
				State            junban.State
				Requires, Needed []int
			}
		}
		text, err := json.Marshal(sampleReport(t))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &got))
		require.Equal(t, 1, got.Version)
		require.Equal(t, map[junban.State]int{succeeded: 5, skipped: 1, failed: 1, blocked: 1}, got.Counts)
		parent := got.Tasks[1]
		require.Equal(t, []string{"parent", "first", "found"}, []string{parent.ID, got.Tasks[parent.Requires[0]].ID, got.Tasks[parent.Needed[0]].ID})
		require.Equal(t, []any{failed, "boom"}, []any{got.Tasks[4].State, got.Tasks[4].Error})
	})
}

func TestATraceShowsWorkersOverTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var text bytes.Buffer
		require.NoError(t, sampleReport(t).WriteTrace(&text))
		var trace struct {
			TraceEvents []struct {
				Name, Ph string
				Ts, Dur  float64
				Tid      int
			}
		}
		require.NoError(t, json.Unmarshal(text.Bytes(), &trace))
		free, held := map[int]float64{}, map[string]float64{}
		for _, e := range trace.TraceEvents {
			if e.Ph == "X" {
				require.GreaterOrEqual(t, e.Ts, free[e.Tid], "bars of one worker overlap")
				free[e.Tid] = e.Ts + e.Dur
				held[e.Name] += e.Dur / 1e6
			}
		}
		require.Len(t, free, 2)
		require.Equal(t, map[string]float64{"first": 1, "parent": 0, "found": 5, "side": 3, "last": 1, `junban_test.job(Name="broken")`: 0}, held)
	})
}

func TestTheReportOfARefusedGraphIsEmptyAndUsable(t *testing.T) {
	report, err := junban.Run(t.Context(), nil)
	require.Error(t, err)
	_, found := report.Result(idle{})
	require.False(t, found)
	require.Empty(t, report.CriticalPath())
	var out bytes.Buffer
	require.NoError(t, report.WriteJSON(&out))
	require.JSONEq(t, `{"version": 1, "seconds": 0, "counts": {}, "critical_path": [], "tasks": []}`, out.String())
}
