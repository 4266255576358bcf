package identity

import (
	"bytes"
	"hash/maphash"
	"math"
	"math/bits"
	"reflect"
	"time"
)

// A layout says where in memory a flat task keeps its identity.
type layout struct {
	parts   []part
	handles []handleField
}

type part struct {
	offset, size uintptr
	class        class
}

type class uint8

const (
	classWord class = iota // eight aligned bytes
	classBytes
	classString
	classFloat
	classTime
)

type handleField struct {
	offset uintptr
	typ    reflect.Type
	name   string
}

// maxFlatArray bounds the parts that one array adds to a layout.
const maxFlatArray = 64

// layOut adds a value of type t at offset to l, and reports whether it is flat.
func (s *Scheme) layOut(l *layout, t reflect.Type, offset uintptr, path string) bool {
	add := func(c class) bool {
		l.parts = append(l.parts, part{offset, t.Size(), c})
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
			if !s.layOut(l, t.Elem(), offset+i*t.Elem().Size(), path) {
				return false
			}
		}
		return true
	case kind == reflect.Struct:
		for f := range t.Fields() {
			name := join(path, f.Name)
			if leftOut(f) && !uncompared(f.Type.Kind()) {
				l.handles = append(l.handles, handleField{offset + f.Offset, f.Type, name})
			} else if counts(f) && !s.layOut(l, f.Type, offset+f.Offset, name) {
				return false
			}
		}
		return true
	}
	return false
}

func isInteger(k reflect.Kind) bool { return reflect.Bool <= k && k <= reflect.Uintptr }

var seed = maphash.MakeSeed()

func mix(h, v uint64) uint64 {
	hi, lo := bits.Mul64(h^v, 0x9e3779b97f4a7c15)
	return hi ^ lo
}

func (l *layout) hash(h uint64, value address) uint64 {
	for _, part := range l.parts {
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
	for _, part := range l.parts {
		if !part.equal(a.plus(part.offset), b.plus(part.offset)) {
			return false
		}
	}
	return true
}

func (part part) equal(a, b address) bool {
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

func (part part) floatBits(p address) uint64 {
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
