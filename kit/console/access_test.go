package console

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/junban/junban/internal/testkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// byHeader lets a request do the actions that its May header names, and all of them if it has none.
func byHeader(c *Config) {
	c.Authorize = func(r *http.Request, action Action) error {
		switch may := r.Header.Get("May"); {
		case may == "sign in":
			return ErrUnauthenticated
		case may != "" && !strings.Contains(may, string(action)):
			return errors.New("no")
		}
		return nil
	}
}

func TestOneWhoMayNotRunCannotHaveAScheduleRunForThem(t *testing.T) {
	const plain, scheduled = "name: n\njobs: [{name: a, task: probe}]\n", "schedule: '* * * * *'\n"
	including := func(file string) string { return "name: n\njobs: [{name: a, flow: " + file + "}]\n" }
	f := setUp(t, byHeader)
	require.NoError(t, os.Mkdir(filepath.Join(f.dir, "parts"), 0o777))
	for file, text := range map[string]string{
		"manual.yaml": including("free.yaml"), "free.yaml": plain, "nightly.yaml": plain + scheduled, "paused.yaml": plain + scheduled + "paused: true\n",
		"typo.yaml": scheduled + "jobs: [", "outer.yaml": including("parts/middle.yaml") + scheduled, "parts/middle.yaml": including("../inner.yaml"), "inner.yaml": plain,
		"waiting.yaml": including("parts/hopeful.yaml") + scheduled, "parts/hopeful.yaml": including("../absent.yaml"),
	} {
		f.write(file, text)
	}
	save := func(file, source, may string) reply {
		body := object{"source": source}
		if _, err := os.Stat(filepath.Join(f.dir, file)); err == nil {
			body["revision"] = f.get(file).Revision
		}
		return f.call("PUT /api/flows/"+file, body, "May", may)
	}
	refused := map[string]string{
		"new.yaml": plain + scheduled, "free.yaml": plain + "x-a: &a {Schedule: '@daily'}\n<<: *a\n",
		"nightly.yaml": plain, "paused.yaml": plain + scheduled, "typo.yaml": plain, "inner.yaml": plain + "# edited\n", "absent.yaml": plain,
	}
	if testkit.Link("inner.yaml", filepath.Join(f.dir, "link.yaml")) {
		refused["link.yaml"] = plain + "# edited\n"
	}
	for file, source := range refused {
		save(file, source, "view edit").refused(http.StatusForbidden, "scheduled")
	}
	for _, file := range []string{"nightly.yaml", "inner.yaml"} {
		f.call("DELETE /api/flows/"+file+"?revision="+f.get(file).Revision, nil, "May", "view edit").refused(http.StatusForbidden, "scheduled")
	}
	assert.Equal(t, plain, f.text("inner.yaml"))

	decode[document](save("free.yaml", plain+"# edited\n", "view edit"), http.StatusOK)
	decode[document](f.call("POST /api/flows/nightly.yaml/copy", object{"file": "mine.yaml"}, "May", "view edit"), http.StatusCreated)
	for file, source := range refused {
		assert.Less(t, save(file, source, "view edit run").Code, 300, file)
	}
}

func TestABrowserThatMayNotViewIsToldInWords(t *testing.T) {
	f := setUp(t, byHeader)
	for may, want := range map[string]string{"sign in": "not signed in", "run": "may not view"} {
		page := f.call("GET /", nil, "May", may, "Accept", "text/html,*/*")
		assert.Contains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, page.Code)
		assert.Contains(t, page.Header().Get("Content-Type"), "text/html")
		assert.Contains(t, page.Body.String(), want)
	}
}
