package registry

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/junban/junban"
)

// Kind says what a field holds, and so which flag or form control suits it.
type Kind string

// The kinds of field. A type with MarshalText and UnmarshalText is a String.
const (
	String   Kind = "string"
	Bool     Kind = "bool"
	Int      Kind = "int"
	Float    Kind = "float"
	Duration Kind = "duration" // 1h30m
	Date     Kind = "date"     // 2027-01-02
	Time     Kind = "time"     // RFC 3339
	List     Kind = "list"
	Map      Kind = "map"
	Object   Kind = "object"
	Task     Kind = "task"
)

// Field is a field of a task type that can be set from text.
type Field struct {
	Name     string `json:"name"` // BatchSize
	Flag     string `json:"flag"` // batch-size
	Kind     Kind   `json:"kind"`
	Elem     Kind   `json:"elem,omitempty"` // what a List or Map holds
	Help     string `json:"help"`
	Default  string `json:"default"` // text that Build accepts; empty for the zero value
	Required bool   `json:"required"`
}

var (
	taskType        = reflect.TypeFor[junban.Task]()
	marshalerType   = reflect.TypeFor[encoding.TextMarshaler]()
	unmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()
	wordBoundary    = regexp.MustCompile(`(\p{Lu})(\p{Lu}\p{Ll}{2})|([\p{Ll}\d])(\p{Lu})`)
)

func (t *Type) describe() error {
	t.Fields = []Field{}
	flags := map[string]string{}
	for _, f := range settable(t.prototype.Type()) {
		value := t.prototype.FieldByIndex(f.Index)
		field := Field{Name: f.Name, Flag: flagName(f), Kind: kindOf(f.Type), Help: f.Tag.Get("help"), Required: required(f, value)}
		switch field.Kind {
		case "":
			return fmt.Errorf("field %s is a %s, which cannot be made from text: tag it `junban:\"-\"`", f.Name, f.Type)
		case List, Map:
			field.Elem = kindOf(f.Type.Elem())
		}
		if other, taken := flags[field.Flag]; taken {
			return fmt.Errorf("fields %s and %s are both --%s: give one a `flag` tag", other, f.Name, field.Flag)
		}
		flags[field.Flag] = f.Name
		if !value.IsZero() {
			var err error
			if field.Default, err = t.registry.text(value); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
		t.Fields = append(t.Fields, field)
	}
	return nil
}

func (r *Registry) text(v reflect.Value) (string, error) {
	plain, err := r.plain(v, 0)
	if text, ok := plain.(string); ok || err != nil {
		return text, err
	}
	data, err := json.Marshal(plain)
	return string(data), err
}

// settable lists the exported fields that are part of a struct's identity, with those of embedded structs.
func settable(t reflect.Type) []reflect.StructField {
	var fields []reflect.StructField
	for _, f := range reflect.VisibleFields(t) {
		if f.IsExported() && !flattens(f) && f.Tag.Get("junban") != "-" && reachable(t, f.Index) {
			fields = append(fields, f)
		}
	}
	return fields
}

// reachable reports whether each struct that a field is promoted through lends its fields.
func reachable(t reflect.Type, index []int) bool {
	for depth := 1; depth < len(index); depth++ {
		if outer := t.FieldByIndex(index[:depth]); !flattens(outer) || outer.Tag.Get("junban") == "-" {
			return false
		}
	}
	return true
}

func flattens(f reflect.StructField) bool {
	return f.Anonymous && f.Type.Kind() == reflect.Struct && !isText(f.Type)
}

// isText passes over tasks and structs that merely embed a date: the promoted methods would drop their other fields.
func isText(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	if !p.Implements(marshalerType) || !p.Implements(unmarshalerType) || p.Implements(taskType) {
		return false
	}
	if t.Kind() == reflect.Struct && t.NumField() > 1 {
		for f := range t.Fields() {
			if f.Anonymous && isText(f.Type) {
				return false
			}
		}
	}
	return true
}

func flagName(f reflect.StructField) string {
	if name := f.Tag.Get("flag"); name != "" {
		return name
	}
	return strings.ToLower(wordBoundary.ReplaceAllString(strings.ReplaceAll(f.Name, "_", "-"), "$1$3-$2$4"))
}

func required(f reflect.StructField, defaultValue reflect.Value) bool {
	if tag := f.Tag.Get("required"); tag != "" {
		return tag == "true"
	}
	kind := kindOf(f.Type)
	return (kind == Date || kind == Time) && defaultValue.IsZero()
}

// kindOf returns "" for a type that cannot be made from text.
func kindOf(t reflect.Type) Kind {
	switch {
	case t == reflect.TypeFor[junban.Date]():
		return Date
	case t == reflect.TypeFor[time.Time]():
		return Time
	case t == reflect.TypeFor[time.Duration]():
		return Duration
	case isText(t):
		return String
	}
	switch zero := reflect.Zero(t); {
	case zero.CanInt(), zero.CanUint():
		return Int
	case zero.CanFloat():
		return Float
	}
	switch t.Kind() {
	case reflect.String, reflect.Complex64, reflect.Complex128:
		return String
	case reflect.Bool:
		return Bool
	case reflect.Slice, reflect.Array:
		return List
	case reflect.Map:
		return Map
	case reflect.Struct:
		return Object
	case reflect.Interface, reflect.Pointer:
		if t.Implements(taskType) {
			return Task
		}
	}
	return ""
}
