package console

import (
	"context"
	"net/http"
	"path"
	"strings"
	"time"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"

var sameOrigin = http.NewCrossOriginProtection()

// An endpoint either answers, or returns an error and writes nothing.
type endpoint func(http.ResponseWriter, *http.Request) error

func (c *Console) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	route := func(pattern string, action Action, serve endpoint) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			err := c.authorize(r, action)
			if err == nil {
				err = serve(w, r)
			} else if sendRefusalPage(w, r, failureOf(err).status) {
				return
			}
			if err != nil {
				c.fail(w, r, err)
			}
		})
	}
	route("/", View, servePage)
	route("GET "+healthPath, View, c.getHealth)
	route("GET /metrics", View, c.metricsEndpoint())
	route("GET /api/info", View, c.getInfo)
	route("GET /api/events", View, c.getEvents)

	route("GET /api/flows", View, c.listFlows)
	route("GET /api/flows/{file}", View, c.getFlow)
	route("PUT /api/flows/{file}", Edit, c.putFlow)
	route("DELETE /api/flows/{file}", Edit, c.deleteFlow)
	route("POST /api/flows/{file}/copy", Edit, c.copyFlow)
	route("GET /api/flows/{file}/dig", View, c.getDig)
	route("GET /api/flows/{file}/grid", View, c.getGrid)
	route("POST /api/flows/{file}/backfill", Run, c.startBackfill)
	route("DELETE /api/flows/{file}/backfill", Run, c.stopBackfill)
	route("POST /api/flows/{file}/runs", Run, c.startRun)
	route("POST /api/flows/{file}/pause", Run, c.pauseSchedule(true))
	route("POST /api/flows/{file}/unpause", Run, c.pauseSchedule(false))
	route("GET /api/schedules", View, c.listSchedules)

	route("POST /api/check", View, c.checkDraft)
	route("POST /api/export", View, c.exportDraft)
	route("POST /api/import", View, c.importDraft)

	route("GET /api/runs", View, c.listRuns)
	route("GET /api/runs/{id}", View, c.withRun(c.getRun))
	route("GET /api/runs/{id}/graph", View, c.withRun(c.getGraph))
	route("GET /api/runs/{id}/tasks", View, c.withRun(c.listTasks))
	route("GET /api/runs/{id}/tasks/{index}", View, c.withRun(c.getTask))
	route("GET /api/runs/{id}/log", View, c.withRun(c.getLog))
	route("GET /api/runs/{id}/log.txt", View, c.withRun(c.downloadLog))
	route("GET /api/runs/{id}/orphans", View, c.withRun(c.getOrphans))
	route("POST /api/runs/{id}/again", Run, c.withRun(c.runAgain))
	route("POST /api/runs/{id}/cancel", Run, c.withRun(c.cancelRun))
	route("POST /api/runs/{id}/resume", Run, c.withRun(c.resumeRun))
	route("POST /api/runs/{id}/rerun", Run, c.withRun(c.rerunFrom))
	return mux
}

// ServeHTTP serves the page and the API.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	if err := c.enter(); err != nil {
		c.fail(w, r, err)
		return
	}
	defer c.work.Done()
	defer c.hurryOnClose(w)()

	r = rooted(r)
	switch escaped := r.URL.EscapedPath(); {
	case sameOrigin.Check(r) != nil:
		c.fail(w, r, refuse(http.StatusForbidden, "forbidden", "a page on another site may not change anything here"))
	case path.Clean(escaped) != escaped, r.RequestURI == "*", r.Method == http.MethodConnect:
		c.fail(w, r, errNoSuchPath) // the mux would redirect, and lose the prefix
	default:
		c.routes.ServeHTTP(w, r)
	}
}

// hurryOnClose keeps a client that has stalled from holding up Close. Call release before the handler returns.
func (c *Console) hurryOnClose(w http.ResponseWriter) (release func()) {
	hurried := make(chan struct{})
	stop := context.AfterFunc(c.ctx, func() {
		defer close(hurried)
		control, deadline := http.NewResponseController(w), time.Now().Add(time.Second)
		_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline) // not every wrapper has deadlines
	})
	return func() {
		if !stop() {
			<-hurried
		}
	}
}

func protect(h http.Header) {
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

// rooted gives back the slash that http.StripPrefix takes when the prefix ends in one.
func rooted(r *http.Request) *http.Request {
	if strings.HasPrefix(r.URL.Path, "/") {
		return r
	}
	r = r.Clone(r.Context())
	r.URL.Path = "/" + r.URL.Path
	if r.URL.RawPath != "" {
		r.URL.RawPath = "/" + r.URL.RawPath
	}
	return r
}
