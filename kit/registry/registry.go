// Package registry names a program's task types, so that a task can be made from text: from a command's flags, a
// flow file, a form in the browser, or a message to a remote worker.
//
// A type is registered by a prototype. The prototype's exported fields are the defaults. Its fields tagged
// `junban:"-"`, such as database handles, are copied into each task that the registry makes; they are never sent,
// shown or set from text.
//
// Three more tags describe a field: `help:"..."`, `flag:"name"` and `required:"true"`. A date or time that has no
// default is required unless it says `required:"false"`. A method Help() string describes the type.
package registry

// Start with registry.go. field.go describes a type's fields, set.go sets them from text, and wire.go encodes a task.

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/suggest"
)

// Registry is a fixed set of task types. It is safe for concurrent use, and a nil *Registry is empty.
type Registry struct {
	types    []*Type
	byStruct map[reflect.Type]*Type
}

// Type is one registered task type.
type Type struct {
	Name   string  `json:"name"` // as in the task's ID, such as "etl.Clean"
	Help   string  `json:"help"`
	Fields []Field `json:"fields"`

	registry  *Registry
	prototype reflect.Value // the struct, even if a pointer was registered
	pointer   bool
}

// New registers the type of each prototype, which must be a struct or a pointer to one.
func New(prototypes ...junban.Task) (*Registry, error) {
	r := &Registry{byStruct: map[reflect.Type]*Type{}}
	for _, prototype := range prototypes {
		value := reflect.Indirect(reflect.ValueOf(prototype))
		if value.Kind() != reflect.Struct {
			return nil, fmt.Errorf("cannot register %T: a prototype is a struct, or a pointer to one that is not nil", prototype)
		}
		if _, ok := prototype.(*junban.Func); ok {
			return nil, errors.New("cannot register *junban.Func: a function cannot be made from text, so give the task a type")
		}
		t := &Type{Name: junban.TypeName(prototype), registry: r, prototype: clone(value), pointer: value.CanAddr()}
		if helper, ok := prototype.(interface{ Help() string }); ok {
			t.Help = helper.Help()
		}
		if r.exact(t.Name) != nil {
			return nil, fmt.Errorf("task type %s is registered twice", t.Name)
		}
		r.types = append(r.types, t)
		r.byStruct[value.Type()] = t
	}
	slices.SortFunc(r.types, func(a, b *Type) int { return strings.Compare(a.Name, b.Name) })
	// A default may hold a task of a type that was given later.
	for _, t := range r.types {
		if err := t.describe(); err != nil {
			return nil, fmt.Errorf("cannot register %s: %w", t.Name, err)
		}
	}
	return r, nil
}

// Types returns the registered types, sorted by name.
func (r *Registry) Types() []*Type {
	if r == nil {
		return nil
	}
	return slices.Clone(r.types)
}

// Lookup finds a type by name. The package and the letter case may be left out where that is not ambiguous.
func (r *Registry) Lookup(name string) (*Type, error) {
	if t := r.exact(name); t != nil {
		return t, nil
	}
	types := r.Types()
	if len(types) == 0 {
		return nil, fmt.Errorf("unknown task type %s: this program has registered no task types; use one that gives the type to cli.Main", echo.Quote(name))
	}
	var matches, known []string
	for _, t := range types {
		short := t.prototype.Type().Name()
		known = append(known, short, t.Name)
		if strings.EqualFold(name, short) || strings.EqualFold(name, t.Name) {
			matches = append(matches, t.Name)
		}
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("unknown task type %s%s", echo.Quote(name), suggest.Hint(name, slices.Values(known)))
	case 1:
		return r.exact(matches[0]), nil
	}
	return nil, fmt.Errorf("task type %q is ambiguous: write %s", name, strings.Join(matches, " or "))
}

func (r *Registry) exact(name string) *Type {
	if r == nil {
		return nil
	}
	for _, t := range r.types {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// Build makes a task from the prototype and values, whose keys are field names or flags in any letter case.
// A value is text, or what a JSON or YAML decoder gives; nil is the zero value. Text for a list, map, object or
// task is JSON, and a task is {"type": NAME, "fields": {...}}. Each bad value is reported, in a joined error.
func (t *Type) Build(values map[string]any) (junban.Task, error) {
	task, err := t.build(values, 0)
	if err != nil {
		return nil, err
	}
	// An empty variable must not pass for the year 1.
	built := reflect.Indirect(reflect.ValueOf(task))
	for _, f := range settable(built.Type()) {
		if kind := kindOf(f.Type); (kind == Date || kind == Time) && required(f, t.prototype.FieldByIndex(f.Index)) && built.FieldByIndex(f.Index).IsZero() {
			return nil, fmt.Errorf("field %s is required, and is empty", f.Name)
		}
	}
	return task, nil
}

func (t *Type) build(values map[string]any, depth int) (junban.Task, error) {
	task := clone(t.prototype)
	if err := t.registry.setStruct(task, values, depth); err != nil {
		return nil, err
	}
	if t.pointer {
		task = task.Addr()
	}
	return task.Interface().(junban.Task), nil
}

// clone returns a shallow copy that can be set.
func clone(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func sortedKeys(m map[string]any) []string { return slices.Sorted(maps.Keys(m)) }
