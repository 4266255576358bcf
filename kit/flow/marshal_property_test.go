package flow_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/flow"
)

// An editing is a few random edits of a flow, with the paths of the text that they may change.
type editing struct {
	*rand.Rand
	*flow.Flow
	texts   []string
	renamed map[string]string
	changed []string // its comments must stay
	removed []string // its comments may go
}

func (e *editing) oldName(name string) string {
	if old, ok := e.renamed[name]; ok {
		return old
	}
	return name
}

func (e *editing) edgePath(edge flow.Edge) string {
	return "/edges/" + e.oldName(edge[0]) + ">" + e.oldName(edge[1])
}

func (e *editing) setText(path string, text *string) {
	*text, e.changed = pick(e.Rand, "", pick(e.Rand, e.texts...), *text+" more"), append(e.changed, path)
}

func (e *editing) editParams(path string, params *map[string]string) {
	edited := map[string]string{}
	maps.Copy(edited, *params)
	name := pick(e.Rand, "HOST", "PORT", "MODE", "NEW")
	if e.IntN(2) == 0 {
		edited[name], e.changed = pick(e.Rand, e.texts...), append(e.changed, path+"/"+name)
	} else {
		delete(edited, name)
		e.removed = append(e.removed, path+"/"+name)
	}
	if *params = edited; len(edited) == 0 {
		e.removed = append(e.removed, path)
	}
}

func (e *editing) removeEdges(which func(flow.Edge) bool) {
	e.Edges = slices.DeleteFunc(e.Edges, func(edge flow.Edge) bool {
		if which(edge) {
			e.removed = append(e.removed, e.edgePath(edge))
		}
		return which(edge)
	})
	if len(e.Edges) == 0 {
		e.removed = append(e.removed, "/edges")
	}
}

func (e *editing) editFlow(n int) {
	switch e.IntN(5) {
	case 0:
		e.setText("/description", &e.Description)
	case 1:
		e.setText("/on_failure", &e.OnFailure)
	case 2:
		e.editParams("/params", &e.Params)
	case 3:
		text := pick(e.Rand, e.texts...)
		job := pick(e.Rand, flow.Job{Sh: text, Outputs: []string{text}}, flow.Job{Task: "T", With: map[string]any{text: []any{text, map[string]any{"N": 1}}}})
		job.Name = fmt.Sprint("new", n)
		e.Jobs = slices.Insert(e.Jobs, e.IntN(len(e.Jobs)+1), job)
	case 4:
		if len(e.Edges) > 0 {
			gone := pick(e.Rand, e.Edges...)
			e.removeEdges(func(edge flow.Edge) bool { return edge == gone })
		}
	}
}

func (e *editing) editJob(n, i int) {
	job := &e.Jobs[i]
	path := "/jobs/" + e.oldName(job.Name)
	switch e.IntN(11) {
	case 0:
		e.setText(path+"/sh", &job.Sh)
	case 1:
		e.setText(path+"/description", &job.Description)
	case 2:
		job.Timeout, e.changed = pick(e.Rand, "", "5m"), append(e.changed, path+"/timeout")
	case 3:
		job.Retries, e.changed = e.IntN(3), append(e.changed, path+"/retries")
	case 4:
		e.editParams(path+"/params", &job.Params)
	case 5:
		job.Position, e.changed = &flow.Position{X: 10, Y: -7.5}, append(e.changed, path+"/position/y")
	case 6:
		if len(job.Inputs) > 1 {
			gone := e.IntN(len(job.Inputs))
			e.removed, job.Inputs = append(e.removed, path+"/inputs/"+job.Inputs[gone]), slices.Delete(job.Inputs, gone, gone+1)
		}
	case 7:
		job.Inputs = append(job.Inputs, fmt.Sprint(pick(e.Rand, e.texts...), n))
	case 8:
		e.Edges = append(e.Edges, flow.Edge{flow.Start, job.Name})
	case 9:
		from, to := job.Name, fmt.Sprint(pick(e.Rand, e.texts...), n)
		job.Name, e.renamed[to], e.changed = to, e.oldName(from), append(e.changed, path+"/name")
		for k, edge := range e.Edges {
			if end := slices.Index(edge[:], from); end >= 0 {
				e.Edges[k][end], e.changed = to, append(e.changed, e.edgePath(edge)+"/"+e.oldName(from))
			}
		}
	case 10:
		if name := job.Name; len(e.Jobs) > 1 {
			e.Jobs, e.removed = slices.Delete(e.Jobs, i, i+1), append(e.removed, path)
			e.removeEdges(func(edge flow.Edge) bool { return slices.Contains(edge[:], name) })
		}
	}
}

func editAtRandom(r *rand.Rand, f *flow.Flow, texts ...string) *editing {
	e := &editing{Rand: r, Flow: f, texts: texts, renamed: map[string]string{}}
	for n := range 1 + r.IntN(4) {
		if len(f.Jobs) == 0 || r.IntN(3) == 0 {
			e.editFlow(n)
		} else {
			e.editJob(n, r.IntN(len(f.Jobs)))
		}
	}
	return e
}

