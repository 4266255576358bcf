package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/flow"
)

func withShell(c *Config) { c.Shell = true }

func (f *fixture) listing() map[string]listing {
	byFile := map[string]listing{}
	for _, l := range decode[struct{ Flows []listing }](f.call("GET /api/flows", nil), http.StatusOK).Flows {
		byFile[l.File] = l
	}
	return byFile
}

func (f *fixture) get(file string) document {
	f.t.Helper()
	return decode[document](f.call("GET /api/flows/"+url.PathEscape(file), nil), http.StatusOK)
}

func TestTheListHasBrokenFlowsAndNoOtherFiles(t *testing.T) {
	f := setUp(t)
	assert.JSONEq(t, `{"flows": []}`, f.call("GET /api/flows", nil).Body.String())
	f.write("夜間.YAML", "\ufeff"+strings.ReplaceAll(threeJobs, "\n", "\r\n"))
	f.write("broken.yml", "jobs: [")
	f.write("secrets.json", `{"password": "hunter2"}`)
	f.write(".hidden.yaml", threeJobs)

	flows := f.listing()
	require.Len(t, flows, 2)
	assert.Equal(t, []any{"nightly", 3, flow.Problems{}}, []any{flows["夜間.YAML"].Name, flows["夜間.YAML"].Jobs, flows["夜間.YAML"].Problems})
	assert.NotEmpty(t, flows["broken.yml"].Problems)
	assert.Equal(t, "jobs: [", f.get("broken.yml").Source)

	f.call("GET /api/flows/secrets.json", nil).refused(http.StatusNotFound, "not_found")
	f.call("PUT /api/flows/secrets.json", object{"source": threeJobs}).refused(http.StatusConflict, "exists")
	f.call("DELETE /api/flows/secrets.json?revision="+revisionOf([]byte(f.text("secrets.json"))), nil).refused(http.StatusNotFound, "not_found")
}

func TestTheListFollowsIncludedFiles(t *testing.T) {
	f := setUp(t)
	require.NoError(t, os.Mkdir(filepath.Join(f.dir, "parts"), 0o777))
	writeLongAgo := func(file, text string) {
		f.write(file, text)
		require.NoError(t, os.Chtimes(filepath.Join(f.dir, file), time.Time{}, time.Now().Add(-time.Hour)))
	}
	writeLongAgo("outer.yaml", `{name: outer, jobs: [{name: a, flow: parts/inner.yaml}]}`)
	assert.NotEmpty(t, f.listing()["outer.yaml"].Problems)
	writeLongAgo("parts/inner.yaml", threeJobs)
	assert.Empty(t, f.listing()["outer.yaml"].Problems)
	writeLongAgo("parts/inner.yaml", "jobs: [")
	assert.NotEmpty(t, f.listing()["outer.yaml"].Problems)
}

func TestASaveKeepsCommentsAndRefusesAStaleRevision(t *testing.T) {
	f := setUp(t)
	f.write("n.yaml", threeJobs)
	d := f.get("n.yaml")
	d.Flow.Jobs[0].Position = &flow.Position{X: 10, Y: 20}
	d.Flow.Jobs[0].With["Say"] = json.Number("9007199254740993")
	saved := decode[document](f.call("PUT /api/flows/n.yaml", object{"revision": d.Revision, "flow": d.Flow}), http.StatusOK)
	assert.Equal(t, f.text("n.yaml"), saved.Source)
	require.Empty(t, saved.Problems, saved.Source)
	for _, kept := range []string{"# The article's example.", "# fetches", "9007199254740993"} {
		assert.Contains(t, saved.Source, kept)
	}
	assert.Equal(t, &flow.Position{X: 10, Y: 20}, f.get("n.yaml").Flow.Jobs[0].Position)

	theirs := saved.Source + "# by hand\n"
	f.write("n.yaml", theirs)
	f.call("PUT /api/flows/n.yaml", object{"revision": saved.Revision, "flow": d.Flow}).refused(http.StatusConflict, "conflict")
	f.call("PUT /api/flows/n.yaml", object{"flow": d.Flow}).refused(http.StatusConflict, "exists")
	f.call("DELETE /api/flows/n.yaml?revision="+saved.Revision, nil).refused(http.StatusConflict, "conflict")
	f.call("DELETE /api/flows/n.yaml", nil).refused(http.StatusBadRequest, "bad_request")
	assert.Equal(t, theirs, f.text("n.yaml"))

	current := f.get("n.yaml").Revision
	assert.Equal(t, http.StatusNoContent, f.call("DELETE /api/flows/n.yaml?revision="+current, nil).Code)
	f.call("PUT /api/flows/n.yaml", object{"revision": current, "flow": d.Flow}).refused(http.StatusConflict, "conflict")
}

