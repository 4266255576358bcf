package identity

import (
	"fmt"
	"reflect"
)

// A handle is the value of a left-out field.
type handle struct {
	name  string
	value reflect.Value
}

func uncompared(k reflect.Kind) bool {
	return k == reflect.Func || k == reflect.Map || k == reflect.Slice
}

// sameHandle is ==, except that it passes over what == would panic on.
func sameHandle(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return !a.IsValid() && !b.IsValid()
	}
	switch a.Kind() {
	case reflect.Interface:
		return sameHandle(a.Elem(), b.Elem())
	case reflect.Struct:
		for i := range a.NumField() {
			if !sameHandle(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	case reflect.Array:
		for i := range a.Len() {
			if !sameHandle(a.Index(i), b.Index(i)) {
				return false
			}
		}
		return true
	}
	return uncompared(a.Kind()) || a.Equal(b)
}

// compareHandles checks the handles of two values that have one ID.
func compareHandles(id string, a, b []handle) error {
	for i := range min(len(a), len(b)) {
		if !sameHandle(a[i].value, b[i].value) {
			return handleError(id, a[i].name)
		}
	}
	return nil
}

// handleError never shows the values: a left-out field may be a password.
func handleError(id, field string) error {
	if field == "" {
		return fmt.Errorf("two different *Func are named %q; build it once and share the pointer, or give each its own Name", id)
	}
	return fmt.Errorf("two values of %s differ in the left-out field %s; "+
		"give both the same value, or add a field that tells them apart", id, field)
}

func appendScratch(fields []handleField, t reflect.Type, offset uintptr, path string) []handleField {
	for f := range t.Fields() {
		if leftOut(f) && f.Type.Kind() != reflect.Func && f.Type.Size() > 0 {
			fields = append(fields, handleField{offset + f.Offset, f.Type, join(path, f.Name)})
		} else if counts(f) && f.Type.Kind() == reflect.Struct {
			fields = appendScratch(fields, f.Type, offset+f.Offset, join(path, f.Name))
		}
	}
	return fields
}

// emptyScratch names a left-out field that waits to be filled. A handle has its value from the start.
func (k *Kind) emptyScratch(task address) string {
	for _, f := range k.scratch {
		v := task.plus(f.offset).value(f.typ)
		if v.IsZero() || uncompared(v.Kind()) && v.Len() == 0 {
			return f.name
		}
	}
	return ""
}

func twinError(id, field string) error {
	return fmt.Errorf("two pointers to %s are one task, so only one would get what Run leaves in the left-out field %s; "+
		"to pass on a result, embed junban.Returns and call junban.Get, or else share one pointer or give the methods value receivers", id, field)
}
