package flow_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/flow"
)

const handWritten = `# Loads the warehouse.
name: nightly # not weekly
x-usual: &usual
  retries: 2

jobs:
  # First the import.
  - sh: './import.sh' # slow
    name: import
    <<: *usual

  # Nobody reads this.
  - name: old
    description: &check ./check.sh
    sh: ./old.sh

  - name: report
    sh: *check
    retries: 0

# The order.
edges:
  - [import, report] # needs the rows
  - [import, old]
`

func marshal(t testing.TB, f *flow.Flow, file, previous string) string {
	data, err := f.Marshal(file, []byte(previous))
	require.NoError(t, err)
	return string(data)
}

func TestSavingKeepsCommentsOrderAndLayout(t *testing.T) {
	f := parse(t, handWritten)
	assert.Equal(t, handWritten+"  \n", marshal(t, f, "f.yaml", handWritten+"  \n"), "no change, so not a byte differs")

	f.Timezone = "Asia/Tokyo"
	f.Jobs[0].Sh, f.Jobs[0].Position = "./import.sh --all", &flow.Position{X: 10, Y: 20.5}
	f.Jobs[2].Name = "日報"
	f.Jobs = append(slices.Delete(f.Jobs, 1, 2), flow.Job{Name: "007", Sh: "a\nb\n"})
	f.Edges = []flow.Edge{{"import", "日報"}, {"日報", "007"}}
	want := `# Loads the warehouse.
name: nightly # not weekly
x-usual: &usual
  retries: 2
timezone: Asia/Tokyo

jobs:
  # First the import.
  - sh: './import.sh --all' # slow
    name: import
    <<: *usual
    position: {x: 10, y: 20.5}

  - name: 日報
    sh: &check ./check.sh
    retries: 0
  - name: "007"
    sh: |
      a
      b

# The order.
edges:
  - [import, 日報] # needs the rows
  - [日報, "007"]
`
	assert.Equal(t, want, marshal(t, f, "f.yaml", handWritten))
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	assert.Equal(t, crlf(want), marshal(t, f, "f.yaml", crlf(handWritten)))
}

func TestSavingOneJobLeavesThoseThatShareItsAnchors(t *testing.T) {
	f := parse(t, handWritten)
	f.Jobs[0].Retries, f.Jobs[1].Description = 0, "another"
	assert.Equal(t, f, parse(t, marshal(t, f, "f.yaml", handWritten)))
}

func TestSavingKeepsWhatCouldNotBeRead(t *testing.T) {
	previous := "name: f\njobs:\n  - oops\n  - {name: a, sh: x, retrys: 2}\nedges: [[a, b, c], [START, a]]\n"
	f, err := flow.Parse("f.yaml", []byte(previous))
	require.Error(t, err)
	f.Jobs[0].Sh = "z"
	assert.Equal(t, strings.Replace(previous, "sh: x", "sh: z", 1), marshal(t, f, "f.yaml", previous))
}

func TestNumbersOfAnySizeAreSaved(t *testing.T) {
	for _, number := range []string{"12345678901234567890", "123456789012345678901234", "1e999", "1E3", "-0", "1.10"} {
		f := &flow.Flow{Name: "f", Jobs: []flow.Job{{Name: "a", Task: "T", With: map[string]any{"N": json.Number(number)}}}}
		assert.Equal(t, number, parse(t, marshal(t, f, "f.yaml", "")).Jobs[0].With["N"])
	}
}

func TestSavingKeepsSettingsAsTheyWereSpelt(t *testing.T) {
	const text = "name: f\ndates:\n  DAY: {Shift: -1d, x-note: a}\njobs:\n  - {name: a, sh: x, reuse: Yes, on_change: Keep}\n  - {name: b, sh: x, reuse: false}\n"
	f := parse(t, text)
	f.Name = "g"
	assert.Equal(t, strings.Replace(text, "name: f", "name: g", 1), marshal(t, f, "f.yaml", text))
}