func TestASaveNeverDropsWhatCouldNotBeRead(t *testing.T) {
	f := setUp(t)
	for _, job := range []string{"retrys: 2", "retries: two", "with: [1]", "task: other", "position: left"} {
		source := "name: n\njobs: [{name: a, task: probe, " + job + "}]\n"
		f.write("n.yaml", source)
		d := f.get("n.yaml")
		assert.Nil(t, d.Flow, job)
		assert.Equal(t, 1, f.listing()["n.yaml"].Jobs)
		f.call("PUT /api/flows/n.yaml", object{"revision": d.Revision, "flow": flow.Flow{Name: "n"}}).refused(http.StatusUnprocessableEntity, "invalid")
		f.call("POST /api/flows/n.yaml/copy", object{"file": "m.yaml"}).refused(http.StatusUnprocessableEntity, "invalid")
		assert.Equal(t, source, f.text("n.yaml"))
		decode[document](f.call("PUT /api/flows/n.yaml", object{"revision": d.Revision, "source": threeJobs}), http.StatusOK)
	}
	for _, source := range []string{
		"name: n\njobs: [{name: a}]", "name: n\njobs: [{name: a, sh: ''}]", "name: n\njobs: [{name: a, sh: x, task: probe}]",
		"name: n\njobs: []", "name: n\njobs:\n", "jobs: [{name: a, task: probe}]", "name: n\nschedule: often\njobs: [{name: a, task: absent, timeout: soon}]",
		"name: n\njobs: [{name: a, task: probe}, {name: a, task: probe}]\nedges: [[a, a], [a, b]]",
	} {
		f.write("n.yaml", source)
		d := f.get("n.yaml")
		assert.NotEmpty(t, d.Problems)
		assert.NotNil(t, d.Flow, "the editor can mend %q", source)
	}
}

func TestOfSavesAtOnceOneWinsAndReadersSeeWholeFiles(t *testing.T) {
	f := setUp(t)
	servers := []*fixture{f, {Console: f.another(), t: t}}
	revision := ""
	for round := range 5 {
		var saving sync.WaitGroup
		winners := make(chan string, 8)
		for i := range cap(winners) {
			saving.Go(func() {
				source := fmt.Sprintf("%s%s# %d %d end\n", threeJobs, strings.Repeat("# padding\n", 2000), round, i)
				if servers[i%2].call("PUT /api/flows/n.yaml", object{"revision": revision, "source": source}).Code != http.StatusConflict {
					winners <- source
				}
				assert.True(t, strings.HasSuffix(f.text("n.yaml"), " end\n"))
			})
		}
		saving.Wait()
		require.Len(t, winners, 1)
		require.Equal(t, <-winners, f.text("n.yaml"))
		revision = f.get("n.yaml").Revision
	}
	entries, err := os.ReadDir(f.dir)
	require.NoError(t, err)
	assert.Len(t, entries, 2, "the flow and .junban")
}

func TestADraftCanBeSavedAndCannotBeRun(t *testing.T) {
	f := setUp(t)
	for file, draft := range map[string]flow.Flow{"empty.json": {Name: "e"}, "bare.yaml": {Name: "b", Jobs: []flow.Job{{Name: "a"}}}} {
		saved := decode[document](f.call("PUT /api/flows/"+file, object{"flow": draft}), http.StatusCreated)
		assert.NotEmpty(t, saved.Problems)
		assert.Len(t, f.get(file).Flow.Jobs, len(draft.Jobs))
		assert.Equal(t, saved.Problems, f.call("POST /api/flows/"+file+"/runs", nil).refused(http.StatusUnprocessableEntity, "invalid").Problems)
	}
	f.call("PUT /api/flows/other.yaml", object{"source": "services: {}"}).refused(http.StatusUnprocessableEntity, "invalid")
}

func TestACopyHasTheCommentsAndNoSchedule(t *testing.T) {
	f := setUp(t)
	f.write("n.yaml", threeJobs+"schedule: '@daily'\n")
	duplicate := decode[document](f.call("POST /api/flows/n.yaml/copy", object{"file": "複製.yaml"}), http.StatusCreated)
	assert.Equal(t, []any{"複製", "", 3}, []any{duplicate.Flow.Name, duplicate.Flow.Schedule, len(duplicate.Flow.Jobs)})
	assert.Contains(t, f.text("複製.yaml"), "# fetches")
	f.call("POST /api/flows/n.yaml/copy", object{"file": "複製.yaml"}).refused(http.StatusConflict, "exists")

	assert.Empty(t, decode[document](f.call("POST /api/flows/n.yaml/copy", object{"file": "n.json"}), http.StatusCreated).Problems)
	assert.True(t, json.Valid([]byte(f.text("n.json"))))
}

