package console

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var writes = map[string]Action{
	"PUT /api/flows/new.yaml": Edit, "DELETE /api/flows/n.yaml": Edit, "POST /api/flows/n.yaml/copy": Edit,
	"POST /api/flows/n.yaml/runs": Run, "POST /api/runs/1/cancel": Run, "POST /api/runs/1/resume": Run, "POST /api/runs/1/rerun": Run,
	"POST /api/runs/1/again": Run, "POST /api/flows/n.yaml/runs?dryRun=true": Run,
	"POST /api/flows/n.yaml/backfill": Run, "DELETE /api/flows/n.yaml/backfill": Run,
}

func TestAHandlerNeedsAnAuthorizerAndADirectory(t *testing.T) {
	_, err := New(Config{Dir: t.TempDir()})
	require.ErrorContains(t, err, "Authorize")
	_, err = New(Config{Authorize: allow})
	require.ErrorContains(t, err, "Dir")
	_, err = New(Config{Authorize: allow, Dir: filepath.Join(t.TempDir(), "absent")})
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestTheAuthorizerDecidesEachAction(t *testing.T) {
	f := setUp(t, func(c *Config) {
		c.Authorize = func(r *http.Request, action Action) error {
			if r.Header.Get("May") == "" {
				return ErrUnauthenticated
			} else if !strings.Contains(r.Header.Get("May"), string(action)) {
				return errors.New("the host's own business")
			}
			return nil
		}
	})
	for _, path := range []string{"/", "/index.html", "/nothing", "/api/info", "/api/events", "/api/flows", "/api/runs/1/log.txt"} {
		f.call("GET "+path, nil).refused(http.StatusUnauthorized, "unauthorized")
	}
	for request, action := range writes {
		others := strings.Replace("view edit run", string(action), "", 1)
		assert.NotContains(t, f.call(request, nil, "May", others).refused(http.StatusForbidden, "forbidden").Message, "business")
		assert.NotEqual(t, http.StatusForbidden, f.call(request, nil, "May", string(action)).Code)
	}
	info := decode[struct{ Can map[string]bool }](f.call("GET /api/info", nil, "May", "view run"), http.StatusOK)
	assert.Equal(t, map[string]bool{"edit": false, "run": true}, info.Can)
}

func TestAnotherSiteCannotWrite(t *testing.T) {
	f := setUp(t)
	for request := range writes {
		for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://example.com:81"}, {"Origin", "null"}} {
			f.call(request, nil, header...).refused(http.StatusForbidden, "forbidden")
		}
		assert.NotEqual(t, http.StatusForbidden, f.call(request, nil, "Origin", "http://example.com").Code)
	}
}

func TestShellIsOffUnlessTurnedOn(t *testing.T) {
	f := setUp(t)
	const shell = `{name: s, jobs: [{name: a, sh: touch ran}]}`
	f.write("shell.yaml", shell)
	f.write("outer.yaml", `{name: o, jobs: [{name: a, flow: shell.yaml}]}`)
	for _, file := range []string{"shell.yaml", "outer.yaml"} {
		assert.Contains(t, f.call("POST /api/flows/"+file+"/runs", nil).refused(http.StatusUnprocessableEntity, "invalid").Message, "turned off")
	}
	for _, source := range []string{shell, threeJobs + "on_failure: touch ran\n"} {
		f.call("PUT /api/flows/new.yaml", object{"source": source}).refused(http.StatusUnprocessableEntity, "invalid")
	}
	assert.NoFileExists(t, filepath.Join(f.dir, "new.yaml"))
}

func TestARunCannotBeGivenVariablesThatTheFlowDoesNotDeclare(t *testing.T) {
	f := setUp(t)
	f.write("n.yaml", threeJobs)
	for _, params := range []object{{"BASH_ENV": "x"}, {"REGION": "a\x00b"}} {
		f.call("POST /api/flows/n.yaml/runs", object{"params": params}).refused(http.StatusUnprocessableEntity, "invalid")
	}
}

