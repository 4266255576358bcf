package console

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/runner"
)

const (
	gridTimes, maxGridTimes = 30, 100
	maxGridJobs             = 200
	maxRefusals             = 10
)

// A grid is a flow's jobs against some of its times.
type grid struct {
	Jobs     []string  `json:"jobs"`
	MoreJobs int       `json:"moreJobs,omitempty"`
	Times    []column  `json:"times"`
	Later    bool      `json:"later,omitempty"` // there are times after these that have come
	Backfill *span     `json:"backfill,omitempty"`
	Refused  []refusal `json:"refused,omitempty"`
}

type column struct {
	runner.Time
	Record  *history.Run              `json:"record,omitempty"` // its run's last start, unless that is pruned
	Seconds float64                   `json:"seconds,omitempty"`
	Cells   map[string]history.JobRun `json:"cells,omitempty"`
}

type span struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// A refusal is a time that the last backfill could not run.
type refusal struct {
	At time.Time `json:"at"`
	*failure
}

func (c *Console) getGrid(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	before, after, limit := q.time("before"), q.time("after"), q.limit(gridTimes, maxGridTimes)
	if q.err != nil {
		return q.err
	}
	file := r.PathValue("file")
	graph, err := c.flows.load(file)
	if err != nil {
		return err
	}
	times, later, err := pageOfTimes(graph, before, after, limit)
	if err != nil {
		return err
	}
	g := grid{Times: make([]column, len(times)), Later: later}
	for i, t := range c.shortenReasons(times) {
		if g.Times[i], err = c.columnOf(r, file, t); err != nil {
			return err
		}
	}
	g.Jobs, g.MoreJobs = rowsOf(graph, g.Times)
	backfill := c.runner.Backfilling(graph)
	if backfill.Left != nil {
		g.Backfill = &span{backfill.Left.First, backfill.Left.Last}
	}
	for _, o := range backfill.Refused {
		if now, err := runner.Times(graph, runner.Range{First: o.At, Last: o.At}); err == nil && now[0].Started.Equal(o.Started) { // or it has run since
			g.Refused = append(g.Refused, refusal{o.At, c.shortened(c.brief(o.Err))})
		}
		if len(g.Refused) == maxRefusals {
			break
		}
	}
	return sendJSON(w, r, http.StatusOK, g)
}

// shortenReasons returns a copy of times, never nil, that names files from the flows' directory.
func (c *Console) shortenReasons(times []runner.Time) []runner.Time {
	shorten, short := echo.Within(c.flows.homes()...), append([]runner.Time{}, times...)
	for i, t := range short {
		short[i].Reason = shorten(t.Reason)
	}
	return short
}

// brief is explain for an error that has been logged.
func (c *Console) brief(err error) *failure {
	if f := failureOf(err); f != nil {
		return f
	}
	if c.config.Shell {
		return &failure{Code: "internal", Message: echo.Brief(err.Error())}
	}
	return &failure{Code: "internal", Message: "the server's log says why"}
}

// pageOfTimes gives the latest times in place of a page that would go past them.
func pageOfTimes(graph *flow.Graph, before, after time.Time, limit int) (times []runner.Time, later bool, err error) {
	now := time.Now()
	if !after.IsZero() {
		if times, err = runner.TimesAfter(graph, after, limit+1); err != nil || len(times) > limit {
			return times[:min(len(times), limit)], true, err
		}
	} else if !before.IsZero() && before.Before(now) {
		if times, err = runner.TimesBefore(graph, before, limit); err != nil {
			return nil, false, err
		}
		next, err := runner.TimesAfter(graph, before.Add(-time.Nanosecond), 1)
		return times, len(next) > 0, err
	}
	times, err = runner.TimesBefore(graph, now.Add(time.Nanosecond), limit)
	return times, false, err
}

func (c *Console) columnOf(r *http.Request, file string, t runner.Time) (column, error) {
	col := column{Time: t}
	if t.Run == "" {
		return col, nil
	}
	if !t.Ended.IsZero() {
		col.Seconds = t.Ended.Sub(t.Started).Seconds()
	}
	store, err := c.runner.History()
	if err != nil {
		return col, err
	}
	run, err := store.FlowRun(r.Context(), file, t.Run, maxGridJobs)
	if run != nil {
		col.Record, col.Seconds, col.Cells = &run.Last, run.Seconds, run.Jobs
		col.Record.Error = "" // the time has its Reason
	}
	return col, err
}

// rowsOf lists the flow's own jobs, each after those it follows, and then any that only these runs had.
func rowsOf(graph *flow.Graph, columns []column) (jobs []string, more int) {
	jobs = []string{}
	gone := map[string]bool{}
	for _, col := range columns {
		for name := range col.Cells {
			gone[name] = true
		}
	}
	for _, n := range graph.Nodes {
		if len(n.Path) == 1 {
			jobs = append(jobs, n.Name)
			delete(gone, n.Name)
		}
	}
	jobs = append(jobs, slices.Sorted(maps.Keys(gone))...)
	return jobs[:min(len(jobs), maxGridJobs)], max(len(jobs)-maxGridJobs, 0)
}

func (c *Console) startBackfill(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		First, Last  string
		Force, Trust bool
	}
	q := queryOf(r)
	dryRun := q.dryRun()
	if err := readJSON(w, r, maxCommandBody, &body); err != nil || q.err != nil {
		return errors.Join(err, q.err)
	}
	graph, err := c.flows.load(r.PathValue("file"))
	if err != nil {
		return err
	}
	times, err := runner.ParseRange(graph.Flow, fmt.Sprint(body.First, "..", body.Last))
	if err == nil && graph.Flow.Schedule == "" { // its times are days, each known by the time of its last run
		times, err = runner.ParseRange(graph.Flow, fmt.Sprint(junban.DateOf(times.First), "..", junban.DateOf(times.Last)))
	}
	if err != nil {
		return badRequest("first and last: %v", err)
	}
	request := runner.Request{RunOptions: flow.RunOptions{Force: body.Force, Trust: body.Trust}, Trigger: history.Console}
	var planned []runner.Time
	status := http.StatusAccepted
	if dryRun {
		planned, err = runner.Times(graph, times)
		status = http.StatusOK
	} else {
		planned, err = c.runner.StartBackfill(graph, times, request)
	}
	if errors.Is(err, runner.ErrTooManyTimes) {
		return badRequest("%v", err)
	} else if err != nil {
		return err
	}
	counts := map[runner.State]int{}
	for _, t := range planned {
		counts[t.State]++
	}
	return sendJSON(w, r, status, object{"times": c.shortenReasons(planned[:min(len(planned), maxRunsPerPage)]), "counts": counts})
}

func (c *Console) stopBackfill(w http.ResponseWriter, r *http.Request) error {
	graph, err := c.flows.load(r.PathValue("file"))
	if err != nil {
		return err
	}
	c.runner.StopBackfill(graph)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
