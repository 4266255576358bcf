package flow_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/flow"
)

const drawflow = `{"drawflow": {
"Home": {"data": {
  "10": {"id": 10, "name": "mail", "html": "<script>x</script>", "pos_x": 3, "pos_y": 4.5, "outputs": {},
         "inputs": {"input_1": {"connections": [{"node": "2", "input": "output_1"}, {"node": "2", "input": "output_2"}]}}},
  "2":  {"id": 2, "name": "mail", "pos_x": 1, "pos_y": 2, "inputs": {},
         "outputs": {"output_1": {"connections": [{"node": "10", "output": "input_1"}, {"node": 11, "output": "input_1"}]}}},
  "11": {"id": 11, "name": "mail_2", "pos_x": 5, "pos_y": 6}}},
"Loop": {"data": {"1": {"name": "START", "outputs": {"output_1": {"connections": [{"node": "1"}]}}}}},
"Torn": {"data": {"1": {"name": "a", "outputs": {"output_1": {"connections": [{"node": "9"}]}}}}}
}}`

func TestDrawflowImportKeepsPositionsAndMakesNamesUnique(t *testing.T) {
	assert.Equal(t, []string{"Home", "Loop", "Torn"}, flow.DrawflowModules([]byte(drawflow)))
	f, err := flow.Import("dir/mails.json", []byte(drawflow), "")
	require.NoError(t, err)
	assert.Equal(t, `version: 1
name: mails
jobs:
  - name: mail
    sh: echo this job has no command yet; exit 1
    position: {x: 1, y: 2}
  - name: mail_3
    sh: echo this job has no command yet; exit 1
    position: {x: 3, y: 4.5}
  - name: mail_2
    sh: echo this job has no command yet; exit 1
    position: {x: 5, y: 6}
edges:
  - [START, mail]
  - [mail, mail_3]
  - [mail, mail_2]
`, marshal(t, f, "f.yaml", ""))
}

func TestDrawflowExportsSurviveOtherJSONLibraries(t *testing.T) {
	const (
		a = `{"id": 1, "name": "a", "pos_x": 1, "pos_y": 2, "data": {}, "inputs": {}, "outputs": {"output_1": {"connections": [{"node": "2"}]}}}`
		b = `{"id": 2, "name": "7", "pos_x": 3, "pos_y": 4, "data": {}, "inputs": {"input_1": {"connections": [{"node": "1"}]}},
			"outputs": {"output_1": {"connections": []}}}`
		export = `{"drawflow": {"Home": {"data": {}}, "Other": {"data": {"1": ` + a + `, "2": ` + b + `}}}}`
	)
	want, err := flow.Import("x.json", []byte(export), "")
	require.NoError(t, err)
	require.Equal(t, []flow.Edge{{flow.Start, "a"}, {"a", "7"}}, want.Edges)
	with := func(changes ...string) string { return strings.NewReplacer(changes...).Replace(export) }
	for name, text := range map[string]string{
		"empty maps as lists": with("{}", "[]"),
		"empty lists as maps": with("[]", "{}"),
		"nulls":               with("{}", "null", "[]", "null"),
		"numbers":             with(`"node": "2"`, `"node": 2.0`, `"node": "1"`, `"node": 1`, `"7"`, `7`),
		"strings":             with(`"pos_x": 3`, `"pos_x": "3"`, `"id": 2`, `"id": "2"`),
		"capitals":            with("drawflow", "Drawflow", "data", "Data", "name", "Name", "connections", "Connections"),
		"nodes in a list":     `{"drawflow": {"Home": {"data": [` + b + `, ` + a + `]}}}`,
		"a list with a hole":  `{"drawflow": {"Home": {"data": [null, ` + a + `, ` + b + `]}}}`,
		"one string":          strconv.Quote(export),
	} {
		got, err := flow.Import("x.json", []byte(text), "")
		assert.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestAMapOfEachJobToItsFollowersImports(t *testing.T) {
	for _, text := range []string{
		`{"a": ["b", 3], "b": [3], "3": [], "lone": []}`, `{"START": ["a", "lone"], "a": ["b", "3"], "b": ["3"]}`, "a: [b, 3]\nb:\n- 3\nlone:\n3: {}",
	} {
		f, err := flow.Import("x.json", []byte(text), "")
		require.NoError(t, err, text)
		assert.Equal(t, []flow.Edge{{flow.Start, "a"}, {flow.Start, "lone"}, {"a", "b"}, {"a", "3"}, {"b", "3"}}, f.Edges)
		assert.Len(t, f.Jobs, 4)
		_, err = flow.Parse("x.json", []byte(text))
		assert.ErrorContains(t, err, "junban import")
	}
}

func TestAJobWithNoCommandYetFails(t *testing.T) {
	const list = `[["a", "b"]]`
	imported, err := flow.Import("x.json", []byte(list), "")
	require.NoError(t, err)
	for _, text := range []string{list, marshal(t, imported, "f.yaml", "")} {
		_, err := newProject(t, text).run(afresh)
		assert.ErrorContains(t, err, "no command yet")
	}
}

func TestImportSaysWhatIsWrong(t *testing.T) {
	for _, c := range [][3]string{
		{drawflow, "Loop", "cycle: START_2 -> START_2"},
		{drawflow, "Torn", `connected to node "9"`},
		{drawflow, "home", `choose one of ["Home" "Loop" "Torn"]`},
		{`{"drawflow": {"Home": {"data": {}}}}`, "", "no jobs"},
		{drawflow[:50], "", "the Drawflow export is damaged"},
		{`[["a", "b"]]`, "Home", "only a Drawflow export has modules"},
		{`{"drawflow": {"Home": {"data": {"1": {"inputs": 5}}}}}`, "", `node "1" (""): the Drawflow export is damaged: its inputs and outputs must hold objects`},
		{`{"a": ["b"], "b": ["a"]}`, "", "cycle: a -> b -> a"},
		{`{"nodes": [{"id": 1}], "links": []}`, "", "neither an adjacency list"},
		{everyKey, "", "neither an adjacency list"},
	} {
		_, err := flow.Import("x.json", []byte(c[0]), c[1])
		assert.ErrorContains(t, err, c[2])
	}
}

func FuzzImport(f *testing.F) {
	f.Add(drawflow)
	f.Add(`{"a": ["b"], "c": null}`)
	f.Add(`[["START", "ジョブ１"], ["ジョブ１", "null"]]`)
	f.Fuzz(func(t *testing.T, text string) {
		if imported, err := flow.Import("x.json", []byte(text), ""); err == nil {
			require.Equal(t, imported, parse(t, marshal(t, imported, "f.yaml", "")))
		}
	})
}