func TestDraftsAreCheckedExportedAndImported(t *testing.T) {
	type answer struct {
		Flow     *flow.Flow
		Problems flow.Problems
		Next     []time.Time
		Dig      string
		Warnings []string
	}
	f := setUp(t, withShell)
	imported := decode[answer](f.call("POST /api/import", object{"source": `[["START","a"],["a","b"]]`, "name": "夜\"\r\n間"}), http.StatusOK)
	require.Len(t, imported.Flow.Jobs, 2)
	draft := imported.Flow
	draft.Schedule, draft.Timezone, draft.Jobs[0].Timeout = "0 3 * * *", "Asia/Tokyo", "1m"

	checked := decode[answer](f.call("POST /api/check", object{"flow": draft}), http.StatusOK)
	assert.Empty(t, checked.Problems)
	require.Len(t, checked.Next, 3)
	assert.Equal(t, "03:00+09:00", checked.Next[2].Format("15:04Z07:00"))

	exported := decode[answer](f.call("POST /api/export", object{"flow": draft}), http.StatusOK)
	assert.Contains(t, exported.Dig, "Asia/Tokyo")
	assert.NotEmpty(t, exported.Warnings)
	decode[document](f.call("PUT /api/flows/d.yaml", object{"flow": draft}), http.StatusCreated)
	download := f.call("GET /api/flows/d.yaml/dig", nil)
	assert.Contains(t, download.Body.String(), "Asia/Tokyo")
	assert.Regexp(t, `^attachment; filename\*?=[!-~]+\.dig$`, download.Header().Get("Content-Disposition"))

	draft.Edges = append(draft.Edges, flow.Edge{"b", "a"})
	assert.Len(t, decode[answer](f.call("POST /api/check", object{"flow": draft}), http.StatusOK).Problems[0].Cycle, 3)
	f.call("POST /api/export", object{"source": threeJobs}).refused(http.StatusUnprocessableEntity, "invalid")

	const export = `{"drawflow": {"Home": {"data": {}}, "Other": {"data": {"1": {"name": "n", "pos_x": 5, "pos_y": 6}}}}}`
	assert.Equal(t, []string{"Home", "Other"}, f.call("POST /api/import", object{"source": export}).refused(http.StatusUnprocessableEntity, "choose_module").Modules)
	imported = decode[answer](setUp(t).call("POST /api/import", object{"source": export, "module": "Other"}), http.StatusOK)
	assert.Equal(t, []flow.Job{{Name: "n", Position: &flow.Position{X: 5, Y: 6}}}, imported.Flow.Jobs)
	f.call("POST /api/import", object{"source": "{"}).refused(http.StatusUnprocessableEntity, "invalid")
}

func TestAFlowThatIsABareListIsListedAndEdited(t *testing.T) {
	f := setUp(t, withShell)
	lists := map[string]string{
		"a.json": "\uFEFF[\r\n  [\"START\", \"a\"]\r\n]", "b.yaml": "# By hand.\n---\n- [取込, 集計]\n", "c.yaml": "- - a\n  - b\n", "d.yaml": "[[a, b]]",
	}
	for file, text := range lists {
		f.write(file, text)
	}
	for file, data := range map[string]string{"numbers.json": "[[1, 2], [3, 4]]", "rows.json": `[["a", "b", "c"]]`, "names.yaml": "- a\n- b\n"} {
		f.write(file, data)
	}
	assert.Len(t, f.listing(), len(lists))
	for file := range lists {
		d := f.get(file)
		d.Flow.Jobs[0].Sh = "make"
		saved := decode[document](f.call("PUT /api/flows/"+file, object{"revision": d.Revision, "flow": d.Flow}), http.StatusOK)
		assert.Equal(t, d.Flow, saved.Flow)
	}
	assert.Contains(t, f.text("b.yaml"), "# By hand.")
}

func TestAValueThatCouldNotBeReadBackIsNotSaved(t *testing.T) {
	f := setUp(t)
	f.write("n.yaml", threeJobs)
	d := f.get("n.yaml")
	d.Flow.Jobs[0].Retries = -1
	assert.Contains(t, f.call("PUT /api/flows/n.yaml", object{"revision": d.Revision, "flow": d.Flow}).refused(422, "invalid").Message, "whole number")
	assert.Equal(t, threeJobs, f.text("n.yaml"))
}

func TestAnImportThatWouldDropAnEdgeIsRefused(t *testing.T) {
	refusal := setUp(t).call("POST /api/import", object{"source": `[["a","b"],["b","c","d"]]`}).refused(422, "invalid")
	assert.Contains(t, refusal.Message, "two names")
}

func TestASaveOfAnOddFileLosesNoComment(t *testing.T) {
	f := setUp(t)
	edit := func(file, source string) reply {
		f.write(file, source)
		d := decode[document](f.call("GET /api/flows/"+file, nil), http.StatusOK)
		d.Flow.Params["REGION"] = "jp"
		return f.call("PUT /api/flows/"+file, object{"revision": d.Revision, "flow": d.Flow})
	}
	require.Equal(t, http.StatusOK, edit("yaml.json", threeJobs).Code)
	assert.Equal(t, strings.Replace(threeJobs, "REGION: eu", "REGION: jp", 1), f.text("yaml.json"))

	explicit := strings.Replace(threeJobs, " {REGION: eu}", "\n  ? REGION # where\n  : eu", 1)
	edit("explicit.yaml", explicit).refused(http.StatusUnprocessableEntity, "invalid")
	assert.Equal(t, explicit, f.text("explicit.yaml"))

	require.Equal(t, http.StatusCreated, f.call("POST /api/flows/explicit.yaml/copy", object{"file": "copy.json"}).Code)
	assert.True(t, json.Valid([]byte(f.text("copy.json"))))
}
