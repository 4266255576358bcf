package console

import (
	"math"
	"net/http"
	"strconv"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/history"
)

const (
	runsPerPage, maxRunsPerPage = 50, 1000
	tasksPerPage                = 100
	maxParamFilters             = 20
)

func (c *Console) listRuns(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	limit := q.limit(runsPerPage, maxRunsPerPage)
	status := q.choice("status", "running", "succeeded", "failed", "canceled", "interrupted", "missed")
	filter := history.Filter{Flow: q.Get("flow"), Status: history.Status(status), From: q.time("from"), To: q.time("to"),
		Params: q.Values["param"], Before: q.cursor("before"), Limit: limit + 1}
	if len(filter.Params) > maxParamFilters {
		return badRequest("param may be given at most %d times", maxParamFilters)
	}
	inFlowsZones := q.choice("zone", "flow") != ""
	if q.err != nil {
		return q.err
	}
	store, err := c.runner.History()
	if err == nil && inFlowsZones {
		filter.Zones, err = c.flowsByZone()
	}
	if err != nil {
		return err
	}
	runs, err := store.Runs(r.Context(), filter)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, object{"runs": runs[:min(len(runs), limit)], "more": len(runs) > limit})
}

func (c *Console) getRun(w http.ResponseWriter, r *http.Request, _ *history.Store, id int64) error {
	return c.sendRun(w, r, http.StatusOK, id)
}

func (c *Console) sendRun(w http.ResponseWriter, r *http.Request, status int, id int64) error {
	store, err := c.runner.History()
	if err != nil {
		return err
	}
	run, err := store.Get(r.Context(), id)
	if err != nil {
		return err
	}
	return sendJSON(w, r, status, run)
}

func (c *Console) getGraph(w http.ResponseWriter, r *http.Request, store *history.Store, id int64) error {
	graph, err := store.Graph(r.Context(), id, 0)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, graph)
}

func (c *Console) getOrphans(w http.ResponseWriter, r *http.Request, store *history.Store, id int64) error {
	orphans, err := store.Orphans(r.Context(), id)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, object{"orphans": orphans})
}

var taskOrders = map[string]history.Order{"start": history.ByStart, "duration": history.ByDuration}

func (c *Console) listTasks(w http.ResponseWriter, r *http.Request, store *history.Store, id int64) error {
	q := queryOf(r)
	filter := history.TaskFilter{
		Type: q.Get("type"), Contains: q.Get("q"), Order: taskOrders[q.choice("order", "index", "start", "duration")],
		Offset: int(q.number("offset", 0, 0, math.MaxInt32)), Limit: q.limit(tasksPerPage, history.MaxGraphTasks),
	}
	if q.err != nil {
		return q.err
	}
	if state := q.Get("state"); state != "" {
		filter.State = new(junban.State)
		if err := filter.State.UnmarshalText([]byte(state)); err != nil {
			return badRequest("%v", err)
		}
	}
	tasks, total, err := store.Tasks(r.Context(), id, filter)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, object{"tasks": tasks, "total": total})
}

func (c *Console) getTask(w http.ResponseWriter, r *http.Request, store *history.Store, id int64) error {
	index, err := strconv.Atoi(r.PathValue("index"))
	if err != nil {
		return notFound("a task's index is a number")
	}
	task, attempts, err := store.Task(r.Context(), id, index)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, object{"task": task, "attempts": attempts})
}
