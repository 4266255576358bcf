package registry

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/junban/junban/kit/internal/echo"
	"github.com/junban/junban/kit/internal/suggest"
)

// maxDepth bounds the nesting of values, which also stops a task that holds itself.
const maxDepth = 100

var errTooDeep = fmt.Errorf("values are nested more than %d deep", maxDepth)

// setStruct sets the named fields of v and leaves the others as they are.
func (r *Registry) setStruct(v reflect.Value, values map[string]any, depth int) error {
	fields := settable(v.Type())
	given := make([]bool, len(fields))
	var errs []error
	for _, key := range sortedKeys(values) {
		i, err := findField(fields, key)
		switch {
		case err != nil:
			errs = append(errs, err)
		case given[i]:
			errs = append(errs, fmt.Errorf("field %s is given twice", fields[i].Name))
		default:
			given[i] = true
			if err := r.set(v.FieldByIndex(fields[i].Index), values[key], depth+1); err != nil {
				errs = append(errs, fmt.Errorf("field %s: %w", fields[i].Name, err))
			}
		}
	}
	for i, f := range fields {
		if !given[i] && required(f, v.FieldByIndex(f.Index)) {
			errs = append(errs, fmt.Errorf("field %s is required", f.Name))
		}
	}
	return errors.Join(errs...)
}

func findField(fields []reflect.StructField, key string) (int, error) {
	if i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Name == key }); i >= 0 {
		return i, nil
	}
	var names []string
	for i, f := range fields {
		if strings.EqualFold(key, f.Name) || strings.EqualFold(strings.ReplaceAll(key, "_", "-"), flagName(f)) {
			return i, nil
		}
		names = append(names, f.Name)
	}
	return 0, fmt.Errorf("unknown field %s%s", echo.Quote(key), suggest.Hint(key, slices.Values(names)))
}

// set stores value in v. It replaces slices and maps and never writes into them, as the prototype shares them.
func (r *Registry) set(v reflect.Value, value any, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	if value == nil {
		v.SetZero()
		return nil
	}
	kind := kindOf(v.Type())
	switch kind {
	case "":
		return errors.New("cannot be set from text")
	case List, Map, Object, Task:
	default:
		text, err := scalarText(value)
		if err != nil {
			return err
		}
		return setScalar(v, kind, text)
	}
	if text, ok := value.(string); ok {
		if err := decodeJSON([]byte(text), &value); err != nil {
			return fmt.Errorf("%s is not JSON for a value of kind %s: %w", echo.Quote(text), kind, err)
		}
	}
	if kind == List {
		return r.setList(v, value, depth)
	}
	members, ok := value.(map[string]any)
	switch {
	case !ok:
		return errors.New("must be a map of names to values")
	case kind == Map:
		return r.setMap(v, members, depth)
	case kind == Task:
		return r.setTask(v, members, depth)
	}
	// A struct that is a registered task takes its handles from its own prototype.
	if t := r.byStruct[v.Type()]; t != nil && v.IsZero() {
		v.Set(t.prototype)
	}
	return r.setStruct(v, members, depth)
}

func (r *Registry) setList(v reflect.Value, value any, depth int) error {
	items := reflect.ValueOf(value)
	switch {
	case items.Kind() != reflect.Slice:
		return errors.New("must be a list")
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), items.Len(), items.Len()))
	case items.Len() != v.Len():
		return fmt.Errorf("must have %d items, not %d", v.Len(), items.Len())
	}
	for i := range items.Len() {
		if err := r.set(v.Index(i), items.Index(i).Interface(), depth+1); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func (r *Registry) setMap(v reflect.Value, members map[string]any, depth int) error {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(members)))
	for _, name := range sortedKeys(members) {
		key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := errors.Join(r.set(key, name, depth+1), r.set(elem, members[name], depth+1)); err != nil {
			return fmt.Errorf("key %s: %w", echo.Quote(name), err)
		}
		v.SetMapIndex(key, elem)
	}
	return nil
}

