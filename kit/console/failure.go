package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/runner"
)

// A failure is an error as the API reports it.
type failure struct {
	status   int
	Code     string        `json:"code"`
	Message  string        `json:"error"`
	Problems flow.Problems `json:"problems,omitempty"`
	Modules  []string      `json:"modules,omitempty"`
	Jobs     []string      `json:"jobs,omitempty"`
}

func (f *failure) Error() string { return f.Message }

var (
	errClosed     = refuse(http.StatusServiceUnavailable, "closed", "the server is stopping")
	errNoSuchPath = notFound("there is no such path, or it takes another method")
)

func refuse(status int, code, format string, args ...any) *failure {
	return &failure{status: status, Code: code, Message: echo.Brief(fmt.Sprintf(format, args...))}
}

func badRequest(format string, args ...any) *failure {
	return refuse(http.StatusBadRequest, "bad_request", format, args...)
}

func notFound(format string, args ...any) *failure {
	return refuse(http.StatusNotFound, "not_found", format, args...)
}

// problemsOf returns an error about the flow in file as a list, which is empty for nil.
func problemsOf(file string, err error) flow.Problems {
	if err == nil {
		return flow.Problems{}
	}
	if problems, ok := errors.AsType[flow.Problems](err); ok {
		return problems
	}
	return flow.Problems{{File: file, Message: echo.Brief(err.Error())}}
}

// failureOf returns nil for an error that is not the user's doing.
func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if problems, ok := errors.AsType[flow.Problems](err); ok {
		return &failure{status: http.StatusUnprocessableEntity, Code: "invalid", Message: problems.Error(), Problems: problems}
	}
	if overtaken, ok := errors.AsType[*flow.OvertakenError](err); ok {
		f := refuse(http.StatusConflict, "overtaken", "%v; rerun from there, or resume with trust", overtaken)
		for _, n := range overtaken.Jobs {
			f.Jobs = append(f.Jobs, n.Name)
		}
		return f
	}
	switch {
	case errors.Is(err, runner.ErrClosed):
		return errClosed
	case errors.Is(err, runner.ErrBusy):
		return refuse(http.StatusTooManyRequests, "busy", "%v; try again later", err)
	case errors.Is(err, runner.ErrDone):
		return refuse(http.StatusConflict, "made_up", "%v; resume that run, or run it again", err)
	case errors.Is(err, runner.ErrNotResumable):
		return refuse(http.StatusConflict, "not_resumable", "%v", err)
	case errors.Is(err, history.ErrNotFound):
		return notFound("%v", err)
	case errors.Is(err, history.ErrNotRunning):
		return refuse(http.StatusConflict, "not_running", "the run has ended")
	case errors.Is(err, flow.ErrRunning):
		return refuse(http.StatusConflict, "running", "%v; wait for that run, or cancel it", err)
	case errors.Is(err, flow.ErrNoRun):
		return refuse(http.StatusConflict, "not_resumable", "what this run had finished is no longer known; start a new run")
	}
	return nil
}

// explain returns what the user may be told of err, and logs a fault of the server's.
func (c *Console) explain(err error) *failure {
	if f := failureOf(err); f != nil {
		return c.shortened(f)
	}
	c.log.Error("console fault", "error", err)
	message := "the server failed; its log says why"
	// The cause may name the host's directories, which are no secret to one who can run commands.
	if c.config.Shell {
		message = err.Error()
	}
	return c.shortened(refuse(http.StatusInternalServerError, "internal", "%s", message))
}

// shortened returns a copy of f that names files from the flows' directory.
func (c *Console) shortened(f *failure) *failure {
	shorten, short := echo.Within(c.flows.homes()...), *f
	short.Message, short.Problems = shorten(f.Message), slices.Clone(f.Problems)
	for i, problem := range short.Problems {
		short.Problems[i].Message = shorten(problem.Message)
	}
	return &short
}

func (c *Console) fail(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil && failureOf(err) == nil {
		err = refuse(http.StatusServiceUnavailable, "closed", "the request was canceled")
	}
	c.explain(err).send(w, r)
}

func (f *failure) send(w http.ResponseWriter, r *http.Request) {
	_ = sendJSON(w, r, f.status, f) // text and numbers always encode
}
