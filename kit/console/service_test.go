package console

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/history"
)

func TestMetricsFollowAScheduleAndHealthFollowsTheScheduler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, func(c *Config) { c.Schedules = true })
		f.write("s.yaml", scheduled("* * * * *", "Sleep: 20s"))
		time.Sleep(2*time.Minute + 10*time.Second)
		synctest.Wait()
		assert.Subset(t, strings.Split(f.call("GET /metrics", nil).Body.String(), "\n"), []string{
			`junban_flow_last_success_timestamp_seconds{flow="s.yaml"} 9.4668488e+08`, `junban_flow_last_duration_seconds{flow="s.yaml"} 20`,
			`junban_flow_lateness_seconds{flow="s.yaml"} 10`, `junban_flow_running{flow="s.yaml"} 1`, `junban_flow_failing{flow="s.yaml"} 0`,
		})
		problems, err := testutil.CollectAndLint(f.Metrics())
		require.NoError(t, err)
		assert.Empty(t, problems)
		assert.Equal(t, http.StatusOK, f.call("GET /healthz", nil).Code)

		require.NoError(t, os.WriteFile(filepath.Join(f.dir, cursorsFile), []byte(`{"version": 3}`), 0o600))
		time.Sleep(2 * time.Second)
		assert.Equal(t, http.StatusServiceUnavailable, f.call("GET /healthz", nil).Code)
		assert.ErrorContains(t, f.Health(), "newer Junban")
	})
}

func TestOnlyHealthIsServedWithoutTheToken(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	require.NoError(t, Serve(ctx, setUp(t).config, "", func(url string) {
		defer stop()
		base, _, _ := strings.Cut(url, "/?")
		for path, want := range map[string]int{"/healthz": http.StatusOK, "/metrics": http.StatusUnauthorized, "/healthz/../api/flows": http.StatusUnauthorized} {
			response, err := http.Get(base + path)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Equal(t, want, response.StatusCode, path)
		}
	}))
}

func (f *fixture) schedules() []schedule {
	return decode[struct{ Schedules []schedule }](f.call("GET /api/schedules", nil), http.StatusOK).Schedules
}

func TestEachFlowKeepsItsMissedTimesAndItsRowThroughATypo(t *testing.T) {
	f := setUp(t)
	f.write("daily.yaml", scheduled("0 0 * * *", "Wait: true"))
	f.write("often.yaml", scheduled("* * * * *", ""))
	f.passAt(at(t, "2026-01-02 00:00:30Z"))
	f.passAt(at(t, "2026-01-02 06:00:30Z"))
	f.passAt(at(t, "2026-01-02 06:05:30Z"))
	f.write("often.yaml", "jbos: [")
	rows := f.schedules()
	require.Len(t, rows, 2)
	assert.Equal(t, []any{1, 10, true, "* * * * *", 1}, []any{len(rows[0].Missed), len(rows[1].Missed), rows[1].MoreMissed, rows[1].Schedule, len(rows[1].Problems)})

	press := func() reply {
		return f.call("POST /api/flows/daily.yaml/runs", object{"scheduled": rows[0].Missed[0].Scheduled})
	}
	first := decode[history.Run](press(), http.StatusCreated)
	press().refused(http.StatusConflict, "running")
	f.verdicts <- os.ErrInvalid
	f.awaitEnd(first.ID)
	press().refused(http.StatusConflict, "made_up")
	assert.Equal(t, history.Failed, f.schedules()[0].Missed[0].MakeUp.Status)
}

func TestARequestPausesAScheduleButDoesNotOverruleItsFile(t *testing.T) {
	f := setUp(t)
	f.write("s.yaml", scheduled("@hourly", ""))
	f.passAt(at(t, "2027-01-02 00:30:00Z"))
	assert.Equal(t, "request", decode[schedule](f.call("POST /api/flows/s.yaml/pause", nil), http.StatusOK).Paused)
	f.passAt(at(t, "2027-01-02 01:00:00Z"))
	assert.NotZero(t, decode[schedule](f.call("POST /api/flows/s.yaml/unpause", nil), http.StatusOK).Next)
	f.passAt(at(t, "2027-01-02 02:00:00Z"))
	assert.Equal(t, []string{"02 succeeded"}, f.outcomes("15"))

	f.write("s.yaml", strings.Replace(scheduled("@hourly", ""), "{", "{paused: true, ", 1))
	f.call("POST /api/flows/s.yaml/unpause", nil).refused(http.StatusConflict, "paused_in_file")
	f.call("POST /api/flows/none.yaml/pause", nil).refused(http.StatusNotFound, "not_found")
}
