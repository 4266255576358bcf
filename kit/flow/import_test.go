package flow_test

import (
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
    sh: echo this job has no command yet
    position: {x: 1, y: 2}
  - name: mail_3
    sh: echo this job has no command yet
    position: {x: 3, y: 4.5}
  - name: mail_2
    sh: echo this job has no command yet
    position: {x: 5, y: 6}
edges:
  - [START, mail]
  - [mail, mail_3]
  - [mail, mail_2]
`, marshal(t, f, "f.yaml", ""))
}

func TestImportSaysWhatIsWrong(t *testing.T) {
	for _, c := range [][3]string{
		{drawflow, "Loop", "cycle: START_2 -> START_2"},
		{drawflow, "Torn", `connected to node "9"`},
		{drawflow, "home", `choose one of ["Home" "Loop" "Torn"]`},
		{`{"drawflow": {"Home": {"data": {}}}}`, "", "no jobs"},
		{drawflow[:50], "", "the Drawflow export is damaged"},
		{`[["a", "b"]]`, "Home", "only a Drawflow export has modules"},
		{everyKey, "", "neither an adjacency list"},
	} {
		_, err := flow.Import("x.json", []byte(c[0]), c[1])
		assert.ErrorContains(t, err, c[2])
	}
}

func FuzzImport(f *testing.F) {
	f.Add(drawflow)
	f.Add(`[["START", "ジョブ１"], ["ジョブ１", "null"]]`)
	f.Fuzz(func(t *testing.T, text string) {
		if imported, err := flow.Import("x.json", []byte(text), ""); err == nil {
			require.Equal(t, imported, parse(t, marshal(t, imported, "f.yaml", "")))
		}
	})
}
