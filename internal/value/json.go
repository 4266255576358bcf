package value

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// Encode returns the JSON of a value, or an error if decoding that would not give the value back.
func Encode(v any) ([]byte, error) {
	own := reflect.ValueOf(v).Elem()
	back := reflect.New(own.Type())
	text, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(text, back.Interface())
	}
	if err != nil {
		return nil, fmt.Errorf("JSON cannot hold this %s: %w", own.Type(), err)
	} else if l := compare(own, back.Elem()); l != nil {
		return nil, fmt.Errorf("JSON would not bring this %s back whole: %s %s", own.Type(), describe(l.path), l.why)
	}
	return text, nil
}

func describe(path string) string {
	if path == "" {
		return "it"
	}
	return "its " + strings.TrimPrefix(path, ".")
}

// A loss says where two values differ. It never shows them: they may be secret.
type loss struct{ path, why string }

func (l *loss) under(format string, step any) *loss {
	l.path = fmt.Sprintf(format, step) + l.path
	return l
}

func lossIf(differs bool) *loss {
	if differs {
		return &loss{why: "would change"}
	}
	return nil
}

// compare takes an empty slice or map for a nil one.
func compare(own, back reflect.Value) *loss {
	if encodesItself(own) && encodesItself(back) {
		return compareEncoded(own, back)
	}
	switch own.Kind() {
	case reflect.Pointer, reflect.Interface:
		if own.IsNil() || back.IsNil() {
			return lossIf(own.IsNil() != back.IsNil())
		} else if own.Elem().Type() != back.Elem().Type() {
			return &loss{why: fmt.Sprintf("is a %s in an interface, and would come back as a %s", own.Elem().Type(), back.Elem().Type())}
		}
		return compare(own.Elem(), back.Elem())
	case reflect.Struct:
		return compareFields(own, back)
	case reflect.Slice, reflect.Array, reflect.Map:
		return compareElements(own, back)
	case reflect.Func:
		return lossIf(!own.IsNil())
	}
	return lossIf(!own.Equal(back))
}

// compareEncoded is for a type that may hold one value in several ways, as a time or a big
// number does. It goes by the encoding, and by whether that has dropped an exported field.
func compareEncoded(own, back reflect.Value) *loss {
	for i := 0; own.Kind() == reflect.Struct && i < own.NumField(); i++ {
		if field := own.Type().Field(i); field.IsExported() && back.Field(i).IsZero() {
			if l := compare(own.Field(i), back.Field(i)); l != nil {
				return l.under(".%s", field.Name)
			}
		}
	}
	a, _ := json.Marshal(withAddress(own))
	b, _ := json.Marshal(withAddress(back))
	return lossIf(!bytes.Equal(a, b))
}

func compareFields(own, back reflect.Value) *loss {
	for i := range own.NumField() {
		if l := compare(own.Field(i), back.Field(i)); l != nil {
			field := own.Type().Field(i)
			if !field.IsExported() && !field.Anonymous {
				l = &loss{why: "is not exported"}
			}
			return l.under(".%s", field.Name)
		}
	}
	return nil
}

func compareElements(own, back reflect.Value) *loss {
	if own.Len() != back.Len() {
		return lossIf(true)
	} else if own.Kind() != reflect.Map {
		for i := range own.Len() {
			if l := compare(own.Index(i), back.Index(i)); l != nil {
				return l.under("[%d]", i)
			}
		}
		return nil
	}
	for entries := own.MapRange(); entries.Next(); {
		other := back.MapIndex(entries.Key())
		if !other.IsValid() {
			return &loss{why: "has a key that would change"}
		} else if l := compare(entries.Value(), other); l != nil {
			return l.under("[%s]", "…")
		}
	}
	return nil
}

func implements[JSON, Text any](t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[JSON]()) || t.Implements(reflect.TypeFor[Text]())
}

var (
	marshals   = implements[json.Marshaler, encoding.TextMarshaler]
	unmarshals = implements[json.Unmarshaler, encoding.TextUnmarshaler]
)

// encodesItself reports whether a struct or a collection has its own way into JSON and back. It passes over a struct
// that may only have been handed the methods of a field that it embeds, such as a time, which would leave out all its others.
func encodesItself(v reflect.Value) bool {
	t := v.Type()
	if kind := t.Kind(); kind != reflect.Struct && kind != reflect.Slice && kind != reflect.Array && kind != reflect.Map {
		return false
	} else if t.PkgPath() == "" || !v.CanInterface() || !unmarshals(reflect.PointerTo(t)) {
		return false
	} else if !marshals(t) && (!v.CanAddr() || !marshals(reflect.PointerTo(t))) {
		return false
	} else if kind == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && t.NumField() > 1 && (marshals(f.Type) || marshals(reflect.PointerTo(f.Type))) {
				return false
			}
		}
	}
	return true
}

func withAddress(v reflect.Value) any {
	if v.CanAddr() {
		v = v.Addr()
	}
	return v.Interface()
}

// Decode fills a value from JSON. It refuses a text that lacks a part which Encode
// would have written, as one does that was saved before the type had that field.
func Decode(text []byte, into any) error {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err := json.Unmarshal(text, into); err != nil {
		return err
	}
	whole, err := json.Marshal(into)
	if err != nil || bytes.Equal(whole, text) {
		return err
	}
	var wanted, saved any
	_, _ = json.Unmarshal(whole, &wanted), json.Unmarshal(text, &saved) // both have just been through the parser
	if l := lacking(wanted, saved); l != nil {
		return fmt.Errorf("%s %s", describe(l.path), l.why)
	}
	return nil
}

func lacking(wanted, saved any) *loss {
	if wanted != nil && saved == nil {
		return &loss{why: "is null"}
	}
	switch wanted := wanted.(type) {
	case []any:
		list, isList := saved.([]any)
		for i := 0; isList && i < len(wanted); i++ {
			if i == len(list) { // an array that has been made longer
				return &loss{fmt.Sprintf("[%d]", i), "is missing"}
			} else if l := lacking(wanted[i], list[i]); l != nil {
				return l.under("[%d]", i)
			}
		}
	case map[string]any:
		object, _ := saved.(map[string]any)
		for key, part := range wanted {
			if other, ok := member(object, key); !ok {
				return &loss{"." + key, "is missing"}
			} else if l := lacking(part, other); l != nil {
				return l.under(".%s", key)
			}
		}
	}
	return nil
}

// member looks a key up as encoding/json does a field.
func member(object map[string]any, key string) (any, bool) {
	if part, ok := object[key]; ok {
		return part, true
	}
	for other, part := range object {
		if strings.EqualFold(other, key) {
			return part, true
		}
	}
	return nil, false
}
