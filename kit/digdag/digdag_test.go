package digdag_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/digdag"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/registry"
)

type Segment struct{ junban.Task }

// load takes a flow's text, then the name and text of each other file.
func load(t testing.TB, text string, files ...string) *flow.Graph {
	dir := filepath.Join(t.TempDir(), "project")
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
		require.NoError(t, os.WriteFile(path, []byte(files[i+1]), 0o666))
	}
	tasks, err := registry.New(Segment{})
	require.NoError(t, err)
	g, err := flow.Loader{AllowShell: true, Tasks: tasks}.LoadBytes(filepath.Join(dir, "f.yaml"), []byte(text))
	require.NoError(t, err)
	return g
}

func asJSON(t testing.TB, f flow.Flow) string {
	data, err := json.Marshal(f)
	require.NoError(t, err)
	return string(data)
}

func export(t testing.TB, g *flow.Graph, exact bool) []byte {
	dig, _, err := digdag.Export(g, digdag.Options{Exact: exact})
	require.NoError(t, err)
	return dig
}

func TestSettingsCarryOverAndTheRestIsNoted(t *testing.T) {
	g := load(t, `name: nightly
timezone: Asia/Tokyo
schedule: 0 3 1 * mon
concurrency: 2
params: {REGION: eu}
jobs:
  - {name: fetch, sh: "echo ${HOME}", retries: 2, timeout: 1m, outputs: [x]}
  - {name: Fetch 2, flow: sub/in.yaml, params: {REGION: us}}
  - {name: success, sh: "echo ${A:-x}"}
edges: [[fetch, success], [Fetch 2, success]]
on_success: ./notify.sh ok
on_failure: ./notify.sh failed`, "sub/in.yaml", "name: in\njobs: [{name: a, sh: ./a.sh}]\non_failure: x")
	dig, notes, err := digdag.Export(g, digdag.Options{})
	require.NoError(t, err)
	assert.Equal(t, `timezone: Asia/Tokyo
schedule:
    cron>: "0 3 1 * *|0 3 * * 1"
    skip_on_overtime: true
_export:
    JUNBAN_DATE: "${session_date}"
    JUNBAN_RUN: "${session_id}"
    JUNBAN_SCHEDULED_TIME: "${session_time}"
    REGION: "eu"
    TZ: "Asia/Tokyo"
_error:
    sh>: "exec </dev/null; ./notify.sh failed"
+group_0:
    _parallel:
        limit: 2
    +fetch:
        _retry:
            limit: 2
            interval: 1
            interval_type: exponential
            max_interval: 300
        sh>: "echo ${'$'}{HOME}"
    # Fetch 2/a
    +fetch_2_a_d599652c42:
        REGION: "us"
        sh>: "exec </dev/null; set -eu; cd ./sub; set +u; ./a.sh"
# success
+success_aee408847d:
    sh>: "exec </dev/null; eval 'echo $$''{A:-x}'"
+success:
    sh>: "exec </dev/null; ./notify.sh ok"
`, string(dig))
	assert.Equal(t, []string{
		"outputs are left out, so Digdag never skips job fetch",
		"the timeout is left out for job fetch",
		"the included flow's on_failure is left out for job Fetch 2",
	}, notes)
}

func randomFlow(random *rand.Rand) flow.Flow {
	f := flow.Flow{Name: "f", Concurrency: 1 + random.IntN(6), OnSuccess: "last"}
	count, density := 1+random.IntN(20), random.Float64()/2
	for _, i := range random.Perm(count) {
		job := flow.Job{Name: fmt.Sprint("ジョブ", i), Sh: fmt.Sprint("job ", i)}
		if random.IntN(8) == 0 {
			job = flow.Job{Name: job.Name, Flow: "in.yaml"}
		}
		f.Jobs = append(f.Jobs, job)
		for parent := range i {
			if random.Float64() < density {
				f.Edges = append(f.Edges, flow.Edge{fmt.Sprint("ジョブ", parent), job.Name})
			}
		}
	}
	return f
}

