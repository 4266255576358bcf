package console

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/history"
)

// gridReply is a grid as a client reads it.
type gridReply struct {
	Jobs     []string
	Times    []column
	Later    bool
	Backfill *span
	Refused  []struct {
		At   time.Time
		Code string
	}
}

func (f *fixture) grid(query string) gridReply {
	return decode[gridReply](f.call("GET /api/flows/n.yaml/grid?"+query, nil), http.StatusOK)
}

// days has a line for each time: its day, its state, and those of its jobs.
func (g gridReply) days() (days []string) {
	for _, col := range g.Times {
		day := fmt.Sprint(col.At.Format("01-02"), " ", col.State)
		for _, job := range g.Jobs {
			if cell, ok := col.Cells[job]; ok {
				day += " " + cell.Task.State.String()
			}
		}
		days = append(days, day)
	}
	return days
}

const dailyJobs = `
name: n
schedule: "0 3 * * *"
timezone: Asia/Tokyo
jobs: [{name: two, task: probe, with: {Wait: true}}, {name: one, task: probe}]
edges: [[one, two]]
`

func TestAGridPagesThroughTheTimesThatHaveCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // it is 09:00 on 1 January 2000 in Tokyo
		f := setUp(t)
		f.write("n.yaml", dailyJobs)
		assert.Equal(t, []string{"one", "two"}, f.grid("").Jobs)
		for query, want := range map[string]string{
			"":                            "[12-31 none 01-01 none] false",
			"before=1999-12-30T18:00:00Z": "[12-29 none 12-30 none] true",
			"after=1999-12-27T18:00:00Z":  "[12-29 none 12-30 none] true",
			"after=1999-12-30T18:00:00Z":  "[12-31 none 01-01 none] false",
			"before=2005-01-01T00:00:00Z": "[12-31 none 01-01 none] false",
		} {
			g := f.grid("limit=2&" + query)
			assert.Equal(t, want, fmt.Sprint(g.days(), " ", g.Later), query)
		}
		f.write("n.yaml", `{name: n, schedule: "* * * 1-3 *", jobs: [{name: one, task: probe}]}`)
		assert.Equal(t, []string{"03-31 none", "01-01 none"}, f.grid("limit=2").days())
		f.call("GET /api/flows/n.yaml/grid?before=soon", nil).refused(http.StatusBadRequest, "bad_request")
	})
}

func TestABackfillFillsTheGridAndSaysWhatItCouldNotRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t)
		f.write("n.yaml", dailyJobs)
		backfill := func(body object, verdicts ...error) {
			body["first"], body["last"] = "1999-12-30", "2000-01-01"
			decode[object](f.call("POST /api/flows/n.yaml/backfill", body), http.StatusAccepted)
			for _, verdict := range verdicts {
				time.Sleep(time.Minute)
				f.verdicts <- verdict
			}
			time.Sleep(time.Second)
		}
		backfill(object{}, errors.New("no luck"))
		require.NotNil(t, f.grid("").Backfill)
		f.call("POST /api/flows/n.yaml/backfill", object{"first": "1999-01-01", "last": "1999-01-01"}).refused(http.StatusConflict, "running")
		assert.Equal(t, http.StatusNoContent, f.call("DELETE /api/flows/n.yaml/backfill", nil).Code)
		f.verdicts <- nil
		time.Sleep(time.Second)
		g := f.grid("limit=3")
		assert.Equal(t, []string{"12-30 failed succeeded failed", "12-31 succeeded succeeded succeeded", "01-01 none"}, g.days())
		assert.Nil(t, g.Backfill)

		backfill(object{}, nil)
		refused := f.grid("").Refused
		require.Len(t, refused, 1)
		assert.Equal(t, []any{30, "overtaken"}, []any{refused[0].At.Day(), refused[0].Code})

		// The job that the resume left alone is as its first start had it, and the time took as long as both.
		backfill(object{"trust": true}, nil)
		g = f.grid("limit=3")
		assert.Equal(t, "12-30 succeeded succeeded succeeded", g.days()[0])
		assert.Equal(t, []any{int64(1), int64(4), 120.0}, []any{g.Times[0].Cells["one"].Run, g.Times[0].Cells["two"].Run, g.Times[0].Seconds})
		assert.Empty(t, g.Refused)

		_, err := f.runner.Prune(t.Context(), history.Retention{})
		require.NoError(t, err)
		assert.Equal(t, []string{"12-30 succeeded", "12-31 succeeded", "01-01 succeeded"}, f.grid("limit=3").days())
		f.call("POST /api/flows/n.yaml/backfill", object{"first": "2000-01-01"}).refused(http.StatusBadRequest, "bad_request")
	})
}

func TestAFlowWithNoScheduleIsBackfilledByTheDay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t)
		f.write("n.yaml", `{name: n, timezone: Asia/Tokyo, jobs: [{name: one, task: probe}]}`)
		f.awaitEnd(f.start("n.yaml").ID)
		time.Sleep(24 * time.Hour)
		g := f.grid("limit=2")
		assert.Equal(t, []string{"01-01 succeeded succeeded", "01-02 none"}, g.days())
		plan := f.call("POST /api/flows/n.yaml/backfill?dryRun=true", object{"first": g.Times[0].At.UTC(), "last": g.Times[1].At.UTC()})
		assert.Equal(t, map[string]int{"succeeded": 1, "none": 1}, decode[struct{ Counts map[string]int }](plan, http.StatusOK).Counts)
	})
}
