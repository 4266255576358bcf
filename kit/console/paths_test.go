//go:build unix

package console

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const troubledFlow = `
name: troubled
schedule: "0 3 * * *"
jobs:
  - {name: half, sh: "echo x > out/half; false", outputs: [out/half], retries: 1, backoff: 1ms}
  - {name: replaces, sh: "echo x > mine", outputs: [mine, other]}
  - {name: forgets, sh: "true", outputs: [out/forgotten]}
  - {name: wrong-kind, sh: "true", outputs: [directory]}
  - {name: under-file, sh: "true", outputs: [mine.txt/below]}
  - {name: no-input, sh: "true", inputs: [absent], outputs: [out/never]}
  - {name: no-dir, sh: "true", dir: nowhere}
`

func TestNoAnswerNamesTheServersDirectories(t *testing.T) {
	for _, linked := range []bool{false, true} {
		t.Run(fmt.Sprint("linked=", linked), func(t *testing.T) {
			f := setUp(t, func(c *Config) {
				if c.Shell = true; linked {
					link := filepath.Join(c.Dir, "../current")
					require.NoError(t, os.Symlink(c.Dir, link))
					c.Dir, c.State = link, filepath.Join(c.Dir, "../state")
				}
			})
			f.write("f.yaml", troubledFlow)
			f.write("env.yaml", "{name: e, env_file: [absent.env], jobs: [{name: a, sh: 'true'}]}")
			f.write("includes.yaml", "name: n\njobs: [{name: a, flow: absent.yaml}]")
			f.write("clash.yaml", "name: n\njobs: [{name: a, sh: 'true', outputs: [x/]}, {name: b, sh: 'true', outputs: [x/y]}]")
			f.write("mine", "by hand")
			f.write("mine.txt", "")
			require.NoError(t, os.Mkdir(filepath.Join(f.dir, "directory"), 0o700))

			var all strings.Builder
			ask := func(request string, body any) reply {
				r := f.call(request, body)
				assert.NotContains(t, r.Body.String(), filepath.Dir(f.dir), request)
				all.WriteString(r.Body.String())
				return r
			}
			ask("POST /api/flows/f.yaml/runs?dryRun=true", nil)
			require.Equal(t, http.StatusCreated, ask("POST /api/flows/f.yaml/runs", object{"scheduled": "2026-03-02"}).Code)
			f.awaitEnd(1)
			for _, path := range []string{"flows", "schedules", "runs", "runs/1/graph", "runs/1/log", "runs/1/log.txt", "flows/f.yaml/grid?before=2026-03-04T00:00:00Z"} {
				require.Equal(t, http.StatusOK, ask("GET /api/"+path, nil).Code, path)
			}
			ask("POST /api/runs/1/resume?dryRun=true", nil)
			ask("POST /api/flows/f.yaml/backfill?dryRun=true", object{"first": "2026-03-02", "last": "2026-03-02"})
			for _, file := range []string{"env.yaml", "includes.yaml", "clash.yaml"} {
				ask("GET /api/flows/"+file, nil)
				ask("POST /api/flows/"+file+"/runs?dryRun=true", nil)
			}
			assert.Contains(t, all.String(), "set aside as out/.half")
			assert.Contains(t, all.String(), "the earlier mine, ")
		})
	}
}
