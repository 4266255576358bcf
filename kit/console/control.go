package console

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/runner"
)

func (c *Console) start(w http.ResponseWriter, r *http.Request, graph *flow.Graph, options flow.RunOptions) error {
	id, err := c.runner.Start(graph, runner.Request{RunOptions: options, Trigger: history.Console})
	if err != nil {
		return err
	}
	return c.sendRun(w, r, http.StatusCreated, id)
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
		if options.Scheduled, err = graph.Flow.ParseTime(*body.Scheduled); err != nil {
			return badRequest("scheduled: %v", err)
		}
	}
	return c.start(w, r, graph, options)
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
	return c.start(w, r, graph, flow.RunOptions{Resume: run.FlowRun, From: from, Trust: trust})
}
