package flow_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/junban/junban/internal/testkit"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func including(files ...string) string {
	text := "name: f\njobs:\n"
	for i, file := range files {
		text += fmt.Sprintf("- {name: j%d, flow: %q}\n", i, file)
	}
	return text
}

const oneCommand = "name: f\njobs: [{name: a, sh: x}]\n"

func TestProblemsOfIncludedFlowsAndTasksAreReportedTogether(t *testing.T) {
	p := newProject(t, including("sub/a.yaml", "sub/a.yaml", "gone.yaml")+
		"- {name: t, task: Not}\n- {name: u, task: Note, with: {Txt: a, Day: soon}}\n- {name: v, task: Note, with: {Text: '${REGON}'}}\nparams: {REGION: eu}")
	p.write("sub/a.yaml", including("../f.yaml")+"shedule: x")
	problems := p.problems()
	require.Len(t, problems, 7)
	for i, want := range []string{
		`sub/a.yaml:3: job "j0": the flow includes itself: f.yaml -> sub/a.yaml -> f.yaml`,
		`sub/a.yaml:4: unknown key "shedule"; did you mean "schedule"?`,
		`f.yaml:5: job "j2": cannot include "gone.yaml": `,
		`f.yaml:6: job "t": unknown task type "Not"; did you mean "Note"?`,
		`f.yaml:7: job "u": field Day: `,
		`f.yaml:7: job "u": unknown field "Txt"; did you mean "Text"?`,
		`f.yaml:8: job "v": ${REGON} names no param, date or environment variable; did you mean "REGION"?`,
	} {
		assert.Contains(t, problems[i], want)
	}
}

func TestSettingsReachJobsThroughIncludedFlows(t *testing.T) {
	p := newProject(t, `name: f
shell: outer -c
on_change: Keep
jobs:
- {name: a, sh: x}
- {name: b, sh: x, shell: own -c, on_change: " ｒｅｂｕｉｌｄ", reuse: yes}
- {name: plain, flow: in.yaml}
- {name: set, flow: in.yaml, shell: given -c, reuse: true}
- {name: other, flow: other.yaml, shell: given -c, on_change: rebuild}`)
	p.write("in.yaml", "name: in\njobs: [{name: a, sh: x}, {name: b, sh: x, reuse: false}]")
	p.write("other.yaml", oneCommand+"shell: inner -c\non_change: refuse")
	var got []string
	for _, n := range p.graph().Nodes {
		if n.Job.Sh != "" {
			got = append(got, fmt.Sprintf("%s %q %s %v", n.Name, n.Shell, n.OnChange, n.Reuse))
		}
	}
	assert.Equal(t, []string{
		`a "outer -c" keep false`, `b "own -c" rebuild true`, `plain/a "" keep false`, `plain/b "" keep false`,
		`set/a "given -c" keep true`, `set/b "given -c" keep false`, `other/a "inner -c" refuse false`,
	}, got)
}

func TestIncludesCannotLeaveTheRoot(t *testing.T) {
	outside := newProject(t, oneCommand)
	p := newProject(t, "")
	testkit.MustLink(t, outside.dir, p.path("link"))
	relative, err := filepath.Rel(p.dir, outside.dir)
	require.NoError(t, err)
	for _, dir := range []string{outside.dir, relative, "link"} {
		var answers []string
		for _, file := range []string{"f.yaml", "absent.yaml"} {
			p.write("f.yaml", including(filepath.Join(dir, file)))
			answers = append(answers, strings.Replace(p.problems()[0], file+`"`, "", 1))
		}
		assert.Contains(t, answers[0], "cannot include")
		assert.Equal(t, answers[0], answers[1], "the answer must not tell what exists outside")
	}
	_, err = p.loader.Load(outside.path("f.yaml"))
	assert.ErrorContains(t, err, "outside")
	_, err = p.loader.LoadBytes(p.path("link/new.yaml"), []byte(oneCommand))
	assert.Error(t, err)
	_, err = p.loader.Load(p.path("absent.yaml"))
	assert.ErrorIs(t, err, fs.ErrNotExist)

	p.write("f.yaml", including("link/f.yaml"))
	p.loader.Root = ""
	assert.Len(t, p.graph().Nodes, 2)
}

