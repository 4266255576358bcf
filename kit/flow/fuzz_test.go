package flow_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/flow"
)

// A layered is the manual's rules for variables, written plainly. Each layer comes over those after it.
type layered []struct {
	params map[string]string
	isText bool
}

var templatePart = regexp.MustCompile(`(?s)\$\$\{|\$\{([A-Za-z_]\w*)\}|\$\{|.`)

// value reports false for an unknown name, a cycle or a ${ that starts no variable.
func (l layered) value(name string, from int, open []string) (string, bool) {
	for from < len(l) && !hasKey(l[from].params, name) {
		from++
	}
	key := name + strings.Repeat("'", from)
	if from == len(l) || slices.Contains(open, key) {
		return "", false
	} else if l[from].isText {
		return l[from].params[name], true
	}
	var out strings.Builder
	for _, part := range templatePart.FindAllStringSubmatch(l[from].params[name], -1) {
		text, ok := part[0], part[0] != "${"
		switch named := part[1]; {
		case text == "$${":
			text = "${"
		case named == name:
			text, ok = l.value(named, from+1, append(open, key))
		case named != "":
			text, ok = l.value(named, 0, append(open, key))
		}
		if !ok {
			return "", false
		}
		out.WriteString(text)
	}
	return out.String(), true
}

func hasKey(m map[string]string, key string) bool { _, ok := m[key]; return ok }

// These have rules and tests of their own: the run's variables, a home directory, a path such as $HOME/ and a NUL.
var notPlainParams = regexp.MustCompile(`JUNBAN_|^~/|^\$\w+(/|$)|\x00`)

func FuzzVariablesExpandAsTheManualSays(f *testing.F) {
	for _, seed := range [][4]string{
		{"a", "${A}/b", "${A}:job", "${A}"}, {"$${A} $A $$ $", "$$${A}", "${G}${B}", "$${"}, {"${B}", "${A}", "", ""},
		{"${G}", "${G}{A}", "x", "$"}, {"${A", "${}", "${1}", "~/"}, {"${A}", "${a}", "${A:-x}", "\n"}, {"é", "${A}\r\n${A}", " ${B} ", " g "},
	} {
		f.Add(seed[0], seed[1], seed[2], seed[3])
	}
	f.Fuzz(func(t *testing.T, a, b, jobs, given string) {
		if all := a + " " + b + " " + jobs + " " + given; !utf8.ValidString(all) || len(all) > 200 || strings.Contains(given, "\x00") ||
			slices.ContainsFunc([]string{a, b, jobs}, notPlainParams.MatchString) {
			t.Skip()
		}
		ofFlow, ofJob, ofRun := map[string]string{"A": a, "B": b, "G": "default"}, map[string]string{"A": jobs}, map[string]string{"G": given}
		text, err := json.Marshal(map[string]any{"name": "f", "params": ofFlow, "jobs": []any{
			map[string]any{"name": "plain", "task": "Note"}, map[string]any{"name": "own", "task": "Note", "params": ofJob},
		}})
		require.NoError(t, err)
		p := newProject(t, string(text))
		p.loader.AllowShell = false // so that no name is the environment's

		own := layered{{ofJob, false}, {ofRun, true}, {ofFlow, false}}
		wanted, isSound := map[string]map[string]string{"plain": {}, "own": {}}, true
		for job, rules := range map[string]layered{"plain": own[1:], "own": own} {
			for name := range ofFlow {
				value, ok := rules.value(name, 0, nil)
				wanted[job][name], isSound = value, isSound && ok
			}
		}
		g, err := p.loader.Load(p.path("f.yaml"))
		var resolution *flow.Resolution
		if err == nil {
			resolution, err = g.Resolve(flow.RunInfo{ID: "1", Scheduled: newYear, Params: ofRun})
		}
		if !isSound {
			require.ErrorContains(t, err, "${")
			return
		}
		require.NoError(t, err)
		for _, n := range g.Nodes {
			require.Equal(t, wanted[n.Name], resolution.Job(n).Params(), n.Name)
		}
	})
}

// FuzzSave checks what a saved file means. This checks its bytes: no edit changes none, and a new job removes none.
func FuzzAddingAJobKeepsEveryByte(f *testing.F) {
	for _, text := range []string{
		everyKey, commented, "name: f\r\njobs:\r\n- name: a # one\r\n  sh: |+\r\n    x\r\n\r\n# end", "\ufeff{\"name\": \"f\", \"jobs\": [{\"name\": \"a\"}]}\n",
		"x-a: &a {sh: x}\njobs: [{<<: *a, name: a}, # one\n]\nname: f\n...\n", "--- # top\n  jobs:\n    -\n      name: >-\n        a\n",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, previous string) {
		doc, err := flow.Parse("f.yaml", []byte(previous))
		if doc == nil || len(doc.Jobs) == 0 || !strings.Contains(previous, "jobs") || !utf8.ValidString(previous) {
			t.Skip()
		}
		require.Equal(t, previous, marshal(t, doc, "f.yaml", previous))
		isFaulty := err != nil

		doc.Jobs = append(doc.Jobs, flow.Job{Name: "added", Sh: "one\ntwo\n"})
		saved, err := doc.Marshal("f.yaml", []byte(previous))
		if err != nil {
			require.ErrorContains(t, err, "layout cannot be kept")
			return
		}
		requireSameFlow(t, doc, saved, "%s", saved)
		require.Equal(t, string(saved), marshal(t, doc, "f.yaml", string(saved)), "a second save")
		if isFaulty {
			return
		}
		rest := string(saved)
		for at := range len(previous) {
			var kept bool
			_, rest, kept = strings.Cut(rest, previous[at:at+1])
			require.True(t, kept, "%q is lost from %q", previous[at:], saved)
		}
	})
}
