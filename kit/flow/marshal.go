package flow

import (
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/junban/junban/kit/internal/yamledit"
)

// Marshal returns the flow as JSON if file ends in .json, and else as YAML. It does not check the flow.
//
// previous is the text that the flow replaces, or nil. Only the parts of it that mean something else are changed: every
// other byte is kept. A job or a param that is removed takes its own comments along. A new job that stands where one was
// removed is taken for that one, renamed.
func (f *Flow) Marshal(file string, previous []byte) ([]byte, error) {
	return f.MarshalRenamed(file, previous, nil)
}

// MarshalRenamed is [Flow.Marshal] for an editor, which knows what was renamed. renamed gives a job's name in previous by
// its name now, or "" for a new job that took an old name. Unless it is nil, nothing else is taken for a rename.
func (f *Flow) MarshalRenamed(file string, previous []byte, renamed map[string]string) ([]byte, error) {
	filled := *f
	filled.Jobs, filled.Edges = append([]Job{}, f.Jobs...), append([]Edge{}, f.Edges...)
	format := yamledit.Format[Flow]{
		Decode:  decodeLeniently,
		Origins: func(old, want *Flow) map[string][]int { return origins(old, want, renamed) },
		ListKey: "edges",
	}
	out, err := format.Write(&filled, previous, strings.EqualFold(filepath.Ext(file), ".json"))
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", file, err)
	}
	return out, nil
}

func decodeLeniently(root *yaml.Node) *Flow {
	d := decoder{problemList: new(problemList)}
	if doc := d.document(root); doc != nil {
		return doc.Flow
	}
	return nil
}

// origins tells which of old's jobs and edges each of want's is.
func origins(old, want *Flow, renamed map[string]string) map[string][]int {
	name := func(job Job) string { return job.Name }
	var jobs []int
	if renamed == nil {
		jobs = yamledit.Match(old.Jobs, want.Jobs, name, name, doSameWork, func(_, _ Job) bool { return true })
	} else {
		jobs = yamledit.Match(old.Jobs, want.Jobs, name, func(job Job) string { return nameBefore(renamed, job.Name) })
	}
	renamed = map[string]string{}
	for i, from := range jobs {
		if from >= 0 && old.Jobs[from].Name != want.Jobs[i].Name {
			renamed[want.Jobs[i].Name] = old.Jobs[from].Name
		}
	}
	edges := yamledit.Match(old.Edges, want.Edges,
		func(e Edge) Edge { return e },
		func(e Edge) Edge { return Edge{nameBefore(renamed, e[0]), nameBefore(renamed, e[1])} })
	return map[string][]int{"jobs": jobs, "edges": edges}
}

func nameBefore(renamed map[string]string, name string) string {
	if before, ok := renamed[name]; ok {
		return before
	}
	return name
}

func doSameWork(a, b Job) bool { return a.Sh == b.Sh && a.Task == b.Task && a.Flow == b.Flow }