func TestJSONStaysJSON(t *testing.T) {
	previous := `{"$schema": "flow.schema.json", "jobs": [{"name": "a", "sh": "x"}], "name": "f"}`
	f := parse(t, previous)
	f.Jobs[0].Sh, f.Jobs[0].Retries, f.Edges = "a > b", 1, []flow.Edge{{flow.Start, "a"}}
	assert.Equal(t, `{
  "$schema": "flow.schema.json",
  "jobs": [
    {
      "name": "a",
      "sh": "a > b",
      "retries": 1
    }
  ],
  "name": "f",
  "edges": [
    ["START", "a"]
  ]
}
`, marshal(t, f, "f.json", previous))
}

// FuzzSave puts text into a flow that was read from previous, and wants the flow back from each way of saving it.
func FuzzSave(f *testing.F) {
	for _, text := range []string{"", "null", "<<", " a\nb", "\ta\n\n", "# x", "a: b", "1e3", "\r", "\u2028", "🚀 ${A:-x}"} {
		f.Add(everyKey, text)
		f.Add(handWritten, text)
	}
	f.Fuzz(func(t *testing.T, previous, text string) {
		doc, err := flow.Parse("f.yaml", []byte(previous))
		if err != nil {
			return
		}
		doc.Description, doc.Jobs[0].Description, doc.Params = text, text, map[string]string{"A": text}
		doc.Jobs = append(doc.Jobs, flow.Job{Name: "new " + text, Task: "T", With: map[string]any{text: []any{text}}})
		asJSON, err := json.Marshal(doc)
		require.NoError(t, err)
		want, err := flow.Parse("f.json", asJSON)
		if err != nil {
			return
		}
		for _, save := range [][2]string{{"f.yaml", previous}, {"f.yaml", ""}, {"f.json", previous}} {
			got, err := json.Marshal(parse(t, marshal(t, want, save[0], save[1])))
			require.NoError(t, err)
			asJSON, err = json.Marshal(want)
			require.NoError(t, err)
			require.JSONEq(t, string(asJSON), string(got))
		}
	})
}

func TestSavingKeepsALoneTagUntilTheValueIsRetyped(t *testing.T) {
	const text = "name: f\njobs:\n  - name: a\n    sh: ! grep x log\n"
	f, _ := flow.Parse("f.yaml", []byte(text))
	f.Name = "g"
	saved, err := f.Marshal("f.yaml", []byte(text))
	require.NoError(t, err)
	assert.Contains(t, string(saved), "sh: ! grep x log")
	f.Jobs[0].Sh = "! grep x log"
	saved, err = f.Marshal("f.yaml", []byte(text))
	require.NoError(t, err)
	assert.Contains(t, string(saved), "sh: '! grep x log'")
}

func TestSavingKeepsTheCommentsOfDecomposedNames(t *testing.T) {
	const text = "name: f\njobs:\n  - name: シ\u3099 # job\n    sh: a\n  - name: ヒ\u309a\n    sh: a\nedges:\n  - [シ\u3099, ヒ\u309a] # edge\n"
	f, err := flow.Parse("f.yaml", []byte(text))
	require.NoError(t, err)
	f.Jobs[0].Sh = "b"
	saved, err := f.Marshal("f.yaml", []byte(text))
	require.NoError(t, err)
	assert.Equal(t, "name: f\njobs:\n  - name: ジ # job\n    sh: b\n  - name: ピ\n    sh: a\nedges:\n  - [ジ, ピ] # edge\n", string(saved))
}

func TestALongFlowIsSavedWithEveryCommentInPlace(t *testing.T) {
	for _, indent := range []string{"", "  ", "    "} {
		var jobs, edges strings.Builder
		for i := 1; i < 200; i++ {
			fmt.Fprintf(&jobs, "\n%s# about %d\n%[1]s- name: j%[2]d # beside\n%[1]s  sh: *run\n", indent, i)
			fmt.Fprintf(&edges, "%s- [j0, j%d] # edge\n", indent, i)
		}
		text := "name: f\njobs:\n" + indent + "- name: j0\n" + indent + "  sh: &run make\n" + jobs.String() + "edges:\n" + edges.String() + "# the end\n"
		f, err := flow.Parse("f.yaml", []byte(text))
		require.NoError(t, err)
		f.Jobs[100].Sh = "edited"
		saved, err := f.Marshal("f.yaml", []byte(text))
		require.NoError(t, err)
		job := "j100 # beside\n" + indent + "  sh: "
		assert.Equal(t, strings.Replace(text, job+"*run", job+"edited", 1), string(saved))
	}
}
