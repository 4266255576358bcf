package flow_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/junban/junban/kit/flow"
)

const commented = `# Loads the warehouse.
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
	f := parse(t, commented)
	assert.Equal(t, commented+"  \n", marshal(t, f, "f.yaml", commented+"  \n"), "no change, so not a byte differs")

	f.Timezone = "Asia/Tokyo"
	f.Jobs[0].Sh, f.Jobs[0].Position = "./import.sh --all", &flow.Position{X: 10, Y: 20.5}
	f.Jobs[2].Name = "日報"
	f.Jobs = append(slices.Delete(f.Jobs, 1, 2), flow.Job{Name: "007", Sh: "a\nb\n"})
	f.Edges = []flow.Edge{{"import", "日報"}, {"日報", "007"}}
	want := `# Loads the warehouse.
name: nightly # not weekly
timezone: Asia/Tokyo
x-usual: &usual
  retries: 2

jobs:
  # First the import.
  - sh: './import.sh --all' # slow
    name: import
    position: {x: 10, y: 20.5}
    <<: *usual

  - name: 日報
    sh: ./check.sh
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
	assert.Equal(t, want, marshal(t, f, "f.yaml", commented))
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	assert.Equal(t, crlf(want), marshal(t, f, "f.yaml", crlf(commented)))
}

func TestSavingOneJobLeavesThoseThatShareItsAnchors(t *testing.T) {
	f := parse(t, commented)
	f.Jobs[0].Retries, f.Jobs[1].Description = 0, "another"
	assert.Equal(t, f, parse(t, marshal(t, f, "f.yaml", commented)))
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

// Each case is a diff: the file before has the lines that start with "-", and the file after those with "+".
func TestSavingChangesOnlyWhatWasEdited(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(f *flow.Flow)
		diff string
	}{
		"a job is renamed and given another command": {
			func(f *flow.Flow) { f.Jobs[0].Name, f.Jobs[0].Sh, f.Edges[0][1] = "load", "./load.sh", "load" }, `
 ---
 name:     夜間 🚀 𠮷
 x-defaults: &defaults {retries: 2}
 jobs:
 # Slow.
-- name: import   # at night
+- name: load   # at night
   <<: *defaults
-  sh:   "./import.sh"
+  sh:   "./load.sh"
-edges: [ [START, import] ] # one
+edges: [ [START, load] ] # one
 ...`},
		"an anchor stays on its job, and the others keep their values": {
			func(f *flow.Flow) { f.Jobs[0].Retries, f.Jobs[0].Timeout, f.Jobs[0].Sh = 5, "1m", "z" }, `
 name: f
 jobs:
   - &base
     name: a
-    sh: x
-    retries: 2
+    sh: z
+    retries: 5
+    timeout: 1m
   - <<: *base
     name: b
     sh: w
+    retries: 2
+    timeout: null`},
		"a job goes that another merges": {
			func(f *flow.Flow) { f.Jobs = f.Jobs[1:] }, `
 name: f
 jobs:
-  # About a.
-  - &base {name: a, sh: 'x', retries: 2}
-
   # About b.
   - name: b
-    <<: *base
+    sh: 'x'
+    retries: 2`},
		"params that are shared": {
			func(f *flow.Flow) {
				f.Jobs[0].Params["B"] = "3"
				delete(f.Jobs[1].Params, "A")
			}, `
 name: f
 params: &all {A: 1, B: 2}
 jobs:
-  - {name: a, sh: x, params: *all}
+  - {name: a, sh: x, params: {<<: *all, B: "3"}}
   - name: b
     sh: x
     params:
-      <<: *all
+      B: 2
       C: 3 # own`},
		"the variables of a fan-out keep their order": {
			func(f *flow.Flow) {
				slices.Reverse(f.Jobs[0].ForEach)
				f.Jobs[1].ForEach[0].List, f.Jobs[1].After = []string{"eu", "us"}, []string{"a"}
			}, `
 name: f
 jobs:
   - name: a
     for_each: # both
-      A: [x]
-      B: w
+      B: w
+      A: [x]
   - name: b
+    after: [a]
-    for_each: {R: [eu], A: "${T}"}
+    for_each: {R: [eu, us], A: "${T}"}`},
		"a cleared field leaves its comment": {
			func(f *flow.Flow) { f.Jobs[0].Timeout, f.Jobs[0].Retries, f.Jobs[0].Description = "", 0, "" }, `
 name: f
 jobs:
-  - description: a
-    name: a
+  - name: a
     sh: x
-    timeout: 10m # slow on Mondays
+    timeout: # slow on Mondays
     # It is flaky.
-    retries: 2
+    retries:`},
		"a field gets a value again": {
			func(f *flow.Flow) { f.Jobs[0].Timeout, f.Jobs[0].Sh = "10m", "a\nb" }, `
 name: f
 jobs:
   - name: a
-    sh: # two steps
+    sh: |- # two steps
+      a
+      b
-    timeout: # slow on Mondays
+    timeout: 10m # slow on Mondays`},
		"folded text stays wrapped": {
			func(f *flow.Flow) { f.Description = strings.Replace(f.Description, "three", "3 and a half", 1) }, `
 name: f
 description: >  # for the list
     one two
-    three four
+    3 and a half four
     five
 jobs: []`},
		"a param is renamed, and a number stays bare": {
			func(f *flow.Flow) {
				f.Params = map[string]string{"SERVER": "db", "PORT": "5433", "NOTE": "🚀\n𠮷\n"}
			}, `
 name: f
 params:
-    HOST: db    # primary
-    PORT: 5432  # default
+    SERVER: db    # primary
+    PORT: 5433  # default
+    NOTE: |
+        🚀
+        𠮷
 jobs: []`},
		"edges in brackets keep their comments": {
			func(f *flow.Flow) { f.Edges = []flow.Edge{f.Edges[0], f.Edges[2], {"d", "e"}} }, `
 name: f
 jobs: []
 edges: [ # in order
   [a, b], # first
-  [b, c], # second
-  [c, d]  # third
+  [c, d],  # third
+  [d, e]
 ]`},
		"the first job of a flow": {
			func(f *flow.Flow) { f.Jobs = []flow.Job{{Name: "a", Sh: "x", Outputs: []string{"${A}.csv"}}} }, `
 name: f
-jobs: [] # none yet
+jobs: # none yet
+  - name: a
+    sh: x
+    outputs: ['${A}.csv']`},
		"a bare list becomes a flow": {
			func(f *flow.Flow) { f.Jobs[0].Sh = "x" }, `
 # Drawn on a whiteboard.
+name: f
+jobs:
+- name: a
+  sh: x
+edges:
 - [START, a] # first`},
		"JSON": {
			func(f *flow.Flow) {
				f.Jobs[0].Sh, f.Jobs[0].Retries, f.Edges = "a > b", 1, []flow.Edge{{"a", "b"}}
				f.Jobs = append(f.Jobs, flow.Job{Name: "b", Sh: "🚀", Timeout: "1m"})
			}, `
 {
 	"$schema" : "flow.schema.json",
 	"name": "\ud83d\ude00",
 	"jobs": [
 		{
 			"name": "a",
-			"sh":   "x"
+			"sh":   "a > b",
+			"retries": 1
+		},
+		{
+			"name": "b",
+			"sh": "🚀",
+			"timeout": "1m"
 		}
+	],
+	"edges": [
+		["a", "b"]
 	]
 }`},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after string
			for line := range strings.Lines(c.diff[1:] + "\n") {
				if line[0] != '+' {
					before += line[1:]
				}
				if line[0] != '-' {
					after += line[1:]
				}
			}
			for saved, as := range waysToSave {
				f, _ := flow.Parse("f.yaml", []byte(as(before)))
				c.edit(f)
				assert.Equal(t, as(after), marshal(t, f, "f.yaml", as(before)), saved)
			}
		})
	}
}

