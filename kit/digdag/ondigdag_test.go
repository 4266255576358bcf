//go:build e2e

package digdag_test

import (
	"archive/zip"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/flow"
)

func TestTheManualsExampleOnDigdag(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../examples/flows/three-jobs.yaml")
	require.NoError(t, err)
	assert.Equal(t, digdagRun{Failed: map[string]bool{}, Output: map[string]string{
		"ジョブ１": "顧客を取り込みました\n", "ジョブ２": "注文を取り込みました\n", "ジョブ３": "セグメントを作りました\n", "success": "完了しました\n",
	}}, runOnDigdag(t, load(t, string(text)), false))
}

// The random graphs are included side by side in one flow. A job fails if it starts before one that it needs has ended.
func TestRandomGraphsOnDigdag(t *testing.T) {
	t.Parallel()
	for _, exact := range []bool{false, true} {
		t.Run(fmt.Sprint("exact=", exact), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(3, 4))
			all, files := flow.Flow{Name: "f", OnSuccess: "ls done"}, []string{"in.yaml", `[["a", "b"], ["a", "c"]]`, "done/.keep", ""}
			for i := range 3 {
				f, name := randomFlow(random), fmt.Sprint("part", i, ".yaml")
				f.OnSuccess = ""
				all.Jobs, files = append(all.Jobs, flow.Job{Name: name, Flow: name}), append(files, name, asJSON(t, f))
			}
			g := load(t, asJSON(t, all), files...)
			ended, commands := map[*flow.Node][]string{}, 0 // the files that are there once a job has ended
			for i, n := range g.Nodes {
				for _, parent := range n.After {
					ended[n] = append(ended[n], ended[parent]...)
				}
				if n.Command != "" {
					own := fmt.Sprint("done/", i)
					n.Command = fmt.Sprintf("ls done %s && sleep 0.%02d && mkdir %s", strings.Join(ended[n], " "), random.IntN(20), own)
					ended[n], commands = []string{own}, commands+1
				}
			}
			run := runOnDigdag(t, g, exact)
			assert.Empty(t, run.Failed)
			assert.Len(t, strings.Fields(run.Output["success"]), commands)
		})
	}
}

func TestCommandsDoOnDigdagWhatTheyDoHere(t *testing.T) {
	t.Parallel()
	f, want := commandsFlow()
	run := runOnDigdag(t, load(t, asJSON(t, f), commandsFiles...), true, commandsEnvironment...)
	for name, want := range want {
		assert.Equal(t, want, outcome(run.Output[name], run.Failed[name]), name)
	}
}

func TestAnyTextStaysTextOnDigdag(t *testing.T) {
	t.Parallel()
	pieces := []string{
		"$", "${", "}", ":", "${secret:k}", "${1+1}", "$$", "'", `"`, `\`, "`", "\n", "\r", "\t", " ", "#", "!include:", "%s", "a",
		"順", "🚀", "\u0085", "\u2028", "\ufeff", "\x7f", "\x1b",
	}
	texts := []string{strings.Repeat("$", 3000), strings.Repeat("a🚀", 3000), "!include:x", "true", "010"}
	random := rand.New(rand.NewPCG(5, 6))
	for i := range 12 {
		text := ""
		for range 60 {
			text += pieces[random.IntN(len(pieces)-i%2*7)] // every other one is printable ASCII
		}
		texts = append(texts, text)
	}
	f := flow.Flow{Name: "夜間/１"}
	for i, text := range texts {
		f.Jobs = append(f.Jobs, flow.Job{
			Name: fmt.Sprint("j", i), Params: map[string]string{"P": strings.ReplaceAll(text, "${", "$${") + "."},
			Sh: `printf %s "$P" '` + strings.ReplaceAll(text, "'", `'\''`) + "'" + []string{"", "", " | cat"}[i%3],
		})
	}
	run := runOnDigdag(t, load(t, asJSON(t, f)), true)
	for i, text := range texts {
		assert.Equal(t, text+"."+text, run.Output[fmt.Sprint("j", i)])
	}
}

