package identity

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
)

// A Field is a hash of one of a task's values, with no type name in it.
//
// Structs are taken apart, so that adding a field at any depth changes no other:
// "Rows.Price" is the Price of each of Rows, and "Rows" is how many there are.
type Field struct {
	Name string
	Hash uint64 // FNV-1a, which is stored and so must stay as it is
}

const (
	fnvBasis = 14695981039346656037
	fnvPrime = 1099511628211

	maxNameDepth = 8 // values that lie deeper share their parent's Field
	// Tasks that are held in fields can reach the whole graph, so only the nearest have
	// Fields by their paths. Those beyond have them by their types: see far.go.
	maxHeldDepth = 3
)

// AppendFields appends the fields of task i. A builtin has none.
func (l *List) AppendFields(fields []Field, i int32) []Field {
	kind := l.kind(i)
	if kind.builtin.ID != nil {
		return fields
	}
	at := kind.contents(unpack(l.tasks[i]))
	if kind.flat != nil {
		at = l.key(i)
	}
	h := fieldHasher{scheme: l.scheme, far: l.far, fields: fields, first: len(fields)}
	if kind.fields != nil {
		h.members(at, kind.fields, position{})
	} else {
		h.plain(at.value(kind.elem), position{})
	}
	return h.fields
}

// TextField returns the Field of a string.
func TextField(name, text string) Field {
	var h fieldHasher
	h.add(name, []byte(text))
	return h.fields[0]
}

type fieldHasher struct {
	scheme *Scheme
	fields []Field
	first  int
	far    *farTasks
	walk   *farWalk // nil while the tasks are near
}

type position struct {
	name        string
	depth, held int
	inList      bool
}

func (h *fieldHasher) add(name string, text []byte) {
	at := len(h.fields) - 1
	for at >= h.first && h.fields[at].Name != name {
		at--
	}
	if at < h.first {
		at, h.fields = len(h.fields), append(h.fields, Field{name, fnvBasis})
	}
	hash := h.fields[at].Hash
	for _, b := range text {
		hash = (hash ^ uint64(b)) * fnvPrime
	}
	h.fields[at].Hash = (hash ^ uint64(256+len(text))) * fnvPrime // no byte has this value, so it ends the text
}

func (h *fieldHasher) addNumber(name string, n uint64) {
	var text [20]byte
	h.add(name, strconv.AppendUint(text[:0], n, 10))
}

func (h *fieldHasher) value(v reflect.Value, at position) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface: // vetted: it holds a task
		h.task(v, at)
	case reflect.Struct:
		if literal := h.scheme.Literals[v.Type()]; literal != nil {
			h.add(at.name, []byte(literal(v.Interface())))
		} else if v.Type().Implements(h.scheme.Task) {
			h.task(v.Addr(), at)
		} else {
			h.plain(v, at)
		}
	default:
		h.plain(v, at)
	}
}

func (h *fieldHasher) task(v reflect.Value, at position) {
	task := v.Interface()
	if task == nil {
		h.add(at.name, []byte("nil"))
		return
	}
	kind, words := h.scheme.Kind(reflect.TypeOf(task)), unpack(task)
	if kind.pointer && words.data.isNil() {
		h.add(at.name, []byte("nil"))
		return
	}
	held := kind.contents(words).value(kind.elem)
	if kind.builtin.ID != nil {
		h.add(at.name, []byte(kind.builtin.ID(held.Addr().Interface())))
		return
	}
	if at.held == maxHeldDepth || at.held > 0 && at.inList {
		h.addFar(located{kind, kind.contents(words)}, at.name)
		return
	}
	if at.held++; kind.elem.Kind() == reflect.Struct {
		h.add(at.name, nil)
	}
	h.plain(held, at)
}

func (h *fieldHasher) plain(v reflect.Value, at position) {
	var text [40]byte
	switch kind := v.Kind(); {
	case at.depth > maxNesting: // it has changed since it was vetted
	case kind == reflect.String:
		h.add(at.name, []byte(v.String()))
	case kind == reflect.Map:
		h.entries(v, at)
	case kind == reflect.Slice || kind == reflect.Array:
		h.addNumber(at.name, uint64(v.Len()))
		at.inList, at.depth = true, at.depth+1
		for i := range v.Len() {
			h.value(v.Index(i), at)
		}
	case kind != reflect.Struct:
		h.add(at.name, appendScalar(text[:0], v))
	case isTime(v.Type()):
		h.add(at.name, appendTime(text[:0], *addressOfValue(v).time()))
	default:
		h.members(addressOfValue(v), fieldsOf(v.Type()), at)
	}
}

func (h *fieldHasher) members(base address, fields []field, at position) {
	for i := range fields {
		f, inner := &fields[i], at
		switch inner.depth++; {
		case f.leftOut || f.embedded && len(f.inner) == 0:
		case f.embedded && h.scheme.Literals[f.typ] == nil:
			h.members(base.plus(f.offset), f.inner, at)
		default:
			if at.depth < maxNameDepth {
				inner.name = join(at.name, f.name)
			}
			h.value(base.plus(f.offset).value(f.typ), inner)
		}
	}
}

// entries takes a map's entries in the order of their keys' hashes.
func (h *fieldHasher) entries(v reflect.Value, at position) {
	type entry struct {
		key   uint64
		value reflect.Value
	}
	at.inList, at.depth = true, at.depth+1
	entries := make([]entry, 0, v.Len())
	for iter := v.MapRange(); iter.Next(); {
		key := fieldHasher{scheme: h.scheme, far: h.far, walk: h.walk}
		key.value(addressable(iter.Key()), position{depth: maxNameDepth, held: at.held, inList: true})
		e := entry{value: addressable(iter.Value())}
		for _, f := range key.fields {
			e.key += f.Hash
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	h.addNumber(at.name, uint64(len(entries)))
	for _, e := range entries {
		h.addNumber(at.name, e.key)
		h.value(e.value, at)
	}
}
