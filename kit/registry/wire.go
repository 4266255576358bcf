package registry

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/junban/junban"
)

const wireVersion = 1

type message struct {
	Version int            `json:"version"`
	Type    string         `json:"type"`
	ID      string         `json:"id"`
	Fields  map[string]any `json:"fields"`
}

// Encode writes a task as JSON for Decode, in this process or another. Only exported fields are written, and never
// one tagged `junban:"-"`, however deep. Equal tasks give equal bytes, but for the names of their time zones.
func (r *Registry) Encode(task junban.Task) ([]byte, error) {
	id, err := junban.ID(task)
	if err != nil {
		return nil, err
	}
	name, fields, err := r.plainTask(reflect.ValueOf(task), 0)
	if err != nil {
		return nil, fmt.Errorf("cannot send %s: %w", id, err)
	}
	return json.Marshal(message{wireVersion, name, id, fields})
}

// Decode makes the task that Encode wrote, with the left-out fields of this registry's prototype. It fails rather
// than return a task with another ID.
func (r *Registry) Decode(data []byte) (junban.Task, error) {
	var m message
	if err := decodeJSON(data, &m); err != nil {
		return nil, fmt.Errorf("the encoded task is damaged: %w", err)
	}
	if m.Version != wireVersion {
		return nil, fmt.Errorf("the encoded task has format version %d, and this program reads version %d", m.Version, wireVersion)
	}
	t := r.exact(m.Type)
	if t == nil {
		return nil, fmt.Errorf("cannot make %s: type %s is not registered in this program", m.ID, m.Type)
	}
	task, err := t.build(m.Fields, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot make %s, perhaps because the two programs are different builds: %w", m.ID, err)
	}
	id, err := junban.ID(task)
	if err != nil {
		return nil, err
	}
	if id != m.ID {
		return nil, fmt.Errorf("%s would arrive as %s: %s", m.ID, id, t.whyChanged())
	}
	return task, nil
}

// Check reports whether task would come back from Encode and Decode as the same task, and if not, why.
func (r *Registry) Check(task junban.Task) error {
	data, err := r.Encode(task)
	if err == nil {
		_, err = r.Decode(data)
	}
	return err
}

func (t *Type) whyChanged() string {
	var hidden []string
	for _, f := range reflect.VisibleFields(t.prototype.Type()) {
		if !f.IsExported() && !flattens(f) && f.Tag.Get("junban") != "-" && reachable(t.prototype.Type(), f.Index) {
			hidden = append(hidden, f.Name)
		}
	}
	if len(hidden) > 0 {
		return fmt.Sprintf("unexported fields do not travel, so export %s or tag it `junban:\"-\"`", strings.Join(hidden, ", "))
	}
	return "only exported fields and valid UTF-8 travel, and both programs must define the type alike"
}

func (r *Registry) plainTask(v reflect.Value, depth int) (name string, fields map[string]any, err error) {
	name = junban.TypeName(v.Interface().(junban.Task))
	v = reflect.Indirect(v)
	if r == nil || !v.IsValid() || r.byStruct[v.Type()] == nil {
		return "", nil, fmt.Errorf("type %s is not registered", name)
	}
	fields, err = r.plainStruct(v, depth)
	return name, fields, err
}

func (r *Registry) plainStruct(v reflect.Value, depth int) (map[string]any, error) {
	members := map[string]any{}
	for _, f := range settable(v.Type()) {
		var err error
		if members[f.Name], err = r.plain(v.FieldByIndex(f.Index), depth+1); err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	return members, nil
}

// plain turns v into nil, text, []any or map[string]any. Numbers are text too, which keeps NaN and all 64 bits.
func (r *Registry) plain(v reflect.Value, depth int) (any, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	kind := kindOf(v.Type())
	if slices.Contains([]Kind{List, Map, Task}, kind) && v.Kind() != reflect.Array && v.IsNil() {
		return nil, nil
	}
	switch kind {
	case "":
		return nil, fmt.Errorf("a %s cannot be written as text", v.Type())
	case Object:
		return r.plainStruct(v, depth)
	case Task:
		name, fields, err := r.plainTask(reflect.ValueOf(v.Interface()), depth)
		return map[string]any{"type": name, "fields": fields}, err
	case List:
		items := make([]any, v.Len())
		for i := range items {
			var err error
			if items[i], err = r.plain(v.Index(i), depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	case Map:
		members := map[string]any{}
		for key, elem := range v.Seq2() {
			name, err := r.text(key)
			if err != nil {
				return nil, err
			}
			if members[name], err = r.plain(elem, depth+1); err != nil {
				return nil, err
			}
		}
		return members, nil
	}
	return formatScalar(v, kind)
}

func formatScalar(v reflect.Value, kind Kind) (string, error) {
	switch {
	case kind == Date && v.IsZero():
		return "", nil
	case kind == Time:
		t := v.Interface().(time.Time)
		if zone := t.Location().String(); strings.Contains(zone, "/") {
			return t.Format(time.RFC3339Nano) + "[" + zone + "]", nil
		}
		return t.Format(time.RFC3339Nano), nil
	case kind == Duration:
		return time.Duration(v.Int()).String(), nil
	case isText(v.Type()):
		text, err := clone(v).Addr().Interface().(encoding.TextMarshaler).MarshalText()
		return string(text), err
	case kind == Bool:
		return strconv.FormatBool(v.Bool()), nil
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), nil
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits()), nil
	case v.CanComplex():
		return strconv.FormatComplex(v.Complex(), 'g', -1, v.Type().Bits()), nil
	}
	return v.String(), nil
}