var waysToSave = map[string]func(string) string{
	"plainly":                func(text string) string { return text },
	"with CRLF":              strings.NewReplacer("\n", "\r\n").Replace,
	"with a byte-order mark": func(text string) string { return "\ufeff" + text },
	"as UTF-16": func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		return encoded
	},
}

func TestAnEditorSaysWhatWasRenamed(t *testing.T) {
	const text = "name: f\njobs:\n  - {name: a, sh: x} # A\n  - {name: b, sh: w} # B\n"
	for want, renamed := range map[string]map[string]string{
		"name: f\njobs:\n  - {name: a, sh: x} # A\n  - {name: c, sh: z}\n":     {},
		"name: f\njobs:\n  - {name: a, sh: x} # A\n  - {name: c, sh: z} # B\n": {"c": "b"},
		"name: f\njobs:\n  - {name: a, sh: x}\n  - {name: c, sh: z} # A\n":     {"a": "", "c": "a"},
	} {
		f := parse(t, text)
		f.Jobs[1] = flow.Job{Name: "c", Sh: "z"}
		saved, err := f.MarshalRenamed("f.yaml", []byte(text), renamed)
		require.NoError(t, err)
		assert.Equal(t, want, string(saved))
	}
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
	assert.Equal(t, strings.Replace(text, "sh: a", "sh: b", 1), string(saved))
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
