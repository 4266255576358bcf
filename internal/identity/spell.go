package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	longValue  = 100 // bytes; a longer value is cut and ends in a hash
	keptPrefix = 48
	hashBytes  = 16
	maxNesting = 1000 // only a slice or map that holds itself goes deeper
)

// arguments spells what stands between the brackets of an ID.
func (n *namer) arguments(v reflect.Value) error {
	start := len(n.text)
	if v.Kind() == reflect.Struct && !isTime(v.Type()) {
		return n.fields(v, start, 0)
	}
	err := n.plain(v, 0)
	n.shorten(start)
	return err
}

// fields spells the fields of an addressable struct, with those of embedded
// structs in line. The list began at start.
func (n *namer) fields(v reflect.Value, start, depth int) error {
	for _, f := range fieldsOf(v.Type()) {
		field := f.of(v)
		var err error
		switch {
		case f.leftOut:
			n.handles = append(n.handles, handle{f.name, addressable(field)})
		case f.embedded && n.scheme.Literals[f.typ] == nil:
			err = n.fields(field, start, depth)
		default:
			n.separate(start)
			n.text = append(append(n.text, f.name...), '=')
			valueStart := len(n.text)
			err = n.value(field, depth+1)
			n.shorten(valueStart)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *namer) separate(start int) {
	if len(n.text) > start {
		n.text = append(n.text, ", "...)
	}
}

func (n *namer) shorten(start int) {
	value := n.text[start:]
	if len(value) <= longValue {
		return
	}
	sum := sha256.Sum256(value)
	keep := keptPrefix
	for keep > 0 && !utf8.RuneStart(value[keep]) {
		keep--
	}
	n.text = hex.AppendEncode(append(n.text[:start+keep], "...#"...), sum[:hashBytes])
}

func (n *namer) value(v reflect.Value, depth int) error {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface: // vetted: it holds a task
		if v.IsNil() || v.Kind() == reflect.Interface && v.Elem().Kind() == reflect.Pointer && v.Elem().IsNil() {
			n.text = append(n.text, "nil"...)
			return nil
		}
		return n.task(v.Interface())
	case reflect.Struct:
		if literal := n.scheme.Literals[v.Type()]; literal != nil {
			n.text = append(n.text, literal(v.Interface())...)
			return nil
		}
		if v.Type().Implements(n.scheme.Task) {
			return n.task(v.Addr().Interface())
		}
	}
	return n.plain(v, depth)
}

func (n *namer) task(task any) error {
	at, err := n.locate(task)
	if err != nil {
		return err
	}
	if n.shallow {
		n.text = append(append(n.text, at.kind.Name...), "(...)"...)
		return nil
	}
	name, err := n.nestedName(at)
	if err != nil {
		return err
	}
	if at.kind.builtin.Unique { // its ID is free text
		n.text = fmt.Appendf(n.text, "%s(%q)", at.kind.Name, name.id)
	} else {
		n.text = append(n.text, name.id...)
	}
	return nil
}

// plain never calls a String method, which might print two values alike.
func (n *namer) plain(v reflect.Value, depth int) (err error) {
	switch t := v.Type(); {
	case depth > maxNesting:
		return fmt.Errorf("a %s is nested more than %d deep, or holds itself; leave it out with the tag `junban:\"-\"`", t, maxNesting)
	case t == durationType:
		n.text = append(n.text, time.Duration(v.Int()).String()...)
	case v.Kind() == reflect.String:
		n.text = strconv.AppendQuote(n.text, v.String())
	case v.Kind() <= reflect.Complex128:
		n.text = appendScalar(n.text, v)
	case v.Kind() == reflect.Map:
		return n.entries(v, depth)
	case v.Kind() != reflect.Struct:
		return n.elements(v, depth)
	case isTime(t):
		n.text = appendTime(n.text, *addressOfValue(v).time())
	default:
		n.text = append(n.text, '{')
		err = n.fields(v, len(n.text), depth)
		n.text = append(n.text, '}')
	}
	return err
}

// appendScalar spells a number or a bool.
func appendScalar(text []byte, v reflect.Value) []byte {
	switch {
	case v.CanInt():
		return strconv.AppendInt(text, v.Int(), 10)
	case v.CanUint():
		return strconv.AppendUint(text, v.Uint(), 10)
	case v.CanFloat():
		return strconv.AppendFloat(text, normalFloat(v.Float()), 'g', -1, v.Type().Bits())
	case v.CanComplex():
		c := complex(normalFloat(real(v.Complex())), normalFloat(imag(v.Complex())))
		return append(text, strconv.FormatComplex(c, 'g', -1, v.Type().Bits())...)
	}
	return strconv.AppendBool(text, v.Bool())
}

func appendTime(text []byte, t time.Time) []byte {
	if offset := zoneOffset(t); offset%60 != 0 {
		return fmt.Appendf(t.AppendFormat(text, "2006-01-02T15:04:05.999999999"), "%+ds", offset)
	}
	return t.AppendFormat(text, time.RFC3339Nano)
}

func (n *namer) elements(v reflect.Value, depth int) error {
	n.text = append(n.text, '[')
	start := len(n.text)
	for i := range v.Len() {
		n.separate(start)
		if err := n.value(v.Index(i), depth+1); err != nil {
			return err
		}
	}
	n.text = append(n.text, ']')
	return nil
}

func (n *namer) entries(v reflect.Value, depth int) error {
	entries := make([]name, 0, v.Len())
	for iter := v.MapRange(); iter.Next(); {
		entry, err := n.capture(func() error {
			if err := n.value(addressable(iter.Key()), depth+1); err != nil {
				return err
			}
			n.text = append(n.text, ": "...)
			return n.value(addressable(iter.Value()), depth+1)
		})
		if err != nil {
			return err
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b name) int { return strings.Compare(a.id, b.id) })
	n.text = append(n.text, '{')
	start := len(n.text)
	for _, entry := range entries {
		n.separate(start)
		n.text = append(n.text, entry.id...)
		n.handles = append(n.handles, entry.handles...)
	}
	n.text = append(n.text, '}')
	return nil
}

// addressable returns a copy of v that has an address.
func addressable(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

type field struct {
	name              string
	typ               reflect.Type
	offset            uintptr
	leftOut, embedded bool
	inner             []field // of an embedded struct
}

// of goes by address, which lifts reflect's ban on reading unexported fields.
func (f field) of(v reflect.Value) reflect.Value {
	return addressOfValue(v).plus(f.offset).value(f.typ)
}

var fieldLists sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if known, ok := fieldLists.Load(t); ok {
		return known.([]field)
	}
	var fields []field
	for f := range t.Fields() {
		if counts(f) || leftOut(f) && !uncompared(f.Type.Kind()) {
			embedded := f.Anonymous && f.Type.Kind() == reflect.Struct && !isTime(f.Type)
			fields = append(fields, field{f.Name, f.Type, f.Offset, leftOut(f), embedded, nil})
			if embedded {
				fields[len(fields)-1].inner = fieldsOf(f.Type)
			}
		}
	}
	fieldLists.Store(t, fields)
	return fields
}
