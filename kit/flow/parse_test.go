package flow_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

const everyKey = `version: 1
name: nightly
description: every key
timezone: Asia/Tokyo
schedule: "0 3 * * *"
paused: true
catchup: 3d
late_after: 2h
keep: 30d
grace: 60s
hook_timeout: 1m
concurrency: 3
shell: bash
on_change: keep
dates:
  DAY: {format: "%Y%m%d", shift: -1d}
params: {REGION: eu, ZIP: 007, COUNTRY: no}
env_file: [prod.env]
secrets: [DB_PASSWORD]
resources: {db: 2}
jobs:
  - name: ジョブ１
    description: the first
    sh: |
      ./import.sh
      echo done
    params: {V: 1.10}
    retries: 2
    backoff: 5s
    timeout: 10m
    shell: /bin/sh -c
    inputs: [import.sh, "sql/*.sql"]
    outputs: [out/raw.csv]
    reuse: true
    on_change: refuse
    position: {x: 1.5, y: -20}
  - name: segment
    task: BuildSegment
    with: {Table: users, N: 5, Big: 9007199254740993, On: true, Tags: [a, 1.10]}
    concurrency: 2
  - name: publish
    flow: publish.yaml
  - name: tables
    after: [publish]
    for_each: {ZONE: [eu, 007], KIND: "${KINDS}"}
    if: test -e go
    wait: {sh: test -e here, every: 5m, timeout: 4h}
    sh: ls
    dir: tools
    capture: TABLES
    allow_failure: true
    resources: {db: 1}
edges: [[START, ジョブ１], [ジョブ１, segment], [segment, publish]]
on_success: ./notify.sh ok
on_failure: ./notify.sh failed
`

func parse(t testing.TB, text string) *flow.Flow {
	f, err := flow.Parse("f.yaml", []byte(text))
	require.NoError(t, err)
	return f
}

func TestValuesAreTheTextThatWasTyped(t *testing.T) {
	f := parse(t, everyKey)
	assert.Equal(t, map[string]string{"REGION": "eu", "ZIP": "007", "COUNTRY": "no"}, f.Params)
	assert.Equal(t, flow.Job{
		Name: "ジョブ１", Description: "the first", Sh: "./import.sh\necho done\n", Params: map[string]string{"V": "1.10"}, Retries: 2,
		Backoff: "5s", Timeout: "10m", Outputs: []string{"out/raw.csv"}, Position: &flow.Position{X: 1.5, Y: -20},
		Shell: "/bin/sh -c", Inputs: []string{"import.sh", "sql/*.sql"}, Reuse: new(true), OnChange: "refuse",
	}, f.Jobs[0])
	assert.Equal(t, map[string]any{"Table": "users", "N": json.Number("5"), "Big": "9007199254740993", "On": true, "Tags": []any{"a", "1.10"}}, f.Jobs[1].With)
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	want := parse(t, everyKey)
	asJSON, err := json.MarshalIndent(want, "", "\t")
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + everyKey,
		"UTF-16":          utf16,
		"markers":         "\n---\n" + everyKey + "---\n\n",
		"capitals":        strings.NewReplacer("name:", "Name:", "edges:", "EDGES:").Replace(everyKey),
		"decomposed":      strings.Replace(everyKey, "ジョブ１", norm.NFD.String("ジョブ１"), 1),
		"JSON":            "\ufeff" + string(asJSON),
	} {
		assert.Equal(t, want, parse(t, text), name)
	}
	assert.Equal(t, "🚀/", parse(t, `{"name": "\ud83d\ude80\/", "jobs": [{"name": "a", "sh": "x"}]}`).Name)
}