func isWithin(path string, parents []string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return strings.HasPrefix(path+"/", parent+"/") })
}

// requireSameFlow reads both as JSON, which spells names and numbers in one way.
func requireSameFlow(t *testing.T, want *flow.Flow, saved []byte, about ...any) {
	t.Helper()
	asJSON := func(data []byte) string {
		f, _ := flow.Parse("f.yaml", data)
		require.NotNil(t, f, about...)
		data, err := json.Marshal(f)
		require.NoError(t, err)
		return string(data)
	}
	wanted, err := json.Marshal(want)
	require.NoError(t, err)
	require.Equal(t, asJSON(wanted), asJSON(saved), about...)
}

var saveSeeds = flag.Int("save-seeds", 500, "how many random files are edited and saved")

func TestASaveKeepsEveryByteThatWasNotEdited(t *testing.T) {
	for seed := range uint64(*saveSeeds) {
		a := &author{Rand: rand.New(rand.NewPCG(seed, 0))}
		file := a.write()
		newline, mark := pick(a.Rand, "\n", "\n", "\r\n"), pick(a.Rand, "", "", "\ufeff")
		previous := mark
		for i := range a.pieces {
			a.pieces[i].text = strings.ReplaceAll(a.pieces[i].text, "\n", newline)
			previous += a.pieces[i].text
		}
		f, err := flow.Parse(file, []byte(previous))
		require.NotNil(t, f, "seed %d: %v\n%s", seed, err, previous)
		require.Equal(t, previous, marshal(t, f, file, previous))

		first := f.Jobs[0].Name
		e := editAtRandom(a.Rand, f, sampleTexts...)
		saved, err := f.MarshalRenamed(file, []byte(previous), e.renamed)
		about := fmt.Sprintf("seed %d changed %q and removed %q of\n%s\nand gave\n%s", seed, e.changed, e.removed, previous, saved)
		require.NoError(t, err, about)
		requireSameFlow(t, f, saved, about)

		rest, hasMark := strings.CutPrefix(string(saved), mark)
		require.True(t, hasMark && (file == "f.yaml" || json.Valid([]byte(rest))), about)
		if strings.Contains(previous, "\r\n") {
			require.Equal(t, strings.Count(rest, "\n"), strings.Count(rest, "\r\n"), about)
		}
		for _, path := range a.sharing {
			if slices.Contains(e.removed, "/jobs/"+first) {
				e.changed = append(e.changed, path+"/<<")
			}
		}
		for _, p := range a.pieces {
			if p.isLoose || isWithin(p.path, e.removed) || !p.isComment && isWithin(p.path, e.changed) {
				continue
			}
			var kept bool
			_, rest, kept = strings.Cut(rest, p.text)
			require.True(t, kept, "%q of %s is lost: %s", p.text, p.path, about)
		}
	}
}

func TestMovedJobsTakeTheirCommentsAlong(t *testing.T) {
	for seed := range uint64(100) {
		a := &author{Rand: rand.New(rand.NewPCG(seed, 1))}
		file, previous := a.write(), ""
		for _, p := range a.pieces {
			previous += p.text
		}
		f, _ := flow.Parse(file, []byte(previous))
		a.Shuffle(len(f.Jobs), func(i, j int) { f.Jobs[i], f.Jobs[j] = f.Jobs[j], f.Jobs[i] })
		saved := marshal(t, f, file, previous)
		requireSameFlow(t, f, []byte(saved), "seed %d", seed)
		for _, p := range a.pieces {
			if p.isComment {
				require.Contains(t, saved, p.text, "seed %d", seed)
			}
		}
	}
}

// FuzzSave edits whatever can be read as a flow. A file in a rare form may be refused, but none is saved wrongly.
func FuzzSave(f *testing.F) {
	for seed, text := range []string{"", "null", "<<", " a\nb", "\ta\n\n", "# x", "a: b", "1e3", "\r", "\u2028", "🚀 ${A:-x}", strings.Repeat("\x01", 200)} {
		a := &author{Rand: rand.New(rand.NewPCG(uint64(seed), 2))}
		a.write()
		var written string
		for _, p := range a.pieces {
			written += p.text
		}
		for _, previous := range []string{everyKey, commented, written, "- [a, b]\n", "? name\n: f\njobs: [name: a, {sh, name: b}]\n"} {
			f.Add(previous, text, uint64(seed))
		}
	}
	f.Fuzz(func(t *testing.T, previous, text string, seed uint64) {
		want, _ := flow.Parse("f.yaml", []byte(previous))
		if want == nil {
			return
		}
		e := editAtRandom(rand.New(rand.NewPCG(seed, 3)), want, text)
		for _, save := range [][2]string{{"f.yaml", previous}, {"f.json", previous}, {"f.yaml", ""}, {"f.json", ""}} {
			saved, err := want.MarshalRenamed(save[0], []byte(save[1]), e.renamed)
			if err != nil && save[1] != "" {
				require.ErrorContains(t, err, "layout cannot be kept")
				continue
			}
			require.NoError(t, err)
			requireSameFlow(t, want, saved, "%s", saved)
		}
	})
}
