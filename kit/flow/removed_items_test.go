package flow_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/flow"
)

func TestWhichFilesOfARemovedItemAreSetAside(t *testing.T) {
	const (
		list     = `{name: list, sh: cat list, capture: L}, `
		makes    = `sh: 'echo $I > out/$I', outputs: ["out/${I}"]`
		written  = `{name: each, for_each: {I: [a, b]}, `
		captured = `{name: each, after: [list], for_each: {I: "${L}"}, `
		globs    = `, {name: total, after: [each], sh: "true", inputs: ["out/*"]}`
	)
	night := func(day int) flow.RunOptions {
		return flow.RunOptions{Scheduled: time.Date(2027, time.January, day, 0, 0, 0, 0, time.UTC)}
	}
	for name, c := range map[string]struct {
		jobs          string
		first, second flow.RunOptions
		left          string
	}{
		"a written list":                          {jobs: written + makes + `}`, left: "a"},
		"a written list, another night":           {written + makes + `}`, night(1), night(2), "a"},
		"a captured list":                         {jobs: list + captured + makes + `}` + globs, left: "a"},
		"an inbox that nothing reads":             {jobs: list + captured + makes + `}`, left: "a b"},
		"an inbox, and another pattern":           {jobs: list + captured + makes + `}` + strings.Replace(globs, "*", "a*", 1), left: "a b"},
		"an inbox that late items read":           {jobs: list + captured + makes + `}, {name: total, after: [each, list], for_each: {J: "${L}"}, sh: "true", inputs: [out]}`, left: "a"},
		"a param's list":                          {jobs: `{name: each, for_each: {I: "${P}"}, ` + makes + `}`, second: flow.RunOptions{Params: map[string]string{"P": "a"}}, left: "a b"},
		"a directory with a job's input":          {jobs: written + `sh: 'mkdir out/$I; echo > out/$I/x', outputs: ["out/${I}/"]}, {name: reads, sh: "true", inputs: [out/b/x]}`, left: "a b"},
		"a user's, for an item that was left out": {jobs: `{name: user, sh: 'mkdir -p out; echo > out/b'}, ` + written + `after: [user], ` + makes + `}`, first: flow.RunOptions{Only: [][]string{{"user"}}}, left: "a b"},
		"a captured list, in a resume":            {list + captured + makes + `}` + globs, night(1), flow.RunOptions{Resume: flow.Latest, From: [][]string{{"list"}}}, "a"},
		"a captured list, another night":          {list + captured + makes + `}` + globs, night(1), night(2), "a b"},
		"an included flow's":                      {jobs: written + `flow: one.yaml}`, left: "a"},
		"those of its late items":                 {jobs: written + `flow: late.yaml}`, left: "a1 a2"},
		"another date's":                          {written + `sh: 'echo > out/$I$D', outputs: ["out/${I}${D}"]}`, night(1), night(2), "a01 a02 b01"},
		"another capture's":                       {jobs: `{name: v, sh: grep -c . list, capture: V}, ` + written + `after: [v], sh: 'echo > out/$I$V', outputs: ["out/${I}${V}"]}`, left: "a1 a2 b2"},
		"under keep":                              {jobs: written + makes + `, on_change: keep}`, left: "a b"},
		"empty files":                             {jobs: written + `sh: 'touch out/$I', outputs: ["out/${I}"]}`, left: "a b"},
		"a job's input":                           {jobs: written + makes + `}, {name: reads, sh: "true", inputs: [out/b]}`, left: "a b"},
		"a list that was skipped": {jobs: `{name: list, if: grep b list, sh: cat list, capture: L}, {name: other, sh: "true"}, ` +
			strings.Replace(captured, "[list]", "[list, other]", 1) + makes + `}` + globs, left: "a b"},
		"a list that failed": {jobs: `{name: list, sh: grep -q b list && cat list, capture: L, allow_failure: true}, ` + captured + makes + `}` + globs, left: "a b"},
		"only another job":   {jobs: list + written + makes + `}`, second: flow.RunOptions{Only: [][]string{{"list"}}}, left: "a b"},
	} {
		t.Run(name, func(t *testing.T) {
			text := `{name: f, params: {P: "a\nb"}, dates: {D: {format: "%d"}}, jobs: [` + c.jobs + `]}`
			p := newProject(t, text)
			p.write("one.yaml", `{name: one, jobs: [{name: make, `+makes+`}]}`)
			p.write("late.yaml", `{name: late, jobs: [{name: list, sh: seq 2, capture: N},
				{name: make, after: [list], for_each: {J: "${N}"}, sh: 'echo > out/$I$J', outputs: ["out/${I}${J}"]}]}`)
			p.write("list", "a\nb\n")
			p.succeeds(c.first, "")
			p.write("f.yaml", strings.Replace(text, "[a, b]", "[a]", 1))
			p.write("list", "a\n")
			p.succeeds(c.second, "")
			left, err := filepath.Glob(p.path("out/[ab]*"))
			require.NoError(t, err)
			assert.Equal(t, c.left, strings.ReplaceAll(strings.Join(left, " "), p.path("out")+"/", ""))
		})
	}
}

func TestARemovedItemIsRefusedUnderRefuseUntilItsJobIsRedone(t *testing.T) {
	p := newProject(t, `{name: f, on_change: refuse, jobs: [{name: each, for_each: {I: [a, b]}, sh: 'echo > $I', outputs: ["${I}"]}]}`)
	p.succeeds(afresh, "")
	p.edit("f.yaml", "[a, b]", "[a]")
	_, err := p.run(afresh)
	require.ErrorIs(t, err, junban.ErrStale)
	assert.FileExists(t, p.path("b"))
	p.succeeds(p.redo("each"), "")
	assert.NoFileExists(t, p.path("b"))
}
