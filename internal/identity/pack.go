package identity

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"time"
)

// maxPacked keeps the key of a task with a long list as short as its ID, which ends in a hash.
const maxPacked = 256

// A packer writes a task whose layout has slices or maps as bytes that are equal
// for equal tasks. That is much quicker than spelling its ID, which unpack puts off.
type packer struct {
	text    []byte
	entries []span
	// A map's keys and values have no address, so they are copied here.
	key, string string
	int         int
}

type span struct{ start, end int }

// pack reports false if the text has become too long.
func (k *packer) pack(l *layout, value address) bool {
	for i := range l.parts {
		part := &l.parts[i]
		switch p := value.plus(part.offset); part.class {
		case classWord, classBytes:
			k.text = append(k.text, p.bytes(part.size)...)
		case classString:
			if len(p.string()) > maxPacked {
				return false
			}
			k.text = append(binary.AppendUvarint(k.text, uint64(len(p.string()))), p.string()...)
		case classFloat:
			k.text = binary.AppendUvarint(k.text, part.floatBits(p))
		case classTime:
			t := p.time()
			k.text = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(k.text, t.Unix()), int64(t.Nanosecond())), int64(zoneOffset(*t)))
		case classSlice:
			if !k.packSlice(part, p) {
				return false
			}
		case classMap:
			if !k.packMap(part, p) {
				return false
			}
		}
	}
	return len(k.text) <= maxPacked
}

func (k *packer) packSlice(part *part, p address) bool {
	first, n := p.slice()
	k.text = binary.AppendUvarint(k.text, uint64(n))
	for i := range uintptr(n) {
		if n > maxPacked || !k.pack(part.elem, first.plus(i*part.elem.size)) {
			return false
		}
	}
	return true
}

func (k *packer) packMap(part *part, p address) (ok bool) {
	start, first := len(k.text), len(k.entries)
	switch part.typ { // reflection takes three times as long
	case stringMap:
		ok = packEntries(k, part, *valueAt[map[string]string](p), &k.string)
	case intMap:
		ok = packEntries(k, part, *valueAt[map[string]int](p), &k.int)
	default:
		ok = k.packAnyEntries(part, p.value(part.typ))
	}
	k.text = append(k.text, 0, 0) // room for the count, which goes first
	text, end := k.text, len(k.text)
	slices.SortFunc(k.entries[first:], func(a, b span) int { return bytes.Compare(text[a.start:a.end], text[b.start:b.end]) })
	for _, e := range k.entries[first:] {
		k.text = append(k.text, text[e.start:e.end]...)
	}
	count := uint64(len(k.entries) - first)
	k.text, k.entries = append(binary.AppendUvarint(k.text[:start], count), k.text[end:]...), k.entries[:first]
	return ok
}

var stringMap, intMap = reflect.TypeFor[map[string]string](), reflect.TypeFor[map[string]int]()

func packEntries[V any](k *packer, part *part, m map[string]V, elem *V) bool {
	for k.key, *elem = range m {
		if !k.packEntry(part, addressOf(&k.key), addressOf(elem)) {
			return false
		}
	}
	return true
}

func (k *packer) packAnyEntries(part *part, m reflect.Value) bool {
	key, elem := reflect.New(part.typ.Key()), reflect.New(part.typ.Elem())
	for iter := m.MapRange(); iter.Next(); {
		key.Elem().SetIterKey(iter)
		elem.Elem().SetIterValue(iter)
		if !k.packEntry(part, addressOfValue(key.Elem()), addressOfValue(elem.Elem())) {
			return false
		}
	}
	return true
}

func (k *packer) packEntry(part *part, key, elem address) bool {
	start := len(k.text)
	ok := k.pack(part.key, key) && k.pack(part.elem, elem)
	k.entries = append(k.entries, span{start, len(k.text)})
	return ok
}

// unpackInto fills a zero value from what pack wrote.
func (l *layout) unpackInto(value address, text *bytes.Buffer) {
	length := func() int { n, _ := binary.ReadUvarint(text); return int(n) }
	number := func() int64 { n, _ := binary.ReadVarint(text); return n }
	for _, part := range l.parts {
		switch p := value.plus(part.offset); part.class {
		case classWord, classBytes:
			copy(p.bytes(part.size), text.Next(int(part.size)))
		case classString:
			p.value(part.typ).SetString(string(text.Next(length())))
		case classFloat:
			bits, _ := binary.ReadUvarint(text)
			p.value(part.typ).SetFloat(math.Float64frombits(bits))
		case classTime:
			*p.time() = time.Unix(number(), number()).In(time.FixedZone("", int(number())))
		case classSlice:
			n := length()
			list := reflect.MakeSlice(part.typ, n, n)
			for i := range n {
				part.elem.unpackInto(addressOfValue(list.Index(i)), text)
			}
			p.value(part.typ).Set(list)
		case classMap:
			m := reflect.MakeMap(part.typ)
			for range length() {
				key, elem := reflect.New(part.typ.Key()).Elem(), reflect.New(part.typ.Elem()).Elem()
				part.key.unpackInto(addressOfValue(key), text)
				part.elem.unpackInto(addressOfValue(elem), text)
				m.SetMapIndex(key, elem)
			}
			p.value(part.typ).Set(m)
		}
	}
}