func TestFailureAndResumeOnDigdag(t *testing.T) {
	t.Parallel()
	for _, exact := range []bool{false, true} {
		t.Run(fmt.Sprint("exact=", exact), func(t *testing.T) {
			t.Parallel()
			g := load(t, `name: f
timezone: EST
schedule: 0 3 * * *
params: {TEXT: "$${a:b}"}
jobs:
  - {name: first, sh: printenv JUNBAN_SCHEDULED_TIME}
  - {name: check, sh: echo try; test -e approved, retries: 1}
  - {name: beside, sh: "true"}
  - {name: further, sh: "true"}
  - {name: last, sh: "true"}
edges: [[first, check], [first, beside], [beside, further], [check, last]]
on_success: echo done
on_failure: printenv TEXT`)
			failed := digdagRun{Failed: map[string]bool{"check": true}, Output: map[string]string{
				"first": "2027-01-02T03:00:00-05:00\n", "check": "try\ntry\n", "beside": "", "error": "${a:b}\n",
			}}
			resumed := digdagRun{Failed: map[string]bool{}, Output: map[string]string{"check": "try\n", "last": "", "success": "done\n"}}
			map[bool]digdagRun{true: failed, false: resumed}[exact].Output["further"] = "" // a failure blocks all later stages

			assert.Equal(t, failed, runOnDigdag(t, g, exact))
			require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(g.File), "approved"), nil, 0o666))
			assert.Equal(t, resumed, runOnDigdag(t, g, exact))
		})
	}
}

func TestItemsDirsAndWaitsOnDigdag(t *testing.T) {
	t.Parallel()
	for _, exact := range []bool{false, true} {
		t.Run(fmt.Sprint("exact=", exact), func(t *testing.T) {
			t.Parallel()
			run := runOnDigdag(t, load(t, fannedFlow, fannedFiles...), exact)
			assert.Empty(t, run.Failed)
			assert.Equal(t, "try\ntry\n", run.Output["arrive"])
			assert.Equal(t, "eu-a\neu-b $c\njp-a\njp-b $c\n", run.Output["load"])
		})
	}
}

func goZones(t *testing.T) (names []string) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	zones, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib/time/zoneinfo.zip"))
	require.NoError(t, err)
	defer zones.Close()
	for _, zone := range zones.File {
		names = append(names, zone.Name)
	}
	return names
}

func TestZonesAndSchedulesOnDigdag(t *testing.T) {
	t.Parallel()
	flows := map[string]flow.Flow{}
	for _, zone := range goZones(t) {
		flows[zone] = flow.Flow{Timezone: zone, Schedule: "0 12 * * *"}
	}
	for _, schedule := range []string{"@hourly", "@weekly", "@yearly", "*/7 9-17 * * mon-fri", "0 3 1 * mon", "0 0 31 * *", "0 0 29 2 *", "0 0 30 2 sun", "5 4 */10 jan,jul sat"} {
		flows[schedule] = flow.Flow{Timezone: "Asia/Tokyo", Schedule: schedule}
	}
	var questions, answers []string
	for _, key := range slices.Sorted(maps.Keys(flows)) {
		f := flows[key]
		f.Name, f.Jobs = "f", []flow.Job{{Name: "a", Sh: "true"}}
		dig := compile(t, export(t, load(t, asJSON(t, f)), false)).config
		cron, err := f.Cron()
		require.NoError(t, err)
		at := time.Date(2024, 1, 20, 0, 0, 0, 0, time.UTC) // past, so that the two zone databases agree
		for range map[bool]int{true: 1, false: 30}[key == f.Timezone] {
			question := fmt.Sprint(dig["timezone"].Value, "\t", dig["schedule"].Content[1].Value, "\t", at.Unix())
			at = cron.Next(at)
			questions, answers = append(questions, question), append(answers, fmt.Sprint(at.Unix()))
		}
	}
	cmd := java(t, "junban.Times")
	cmd.Stdin = strings.NewReader(strings.Join(questions, "\n"))
	out, err := cmd.Output()
	require.NoError(t, err)
	got := strings.Split(strings.TrimSpace(string(out)), "\n")
	require.Len(t, got, len(questions))
	for i, question := range questions {
		assert.Equal(t, answers[i], got[i], question)
	}
}
