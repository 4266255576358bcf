package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/junban/junban/kit/digdag"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/history"
	"github.com/junban/junban/kit/registry"
)

func (c *Console) getInfo(w http.ResponseWriter, r *http.Request) error {
	return sendJSON(w, r, http.StatusOK, object{
		"name": filepath.Base(c.flows.dir), "shell": c.config.Shell, "schedules": c.config.Schedules,
		"can":       object{"edit": c.authorize(r, Edit) == nil, "run": c.authorize(r, Run) == nil},
		"taskTypes": append([]*registry.Type{}, c.config.Registry.Types()...),
	})
}

func (c *Console) listFlows(w http.ResponseWriter, r *http.Request) error {
	const recentRuns = 10
	type summary struct {
		listing
		Next       time.Time     `json:"next,omitzero"`
		Paused     string        `json:"paused,omitempty"`
		IncludedBy []string      `json:"includedBy,omitempty"`
		Runs       []history.Run `json:"runs"`
	}
	listings, err := c.flows.list()
	if err != nil {
		return err
	}
	store, err := c.runner.History()
	if err != nil {
		return err
	}
	flows, includers := make([]summary, len(listings)), includers(listings)
	for i, l := range listings {
		flows[i].listing = *l
		for _, outer := range includers[c.flows.identity(c.flows.path(l.File))] {
			flows[i].IncludedBy = append(flows[i].IncludedBy, outer.File)
		}
		if l.cron != nil || len(l.Problems) > 0 {
			s, _ := c.scheduleOf(l) // a state that cannot be read must not hide the flows
			flows[i].Schedule, flows[i].Timezone, flows[i].Next, flows[i].Paused = s.Schedule, s.Timezone, s.Next, s.Paused
		}
		if flows[i].Runs, err = store.Runs(r.Context(), history.Filter{Flow: l.File, Limit: recentRuns}); err != nil {
			return err
		}
	}
	return sendJSON(w, r, http.StatusOK, object{"flows": flows})
}

func (c *Console) getFlow(w http.ResponseWriter, r *http.Request) error {
	d, err := c.flows.open(r.PathValue("file"))
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, d)
}

// content is a flow as a request gives it.
type content struct {
	Flow   *flow.Flow `json:"flow"`
	Source *string    `json:"source"`
	// Base is the text that Flow was edited from. Patching that, and not the last save, lets an undo bring comments back.
	Base    *string           `json:"base"`
	Renamed map[string]string `json:"renamed"`
}

// text returns what file would hold in place of previous.
func (c content) text(file string, previous []byte) ([]byte, error) {
	if (c.Flow == nil) == (c.Source == nil) {
		return nil, badRequest("give either flow or source")
	}
	if c.Source != nil {
		return []byte(*c.Source), nil
	}
	if len(c.Flow.Jobs) > maxDocumentJobs {
		return nil, refuse(http.StatusRequestEntityTooLarge, "too_large", "the flow has more than %d jobs; edit its source, or split it", maxDocumentJobs)
	}
	if c.Base != nil {
		previous = []byte(*c.Base)
	}
	format := file
	if isJSONName(file) && len(previous) > 0 && !json.Valid(bytes.TrimPrefix(previous, byteOrderMark)) {
		format += ".yaml" // it holds YAML, whose comments JSON would lose
	}
	text, err := c.Flow.MarshalRenamed(format, previous, c.Renamed)
	if err != nil {
		return nil, problemsOf(file, err)
	}
	return text, nil
}

func isJSONName(file string) bool { return strings.EqualFold(filepath.Ext(file), ".json") }

func (c *Console) putFlow(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		content
		Revision string `json:"revision"`
	}
	if err := readJSON(w, r, maxDocumentBody, &body); err != nil {
		return err
	}
	file := r.PathValue("file")
	previous, err := c.flows.readRevision(file, body.Revision)
	if err != nil {
		return err
	}
	if body.Flow != nil && previous != nil && !c.flows.isWhole(file, previous) {
		return append(flow.Problems{{File: file, Message: "some of this file cannot be read; mend its source first"}},
			c.flows.examine(file, previous).Problems...)
	}
	return c.saveFlow(w, r, file, body.Revision, body.content, previous)
}

func (c *Console) saveFlow(w http.ResponseWriter, r *http.Request, file, revision string, content content, previous []byte) error {
	text, err := content.text(file, previous)
	if err != nil {
		return err
	}
	d := c.flows.examine(file, text)
	if content.Flow != nil && d.Flow == nil { // it holds a value such as retries: -1, and could be opened again only as text
		return d.Problems
	}
	if err := c.authorizeChange(r, file, d); err != nil {
		return err
	}
	if err := c.flows.save(d, revision); err != nil {
		return err
	}
	if revision == "" {
		return sendJSON(w, r, http.StatusCreated, d)
	}
	return sendJSON(w, r, http.StatusOK, d)
}

func (c *Console) deleteFlow(w http.ResponseWriter, r *http.Request) error {
	file, revision := r.PathValue("file"), r.URL.Query().Get("revision")
	if _, err := c.flows.open(file); err != nil {
		return err
	}
	if revision == "" {
		return badRequest("give the revision that you mean to delete")
	}
	if err := c.authorizeChange(r, file, nil); err != nil {
		return err
	}
	running, err := c.runner.Runs(r.Context(), history.Filter{Flow: file, Status: history.Running})
	if err != nil {
		return err
	}
	if len(running) > 0 {
		return flow.ErrRunning
	}
	if err := c.flows.remove(file, revision); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (c *Console) copyFlow(w http.ResponseWriter, r *http.Request) error {
	var body struct{ File, Name string }
	if err := readJSON(w, r, maxCommandBody, &body); err != nil {
		return err
	}
	if err := c.flows.expect(body.File, ""); err != nil {
		return err
	}
	original, err := c.flows.open(r.PathValue("file"))
	if err != nil {
		return err
	}
	if original.Flow == nil {
		return original.Problems
	}
	duplicate := *original.Flow
	duplicate.Name, duplicate.Schedule = cmp.Or(body.Name, strings.TrimSuffix(body.File, filepath.Ext(body.File))), ""
	previous := []byte(original.Source)
	if isJSONName(body.File) && !isJSONName(original.File) {
		previous = nil // the copy is a conversion
	}
	return c.saveFlow(w, r, body.File, "", content{Flow: &duplicate}, previous)
}

func (c *Console) getDig(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	exact := q.choice("exact", "true", "false") == "true"
	if q.err != nil {
		return q.err
	}
	d, err := c.flows.open(r.PathValue("file"))
	if err != nil {
		return err
	}
	dig, _, err := d.export(exact)
	if err != nil {
		return err
	}
	attachAs(w, digdag.FileName(d.Flow))
	send(w, r, http.StatusOK, plainText, dig)
	return nil
}

// digName is the name of the flow's own file if Digdag takes that for a workflow's, and else one that it does take.
func (d *document) digName() string {
	stem := strings.TrimSuffix(d.File, filepath.Ext(d.File))
	if name := digdag.FileName(&flow.Flow{Name: stem}); name == stem+".dig" {
		return name
	}
	return digdag.FileName(d.parsed)
}

func (d *document) export(exact bool) (dig []byte, warnings []string, err error) {
	graph, err := d.runnable()
	if err != nil {
		return nil, nil, err
	}
	if dig, warnings, err = digdag.Export(graph, digdag.Options{Exact: exact}); err != nil {
		return nil, nil, problemsOf(d.File, err)
	}
	return dig, warnings, nil
}