func TestNoNameOrIncludeLeavesTheDirectory(t *testing.T) {
	f := setUp(t)
	f.write("n.yaml", threeJobs)
	f.write("../outside.yaml", threeJobs)
	outside := filepath.Join(f.dir, "..", "outside.yaml")
	for _, name := range []string{"../outside.yaml", `..\outside.yaml`, outside, ".junban/x.json", ".env.yaml", "a\x00.yaml", "a\n.yaml", "run.sh", strings.Repeat("a", 300) + ".yaml"} {
		path := "/api/flows/" + url.PathEscape(name)
		for _, request := range []string{"GET " + path, "DELETE " + path, "GET " + path + "/dig", "POST " + path + "/runs"} {
			f.call(request, nil).refused(http.StatusBadRequest, "bad_name")
		}
		f.call("PUT "+path, object{"source": threeJobs}).refused(http.StatusBadRequest, "bad_name")
		f.call("POST /api/flows/n.yaml/copy", object{"file": name}).refused(http.StatusBadRequest, "bad_name")
		f.call("POST /api/check", object{"file": name, "source": threeJobs}).refused(http.StatusBadRequest, "bad_name")
	}
	for _, path := range []string{"/api/flows/../../outside.yaml", "/../console.go", "/..%2fconsole.go", "/assets/", "//example.com"} {
		f.call("GET "+path, nil).refused(http.StatusNotFound, "not_found")
	}
	for _, include := range []string{"../outside.yaml", outside} {
		draft := object{"flow": object{"name": "i", "jobs": []object{{"name": "a", "flow": include}}}}
		f.call("PUT /api/flows/new.yaml", draft).refused(http.StatusUnprocessableEntity, "invalid")
		assert.Contains(t, f.call("POST /api/export", draft).refused(http.StatusUnprocessableEntity, "invalid").Message, "outside the")
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestABadOrOversizedBodyIsRefused(t *testing.T) {
	f := setUp(t)
	for _, length := range []int64{-1, maxDocumentBody + 1} {
		r := httptest.NewRequest(http.MethodPut, "/api/flows/n.yaml", io.MultiReader(strings.NewReader(`{"source": "`), endless('a')))
		r.ContentLength = length
		w := reply{httptest.NewRecorder(), t}
		f.ServeHTTP(w, r)
		w.refused(http.StatusRequestEntityTooLarge, "too_large")
	}
	for _, body := range []string{"", "{", "[]", `{"sauce": ""}`, `{"source": "jobs: []"} {}`, `{"source": "", "flow": {}}`} {
		f.call("PUT /api/flows/n.yaml", body).refused(http.StatusBadRequest, "bad_request")
	}
	f.write("t.yaml", threeJobs)
	for _, scheduled := range []any{"0000-01-01T00:00:00+09:00", "", "soon", 5} {
		f.call("POST /api/flows/t.yaml/runs", object{"scheduled": scheduled}).refused(http.StatusBadRequest, "bad_request")
	}
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	f.call("PUT /api/flows/n.yaml", `{"flow": {"jobs": [{"with": {"a": `+deep+`}}]}}`).refused(http.StatusUnprocessableEntity, "invalid")
}

func TestAFaultDoesNotShowACustomerTheHostsPaths(t *testing.T) {
	f := setUp(t)
	f.write(".junban/console", "a file where a directory belongs")
	assert.NotContains(t, f.call("PUT /api/flows/n.yaml", object{"source": threeJobs}).refused(http.StatusInternalServerError, "internal").Message, f.dir)
}

func TestItWorksUnderAnyPrefix(t *testing.T) {
	f := setUp(t)
	f.write("夜 間%.yaml", threeJobs)
	for _, prefix := range []string{"", "/tenants/7/flows", "/tenants/7/flows/"} {
		get := func(path string) *httptest.ResponseRecorder {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, strings.TrimSuffix(prefix, "/")+path, nil)
			http.StripPrefix(prefix, f).ServeHTTP(w, r)
			return w
		}
		page := get("/")
		assert.Contains(t, page.Body.String(), "<html")
		assert.Equal(t, contentPolicy, page.Header().Get("Content-Security-Policy"))
		assert.Equal(t, http.StatusOK, get("/api/flows/"+url.PathEscape("夜 間%.yaml")).Code)
		if strings.HasSuffix(prefix, "s") {
			assert.Equal(t, "./flows/?lang=ja", get("?lang=ja").Header().Get("Location"))
		}
	}
}

func TestALargeAnswerIsCompressedForThoseWhoAsk(t *testing.T) {
	f := setUp(t)
	f.write("n.yaml", threeJobs+strings.Repeat("# padding\n", 5000))
	unzipped, err := gzip.NewReader(f.call("GET /api/flows/n.yaml", nil, "Accept-Encoding", "br, gzip").Body)
	require.NoError(t, err)
	body, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	assert.Equal(t, f.call("GET /api/flows/n.yaml", nil, "Accept-Encoding", "gzip;q=0").Body.Bytes(), body)
}

func TestABodyOfTooManyPartsIsRefused(t *testing.T) {
	f := setUp(t)
	for _, jobs := range []string{
		strings.Repeat("{},", maxDocumentJobs), strings.Repeat("{},", maxBodyObjects),
		`{"with": {"a": [` + strings.Repeat("0,", maxBodyValues) + "0]}},",
	} {
		f.call("POST /api/check", `{"flow": {"jobs": [`+jobs+`{}]}}`).refused(413, "too_large")
	}
	inText := object{"source": `# "` + strings.Repeat("{", maxBodyObjects+1)}
	assert.Equal(t, http.StatusOK, f.call("POST /api/check", inText).Code)
}
