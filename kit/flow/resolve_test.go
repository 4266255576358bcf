package flow_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/testkit"
	"github.com/junban/junban/kit/flow"
)

var newYear = time.Date(2027, 1, 1, 18, 0, 0, 0, time.UTC)

func (p project) resolve(run flow.RunInfo) map[string]*flow.Resolved {
	g := p.graph()
	resolution, err := g.Resolve(run)
	require.NoError(p, err)
	jobs := map[string]*flow.Resolved{}
	for _, n := range g.Nodes {
		jobs[n.Name] = resolution.Job(n)
	}
	return jobs
}

// check returns what `junban check` would.
func (p project) check() error {
	g, err := p.loader.Load(p.path("f.yaml"))
	if err != nil {
		return err
	}
	return g.Check()
}

func TestVariablesAreExpandedOnceFromParamsDatesTheRunAndTheEnvironment(t *testing.T) {
	for name, value := range map[string]string{"PW": "real${BASE}", "BASE": "shadowed", "HOME": "/home/u", "TOOLS": "env"} {
		t.Setenv(name, value)
	}
	p := newProject(t, `name: f
timezone: Asia/Tokyo
dates: {DAY: {format: "%Y%m%d", shift: -1d}}
params:
  LOG: ${BASE}/log/${JUNBAN_JOB}
  BASE: /srv
  PW: ${PW}
  REF: ~/ref
  TOOLS: ${TOOLS}:flow
  TEXT: $${BASE} $BASE $$ a~/b
  OUT: out/${DAY}/${JUNBAN_DATE}.${JUNBAN_RUN}
  GIVEN: default
  COPY: ${GIVEN}
jobs:
  - {name: a, sh: x}
  - {name: b, sh: x, params: {BASE: /tmp, TOOLS: "${TOOLS}:job"}}
  - {name: c, task: Note, with: {Text: "${BASE} and $${BASE}", Out: "${GIVEN}"}}`)
	jobs := p.resolve(flow.RunInfo{ID: "7", Scheduled: newYear, Params: map[string]string{"GIVEN": "~/${BASE}"}})
	want := map[string]string{
		"LOG": "/srv/log/a", "BASE": "/srv", "PW": "real${BASE}", "REF": "/home/u/ref", "TOOLS": "env:flow", "TEXT": "${BASE} $BASE $$ a~/b",
		"OUT": "out/20270101/2027-01-02.7", "GIVEN": "~/${BASE}", "COPY": "~/${BASE}",
	}
	assert.Equal(t, want, jobs["a"].Params())
	want["OUT"] = "out/${DAY}/${JUNBAN_DATE}.7"
	assert.Equal(t, want, jobs["a"].UndatedParams())
	assert.Subset(t, jobs["b"].Variables(), map[string]string{"LOG": "/tmp/log/b", "TOOLS": "env:flow:job", "DAY": "20270101", "TZ": "Asia/Tokyo"})
	assert.Equal(t, Note{Text: "/srv and ${BASE}", Out: "~/${BASE}", Dir: p.dir}, jobs["c"].Task)
}

func TestAnIncludedFlowSeesTheVariablesOutsideItAndNotTheReverse(t *testing.T) {
	t.Setenv("PW", "real")
	p := newProject(t, `name: f
dates: {DAY: {format: "%d"}}
params: {PW: "${PW}", DIR: outer}
jobs: [{name: in, flow: in.yaml, params: {REGION: eu, SRC: "${DIR}"}}]`)
	p.write("in.yaml", `name: in
timezone: Asia/Tokyo
dates: {HOUR: {format: "%H"}}
params: {PW: changeme, REGION: none, DAY: never, OUT: "${REGION}/${DAY}/${HOUR}"}
jobs: [{name: a, sh: x, params: {DIR: inner}}]`)
	job := p.resolve(flow.RunInfo{Scheduled: newYear})["in/a"]
	assert.Equal(t, map[string]string{"PW": "real", "REGION": "eu", "SRC": "outer", "DIR": "inner", "OUT": "eu/01/18"}, job.Params())
	assert.NotContains(t, job.Variables(), "TZ")
}

func TestAJobKnowsTheDatesThatItNames(t *testing.T) {
	p := newProject(t, `name: f
dates: {DAY: {format: "%d"}}
params: {OUT: "out/${DAY}", DEEP: "${OUT}/x", PLAIN: p}
jobs:
  - {name: none, sh: echo $PLAIN $TODAY $DAYS, outputs: ["${PLAIN}"]}
  - {name: command, sh: echo $DAY}
  - {name: python, shell: python3 -c, sh: 'print(environ["DEEP"])'}
  - {name: param, sh: x, params: {A: "${DEEP}"}}
  - {name: input, sh: x, inputs: ["${OUT}/*"]}
  - {name: output, sh: x, outputs: ["${DAY}"]}
  - {name: with, task: Note, with: {Text: "${DAY}"}}
  - {name: fixed, sh: echo $OUT, params: {DAY: "05"}}
  - {name: run, sh: echo $JUNBAN_DATE $JUNBAN_RUN}`)
	for name, job := range p.resolve(flow.RunInfo{Scheduled: newYear}) {
		want, special := map[string]map[string]string{"none": {}, "fixed": {}, "run": {"JUNBAN_DATE": "2027-01-01"}}[name]
		if !special {
			want = map[string]string{"DAY": "01"}
		}
		assert.Equal(t, want, job.Dates(), name)
	}
}

