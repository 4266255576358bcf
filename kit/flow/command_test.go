package flow_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/flow"
)

func TestAFailureAnywhereInACommandFailsTheJobOrTheHook(t *testing.T) {
	p := newProject(t, `name: f
jobs:
  - {name: lines, sh: "false\necho lines >> ran"}
  - {name: pipe, sh: echo pipe >> ran; false | cat > out, outputs: [out]}
on_failure: echo hook >> ran; false | cat; echo on >> ran`)
	p.fails(afresh, "pipe hook")
	p.fails(afresh, "pipe hook")
	p.edit("f.yaml", "jobs:", "shell: /bin/sh -c\non_success: false; echo lax >> ran\njobs:")
	p.succeeds(afresh, "lines pipe lax")
}

func TestAFirstLineNamesTheInterpreter(t *testing.T) {
	newProject(t, `name: f
params: {WHO: awk}
jobs:
  - name: a
    sh: |
      #!/usr/bin/env -S awk -f
      BEGIN { print ENVIRON["WHO"] >> "ran" }`).succeeds(afresh, "awk")
}

func TestTheInterpreterIsFoundInTheJobsPath(t *testing.T) {
	p := newProject(t, "name: f\nparams: {PATH: 'venv:${PATH}'}\njobs: [{name: a, shell: awk -e, sh: text}]")
	p.write("venv/awk", "#!/bin/sh\necho own $2 >> ran")
	require.NoError(t, os.Chmod(p.path("venv/awk"), 0o755))
	p.succeeds(afresh, "own text")
}

func TestAClosedPipeIsExplainedAndNotRetried(t *testing.T) {
	p := newProject(t, "name: f\njobs: [{name: a, sh: yes | head -n 1 >> ran, retries: 2, backoff: 1ms}]")
	ran, err := p.run(afresh)
	require.ErrorContains(t, err, "set +o pipefail")
	assert.Equal(t, "y", ran)
	p.edit("f.yaml", "yes", "set +o pipefail; yes")
	p.succeeds(afresh, "y")
}

func TestASignalWithinAPipelineIsNamed(t *testing.T) {
	_, err := newProject(t, "name: f\njobs: [{name: a, sh: sh -c 'kill -9 $$' | cat}]").run(afresh)
	assert.ErrorContains(t, err, `exit status 137 (as after the signal "killed")`)
}

func TestTheTimezoneReachesCommands(t *testing.T) {
	t.Setenv("TZ", "own")
	p := newProject(t, "name: f\ntimezone: Asia/Tokyo\njobs: [{name: a, sh: echo $TZ >> ran}]\non_success: echo $TZ >> ran")
	p.succeeds(afresh, "Asia/Tokyo Asia/Tokyo")
	p.edit("f.yaml", "timezone: Asia/Tokyo\n", "")
	p.succeeds(afresh, "own own")
}

func TestSyntaxErrorsInCommandsAreProblems(t *testing.T) {
	_, err := flow.Parse("f.yaml", []byte(`name: f
jobs:
  - {name: a, sh: "echo 1\nif true; then"}
  - {name: b, sh: print(1), shell: python3 -c}
  - {name: c, sh: x, shell: "bash '"}
on_failure: a |`))
	var problems flow.Problems
	require.ErrorAs(t, err, &problems)
	require.Len(t, problems, 3)
	assert.Contains(t, problems[0].String(), `f.yaml:3: job "a": syntax error at line 2,`)
	assert.Contains(t, problems[1].String(), `f.yaml:5: job "c": shell "bash '" must be a program`)
	assert.Contains(t, problems[2].String(), `f.yaml:6: syntax error at line 1,`)
}

func TestALoneProgramRunsAsItWouldInTheShell(t *testing.T) {
	for command, want := range map[string]string{
		"./with a=1 b": "a=1 b", "./without x": "x", "tools/nested": "", "cat with": "#!/bin/sh\nprintf %s \"$*\"",
		"./absent": "exit status 127", "absent": "exit status 127", "./f.yaml": "exit status 126", "./lost": "exit status 12",
	} {
		p := newProject(t, "name: f\njobs: [{name: a, sh: "+command+", capture: V}, {name: b, after: [a], sh: 'printf %s \"$V\" > got'}]")
		for name, text := range map[string]string{"with": "#!/bin/sh\nprintf %s \"$*\"", "without": "echo $1", "tools/nested": "#!/bin/sh\ntest -e with", "lost": "#!/absent"} {
			p.write(name, text)
			require.NoError(t, os.Chmod(p.path(name), 0o777))
		}
		if _, err := p.run(afresh); strings.HasPrefix(want, "exit") {
			assert.ErrorContains(t, err, want, command)
		} else if assert.NoError(t, err, command) {
			assert.Equal(t, want, p.read("got"), command)
		}
	}
}