func (r *Registry) setTask(v reflect.Value, members map[string]any, depth int) error {
	name, named := members["type"].(string)
	fields, hasFields := members["fields"].(map[string]any)
	if !named || len(members) > 2 || len(members) == 2 && !hasFields {
		return errors.New(`a task is written {"type": NAME, "fields": {...}}`)
	}
	t, err := r.Lookup(name)
	if err != nil {
		return err
	}
	task, err := t.build(fields, depth)
	if err != nil {
		return err
	}
	built := reflect.ValueOf(task)
	if !built.Type().AssignableTo(v.Type()) && !t.pointer {
		built = clone(built).Addr()
	}
	if !built.Type().AssignableTo(v.Type()) {
		return fmt.Errorf("cannot hold the task %s", t.Name)
	}
	v.Set(built)
	return nil
}

func scalarText(value any) (string, error) {
	switch value := value.(type) {
	case encoding.TextMarshaler:
		text, err := value.MarshalText()
		return string(text), err
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	}
	if kind := reflect.TypeOf(value).Kind(); kind == reflect.Slice || kind == reflect.Map {
		return "", errors.New("must be a single value, not a list or a map")
	}
	return fmt.Sprint(value), nil
}

func setScalar(v reflect.Value, kind Kind, text string) error {
	if kind == Date && text == "" {
		v.SetZero()
		return nil
	}
	if kind != Time && isText(v.Type()) {
		v.SetZero()
		if err := v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text)); err != nil {
			return textError{err, text}
		}
		return nil
	}
	var (
		parsed any = text
		want   string
		err    error
	)
	switch {
	case kind == Time:
		want = "a time such as 2027-01-02T15:04:05+09:00"
		parsed, err = parseTime(text)
	case kind == Duration:
		want = "a duration such as 90s or 1h30m"
		parsed, err = time.ParseDuration(text)
	case kind == Bool:
		want = "true or false"
		parsed, err = strconv.ParseBool(text)
	case v.CanInt():
		want = "a whole number"
		if parsed, err = strconv.ParseInt(text, 10, v.Type().Bits()); errors.Is(err, strconv.ErrRange) {
			most := int64(math.MaxInt64) >> (64 - v.Type().Bits())
			want = fmt.Sprintf("a whole number from %d to %d", -most-1, most)
		}
	case v.CanUint():
		want = fmt.Sprintf("a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-v.Type().Bits()))
		parsed, err = strconv.ParseUint(text, 10, v.Type().Bits())
	case v.CanFloat():
		want = "a number"
		if parsed, err = strconv.ParseFloat(text, v.Type().Bits()); errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("%s is out of range", echo.Quote(text))
		}
	case v.CanComplex():
		want = "a complex number"
		parsed, err = strconv.ParseComplex(text, v.Type().Bits())
	}
	if err != nil {
		return fmt.Errorf("%s is not %s", echo.Quote(text), want)
	}
	v.Set(reflect.ValueOf(parsed).Convert(v.Type()))
	return nil
}

// parseTime reads RFC 3339, with an optional zone as in RFC 9557. The offset is part of a task's identity, so the
// zone is used only where this machine agrees with it.
func parseTime(text string) (time.Time, error) {
	stamp, zone, named := strings.Cut(strings.TrimSuffix(text, "]"), "[")
	stamp = strings.Replace(strings.ToUpper(stamp), " ", "T", 1) // RFC 3339 allows both, and `date --rfc-3339` prints the space
	t, err := time.ParseInLocation(time.RFC3339, stamp, time.UTC)
	if err != nil || !named {
		return t, err
	}
	if location, err := time.LoadLocation(zone); err == nil {
		if there := t.In(location); there.Format("-07:00") == t.Format("-07:00") {
			return there, nil
		}
	}
	return t, nil
}

// decodeJSON keeps every digit of a number.
func decodeJSON(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // its text names Go types
			return fmt.Errorf("the value near byte %d is of the wrong kind", mismatch.Offset)
		}
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("text follows the value")
	}
	return nil
}

// A textError is a type's own refusal of some text, with no more than the start of that text.
type textError struct {
	err  error
	text string
}

func (e textError) Unwrap() error { return e.err }

func (e textError) Error() string {
	shorten := strings.NewReplacer(strconv.Quote(e.text), echo.Quote(e.text), e.text, echo.Clip(e.text))
	return echo.Brief(shorten.Replace(e.err.Error()))
}