func TestDatesFollowTheCalendarOfTheFlowsZone(t *testing.T) {
	for _, c := range [][4]string{
		{"Asia/Tokyo", "2027-01-01T00:00:00+09:00", "-1d", "2026-12-31 00:00"},
		{"UTC", "2028-03-31T05:00:00Z", "-1mo", "2028-02-29 05:00"},
		{"UTC", "2028-02-29T05:00:00Z", "1 Year", "2029-02-28 05:00"},
		{"UTC", "2027-01-10T05:00:00Z", "-1w1d+1h30m", "2027-01-02 06:30"},
		{"America/New_York", "2027-03-15T00:30:00-04:00", "-1d", "2027-03-14 00:30"},
		{"America/New_York", "2027-03-15T00:30:00-04:00", "-24h", "2027-03-13 23:30"},
		{"America/New_York", "2027-03-15T02:30:00-04:00", "-1d", "2027-03-14 03:00"},
		{"Europe/Berlin", "2027-03-29T02:30:00+02:00", "-1d", "2027-03-28 03:00"},
		{"America/Santiago", "2024-09-09T00:00:00-03:00", "-1d", "2024-09-08 01:00"},
	} {
		at, err := time.Parse(time.RFC3339, c[1])
		require.NoError(t, err)
		p := newProject(t, fmt.Sprintf("%stimezone: %s\ndates: {D: {format: '%%F %%R', shift: %s}}", oneCommand, c[0], c[2]))
		assert.Equal(t, c[3], p.resolve(flow.RunInfo{Scheduled: at.UTC()})["a"].Variables()["D"], "%q", c)
	}
}

func TestADatedOutputIsMadeForEachDayAndTheOthersStay(t *testing.T) {
	p := newProject(t, `name: f
jobs: [{name: a, sh: echo a >> ran; echo 1 > reports/$JUNBAN_DATE.csv, outputs: ["reports/${JUNBAN_DATE}.csv"]}]`)
	first, second := flow.RunOptions{Scheduled: newYear}, flow.RunOptions{Scheduled: newYear.AddDate(0, 0, 1)}
	p.succeeds(first, "a")
	p.succeeds(second, "a")
	p.succeeds(first, "")
	p.edit("f.yaml", "echo 1", "echo 2")
	p.succeeds(second, "a")
	assert.Equal(t, "1\n2\n", p.read("reports/2027-01-01.csv")+p.read("reports/2027-01-02.csv"))
}

func TestBadVariablesAndPathsNameTheirCause(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	doubling := "params:\n  P0: xxxxxxxx\n"
	for i := 1; i < 60; i++ {
		doubling += fmt.Sprintf("  P%d: ${P%d}${P%[2]d}\n", i, i-1)
	}
	many := "params: {A: " + strings.Repeat("x", 500_000) + "}\njobs:\n"
	for i := range 600 {
		many += fmt.Sprintf("- {name: j%d, sh: x, params: {B: '${A}.'}}\n", i)
	}
	job := func(keys string) string { return "jobs: [{name: a, sh: x, " + keys + "}]\n" }
	for want, text := range map[string]string{
		`f.yaml:3: param B: ${REGON} names no param, date or environment variable; did you mean "REGION"?`: job("") + "params: {REGION: eu, B: '${REGON}'}",
		`input "${NOPE}": ${NOPE} names no`:  job(`inputs: ["${NOPE}"]`),
		"${E} is empty, so the path":         job(`outputs: ["${E}/data/"], params: {E: ""}`),
		`"${OUT}/": ${E} is empty`:           job(`outputs: ["${OUT}/"], params: {E: "", OUT: "out/${E}"}`),
		"only this job writes":               job(`outputs: ["out/${UP}"], params: {UP: ..}`),
		`"~/": it must name a file`:          job(`outputs: [~/]`),
		"it is the home directory":           job(`outputs: ["${HOME}/"]`),
		"only ~/ is expanded":                job(`outputs: [~ann/x]`),
		"no command is run":                  job(`outputs: ["$(date).csv"]`),
		"patterns are not expanded":          job(`outputs: ["*.csv"]`),
		"an input is among its own outputs":  job(`inputs: [./x], outputs: [x]`),
		"its own outputs, which are cleared": job(`inputs: ["d/*.md"], outputs: [d/]`),
		`f.yaml:2: job "a": a job waits for the one that makes its input, and that forms a cycle: a -> b -> a`: "jobs: [{name: a, sh: x, inputs: [o]}, {name: b, sh: x, outputs: [o]}]\nedges: [[a, b]]",
		"param LOG: a variable is written ${HOME} here":                                                        job(`params: {LOG: $HOME/log}`),
		"unmatched [":                                  job(`inputs: ["a[.csv"]`),
		"or $${ for the text":                          job(`params: {A: "${B:-x}"}`),
		"which is made from it in turn":                job(`params: {A: "${B}", B: "${A}"}`),
		"set only for commands":                        job(`params: {A: "${JUNBAN_ATTEMPT}"}`),
		"not set for hooks":                            job("") + "params: {A: '${JUNBAN_JOB}'}\non_failure: x",
		"an output holds the flow":                     job(`outputs: ["${JUNBAN_FLOW}.yaml"]`),
		`job "a" makes x too`:                          `jobs: [{name: a, sh: x, outputs: [x]}, {name: b, sh: x, outputs: ["${X}"], params: {X: x}}]`,
		"longer than 1 MiB with its variables":         job("") + doubling,
		"expand to more than 5000000 values or 256 Mi": many,
	} {
		assert.ErrorContains(t, newProject(t, "name: f\n"+text).check(), want)
	}
}

