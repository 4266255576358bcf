package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/suggest"
)

// A taskSet holds tasks by type and by ID.
type taskSet struct {
	types map[string]bool
	ids   map[string]map[string]bool // by type, so that other types need not spell theirs
}

func newTaskSet(tasks ...junban.Task) taskSet {
	s := taskSet{map[string]bool{}, map[string]map[string]bool{}}
	for _, task := range tasks {
		s.add(task)
	}
	return s
}

func (s taskSet) add(task junban.Task) {
	name := junban.TypeName(task)
	if s.ids[name] == nil {
		s.ids[name] = map[string]bool{}
	}
	s.ids[name][idOf(task)] = true
}

func (s taskSet) has(task junban.Task) bool {
	name := junban.TypeName(task)
	return s.types[name] || s.ids[name] != nil && s.ids[name][idOf(task)]
}

// idOf is empty for a task that has none, which its run refuses.
func idOf(task junban.Task) string {
	id, _ := junban.ID(task)
	return id
}

// forcing returns the Workflow.Force that --force and --redo ask for.
func (p *program) forcing(roots []junban.Task) (func(junban.Task) bool, error) {
	base, chosen := p.Workflow.Force, newTaskSet()
	if p.options.force {
		chosen = newTaskSet(roots...)
	} else if len(p.options.redo) == 0 {
		return base, nil
	}
	if len(p.options.redo) > 0 {
		// The graph has types that were never registered, so it is the graph that tells a misspelt one.
		dag, err := p.graphOf(roots)
		if err != nil {
			return nil, err
		}
		for _, typed := range p.options.redo {
			if err := chosen.addNamed(typed, dag.Sorted()); err != nil {
				return nil, fmt.Errorf("--redo: %w", err)
			}
		}
	}
	return func(task junban.Task) bool { return chosen.has(task) || base != nil && base(task) }, nil
}

// addNamed adds the type that is named, or else the one task.
func (s taskSet) addNamed(typed string, graph []junban.Task) error {
	typeName, _, hasFields := strings.Cut(strings.TrimSpace(typed), "(")
	types, near, loose := map[string]bool{}, map[string]bool{}, map[string]junban.Task{}
	found := false
	for _, task := range graph {
		name := junban.TypeName(task)
		_, short, _ := strings.Cut(name, ".")
		ofType := strings.EqualFold(typeName, name) || strings.EqualFold(typeName, short)
		if types[name] = true; ofType && !hasFields {
			s.types[name], found = true, true
		} else if ofType || name == "Func" {
			id := idOf(task)
			if near[id] = true; id == typed {
				s.add(task)
				return nil
			} else if ofType && looseFields(id) == looseFields(typed) {
				loose[id] = task
			}
		}
	}
	switch {
	case found:
	case len(loose) == 1:
		s.add(slices.Collect(maps.Values(loose))[0])
	case len(loose) > 1:
		return fmt.Errorf("%s fits more than one task; write one of %s", echo.Quote(typed), strings.Join(slices.Sorted(maps.Keys(loose)), " or "))
	case hasFields && len(near) > 0:
		return fmt.Errorf("the graph has no task %s%s; plan lists their IDs", echo.Quote(typed), suggest.Hint(typed, maps.Keys(near)))
	default:
		return fmt.Errorf("the graph has no task of type %s; it has %s", echo.Quote(typeName), strings.Join(slices.Sorted(maps.Keys(types)), ", "))
	}
	return nil
}

// looseFields leaves out the quotes that a shell takes away, and the spaces that people do.
func looseFields(id string) string {
	_, fields, _ := strings.Cut(id, "(")
	return strings.ToLower(strings.NewReplacer(`"`, "", " ", "").Replace(fields))
}
