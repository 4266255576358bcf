//go:build unix

package shell_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/internal/shell"
)

func run(t *testing.T, setting, command string) (string, error) {
	in, err := shell.For(setting, command)
	require.NoError(t, err)
	require.NoError(t, in.Check(command))
	cmd, cleanup, err := in.Command(command)
	require.NoError(t, err)
	defer cleanup()
	cmd.Dir = t.TempDir()
	out, err := cmd.Output()
	return string(out), err
}

func TestTheStrictShellStopsAtAnyFailure(t *testing.T) {
	for _, command := range []string{
		"false\necho on", "false; echo on", "false | cat", "x=$(false | cat); echo on", "x=$(false; echo on)", "eval 'false | cat'",
		"echo 'false | cat' > s; . ./s", "e=eval; $e 'false | cat'", "for i in 1; do false; done; echo on", "cd absent; echo on",
	} {
		out, err := run(t, "", command)
		assert.Error(t, err, command)
		assert.Empty(t, out, command)
	}
	for _, command := range []string{"false || echo on", "if false | cat; then :; else echo on; fi", "false && :; echo on", "set +e; false; echo on"} {
		out, err := run(t, "", command)
		assert.NoError(t, err, command)
		assert.Equal(t, "on\n", out, command)
	}
}

func TestBashKeepsTheEchoAndBracesOfDash(t *testing.T) {
	for _, name := range []string{"dash", "bash"} {
		if _, err := exec.LookPath(name); err != nil {
			t.Skip(err)
		}
	}
	for _, command := range []string{
		`echo 'a\tb' {1,2}`, `echo -n a 'b\n' | cat`, `IFS=:; echo -n a b; echo -n; echo; echo -e x -n`, `f=-n; echo $f 100%s`,
		`printf 'echo -%s a' n > s; . ./s`,
	} {
		want, err := run(t, "dash -c", command)
		require.NoError(t, err)
		args, script := shell.StrictBash(command)
		got, err := run(t, strings.Join(args, " "), script)
		require.NoError(t, err)
		assert.Equal(t, want, got, command)
	}
}

func TestOnlyWhatShellsRunAlikeIsPlain(t *testing.T) {
	for script, want := range map[string]int{
		"true": 1, `./a.sh "$A" '|' > out/${DAY}.csv 2>&1`: 1, "A=1 make && echo 済\ncd x": 3,
		"a | b": 0, "a\nb | c\nd": 0, "echo $(a | b)": 0, "echo ${A:-`a | b`}": 0, "cat <<E\n$(a | b)\nE": 0, "source x": 0, `\eval x`: 0,
		"$run": 0, "echo $RANDOM": 0, "a &> log": 0, "a >& log": 0, `echo $'\n'`: 0, "[[ -e x ]]": 0, "echo ${A/b/c}": 0,
	} {
		assert.Equal(t, want, shell.PlainCommands(script), script)
	}
}

func TestAnotherInterpreterCanBeNamed(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	const lax = "false; echo on"
	for _, c := range [][3]string{
		{"/bin/sh -c", lax, "on\n"}, {"sh -u", lax, "on\n"}, {"sh", lax, ""}, {"bash", "false | cat; echo on", ""},
		{"bash", "((BASH_VERSINFO >= 5)); x=$(false; echo on); echo $x", ""},
		{"/usr/bin/env bash", "echo {1,2}", "1 2\n"}, {"cat", "any (text", "any (text"}, {`printf '%s in %s' "a b"`, "(", "a b in ("},
		{"cat", "#!/bin/sh\n" + lax, "on\n"}, {"", "\n#!/bin/sh\n" + lax, "on\n"}, {"", "#!/bin/sh -e\r\n" + lax, ""}, {"", "#! /usr/bin/env sed 1d\n(", "("},
	} {
		out, err := run(t, c[0], c[1])
		assert.Equal(t, c[2], out, "%q", c)
		assert.Equal(t, c[2] == "", err != nil, "%q: %v", c, err)
	}
	left, err := os.ReadDir(os.TempDir())
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestSyntaxErrorsAreFoundWithoutRunning(t *testing.T) {
	for _, command := range []string{`echo "a`, "if true; then\n  a\n", "a |", "#!/usr/bin/env bash\nfor", strings.Repeat("$(", 60_000)} {
		in, err := shell.For("", command)
		require.NoError(t, err)
		assert.ErrorContains(t, in.Check(command), "syntax error", command[:3])
	}
	for _, command := range []string{"[[ -e x ]]", "a=(1 2)", "((a); b)", "cat <<E\nx\nE", "echo ${A:-x} # it's"} {
		assert.NoError(t, shell.Interpreter{}.Check(command), command)
	}
}