func TestARunsParamsMendAFlowOrBreakIt(t *testing.T) {
	p := newProject(t, `name: f
params: {WHO: ""}
jobs: [{name: a, sh: echo a >> ran; touch $WHO, outputs: ["${WHO}"]}]`)
	require.ErrorContains(t, p.graph().Check(), "${WHO} is empty")
	for who, want := range map[string]string{"": "${WHO} is empty", "f.yaml": "holds the flow itself"} {
		_, err := p.graph().Open(flow.RunOptions{Params: map[string]string{"WHO": who}})
		assert.ErrorContains(t, err, want)
	}
	p.succeeds(flow.RunOptions{Params: map[string]string{"WHO": "ann"}}, "a")
}

func TestAFlowThatMayNotRunCommandsCannotReadTheEnvironment(t *testing.T) {
	t.Setenv("TOKEN", "secret")
	for text, want := range map[string]string{"${TOKEN}": "${TOKEN} names no param or date", "~/x": "~ needs HOME"} {
		p := newProject(t, "name: f\njobs: [{name: a, task: Note, with: {Text: '"+text+"'}}]")
		p.loader.AllowShell = false
		_, err := p.graph().Resolve(flow.RunInfo{})
		assert.ErrorContains(t, err, want)
	}
}

func TestInputsMatchPatternsButVariablesStayText(t *testing.T) {
	p := newProject(t, `name: f
params: {ODD: "[a]{b}"}
jobs: [{name: a, sh: x, inputs: [absent.sh, "sql/*.sql", "**/c.{sql,txt}", "${ODD}/*", "${ODD}/d", "none/*", "$${x}"]}]`)
	for _, name := range []string{"sql/b.sql", "sql/a.sql", "sql/.swap.sql", "sql/old/c.sql", "[a]{b}/d", "ab/d"} {
		p.write(name, "")
	}
	var got []string
	for _, input := range p.resolve(flow.RunInfo{})["a"].Inputs {
		paths, err := input.Paths()
		require.NoError(t, err)
		got = append(got, filepath.ToSlash(strings.ReplaceAll(strings.Join(paths, " "), p.dir, "")))
	}
	assert.Equal(t, []string{"/absent.sh", "/sql/a.sql /sql/b.sql", "/sql/old/c.sql", "/[a]{b}/d", "/[a]{b}/d", "", "/${x}"}, got)
}

func TestOutputsAreComparedThroughLinks(t *testing.T) {
	for outputs, want := range map[string]string{
		"real/pkg/": "holds the flow itself", "cur/": "holds the flow itself", "cur": "holds the flow itself", "chain/": "holds the flow itself",
		"real/pkg/s.yaml": "holds the flow itself", "cur/x, real/x": "makes real/x too", "later/x, unmade/": "later/x lies inside",
		"cur/x, real/y, loop/z, chain": "",
	} {
		p := newProject(t, "name: f\njobs: [{name: in, flow: cur/pkg/s.yaml}, {name: a, sh: x, outputs: ["+outputs+"]}]")
		p.write("real/pkg/s.yaml", oneCommand)
		for link, target := range map[string]string{"cur": "real", "chain": "cur/pkg/../pkg", "later": p.path("unmade"), "loop": "loop"} {
			testkit.MustLink(t, filepath.FromSlash(target), p.path(link))
		}
		if want == "" {
			assert.NoError(t, p.check())
		} else {
			assert.ErrorContains(t, p.check(), want, outputs)
		}
	}
}
