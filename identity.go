package junban

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/junban/junban/internal/identity"
)

// ID returns a task's identity as text, the same in every process:
//
//	etl.Clean(Day=2027-01-02, Region="eu")
//
// A task is its type and the values of its fields, exported or not; T{} and
// &T{} are one task. Numbers, strings, and arrays, slices, maps and structs of
// them count by value, a time.Time by instant and offset, and a field that
// holds a Task by that task's identity. A long value ends in a hash.
//
// Any other pointer, func, channel or interface field is [ErrInvalidTask]
// unless it has the tag `junban:"-"`, which leaves it out of the ID. A left-out
// field must be == in all values of one task; funcs, maps and slices are not compared.
func ID(t Task) (string, error) {
	id, err := scheme.ID(t)
	return id, identityError(err)
}

// TypeName returns the name of a task's type as its ID spells it, such as "etl.Clean".
func TypeName(t Task) string {
	if t == nil {
		return "nil"
	}
	return scheme.Kind(reflect.TypeOf(t)).Name
}

var scheme = &identity.Scheme{
	Task: reflect.TypeFor[Task](),
	Literals: map[reflect.Type]func(any) string{
		reflect.TypeFor[Date](): func(d any) string { return d.(Date).String() },
	},
	Builtins: map[reflect.Type]identity.Builtin{
		reflect.TypeFor[Func](): {Name: "Func", Unique: true, ID: func(f any) string { return f.(*Func).Name }},
		reflect.TypeFor[external](): {Name: "External", ID: func(e any) string {
			return "External(" + strconv.Quote(e.(*external).name) + ")"
		}},
	},
	Vet: vetMethods,
}

func identityError(err error) error {
	if err == nil {
		return nil
	}
	if loop, ok := errors.AsType[*identity.LoopError](err); ok {
		err = &CycleError{Path: loop.Path}
	}
	return fmt.Errorf("%w: %w", ErrInvalidTask, err)
}
