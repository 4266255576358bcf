package console

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzAPI holds that no request makes the server fail, or reads or changes anything outside its directory.
// Shell is off, so nothing that the fuzzer writes is run as a command.
func FuzzAPI(fuzz *testing.F) {
	const job = `{"name": "n", "schedule": "0 3 * * *", "params": {"A": "b"}, "edges": [["START", "a"]], "jobs": [
		{"name": "a", "task": "probe", "with": {"Say": "${A}"}, "position": {"x": 1, "y": 2}}, {"name": "b", "flow": "n.yaml"}]}`
	const source, secret = "# note\nname: n\nparams: {A: b}\njobs: [{name: a, task: probe, with: {Say: hi}}]\n", "hunter2"
	for _, seed := range [][2]string{
		{"GET /", ""}, {"GET /api/info", ""}, {"GET /api/flows", ""}, {"GET /api/flows/n.yaml/dig?exact=true", ""},
		{"PUT /api/flows/m.json", `{"flow": ` + job + `}`},
		{"PUT /api/flows/n.yaml", `{"revision": "` + revisionOf([]byte(source)) + `", "flow": ` + job + `}`},
		{"PUT /api/flows/m.yaml", `{"source": "name: m\njobs: [&j {name: a, flow: ../outside.yaml}, *j]"}`},
		{"DELETE /api/flows/n.yaml?revision=" + revisionOf([]byte(source)), ""},
		{"POST /api/flows/n.yaml/copy", `{"file": "m.yml", "name": "m"}`},
		{"POST /api/flows/n.yaml/runs", `{"params": {"A": "c"}, "scheduled": "2027-01-02T03:00:00+09:00"}`},
		{"POST /api/check", `{"file": "m.yaml", "flow": ` + job + `}`}, {"POST /api/export", `{"exact": true, "flow": ` + job + `}`},
		{"POST /api/import", `{"module": "H", "source": "{\"drawflow\": {\"H\": {\"data\": {\"1\": {\"name\": \"a\"}}}}}"}`},
		{"GET /api/runs?flow=n.yaml&status=failed&before=9&limit=2", ""}, {"GET /api/runs/1/graph", ""}, {"GET /api/runs/1/tasks/0", ""},
		{"GET /api/runs/1/tasks?type=probe&state=failed&q=a&order=start&offset=0", ""}, {"GET /api/runs/1/log?task=0&after=0&before=9", ""},
		{"GET /api/runs/1/log.txt", ""}, {"GET /api/events?run=1&log=0&since=1&after=0", ""},
		{"POST /api/runs/1/again?dryRun=true", ""}, {"GET /api/runs?from=2027-01-02T00:00:00Z&param=A=b", ""}, {"GET /api/runs/1/log?q=h", ""},
		{"GET /api/flows/n.yaml/grid?before=2027-01-02T00:00:00Z&limit=3", ""},
		{"POST /api/flows/n.yaml/backfill?dryRun=true", `{"first": "2000-01-01", "last": "2000-01-02"}`},
		{"POST /api/runs/1/cancel", ""}, {"POST /api/runs/1/resume", ""}, {"POST /api/runs/1/rerun", `{"job": "a"}`},
	} {
		fuzz.Add(seed[0], seed[1])
	}
	f := setUp(fuzz)
	f.write("../outside.yaml", "{"+secret+": 1, jobs: [{name: "+secret+"}]}")
	outside := f.text("../outside.yaml")
	f.write("n.yaml", source)
	f.awaitEnd(f.start("n.yaml").ID)

	fuzz.Fuzz(func(t *testing.T, request, body string) {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(request + " HTTP/1.0\r\n\r\n")))
		if err != nil {
			return // the server would not pass it on
		}
		f.t = t
		f.write("n.yaml", source)
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		w := hastyClient{httptest.NewRecorder(), hangUp}
		r = r.WithContext(ctx)
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		f.ServeHTTP(w, r)

		require.Less(t, w.Code, http.StatusInternalServerError, w.Body.String())
		if w.Code >= http.StatusBadRequest && w.Header().Get("Content-Encoding") == "" {
			var refusal failure
			require.NoError(t, json.Unmarshal(w.Body.Bytes(), &refusal))
			require.NotEmpty(t, refusal.Code)
		}
		if !strings.Contains(request+body, secret) {
			require.NotContains(t, w.Body.String(), secret)
		}
		require.Equal(t, outside, f.text("../outside.yaml"))
		beside, err := os.ReadDir(filepath.Dir(f.dir))
		require.NoError(t, err)
		require.Len(t, beside, 2)
		files, err := f.flows.files()
		require.NoError(t, err)
		for _, file := range files {
			require.NoError(t, os.Remove(f.flows.path(file)))
		}
	})
}

// hastyClient leaves a stream after its first events.
type hastyClient struct {
	*httptest.ResponseRecorder
	hangUp func()
}

func (c hastyClient) Flush() { c.hangUp() }
