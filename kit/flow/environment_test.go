package flow_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/registry"
)

type Leaks struct{ junban.Base }

func (Leaks) Run(ctx context.Context) error {
	job, _ := flow.Current(ctx)
	password := job.Variables["PW"]
	junban.Log(ctx).Info("using "+password, "as", password)
	return fmt.Errorf("%s: %w", password, junban.Exec(ctx, exec.Command("sh", "-c", `printf '%16380s%s\n' '' "$0"; exit 1`, password)))
}

func TestASecretIsMaskedEverywhereAndStoredNowhere(t *testing.T) {
	p := newProject(t, `name: f
env_file: [prod.env]
secrets: [PW]
params: {URL: "db://${PW}@host"}
jobs:
  - {name: split, sh: 'printf hunter; sleep 0.05; echo 2secret; echo "$URL" >&2; echo "$URL"', capture: V}
  - {name: use, after: [split], sh: 'set -x; echo "$V" "$URL" > got; test -e fixed'}
  - {name: go, task: Leaks, allow_failure: true}
  - {name: wait, wait: {sh: echo "$PW"; exit 127}, allow_failure: true}
  - {name: cut, sh: 'printf hunter; sleep 0.05; printf "2secret%290s\n" x; exit 1', allow_failure: true}
on_failure: echo "$JUNBAN_REASON" > reason; echo "$PW"; exit 1`)
	p.loader.Tasks, _ = registry.New(Leaks{})
	p.write("prod.env", "PW=hunter2secret")
	var shown strings.Builder
	report, err := p.open(afresh).Execute(t.Context(), junban.Workflow{Logger: slog.New(slog.NewTextHandler(&shown, nil))})
	require.Error(t, err)
	require.NoError(t, report.WriteJSON(&shown))
	fmt.Fprint(&shown, err, p.read("reason"))
	require.NoError(t, filepath.WalkDir(p.path(".junban"), func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		for word := range strings.FieldsSeq(string(text)) {
			decoded, _ := base64.RawStdEncoding.DecodeString(word)
			fmt.Fprintln(&shown, word, string(decoded))
		}
		return err
	}))
	assert.NotRegexp(t, "hunt|2sec|ecret", strings.ReplaceAll(shown.String(), t.Name(), ""))
	assert.Contains(t, shown.String(), "db://***@host")
	assert.Equal(t, "hunter2secret\ndb://hunter2secret@host db://hunter2secret@host\n", p.read("got"))

	p.write("prod.env", "PW=rotated")
	p.write("fixed", "")
	report, err = p.report(resume)
	require.NoError(t, err)
	assert.Equal(t, junban.Skipped, resultOf(report, "split").State)
	assert.Equal(t, "rotated\ndb://rotated@host db://rotated@host\n", p.read("got"))
}

func TestNoRecordDependsOnASecretsValue(t *testing.T) {
	p := newProject(t, `name: f
secrets: [PW]
params: {A: "${PW}", B: "${URL}"}
jobs:
  - {name: value, sh: echo "$PW", capture: V}
  - {name: a, after: [value], sh: echo a | tee out >> ran, outputs: [out]}`)
	for _, step := range [][2]string{{"first", "a"}, {"second", ""}} {
		t.Setenv("PW", step[0])
		t.Setenv("URL", "db://"+step[0])
		p.succeeds(afresh, step[1])
	}
}

func TestASecretThatIsMissingOrWouldBeStoredIsRefused(t *testing.T) {
	t.Setenv("PW", "hunter2")
	for job, want := range map[string]string{
		`sh: ls, outputs: ["${PW}"]`: "it would hold the secret PW", `sh: ls, params: {P: "${PW}"}, dir: "${P}"`: "it would hold the secret PW",
		`sh: ls, for_each: {X: "${PW}"}`: "it would hold the secret PW", `task: Note, with: {Text: "${PW}"}`: "it would hold the secret PW",
		`sh: ls, params: {PW: x}`: "PW is a secret", `flow: in.yaml`: "the secret TOKEN is not set, or is empty", `flow: in.yaml, params: {TOKEN: x}`: "must be made from a secret",
	} {
		p := newProject(t, "name: f\nsecrets: [PW]\njobs: [{name: a, "+job+"}]")
		p.write("in.yaml", "name: in\nsecrets: [TOKEN]\njobs: [{name: a, sh: ls}]")
		assert.ErrorContains(t, p.check(), want)
	}
	p := newProject(t, `name: f
secrets: [PW]
jobs:
  - {name: in, flow: in.yaml, params: {TOKEN: "${PW}"}}
  - {name: list, after: [in], sh: echo "$PW", capture: V}
  - {name: each, after: [list], for_each: {X: "${V}"}, sh: ls}`)
	p.write("in.yaml", "name: in\nsecrets: [TOKEN]\njobs: [{name: a, sh: echo $TOKEN >> ran}]")
	ran, err := p.run(afresh)
	assert.Equal(t, "hunter2", ran)
	assert.ErrorContains(t, err, "it would hold the secret PW")
	for _, params := range []map[string]string{{"PW": "other"}, {"URL": "db://hunter2"}} {
		_, err := p.graph().Open(flow.RunOptions{Params: params})
		assert.ErrorContains(t, err, "a run's params are stored")
	}
	t.Setenv("PW", "")
	_, err = p.graph().Open(afresh)
	assert.ErrorContains(t, err, "f.yaml:2: the secret PW is not set")
}