func TestOrderOnRandomGraphs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		g := load(t, asJSON(t, randomFlow(random)), "in.yaml", `[["a", "b"], ["a", "c"]]`)
		upstream := map[*flow.Node]map[*flow.Node]bool{}
		var commands []*flow.Node
		for _, n := range g.Nodes {
			upstream[n] = map[*flow.Node]bool{}
			for _, parent := range n.After {
				upstream[n][parent] = true
				for further := range upstream[parent] {
					upstream[n][further] = true
				}
			}
			if n.Command != "" {
				n.Command, commands = "job "+n.Name, append(commands, n) // so that a task says which job it is
			}
		}
		for _, exact := range []bool{false, true} {
			tasks := map[string]*task{}
			for _, k := range compile(t, export(t, g, exact)).all() {
				if k.config["sh>"] != nil {
					command := strings.TrimPrefix(k.config["sh>"].Value, "exec </dev/null; ")
					require.NotContains(t, tasks, command)
					tasks[command] = k
				}
			}
			require.Len(t, tasks, len(commands)+1)
			beforeLast := tasks["last"].waitsFor(map[*task]bool{})
			for _, n := range commands {
				require.True(t, beforeLast[tasks[n.Command]])
				waits := tasks[n.Command].waitsFor(map[*task]bool{})
				for _, other := range commands {
					if want := upstream[n][other]; want || exact {
						require.Equal(t, want, waits[tasks[other.Command]], "exact=%v: does %s wait for %s?", exact, n.Name, other.Name)
					}
				}
			}
		}
	}
}

func TestNamesDoNotDependOnOtherJobs(t *testing.T) {
	names := func(list string) (keys []string) {
		for _, k := range compile(t, export(t, load(t, list), true)).children {
			keys = append(keys, k.name)
		}
		return keys
	}
	few := names(`[["a b", "ジョブ１"]]`)
	assert.Subset(t, names(`[["a_b", "a-b"], ["A b", "ジョブ1"], ["タスク１", "ジョブ１"], ["group_0", "a b"], ["1", "x\n+evil: 1"]]`), few)
	assert.Equal(t, "my-flow.dig", digdag.FileName(&flow.Flow{Name: "my-flow"}))
	assert.Regexp(t, `^flow_1_[0-9a-f]{10}\.dig$`, digdag.FileName(&flow.Flow{Name: "夜間/１"}))
}

func TestAVariableThatDigdagsEnvironmentLacksFailsTheJob(t *testing.T) {
	dig, notes, err := digdag.Export(load(t, "name: f\nparams: {DIR: '${NOT_SET}/x'}\njobs: [{name: a, sh: echo ran}]"), digdag.Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"Digdag's environment must set NOT_SET"}, notes)
	script, _ := compile(t, dig).children[0].command(t)
	out, err := exec.Command("sh", "-c", script).Output()
	assert.Equal(t, "!", outcome(string(out), err != nil))
}

func TestWhatDigdagCannotExpressNamesTheJob(t *testing.T) {
	_, _, err := digdag.Export(load(t, "name: f\njobs: [{name: seg, task: Segment}, {name: up, flow: ../in.yaml}]", "../in.yaml", `[["START", "a"]]`), digdag.Options{})
	assert.ErrorContains(t, err, "job seg: Digdag cannot run a Go task")
	assert.ErrorContains(t, err, "job up/a: Digdag runs commands only inside the project")

	_, _, err = digdag.Export(load(t, `name: f
timezone: America/New_York
dates: {HOUR: {format: "%H", shift: -1h}, WEEK: {format: "%U"}, FINE: {shift: -1d}}
jobs: [{name: a, sh: x, outputs: [a], reuse: true}, {name: b, sh: x, outputs: [b], on_change: keep}, {name: c, sh: x, outputs: [c]}]`), digdag.Options{})
	assert.ErrorContains(t, err, "jobs a, b: Digdag would make the outputs again")
	assert.ErrorContains(t, err, "date HOUR: Digdag cannot shift by hours")
	assert.ErrorContains(t, err, "date WEEK: Digdag has no way to write %U")
	assert.NotContains(t, err.Error(), "FINE")

	f := flow.Flow{Name: "f"}
	for i := range 999 {
		f.Jobs = append(f.Jobs, flow.Job{Name: fmt.Sprint("j", i), Sh: "true"})
	}
	_, _, err = digdag.Export(load(t, asJSON(t, f)), digdag.Options{Exact: true})
	assert.ErrorContains(t, err, "job j998 and what follows it do not fit")
	_, _, err = digdag.Export(load(t, asJSON(t, f)), digdag.Options{Exact: true, MaxTasks: 1001})
	assert.NoError(t, err)

	f.Jobs = f.Jobs[:997]
	_, _, err = digdag.Export(load(t, asJSON(t, f)), digdag.Options{})
	assert.ErrorContains(t, err, "would count 1001 tasks", "the group and +success count too")
}