func TestAFlowCannotIncludeItselfUnderAnotherName(t *testing.T) {
	p := newProject(t, including("twin.yaml"))
	require.NoError(t, os.Link(p.path("f.yaml"), p.path("twin.yaml")))
	assert.Contains(t, p.problems()[0], "includes itself")
	_, err := p.loader.LoadBytes(p.path("unsaved.yaml"), []byte(including("unsaved.yaml")))
	assert.ErrorContains(t, err, "includes itself")
}

func TestShellIsRefusedUnlessAllowed(t *testing.T) {
	p := newProject(t, including("in.yaml")+"on_failure: x")
	p.write("in.yaml", oneCommand+"on_success: x")
	p.loader.AllowShell = false
	assert.Equal(t, []string{
		`f.yaml:4: shell commands are turned off here, so on_failure is not allowed`,
		`in.yaml:2: job "a": shell commands are turned off here, so sh is not allowed`,
		`in.yaml:3: shell commands are turned off here, so on_success is not allowed`,
	}, p.problems())
}

func TestRunawayIncludesAreRefusedBeforeTheyExpand(t *testing.T) {
	for want, c := range map[string]struct {
		depth, width int
		name, last   string
	}{
		"more than 250000 jobs":      {20, 10, "j", oneCommand},
		"more than 32 deep":          {40, 1, "j", oneCommand},
		"longer than 1000 bytes tog": {16, 2, strings.Repeat("j", 900), oneCommand},
		"each time that it is used":  {12, 2, "j", oneCommand + "on_success: " + strings.Repeat("x", 100_000)},
	} {
		p := newProject(t, including("0.yaml"))
		for i := range c.depth {
			text := including(strings.Fields(strings.Repeat(fmt.Sprint(i+1, ".yaml "), c.width))...)
			p.write(fmt.Sprint(i, ".yaml"), strings.ReplaceAll(text, "name: j", "name: "+c.name))
		}
		p.write(fmt.Sprint(c.depth, ".yaml"), c.last)
		assert.Contains(t, p.problems()[0], want)
	}
}

func TestDenseTextIsRefusedWhateverEndsItsLines(t *testing.T) {
	for _, unit := range []string{"-\r", "-\t", "-\u0085", "#\n"} {
		// It is not valid, so only a refusal before parsing names the limit.
		assert.Contains(t, newProject(t, "]\n"+strings.Repeat(unit, 5_000_001)).problems()[0], "more than 5000000 values", "%q", unit)
	}
}

func TestOutputsThatClashAreReportedByLine(t *testing.T) {
	p := newProject(t, `name: f
jobs:
- {name: a, sh: x, outputs: [out/x, parts/, parts-2, parts.d/1]}
- {name: b, sh: x, outputs: [./out/../out/x]}
- {name: c, sh: x, outputs: [parts/1]}
- {name: d, sh: x, outputs: [f.yaml]}`)
	assert.Equal(t, []string{
		`f.yaml:4: job "b": job "a" makes ./out/../out/x too`,
		`f.yaml:5: job "c": parts/1 lies inside an output of job "a"`,
		`f.yaml:6: job "d": an output holds the flow itself, and a job's outputs are cleared before it runs`,
	}, p.problems())
}

func TestAHundredThousandJobsLoad(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	const jobs = 100_000
	var list strings.Builder
	for i := jobs - 1; i > 0; i-- { // last first, so that sorting must go the whole depth
		fmt.Fprintf(&list, `,["j%d","j%d"]`, i-1, i)
	}
	nodes := newProject(t, "["+list.String()[1:]+"]").graph().Nodes
	require.Len(t, nodes, jobs)
	assert.Equal(t, "j0", nodes[0].Name)
}