func TestEveryProblemIsReportedAtOnceWithItsLine(t *testing.T) {
	f, err := flow.Parse("f.yaml", []byte(`name: broken
timezone: Asia/Tokio
concurency: 2
jobs:
  - name: fetch
    sh: a
    retrys: 2
  - {name: fetch, sh: b}
  - name: load
    timeout: 10
  - {name: x, sh: c, flow: d}
  - {name: y, sh: [ -f x ], needs: x}
edges:
  - [fetch, lode]
  - [x, y]
  - [y, x]
  - [x]
  - [x, START]
  - [start, x]
name: again
`))
	require.NotNil(t, f, "an editor can still open it")
	assert.Equal(t, []string{
		`f.yaml:2: unknown time zone "Asia/Tokio"; write an IANA name such as Asia/Tokyo or UTC, in that letter case`,
		`f.yaml:3: unknown key "concurency"; did you mean "concurrency"?`,
		`f.yaml:7: job "fetch": unknown key "retrys"; did you mean "retries"?`,
		`f.yaml:8: job "fetch": duplicate name: the job on line 5 has it too`,
		`f.yaml:9: job "load": it has nothing to do: give it sh, task, flow or wait`,
		`f.yaml:10: job "load": timeout must be a duration above zero with its unit, such as 30s, 10m or 1h30m, not "10"`,
		`f.yaml:11: job "x": it has sh and flow; keep one`,
		`f.yaml:12: job "y": sh must be text; quote it if it starts with [ or {, or holds ": "`,
		`f.yaml:12: job "y": unknown key "needs"; order jobs with after: [names] in a job, or with the flow's edges: [[from, to]]`,
		`f.yaml:14: the edge names an unknown job "lode"; did you mean "load"?`,
		`f.yaml:16: the edges form a cycle: x -> y -> x; remove one of them`,
		`f.yaml:17: an edge is a list of two names: [from, to]`,
		`f.yaml:18: an edge cannot lead to START; write [START, job]`,
		`f.yaml:19: the edge names an unknown job "start"; did you mean "START"?`,
		`f.yaml:20: key "name" is given twice, first on line 1`,
	}, strings.Split(err.Error(), "\n"))
}

func TestALargeFlowsFirstProblemsAreReportedInOrder(t *testing.T) {
	for _, every := range []int{499, 40} {
		text, want := []byte("name: f\njobs:\n"), []int{}
		for i := range 5000 {
			command := "true"
			if i%every == 0 || i == 4999 {
				command, want = "if", append(want, i+3)
			}
			text = fmt.Appendf(text, "- {name: j%d, sh: %s}\n", i, command)
		}
		if len(want) > 100 {
			want = append(want[:100], 0) // which says that more follow
		}
		_, err := flow.Parse("f.yaml", text)
		var problems flow.Problems
		require.ErrorAs(t, err, &problems)
		var lines []int
		for _, p := range problems {
			lines = append(lines, p.Line)
		}
		assert.Equal(t, want, lines)
	}
}

func TestEachSeparateCycleIsReportedWithItsPath(t *testing.T) {
	_, err := flow.Parse("e.json", []byte(`[["a","b"],["b","c"],["c","a"],["c","b"],["c","d"],["d","d"]]`))
	var problems flow.Problems
	require.ErrorAs(t, err, &problems)
	require.Len(t, problems, 2)
	assert.Equal(t, []string{"a", "b", "c", "a"}, problems[0].Cycle)
	assert.Equal(t, []string{"d", "d"}, problems[1].Cycle)
}