const fannedFlow = `name: f
params: {TABLES: "a\nb $c", REGION: none}
jobs:
  - {name: arrive, wait: {sh: "echo try; test -e asked || { touch asked; false; }", every: 500ms, timeout: 1m}}
  - {name: none, after: [arrive], for_each: {X: []}, sh: "false"}
  - {name: region, after: [none], for_each: {REGION: [eu, jp]}, flow: in.yaml}
  - {name: load, after: [region], dir: out, sh: ls}`

var fannedFiles = []string{"out/.keep", "", "in.yaml", `name: in
jobs: [{name: extract, for_each: {TABLE: "${TABLES}"}, dir: out, sh: 'test -e ../asked; touch "$REGION-$TABLE"'}]`}

func TestItemsAreWrittenOutAndAWaitBecomesRetries(t *testing.T) {
	dig := string(export(t, load(t, fannedFlow, fannedFiles...), false))
	assert.Contains(t, dig, "+arrive:\n    _retry:\n        limit: 60\n        interval: 1\n        interval_type: constant\n")
	assert.Contains(t, dig, "# region[jp]/extract[b $c]\n")
	assert.Equal(t, 5, strings.Count(dig, "cd ./out"))
}

func TestKeysThatDigdagLacksAreRefusedByName(t *testing.T) {
	for settings, want := range map[string]string{
		"if: ls": "job a: if: ", "capture: V": "job a: capture: ", "resources: {db: 1}": "job a: resources: ", "allow_failure: true": "job a: allow_failure: ",
		"wait: {sh: ls}": "job a: wait: ", "for_each: {X: [1, 2]}, if: ls": "job a: if: ", `for_each: {X: "${HOME}"}`: "job a: for_each: ",
		`for_each: {X: ["${JUNBAN_DATE}"]}`: "job a: for_each: ", "dir: ..": "job a: Digdag runs commands only inside", "dir: ~/x": "job a: Digdag runs commands only inside",
	} {
		_, _, err := digdag.Export(load(t, "name: f\nresources: {db: 1}\njobs: [{name: a, sh: ls, "+settings+"}]"), digdag.Options{})
		assert.ErrorContains(t, err, want)
	}
	_, _, err := digdag.Export(load(t, "name: f\nsecrets: [A]\nenv_file: [a]\njobs: [{name: a, sh: ls}]"), digdag.Options{})
	assert.ErrorContains(t, err, "secrets: ")
	assert.ErrorContains(t, err, "env_file: ")
}

func TestAJobStillWaitsForTheMakersOfItsInputs(t *testing.T) {
	g := load(t, `name: f
jobs:
  - {name: read, sh: read, inputs: ["${JUNBAN_DATE}/a", "b/*.csv"]}
  - {name: a, sh: a, outputs: ["${JUNBAN_DATE}/a"]}
  - {name: b, sh: b, outputs: [b/1.csv]}`)
	for _, exact := range []bool{false, true} {
		tasks := compile(t, export(t, g, exact)).children
		read := tasks[len(tasks)-1]
		if !exact { // its last is +success
			read = tasks[len(tasks)-2]
		}
		commands := 0
		for before := range read.waitsFor(map[*task]bool{}) {
			if len(before.children) == 0 {
				commands++
			}
		}
		assert.Equal(t, 2, commands, exact)
	}
}

func FuzzExport(f *testing.F) {
	for _, text := range []string{"${HOME}", "${A:-x}", "$$", "a\n+b:\n", "!include:x", "\u0085\u2028\ufeff\x7f🚀", `"\`} {
		f.Add(text, text, text)
	}
	f.Fuzz(func(t *testing.T, name, command, param string) {
		doc := flow.Flow{Name: "f", Params: map[string]string{"P": "x" + strings.ReplaceAll(param, "${", "$${")}, Jobs: []flow.Job{{Name: name, Sh: command}}}
		g, err := flow.Loader{AllowShell: true}.LoadBytes("f.json", []byte(asJSON(t, doc)))
		if err != nil {
			return
		}
		tasks := compile(t, export(t, g, true)).children
		require.Len(t, tasks, 1)
		script, env := tasks[0].command(t)
		quoted := strings.NewReplacer("'", `'\''`, "${", "$''{").Replace
		command, value := g.Nodes[0].Command, strings.ReplaceAll(g.Flow.Params["P"], "$${", "${")
		require.True(t, strings.HasSuffix(script, command) || strings.Contains(script, quoted(command)+"'"), script)
		require.True(t, env["P"] == value || strings.Contains(script, "P='"+quoted(value)+"'"), script)
	})
}