func TestAValueWrittenInPlaceOfASecretsNameIsNotRepeated(t *testing.T) {
	problems := newProject(t, "name: f\nsecrets: [PW=hunter2]\njobs: [{name: a, sh: ls}]").problems()
	require.Len(t, problems, 1)
	assert.NotContains(t, problems[0], "hunter2")
}

func TestAnEnvFilesValueReachesTheJobWhole(t *testing.T) {
	values := [][2]string{
		{`"say \"hi\""`, `say "hi"`}, {`"a\b\\"`, `a\b\`}, {`"a\\nb\nc"`, "a\\nb\nc"}, {`'a\'`, `a\`}, {`'a\\b\"\n\$'`, `a\\b\"\n\$`}, {`a\b\\`, `a\b\\`},
		{` # fill this in`, ""}, {`a#b #c #d`, "a#b"}, {`'a #b' #c`, "a #b"}, {"'one\nB= #two #three'", "one\nB= #two #three"}, {`#a`, "#a"},
	}
	var file, command, want string
	for i, value := range values {
		file, command, want = fmt.Sprint(file, "V", i, "=", value[0], "\r\n"), fmt.Sprint(command, ` "$V`, i, `"`), want+"["+value[1]+"]"
	}
	p := newProject(t, "name: f\nenv_file: [a.env]\njobs:\n- name: a\n  sh: printf '[%s]'"+command+" > got")
	p.write("a.env", file)
	p.succeeds(afresh, "")
	assert.Equal(t, want, p.read("got"))
}

func TestEnvFilesAsPeopleWriteThem(t *testing.T) {
	t.Setenv("OUTSIDE", "environment")
	p := newProject(t, `name: f
env_file: [a.env, b.env]
params: {P: "${A}"}
jobs: [{name: in, flow: sub/in.yaml}]`)
	p.write("sub/in.yaml", "name: in\nenv_file: [c.env]\njobs: [{name: a, sh: 'echo \"$P $B $C $D $E $OUTSIDE $INNER\" > ../ran'}]")
	p.write("a.env", "\ufeff# comment\r\n\r\nexport A=pa$WORD # why\r\nB=first\r\nC=\"${A}/x\"\r\nD='${A}'\r\nE=\"\\$1\"\r\nOUTSIDE=file\r\n")
	p.write("b.env", "# lone CRs\rB = second\r")
	p.write("sub/c.env", "B=inner\nINNER=inner")
	p.succeeds(afresh, "pa$WORD second pa$WORD/x ${A} $1 environment inner")
	for text, want := range map[string]string{
		"A=\"hunter2": "a quotation mark that is not closed", "hunter2\nA=1": "a line with no =", "A=1\nhunter2": "a line with no =",
		"A=hunter2${NONE}": "the value of A has a ${", "A=${B}\nB=hunter2": "the value of A has a ${", "\xff\xfeA\x00": "not UTF-8", strings.Repeat("#", 2<<20): "larger than 1 MiB",
	} {
		p.write("b.env", text)
		assert.ErrorContains(t, p.check(), want)
		assert.NotContains(t, p.check().Error(), "hunter2")
	}
	p.remove("b.env")
	assert.ErrorContains(t, p.check(), `f.yaml:2: env_file "b.env": no such file`)
}

func TestEditingAnEnvFileRebuildsTheJobsThatNameTheVariable(t *testing.T) {
	p := newProject(t, `name: f
env_file: [a.env]
secrets: [PW]
jobs: [{name: a, sh: 'echo "$DB_URL $PW" > got', outputs: [got]}]`)
	runWith := func(host, password, other string) string {
		p.write("a.env", fmt.Sprintf("PW=%s\nDB_URL=${PW}@%s\nOTHER=%s", password, host, other))
		_, err := p.report(afresh)
		require.NoError(t, err)
		return p.read("got")
	}
	assert.Equal(t, "first@test first\n", runWith("test", "first", "1"))
	assert.Equal(t, "first@test first\n", runWith("test", "second", "2"))
	assert.Equal(t, "second@live second\n", runWith("live", "second", "2"))
	p.edit("a.env", "live", "other")
	assert.Equal(t, "a variable from its env_file changed", resultOf(p.planned(afresh), "a").Reason)
}
