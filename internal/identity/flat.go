package identity

import (
	"bytes"
	"hash/maphash"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"time"
)

// A layout says where in memory a task, or an element of its slices and maps, keeps its identity.
type layout struct {
	parts    []part
	handles  []handleField
	size     uintptr
	indirect bool // it has a slice or a map
}

type part struct {
	offset, size uintptr
	class        class
	typ          reflect.Type
	key, elem    *layout
}

type class uint8

const (
	classWord class = iota // eight aligned bytes
	classBytes
	classString
	classFloat
	classTime
	classSlice
	classMap
)

type handleField struct {
	offset uintptr
	typ    reflect.Type
	name   string
}

// maxFlatArray bounds the parts that one array adds to a layout.
const maxFlatArray = 64

// layOut adds a value of type t at offset to l, and reports whether all of it has a layout.
// It lies within these slices and maps.
func (s *Scheme) layOut(l *layout, t reflect.Type, offset uintptr, path string, within []reflect.Type) bool {
	add := func(c class) bool {
		l.parts = append(l.parts, part{offset: offset, size: t.Size(), class: c, typ: t})
		return true
	}
	switch kind := t.Kind(); {
	case isTime(t):
		return add(classTime)
	case kind == reflect.String:
		return add(classString)
	case kind == reflect.Float32 || kind == reflect.Float64:
		return add(classFloat)
	case isInteger(kind) && t.Size() == 8:
		return add(classWord)
	case isInteger(kind) || kind == reflect.Array && isInteger(t.Elem().Kind()):
		return add(classBytes)
	case kind == reflect.Array && t.Len() <= maxFlatArray:
		for i := range uintptr(t.Len()) {
			if !s.layOut(l, t.Elem(), offset+i*t.Elem().Size(), path, within) {
				return false
			}
		}
		return true
	case (kind == reflect.Slice || kind == reflect.Map) && !slices.Contains(within, t):
		return s.layOutContainer(l, t, offset, append(within, t))
	case kind == reflect.Struct:
		for f := range t.Fields() {
			name := join(path, f.Name)
			if leftOut(f) && !uncompared(f.Type.Kind()) {
				l.handles = append(l.handles, handleField{offset + f.Offset, f.Type, name})
			} else if counts(f) && !s.layOut(l, f.Type, offset+f.Offset, name, within) {
				return false
			}
		}
		return true
	}
	return false
}

func (s *Scheme) layOutContainer(l *layout, t reflect.Type, offset uintptr, within []reflect.Type) bool {
	inner := func(t reflect.Type) (*layout, bool) {
		l := &layout{size: t.Size()}
		return l, s.layOut(l, t, 0, "", within) && l.handles == nil
	}
	p, ok := part{offset: offset, class: classSlice, typ: t}, false
	if p.elem, ok = inner(t.Elem()); ok && t.Kind() == reflect.Map {
		p.key, ok = inner(t.Key())
		// Keys that differ in the map, as NaNs do, must differ when they are packed.
		p.class, ok = classMap, ok && !slices.ContainsFunc(p.key.parts, func(p part) bool { return p.class >= classFloat })
	}
	l.parts, l.indirect = append(l.parts, p), true
	return ok
}

func isInteger(k reflect.Kind) bool { return reflect.Bool <= k && k <= reflect.Uintptr }

var seed = maphash.MakeSeed()

func mix(h, v uint64) uint64 {
	hi, lo := bits.Mul64(h^v, 0x9e3779b97f4a7c15)
	return hi ^ lo
}

func (l *layout) hash(h uint64, value address) uint64 {
	for i := range l.parts {
		part := &l.parts[i]
		p := value.plus(part.offset)
		switch part.class {
		case classWord:
			h = mix(h, p.word())
		case classBytes:
			h = mix(h, maphash.Bytes(seed, p.bytes(part.size)))
		case classString:
			h = mix(h, maphash.String(seed, p.string()))
		case classFloat:
			h = mix(h, part.floatBits(p))
		case classTime:
			t := p.time()
			h = mix(mix(h, uint64(t.Unix())), uint64(t.Nanosecond()))
		}
	}
	return h
}

func (l *layout) equal(a, b address) bool {
	for i := range l.parts {
		if part := &l.parts[i]; !part.equal(a.plus(part.offset), b.plus(part.offset)) {
			return false
		}
	}
	return true
}

func (part *part) equal(a, b address) bool {
	switch part.class {
	case classWord:
		return a.word() == b.word()
	case classString:
		return a.string() == b.string()
	case classFloat:
		return part.floatBits(a) == part.floatBits(b)
	case classTime:
		s, t := *a.time(), *b.time()
		return s.Round(0).Equal(t.Round(0)) && zoneOffset(s) == zoneOffset(t)
	}
	return bytes.Equal(a.bytes(part.size), b.bytes(part.size))
}

func (part *part) floatBits(p address) uint64 {
	if part.size == 4 {
		return math.Float64bits(normalFloat(float64(p.float32())))
	}
	return math.Float64bits(normalFloat(p.float64()))
}

// normalFloat makes the two zeros one value, and all NaNs another.
func normalFloat(f float64) float64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.NaN()
	}
	return f
}

func zoneOffset(t time.Time) int {
	_, offset := t.Zone()
	return offset
}

// differingHandle names a left-out field in which two equal tasks differ.
func (l *layout) differingHandle(a, b address) (name string) {
	for _, h := range l.handles {
		p, q := a.plus(h.offset), b.plus(h.offset)
		if bytes.Equal(p.bytes(h.typ.Size()), q.bytes(h.typ.Size())) {
			continue
		}
		if !sameHandle(p.value(h.typ), q.value(h.typ)) {
			return h.name
		}
	}
	return ""
}
