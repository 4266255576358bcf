package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/junban/junban/kit/history"
)

const (
	keepAlive    = 15 * time.Second
	writeTimeout = 30 * time.Second
)

// A stream sends what has changed in the history since its cursors. It keeps no queue of events, so a slow client
// costs no memory, and the cursors are all that a reconnect needs.
type stream struct {
	history *history.Store
	out     bytes.Buffer // events not yet written

	run     int64 // the one that it follows, or 0
	withLog bool
	logTask *int

	listed   int64 // the history's revision, as of the last list of runs
	revision int64 // the followed run's, as last sent
	line     int64 // the last log line sent
}

func (c *Console) newStream(r *http.Request) (*stream, error) {
	q := queryOf(r)
	store, err := c.runner.History()
	if err != nil {
		return nil, err
	}
	s := &stream{history: store, run: q.cursor("run"), withLog: q.Get("log") != "", revision: q.cursor("since"), line: q.cursor("after")}
	if q.Get("log") != "all" {
		s.logTask = q.task("log")
	}
	if s.withLog && s.run == 0 {
		return nil, badRequest("log needs run")
	}
	if id := r.Header.Get("Last-Event-ID"); id != "" {
		if _, err := fmt.Sscanf(id, "%d-%d", &s.revision, &s.line); err != nil {
			return nil, badRequest("Last-Event-ID is not one of this server's")
		}
	}
	return s, q.err
}

func (c *Console) getEvents(w http.ResponseWriter, r *http.Request) error {
	s, err := c.newStream(r)
	if err != nil {
		return err
	}
	changes, leave := c.poller.listen()
	defer leave()
	if err := s.begin(r.Context()); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	if r.Method == http.MethodHead {
		return nil
	}

	idle := time.NewTicker(keepAlive)
	defer idle.Stop()
	// From here an error can only end the stream. The client reconnects, and is then told of it.
	for err == nil && s.flush(w) == nil {
		select {
		case <-r.Context().Done():
			return nil
		case <-c.ctx.Done():
			return nil
		case <-changes.runs:
			if store, _ := c.runner.History(); store != s.history {
				return nil
			}
			err = s.catchUp(r.Context())
		case <-changes.flows:
			err = s.emit("flows", object{})
		case <-idle.C:
			s.out.WriteString(":\n\n")
			err = c.authorize(r, View) // a stream must not outlive the right to it
		}
	}
	return nil
}

// flush sets a deadline for this write alone, in place of any that the host's server has for whole requests.
func (s *stream) flush(w http.ResponseWriter) error {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // not every wrapper has deadlines
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	if _, err := s.out.WriteTo(w); err != nil {
		return err
	}
	return control.Flush()
}

func (s *stream) emit(name string, v any) error {
	data, err := json.Marshal(v) // which leaves no line break in it
	if err != nil {
		return err
	}
	fmt.Fprintf(&s.out, "event: %s\nid: %d-%d\ndata: %s\n\n", name, s.revision, s.line, data)
	return nil
}

func (s *stream) begin(ctx context.Context) (err error) {
	if s.listed, err = s.history.Revision(ctx); err != nil {
		return err
	}
	runs, err := s.history.Runs(ctx, history.Filter{Limit: runsPerPage})
	if err != nil {
		return err
	}
	if len(runs) == runsPerPage {
		older, err := s.history.Runs(ctx, history.Filter{Status: history.Running, Before: runs[len(runs)-1].ID})
		if err != nil {
			return err
		}
		runs = append(runs, older...)
	}
	s.out.WriteString("retry: 500\n\n")
	if err := cmp.Or(s.emit("flows", object{}), s.emit("runs", object{"runs": runs})); err != nil || s.run == 0 {
		return err
	}
	return s.followRun(ctx, true)
}

func (s *stream) catchUp(ctx context.Context) error {
	runs, err := s.history.Runs(ctx, history.Filter{Since: s.listed})
	if err != nil || len(runs) == 0 {
		return err
	}
	for _, run := range runs {
		s.listed = max(s.listed, run.Revision)
	}
	if slices.ContainsFunc(runs, func(r history.Run) bool { return r.ID == s.run && r.Revision > s.revision }) {
		if err := s.followRun(ctx, false); err != nil {
			return err
		}
	}
	return s.emit("runs", object{"runs": runs})
}

// followRun reads the log after the run and sends it before, so a client that sees the run end has all its lines.
func (s *stream) followRun(ctx context.Context, first bool) error {
	graph, err := s.history.Graph(ctx, s.run, s.revision)
	if err != nil {
		return err
	}
	if s.withLog {
		lines, gap, err := s.history.Log(ctx, s.run, history.LogFilter{Task: s.logTask, After: s.line, Limit: linesPerPage, Tail: true})
		if err != nil {
			return err
		}
		if len(lines) > 0 {
			s.line = lines[len(lines)-1].N
		}
		if first || len(lines) > 0 {
			if err := s.emit("log", object{"lines": lines, "gap": gap}); err != nil {
				return err
			}
		}
	}
	s.revision = graph.Run.Revision
	return s.emit("run", graph)
}