func TestBadInputNamesItsCause(t *testing.T) {
	laughs := "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		laughs += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	job := "name: f\njobs:\n- name: a\n  sh: x\n"
	for want, text := range map[string]string{
		"is empty":                   "# nothing\n",
		"not UTF-8":                  "name: \x83\x57\x83\x87",
		"f.yaml:2: not valid YAML":   "jobs:\n\t- a",
		"second document":            job + "---\n" + job,
		"format version 2":           "version: 2\nsteps: []",
		"Drawflow export":            `{"drawflow": {}}`,
		"typographic quotation mark": `[[“START”, “a”]]`,
		"write START exactly so":     `[["Start", "a"]]`,
		"f.yaml:1: not valid YAML or JSON: remove the line that starts with //": "// mine\n[[\"a\", \"b\"]]",
		"full-width space":               "name:\u3000f\njobs: []",
		"longer than 1000 bytes":         `[["START", "` + strings.Repeat("a", 1001) + `"]]`,
		"is null":                        `[["a", null]]`,
		"as a tag":                       "name: f\njobs: [{name: a, sh: !grep x}]",
		"NUL":                            `{"name": "f", "jobs": [{"name": "a", "sh": "\u0000"}]}`,
		"be an environment variable":     job + "params: {a-b: c}",
		"whole number":                   job + "  retries: -1",
		"only this job writes":           job + "  outputs: [./]",
		"is written ${NAME}":             job + "  outputs: [out/$DAY.csv]",
		"only for task jobs":             job + "  with: {A: b}",
		"rebuild, keep or refuse":        job + "on_change: skip",
		"true or false":                  job + "  reuse: daily",
		"must be a map, such as {format": job + "dates: {D: '%F'}",
		"shows nothing of the date":      job + "dates: {D: {format: YYYYMMDD}}",
		`unknown directive "%q"`:         job + "dates: {D: {format: '%Y%q'}}",
		"months or minutes":              job + "dates: {D: {format: '%Y%m', shift: -1m}}",
		"with the units":                 job + "dates: {D: {shift: -1.5d}}",
		"inside [ ], quote a value that holds ${NAME}": job + "  outputs: [out/${DAY}.csv]",
		"inside { }, quote a value that holds ${NAME}": job + "params: {OUT: out/${DAY}}",
		"write bash exactly so":                        job + "shell: Bash",
		"five fields":                                  job + "schedule: '@every 5m'",
		"never comes":                                  job + "schedule: 0 0 30 2 *",
		"what its aliases stand for":                   laughs,
		"alias holds itself":                           "a: &a [*a]",
		"nested more than 64":                          strings.Repeat("[", 100) + strings.Repeat("]", 100),
		"more than 5000000 values":                     strings.Repeat("a,", 10_000_001),
		"larger than 64 MiB":                           string(make([]byte, flow.MaxBytes+1)),
		"more problems follow these 1":                 job + "edges:\n" + strings.Repeat("- [a, b]\n", 200),
	} {
		_, err := flow.Parse("f.yaml", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestACommandThatStartsWithNotIsNeverTurnedRound(t *testing.T) {
	const head = "name: f # !\r\njobs:\r\n- {name: '名前!', sh: "
	for _, command := range []string{"! grep x log", "&check ! grep x log", "\n  !\tgrep x log"} {
		_, err := flow.Parse("f.yaml", []byte(head+command+"}"))
		assert.ErrorContains(t, err, "YAML reads ! in sh as a tag; quote the value", command)
	}
	for _, command := range []string{"'! grep x log'", "test ! -e log"} {
		f, err := flow.Parse("f.yaml", []byte(head+command+"}"))
		require.NoError(t, err)
		assert.Equal(t, strings.Trim(command, "'"), f.Jobs[0].Sh)
	}
}

func TestAValueThatACommentCutsShortIsRefused(t *testing.T) {
	const head = "name: f\njobs:\n- name: a\n  "
	const job = head + "sh: x\n  "
	for _, text := range []string{
		head + `sh: echo "fix #12"`, head + "sh: git commit -m 'fix # 12' -q", head + "shell: python3 -c\n  sh: print('a #b')", job + "\non_failure: say \"a #b\"",
		job + "params:\n    TITLE: fix #12", job + "params:\n    CHANNEL: #alerts\n    B: b", job + "params:\n    CHANNEL: #alerts", job + "outputs:\n  - report #1.txt",
		head + "task: T\n  with:\n    Text: say \"a #b\"",
	} {
		_, err := flow.Parse("f.yaml", []byte(text))
		if assert.ErrorContains(t, err, "for a comment, which cuts", text) {
			assert.NotContains(t, err.Error(), "\n")
		}
	}
	for _, text := range []string{
		head + `sh: echo "a" # it's "fine"`, head + `sh: echo it\'s #it's fine`, head + `sh: 'echo "fix #12"' #1`, head + "sh: | # it's\n    echo \"fix #12\"",
		job + "params:\n    A: O'Brien # it's him\n    B: # none\n    C: 5 #five\n    D: 5 # 1 a day",
	} {
		parse(t, text)
	}
}

func TestNoMessageEchoesMoreThanALine(t *testing.T) {
	for _, long := range []string{strings.Repeat("x", 50_000), strings.Repeat(`a b\n`, 10_000), strings.Repeat("長 ", 10_000)} {
		p := newProject(t, strings.ReplaceAll(`{"name": "f", "timezone": "@", "schedule": "@", "concurrency": "@", "@": 1, "on_change": "@", "shell": "$@",
			"params": {"-@": "${@"}, "dates": {"D": {"shift": "@"}}, "edges": [["@.", "a"]], "jobs": [{"name": "@", "sh": "x", "timeout": "@", "outputs": ["@"]},
			{"name": "a", "flow": "@"}, {"name": "b", "task": "@"}, {"name": "c", "task": "Note", "with": {"Day": "@", "@": 1}}]}`, "@", long))
		problems := p.problems()
		assert.GreaterOrEqual(t, len(problems), 13)
		for _, problem := range problems {
			assert.True(t, strings.HasPrefix(problem, "f.yaml:"))
			assert.Less(t, utf8.RuneCountInString(problem), 500, problem)
		}
	}
}

func TestTooManyJobsAreRefusedBeforeTheyAreRead(t *testing.T) {
	f, err := flow.Parse("f.json", []byte(`{"name": "f", "jobs": [`+strings.Repeat("1,", 250_000)+"1]}"))
	assert.Nil(t, f)
	assert.ErrorContains(t, err, "f.json:1: the flow has more than 250000 jobs")
}

func TestAnchorsAndMergesAreFollowed(t *testing.T) {
	f := parse(t, "name: f\nx-usual: &usual {retries: 2, timeout: 1m}\njobs:\n- {<<: *usual, name: a, sh: &c run, retries: 3}\n- {name: b, sh: *c}")
	assert.Equal(t, []flow.Job{{Name: "a", Sh: "run", Retries: 3, Timeout: "1m"}, {Name: "b", Sh: "run"}}, f.Jobs)
}

func TestAnAdjacencyListBecomesOrdinaryTasks(t *testing.T) {
	var order []string
	tasks, err := parse(t, `[["b","c"],["START","a"],["a","b"]]`).Tasks(func(_ context.Context, job flow.Job) error {
		order = append(order, job.Name)
		return nil
	})
	require.NoError(t, err)
	_, err = junban.Run(t.Context(), tasks...)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c"}, order)
}

func TestTheSchemaAgreesWithTheParser(t *testing.T) {
	source, err := jsonschema.UnmarshalJSON(bytes.NewReader(flow.Schema()))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("flow.json", source))
	schema, err := compiler.Compile("flow.json")
	require.NoError(t, err)

	good, err := json.Marshal(parse(t, everyKey))
	require.NoError(t, err)
	for _, typ := range []reflect.Type{reflect.TypeFor[flow.Flow](), reflect.TypeFor[flow.Job]()} {
		for field := range typ.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			require.Contains(t, string(good), `"`+key+`":`, "the sample must use every key")
		}
	}
	for _, change := range [][2]string{
		{"", ""}, {`"retries"`, `"retrys"`}, {`"retries"`, `"x-retries"`}, {`"10m"`, `"10"`}, {`"version":1`, `"version":2`},
		{`"flow":`, `"sh":"x","flow":`}, {`"REGION"`, `"JUNBAN_X"`}, {`"name":"nightly",`, ``}, {`["START",`, `[`},
		{`"keep"`, `"skip"`}, {`"-1d"`, `"-1"`}, {`"-1d"`, `"+1mo 2days"`}, {`"%Y%m%d"`, `"YYYY"`}, {`"shift"`, `"offset"`}, {`"DAY"`, `"A DAY"`},
		{`"reuse":true`, `"reuse":2`}, {`"task":`, `"shell":"sh","task":`}, {`"flow":`, `"reuse":false,"flow":`}, {`"flow":`, `"inputs":["a"],"flow":`},
		{`"flow":`, `"wait":{"sh":"x"},"flow":`}, {`"flow":`, `"allow_failure":true,"flow":`}, {`"flow":`, `"if":"x","for_each":{"A":[]},"flow":`}, {`"task":`, `"dir":"a","task":`},
		{`"flow":"publish.yaml"`, `"wait":{"sh":"x"}`}, {`"flow":"publish.yaml"`, `"wait":{"sh":"x"},"capture":"A"`}, {`"sh":"test -e here",`, ``}, {`"4h"`, `"4"`}, {`"4h"`, `"2d"`},
		{`"TABLES"`, `"A B"`}, {`"capture":`, `"outputs":["a"],"capture":`}, {`"ZONE"`, `"1"`}, {`"007"]`, `["a"]]`}, {`"DB_PASSWORD"`, `"A=b"`}, {`"db":1`, `"db":-1`},
	} {
		text := strings.Replace(string(good), change[0], change[1], 1)
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		require.NoError(t, err)
		_, parseErr := flow.Parse("f.json", []byte(text))
		assert.Equal(t, parseErr == nil, schema.Validate(value) == nil, "%q: %v", change, parseErr)
	}
}
