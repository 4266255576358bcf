package console

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/runner"
)

// start answers with the run, or for a dry run with the plan.
func (c *Console) start(w http.ResponseWriter, r *http.Request, graph *flow.Graph, request runner.Request) error {
	q := queryOf(r)
	if dryRun := q.dryRun(); q.err != nil {
		return q.err
	} else if dryRun {
		return c.sendPlan(w, r, graph, request.RunOptions)
	}
	request.Trigger = history.Console
	id, err := c.runner.Start(graph, request)
	if err != nil {
		return err
	}
	return c.sendRun(w, r, http.StatusCreated, id)
}

// sendPlan gives a job that cannot run as one that fails, and refuses only what starting would.
func (c *Console) sendPlan(w http.ResponseWriter, r *http.Request, graph *flow.Graph, options flow.RunOptions) error {
	plan, err := c.runner.Plan(r.Context(), graph, options)
	if err != nil && (plan.Len() == 0 || r.Context().Err() != nil) {
		if failureOf(err) == nil && (errors.Is(err, junban.ErrOutputConflict) || errors.Is(err, junban.ErrStale)) {
			return problemsOf(filepath.Base(graph.File), err)
		}
		return err
	}
	tasks, counts := history.Planned(plan, c.flows.homes()...), history.Counts{}
	for _, task := range tasks {
		counts[task.State]++
	}
	return sendJSON(w, r, http.StatusOK, object{"tasks": tasks[:min(len(tasks), history.MaxGraphTasks)], "counts": counts})
}

func (c *Console) startRun(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Params    map[string]string
		Scheduled *string
	}
	if err := readJSON(w, r, maxCommandBody, &body); err != nil {
		return err
	}
	file := r.PathValue("file")
	graph, err := c.flows.load(file)
	if err != nil {
		return err
	}
	if err := checkParams(graph.Flow, body.Params); err != nil {
		return problemsOf(file, err)
	}
	options := flow.RunOptions{Params: body.Params}
	if body.Scheduled != nil {
		if options.Scheduled, err = runner.ParseTime(graph, *body.Scheduled); err != nil {
			return badRequest("scheduled: %v", err)
		}
	}
	return c.start(w, r, graph, runner.Request{RunOptions: options})
}

// checkParams allows only the flow's own. Params reach commands as their environment, and one who may run a flow
// but not edit it must not set PATH or BASH_ENV.
func checkParams(f *flow.Flow, params map[string]string) error {
	for name, value := range params {
		if _, declared := f.Params[name]; !declared {
			return fmt.Errorf("the flow has no param %q; add it to the flow's params first", name)
		}
		if strings.ContainsRune(value, 0) {
			return fmt.Errorf("param %s holds a NUL character", name)
		}
	}
	return nil
}

// runAgain takes the params from the record, so they may be any: whoever gave them could.
func (c *Console) runAgain(w http.ResponseWriter, r *http.Request, store *history.Store, id int64) error {
	run, err := store.Get(r.Context(), id)
	if err != nil {
		return err
	}
	if run.Flow == "" {
		return refuse(http.StatusConflict, "not_resumable", "run %s is a Go program's; run that again", run.Number())
	}
	graph, err := c.flows.load(run.Flow)
	if err != nil {
		return err
	}
	options := flow.RunOptions{Params: run.Params, Scheduled: run.Scheduled}
	if options.Only, err = runner.JobPaths(graph, run.Only); err != nil {
		return problemsOf(run.Flow, err)
	}
	if options.Scheduled.IsZero() { // the first release kept the time that a command was given only in the flow's state
		stored, _ := graph.Runs()
		for _, info := range stored {
			if info.ID == run.FlowRun && info.TimeGiven && (run.CanRerun || run.ResumedBy != 0) {
				options.Scheduled = info.Scheduled
			}
		}
	}
	return c.start(w, r, graph, runner.Request{RunOptions: options, Again: true})
}

func (c *Console) cancelRun(w http.ResponseWriter, r *http.Request, _ *history.Store, id int64) error {
	if err := c.runner.Cancel(r.Context(), id); err != nil {
		return err
	}
	return c.sendRun(w, r, http.StatusAccepted, id)
}

func (c *Console) resumeRun(w http.ResponseWriter, r *http.Request, _ *history.Store, id int64) error {
	var body struct {
		Redo  []string
		Trust bool
	}
	if err := readJSON(w, r, maxCommandBody, &body); err != nil {
		return err
	}
	return c.continueRun(w, r, id, body.Redo, body.Trust)
}

func (c *Console) rerunFrom(w http.ResponseWriter, r *http.Request, _ *history.Store, id int64) error {
	var body struct {
		Job   string
		Trust bool
	}
	if err := readJSON(w, r, maxCommandBody, &body); err != nil {
		return err
	}
	if body.Job == "" {
		return badRequest("give the job to rerun from")
	}
	return c.continueRun(w, r, id, []string{body.Job}, body.Trust)
}

func (c *Console) continueRun(w http.ResponseWriter, r *http.Request, id int64, redo []string, trust bool) error {
	run, err := c.runner.Resumable(r.Context(), id, len(redo) > 0)
	if err != nil {
		return err
	}
	graph, err := c.flows.load(run.Flow)
	if err != nil {
		return err
	}
	from, err := runner.JobPaths(graph, redo)
	if err != nil {
		return problemsOf(run.Flow, err)
	}
	return c.start(w, r, graph, runner.Request{RunOptions: flow.RunOptions{Resume: run.FlowRun, From: from, Trust: trust}})
}
