// Package identity decides when two values are one task, and spells a task's ID.
//
// A task of numbers, strings and times is flat: it is hashed and compared in
// place, and its ID is built only on request. One with short slices or maps of those
// is keyed by its packed bytes, and any other by its ID.
//
// Start with table.go, which numbers tasks, and spell.go, which writes IDs. All use of
// unsafe is in memory.go.
package identity

import (
	"fmt"
	"hash/maphash"
	"reflect"
	"regexp"
	"sync"
	"time"
)

// A Scheme tells this package about the types of the package that imports it.
type Scheme struct {
	Task     reflect.Type                      // the interface that tasks implement
	Literals map[reflect.Type]func(any) string // field types with a spelling of their own
	Builtins map[reflect.Type]Builtin
	Methods  Methods

	kinds sync.Map // reflect.Type to *Kind: a memo of reflection, never of values
}

// A Builtin is a flat task type that spells its own ID.
type Builtin struct {
	Name   string
	ID     func(pointer any) string
	Unique bool // two pointers with one ID are an error
}

// A Kind is what reflection found out about one task type.
type Kind struct {
	Name    string
	elem    reflect.Type // the type without its pointer: T and *T are one task
	pointer bool
	inWord  bool // the value is stored in an interface's data word, not behind it
	builtin Builtin
	fields  []field       // of a struct
	flat    *layout       // nil unless the type is flat
	packed  *layout       // nil unless it would be flat but for slices and maps
	scratch []handleField // the left-out fields in which Run could keep a result
	salt    uint64        // keeps equal fields of different types apart in a table
	err     error
}

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
	mainPackage  = regexp.MustCompile(`(^|[^\w/.])main\.`)
)

// Kind describes a task's type.
func (s *Scheme) Kind(t reflect.Type) *Kind {
	kind, ok := s.kinds.Load(t)
	if !ok {
		kind, _ = s.kinds.LoadOrStore(t, s.describe(t))
	}
	return kind.(*Kind)
}

func (s *Scheme) describe(t reflect.Type) *Kind {
	k := &Kind{elem: t, pointer: t.Kind() == reflect.Pointer}
	if k.pointer {
		k.elem = t.Elem()
	}
	pointerShaped := unpack(reflect.Zero(k.elem).Interface()).data.isNil()
	k.inWord = pointerShaped && !k.pointer
	k.Name = mainPackage.ReplaceAllString(k.elem.String(), "$1")
	if builtin, ok := s.Builtins[k.elem]; ok {
		k.builtin, k.Name = builtin, builtin.Name
	}
	k.salt = maphash.String(seed, k.Name)
	err := s.vetContents(k.elem, "", map[reflect.Type]bool{})
	if err == nil {
		err = s.Methods.vet(t)
	}
	if err != nil {
		k.err = fmt.Errorf("%s: %w", k.Name, err)
		return k
	}
	if k.elem.Kind() == reflect.Struct && !isTime(k.elem) {
		if k.fields = fieldsOf(k.elem); k.pointer && !k.builtin.Unique && !k.elem.Implements(s.Task) {
			k.scratch = appendScratch(nil, k.elem, 0, "")
		}
	}
	switch l := new(layout); {
	case !s.layOut(l, k.elem, 0, "", nil):
	case l.indirect:
		k.packed = l
	case !pointerShaped:
		if k.flat = l; k.builtin.ID != nil { // its ID says which it is
			l.handles = nil
		}
	}
	return k
}

// vetContents refuses a type that holds something with no value to count by.
func (s *Scheme) vetContents(t reflect.Type, path string, seen map[reflect.Type]bool) error {
	if seen[t] || isTime(t) {
		return nil
	}
	seen[t] = true
	vet := func(t reflect.Type, path string) error {
		if t.Implements(s.Task) && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface) {
			return nil
		} else if s.Builtins[t].Unique {
			return fmt.Errorf("field %s holds a %s by value, which would hide what it does; hold a pointer to it", path, t)
		}
		return s.vetContents(t, path, seen)
	}
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if counts(f) {
				if err := vet(f.Type, join(path, f.Name)); err != nil {
					return err
				}
			}
		}
	case reflect.Map:
		if err := vet(t.Key(), path); err != nil {
			return err
		}
		return vet(t.Elem(), path)
	case reflect.Slice, reflect.Array:
		return vet(t.Elem(), path)
	case reflect.Pointer, reflect.UnsafePointer, reflect.Func, reflect.Chan, reflect.Interface:
		if path == "" {
			return fmt.Errorf("a %s has no value to tell one task from another; use a struct, or a *junban.Func", t.Kind())
		}
		return fmt.Errorf("field %s holds a %s, which has no value to tell one task from another; "+
			"make it a plain value, or leave it out of the identity with the tag `junban:\"-\"`", path, t)
	}
	return nil
}

func leftOut(f reflect.StructField) bool { return f.Tag.Get("junban") == "-" }
func counts(f reflect.StructField) bool  { return f.Name != "_" && !leftOut(f) }

func isTime(t reflect.Type) bool {
	return t == timeType || t.Kind() == reflect.Struct && t.NumField() == timeType.NumField() && t.ConvertibleTo(timeType)
}

func join(path, field string) string {
	if path == "" {
		return field
	}
	return path + "." + field
}

// contents returns the address of a task's value.
func (k *Kind) contents(w words) address {
	if k.inWord {
		word := w.data
		return addressOf(&word)
	}
	return w.data
}
