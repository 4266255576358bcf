package yamledit

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A value is a part of a document as compact JSON, so that parts compare as bytes and take no room until they are opened.
type value struct {
	raw []byte // nil if it is absent
	shape
}

// A member is an entry of a map, or an item of a list, which has no key.
type member struct {
	key string
	value
}

// shape is what a value's Go type says of it.
type shape struct {
	// fields are a struct's. Its keys match in any letter case, and one that is null counts as left out.
	fields map[string]shape
	item   *shape
	isText bool // it is read as it was typed, even if it looks like a number
}

var null = value{raw: []byte("null")}

func valueOf(document any) (value, error) {
	raw, err := json.Marshal(document)
	return value{raw, shapeOf(reflect.TypeOf(document))}, err
}

func shapeOf(t reflect.Type) shape {
	if t.Implements(reflect.TypeFor[json.Marshaler]()) {
		return shape{}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return shapeOf(t.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		return shape{item: new(shapeOf(t.Elem()))}
	case reflect.Struct:
		fields := map[string]shape{}
		for field := range t.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
				fields[key] = shapeOf(field.Type)
			}
		}
		return shape{fields: fields}
	}
	return shape{isText: t.Kind() == reflect.String}
}

func (s shape) isStruct() bool { return s.fields != nil }

func (v value) equal(other value) bool { return bytes.Equal(v.raw, other.raw) }

func (v value) kind() yaml.Kind {
	switch {
	case v.raw == nil:
		return 0
	case v.raw[0] == '{':
		return yaml.MappingNode
	case v.raw[0] == '[':
		return yaml.SequenceNode
	}
	return yaml.ScalarNode
}

func (v value) isString() bool { return v.raw[0] == '"' }

func (v value) text() string { return unquoteJSON(v.raw) }

func (v value) hasMembers() bool { return v.kind() != yaml.ScalarNode && len(v.raw) > len("[]") }

func (v value) members() []member { return slices.Collect(v.each) }

func (v value) each(yield func(member) bool) {
	for at := 1; at < len(v.raw)-1; at++ {
		var m member
		if v.kind() == yaml.MappingNode {
			end := jsonEnd(v.raw, at)
			m.key, at = unquoteJSON(v.raw[at:end]), end+1
		}
		if m.shape = v.fields[m.key]; v.item != nil {
			m.shape = *v.item
		}
		end := jsonEnd(v.raw, at)
		if m.raw, at = v.raw[at:end], end; !yield(m) {
			return
		}
	}
}

// valueOfNode returns what a node stands for, with its aliases and merges expanded.
func valueOfNode(n *yaml.Node) value { return value{raw: appendNode(nil, n)} }

func appendNode(out []byte, n *yaml.Node) []byte {
	switch n = Resolve(n); {
	case n.Kind == yaml.MappingNode:
		out = append(out, '{')
		for _, p := range Pairs(n) {
			out = append(appendNode(append(appendDoubleQuoted(out, p.Key.Value), ':'), p.Value), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case n.Kind == yaml.SequenceNode:
		out = append(out, '[')
		for _, item := range n.Content {
			out = append(appendNode(out, item), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case IsNull(n):
		return append(out, null.raw...)
	case slices.Contains([]string{"!!int", "!!float", "!!bool"}, n.Tag) && n.Style == 0 && json.Valid([]byte(n.Value)):
		return append(out, n.Value...)
	}
	return appendDoubleQuoted(out, n.Value)
}
