//go:build unix

package sales_test

import (
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/cli"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/runner"
)

// The commands are real and the clock is not. The test acts only as the world does, and as an operator with `junban`.
func TestThirtyNights(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(".")))
	t.Chdir(dir)
	for _, left := range []string{"out", "incoming", ".junban"} { // by trying the example
		require.NoError(t, os.RemoveAll(left))
	}
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	march := func(day int) time.Time { return time.Date(2027, time.March, day, 3, 0, 0, 0, tokyo) }

	synctest.Test(t, func(t *testing.T) {
		sh := func(script string) string {
			out, err := exec.Command("sh", "-ec", script).CombinedOutput()
			require.NoError(t, err, "%s", out)
			return string(out)
		}
		junban := func(want int, args string) string {
			var out strings.Builder
			require.Equal(t, want, cli.App{Name: "junban", Stdout: &out, Stderr: new(strings.Builder)}.Run(t.Context(), strings.Fields(args)...), out.String())
			return out.String()
		}
		var server *runner.Runner
		var scheduler *runner.Scheduler
		boot := func() {
			server = runner.New(runner.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)})
			scheduler = server.Scheduler(func() ([]runner.Scheduled, error) {
				return []runner.Scheduled{runner.FlowFile{Loader: flow.Loader{AllowShell: true}, Path: filepath.Join(dir, "sales.yaml")}}, nil
			})
		}
		// A server makes a pass each second. These are those that would find something to do.
		passAt := func(at time.Time) {
			time.Sleep(time.Until(at))
			require.NoError(t, scheduler.Pass(time.Now()))
			synctest.Wait()
		}
		boot()
		passAt(march(1).Add(-time.Hour))

		for day := 1; day <= 30; day++ {
			night := march(day)
			deliver := "./shop.sh " + march(day-1).Format(time.DateOnly)
			if day != 4 {
				sh(deliver)
			}
			switch day {
			case 4: // the file is late
				passAt(night)
				passAt(night.Add(2 * time.Hour))
				sh(deliver)
			case 9: // the warehouse is down all night
				sh("touch out/down")
				passAt(night)
				server.Wait()
				sh("rm out/down")
			case 13: // the machine is shut down while a load waits to be retried, and stays down
				sh("touch out/down")
				passAt(night)
				require.NoError(t, server.Close())
				sh("rm out/down")
			case 14, 15, 16, 17:
			case 18:
				boot()
				for minute := range time.Duration(5) {
					passAt(night.Add(time.Hour + minute*time.Minute))
					server.Wait()
				}
			case 20:
				passAt(night)
				server.Wait()
				assert.Regexp(t, `03-09T\S+ +failed .*warehouse does not answer(.*\n){5}.*03-14T\S+ +missed .*\n.*03-15T\S+ +missed .*\n.*03-16T\S+ +succeeded`,
					junban(1, "status --at 2027-03-01..2027-03-20 sales.yaml"))
				assert.Equal(t, 17, strings.Count(junban(0, "run --at 2027-03-01..2027-03-20 sales.yaml"), "skipped: it had succeeded"))
			case 25: // refunds are to be left out, from three days back
				sh(`sed 's/== region/& \&\& $2 > 0/' split.sh > edited && cat edited > split.sh`)
				passAt(night)
				server.Wait()
				junban(0, "run --at 2027-03-22..2027-03-24 --redo split sales.yaml")
			default:
				passAt(night)
			}
			server.Wait()
		}
		require.NoError(t, server.Close())

		assert.Equal(t, 30, strings.Count(junban(0, "status --at 2027-03-01..2027-03-30 sales.yaml"), " succeeded "))
		assert.Equal(t, `late 2027-03-04: it is still running, 2h0m0s after its time
failed 2027-03-09: job load[eu]: exit status 1: the warehouse does not answer
interrupted 2027-03-13: the process that ran it was stopped
missed 2027-03-14: no server was running at that time
missed 2027-03-15: no server was running at that time
late 2027-03-13: it is still running, 121h0m0s after its time
late 2027-03-16: it has not started, 49h0m0s after its time
late 2027-03-17: it has not started, 25h0m0s after its time
`, sh("cat out/pages"))
		assert.Equal(t, "total 655\ntotal 663\ntotal 687\n", sh("cd out; cat 2027-03-20/report.txt 2027-03-21/report.txt 2027-03-29/report.txt"))
		assert.Equal(t, "2027-02-28 2027-03-07 2027-03-14 2027-03-21 2027-03-28\n", sh("cd out; echo */week.txt | sed s,/week.txt,,g"))
		assert.NoDirExists(t, ".junban/flows/sales.yaml/runs/1")
		assert.Contains(t, junban(0, "logs --at 2027-03-30 sales.yaml load[jp]"), "connecting with token")
	})

	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); path != "demo.env" && filepath.Ext(path) != ".go" {
			assert.False(t, strings.Contains(string(text), "4f9a1c77e2"), "the secret is in %s", path)
		}
		return err
	}))
}
