package console

import (
	"cmp"
	"net/http"
	"time"

	"github.com/junban/junban/kit/flow"
)

// unnamedFile stands for the file of a draft that has none yet.
const unnamedFile = "untitled flow.yaml"

// A draft is a flow that is not saved, and where it would be.
type draft struct {
	content
	File string `json:"file"`
}

func (c *Console) examineDraft(d draft) (*document, error) {
	file := cmp.Or(d.File, unnamedFile)
	if err := checkName(file); err != nil {
		return nil, err
	}
	format := "draft.json" // much the quicker to write and read
	if d.Base != nil {
		format = file
	}
	text, err := d.text(format, nil)
	if err != nil {
		return nil, err
	}
	return c.flows.examine(file, text), nil
}

func (c *Console) checkDraft(w http.ResponseWriter, r *http.Request) error {
	const timesShown = 3
	var body draft
	if err := readJSON(w, r, maxDocumentBody, &body); err != nil {
		return err
	}
	d, err := c.examineDraft(body)
	if err != nil {
		return err
	}
	next := []time.Time{}
	if d.parsed != nil {
		cron, _ := d.parsed.Cron() // Problems has the fault
		for t := time.Now(); cron != nil && len(next) < timesShown; next = append(next, t) {
			t = cron.Next(t)
		}
	}
	return sendJSON(w, r, http.StatusOK, object{"flow": d.Flow, "problems": d.Problems, "next": next, "revision": d.Revision})
}

func (c *Console) exportDraft(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		draft
		Exact bool `json:"exact"`
	}
	if err := readJSON(w, r, maxDocumentBody, &body); err != nil {
		return err
	}
	d, err := c.examineDraft(body.draft)
	if err != nil {
		return err
	}
	dig, warnings, err := d.export(body.Exact)
	if err != nil {
		return err
	}
	return sendJSON(w, r, http.StatusOK, object{"file": d.digName(), "dig": string(dig), "warnings": append([]string{}, warnings...)})
}

func (c *Console) importDraft(w http.ResponseWriter, r *http.Request) error {
	var body struct{ Source, Name, Module string }
	if err := readJSON(w, r, maxDocumentBody, &body); err != nil {
		return err
	}
	source := []byte(body.Source)
	if modules := flow.DrawflowModules(source); body.Module == "" && len(modules) > 1 {
		choose := refuse(http.StatusUnprocessableEntity, "choose_module", "the export has several modules; choose one of %q", modules)
		choose.Modules = modules
		return choose
	}
	imported, err := flow.Import("imported", source, body.Module)
	if imported == nil {
		return problemsOf("", err)
	}
	imported.Name = cmp.Or(body.Name, imported.Name)
	if !c.config.Shell { // or the placeholder commands would keep it from being saved
		for i := range imported.Jobs {
			imported.Jobs[i].Sh = ""
		}
	}
	return sendJSON(w, r, http.StatusOK, object{"flow": imported, "problems": problemsOf("", err)})
}
