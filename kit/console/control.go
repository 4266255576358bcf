package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
)

// launch starts a run in the background, and returns its ID in the history.
func (c *Console) launch(graph *flow.Graph, options flow.RunOptions, how history.Launch) (int64, error) {
	if err := c.enter(); err != nil {
		return 0, err
	}
	defer c.work.Done()
	run, err := graph.Open(options)
	if err != nil {
		return 0, err
	}
	how.Scheduled = options.Scheduled
	recorder, err := c.history.RecordFlow(c.ctx, run, how)
	if err != nil {
		return 0, errors.Join(err, run.Close())
	}
	log := c.log.With("flow", graph.Flow.Name, "run", recorder.ID())
	log.Info("run started", "trigger", how.Trigger)
	c.work.Go(func() {
		if _, err := recorder.Run(c.ctx, c.config.Workflow, run.Execute); err != nil {
			log.Warn("run did not succeed", "error", err)
		} else {
			log.Info("run succeeded")
		}
	})
	return recorder.ID(), nil
}

func (c *Console) launchAndSend(w http.ResponseWriter, r *http.Request, graph *flow.Graph, options flow.RunOptions, from string) error {
	id, err := c.launch(graph, options, history.Launch{Trigger: history.Console, From: from})
	if err != nil {
		return err
	}
	return c.sendRun(w, r, http.StatusCreated, id)
}

func (c *Console) startRun(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Params    map[string]string
		Scheduled time.Time
	}
	if err := readJSON(w, r, maxCommandBody, &body); err != nil {
		return err
	}
	if year := body.Scheduled.Year(); !body.Scheduled.IsZero() && (year < 1900 || year > 2999) {
		return badRequest("scheduled must lie in the years 1900 to 2999")
	}
	file := r.PathValue("file")
	graph, err := c.library.load(file)
	if err != nil {
		return err
	}
	if err := checkParams(graph.Flow, body.Params); err != nil {
		return problemsOf(file, err)
	}
	return c.launchAndSend(w, r, graph, flow.RunOptions{Params: body.Params, Scheduled: body.Scheduled}, "")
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

func (c *Console) cancelRun(w http.ResponseWriter, r *http.Request, id int64) error {
	if err := c.history.Cancel(r.Context(), id); err != nil {
		return err
	}
	return c.sendRun(w, r, http.StatusAccepted, id)
}

func (c *Console) resumeRun(w http.ResponseWriter, r *http.Request, id int64) error {
	return c.continueRun(w, r, id, "")
}

func (c *Console) rerunFrom(w http.ResponseWriter, r *http.Request, id int64) error {
	var body struct{ Job string }
	if err := readJSON(w, r, maxCommandBody, &body); err != nil {
		return err
	}
	if body.Job == "" {
		return badRequest("give the job to rerun from")
	}
	return c.continueRun(w, r, id, body.Job)
}

// continueRun resumes a run, and redoes the job from unless that is empty.
func (c *Console) continueRun(w http.ResponseWriter, r *http.Request, id int64, from string) error {
	run, err := c.history.Get(r.Context(), id)
	if err != nil {
		return err
	}
	if err := checkContinuable(run, from != ""); err != nil {
		return err
	}
	graph, err := c.library.load(run.Flow)
	if err != nil {
		return err
	}
	options := flow.RunOptions{Resume: run.FlowRun}
	if from != "" {
		node := findJob(graph, from)
		if node == nil {
			return flow.Problems{{File: run.Flow, Message: fmt.Sprintf("the flow has no job %q", from)}}
		}
		options.From = [][]string{node.Path}
	}
	return c.launchAndSend(w, r, graph, options, from)
}

func checkContinuable(run history.Run, rerun bool) error {
	var why string
	switch {
	case run.CanResume, run.CanRerun && rerun:
		return nil
	case run.Flow == "":
		why = "it is a Go program's; run that again"
	case run.Status == history.Running:
		return flow.ErrRunning
	case run.Status == history.Missed:
		why = "it never started"
	case run.CanRerun:
		why = "it succeeded"
	default:
		why = "a later run continues it"
	}
	return refuse(http.StatusConflict, "not_resumable", "run %d cannot be continued: %s", run.ID, why)
}

// findJob takes a task's name, or the plain name of one of the flow's own jobs.
func findJob(graph *flow.Graph, name string) *flow.Node {
	for _, wanted := range []string{name, flow.JobName([]string{name})} {
		if i := slices.IndexFunc(graph.Nodes, func(n *flow.Node) bool { return n.Name == wanted }); i >= 0 {
			return graph.Nodes[i]
		}
	}
	return nil
}
