//go:build unix

package console

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/history"
)

func TestALinkOutOfTheDirectoryOrAPipeIsNoFlow(t *testing.T) {
	f := setUp(t)
	f.write("../outside.yaml", threeJobs)
	require.NoError(t, os.Symlink("../outside.yaml", filepath.Join(f.dir, "link.yaml")))
	require.NoError(t, os.Symlink("../absent.yaml", filepath.Join(f.dir, "dangling.yaml")))
	require.NoError(t, syscall.Mkfifo(filepath.Join(f.dir, "pipe.yaml"), 0o666))
	assert.Empty(t, f.listing())
	for _, file := range []string{"link.yaml", "dangling.yaml", "pipe.yaml"} {
		f.call("GET /api/flows/"+file, nil).refused(http.StatusNotFound, "not_found")
		f.call("PUT /api/flows/"+file, object{"source": threeJobs}).refused(http.StatusConflict, "exists")
		f.call("PUT /api/flows/"+file, object{"source": "jobs: []", "revision": revisionOf([]byte(threeJobs))}).refused(http.StatusNotFound, "not_found")
	}
	f.call("PUT /api/flows/new.yaml", object{"source": "{name: n, jobs: [{name: a, flow: link.yaml}]}"}).refused(http.StatusUnprocessableEntity, "invalid")
	assert.Equal(t, threeJobs, f.text("../outside.yaml"))
}

func TestASaveKeepsALinkAndThePermissions(t *testing.T) {
	f := setUp(t)
	target := filepath.Join(f.dir, "real.yaml")
	require.NoError(t, os.WriteFile(target, []byte(threeJobs), 0o600))
	require.NoError(t, os.Symlink("real.yaml", filepath.Join(f.dir, "link.yaml")))
	save := func(file string) reply {
		return f.call("PUT /api/flows/"+file, object{"source": threeJobs + "# more\n", "revision": f.get(file).Revision})
	}
	decode[document](save("link.yaml"), http.StatusOK)
	assert.Contains(t, f.text("real.yaml"), "# more")
	info, err := os.Stat(target)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	require.NoError(t, os.Chmod(target, 0o400))
	save("real.yaml").refused(http.StatusForbidden, "forbidden")
	save("link.yaml").refused(http.StatusForbidden, "forbidden")
}

func TestACommandsOutputComesWhileItRuns(t *testing.T) {
	f := setUp(t, withShell)
	f.write("s.yaml", `{name: s, params: {WHO: x}, jobs: [{name: a, sh: 'echo "$WHO $JUNBAN_DATE"; sleep 600'}]}`)
	decode[history.Run](f.call("POST /api/flows/s.yaml/runs", `{"params": {"WHO": "$(id) 世界"}, "scheduled": "2027-01-02T00:00:00Z"}`), http.StatusCreated)
	w := newWatcher(t).connect(f, "run=1&log=all")
	w.until(func() bool { return len(w.lines) > 0 })
	f.call("POST /api/runs/1/cancel", nil)
	w.until(w.ended)
	assert.Equal(t, []any{[]string{"$(id) 世界 2027-01-02"}, history.Canceled}, []any{w.lines, w.run.Status})
}

func TestALinkToAFlowDoesNotStartItAgain(t *testing.T) {
	f := setUp(t)
	f.write("s.yaml", scheduled("@hourly", ""))
	require.NoError(t, os.Symlink("s.yaml", filepath.Join(f.dir, "current.yaml")))
	f.passAt(at(t, "2027-01-02 00:30:00Z"))
	f.passAt(at(t, "2027-01-02 01:00:00Z"))
	assert.Equal(t, []string{"01 succeeded"}, f.outcomes("15"))
	assert.Contains(t, f.text(cursorsFile), "s.yaml")
}

func TestAScheduleThatWillNotRunIsAnEventAndNoHookInASubdirectoryRuns(t *testing.T) {
	f := setUp(t, func(c *Config) { c.Shell, c.OnInvalid = true, `echo server $JUNBAN_EVENT ${JUNBAN_REASON%% *} >> told` })
	for _, dir := range []string{"team/deep", "..data", "../repo", "../other"} {
		require.NoError(t, os.MkdirAll(filepath.Join(f.dir, dir), 0o777))
	}
	for _, file := range []string{"own.yaml", "team/deep/a.yaml", "team/linked.yaml", "..data/mounted.yaml", "../repo/b.yaml", "../other/c.yaml"} {
		f.write(file, `{name: s, schedule: "@daily", jobs: [{name: a, task: probe}], on_failure: 'echo own $JUNBAN_EVENT ${JUNBAN_REASON%% *} >> `+f.dir+`/told'}`)
	}
	f.write("team/unscheduled.yaml", threeJobs)
	for link, target := range map[string]string{
		"linked.yaml": "team/linked.yaml", "mounted.yaml": "..data/mounted.yaml", "team/loop": "..", "b.yaml": "../repo/b.yaml", "current": "../other",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(f.dir, link)))
	}
	for second := range 10 {
		f.passAt(at(t, "2027-01-02 00:30:00Z").Add(time.Duration(second) * time.Second))
	}
	assert.ElementsMatch(t, []string{"own invalid b.yaml", "server invalid current/c.yaml", "server invalid team/deep/a.yaml", ""}, strings.Split(f.text("told"), "\n"))
	assert.Contains(t, f.call("GET /metrics", nil).Body.String(), `junban_flow_invalid{flow="team/deep/a.yaml"} 1`)
}

func TestTheConsoleFollowsALinkToTheNextRelease(t *testing.T) {
	f := setUp(t)
	current := filepath.Join(f.dir, "current")
	deploy := func(release string) {
		require.NoError(t, os.Mkdir(filepath.Join(f.dir, release), 0o777))
		f.write(release+"/s.yaml", scheduled("@hourly", "Say: "+release))
		require.NoError(t, os.RemoveAll(current))
		require.NoError(t, os.Symlink(release, current))
	}
	deploy("v1")
	f.config.Dir, f.config.State = current, t.TempDir()
	f.Console = f.another()
	f.passAt(at(t, "2027-01-02 00:30:00Z"))
	f.passAt(at(t, "2027-01-02 01:00:00Z"))
	deploy("v2")
	require.NoError(t, os.RemoveAll(filepath.Join(f.dir, "v1")))
	f.passAt(at(t, "2027-01-02 02:00:00Z"))
	assert.Equal(t, []string{"01 succeeded", "02 succeeded"}, f.outcomes("15"))
	assert.Contains(t, f.call("GET /api/runs/2/log", nil).Body.String(), `"v2"`)
	run := f.awaitEnd(2)
	assert.Equal(t, []string{"s.yaml", "2"}, []string{run.Flow, run.Number()})
}
