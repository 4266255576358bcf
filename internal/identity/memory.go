package identity

import (
	"reflect"
	"time"
	"unsafe"
)

// An address is where a value lies. Reading there spares the copy that reflect
// would make, and reaches unexported fields. The caller must know the type.
type address struct{ p unsafe.Pointer }

// words is the runtime's layout of an empty interface.
type words struct{ typ, data address }

func unpack(v any) words { return *(*words)(unsafe.Pointer(&v)) }

func addressOf[T any](p *T) address { return address{unsafe.Pointer(p)} }

func addressOfValue(v reflect.Value) address { return address{v.Addr().UnsafePointer()} }

func (a address) isNil() bool                        { return a.p == nil }
func (a address) plus(offset uintptr) address        { return address{unsafe.Add(a.p, offset)} }
func (a address) bytes(size uintptr) []byte          { return unsafe.Slice((*byte)(a.p), size) }
func (a address) value(t reflect.Type) reflect.Value { return reflect.NewAt(t, a.p).Elem() }
func (a address) word() uint64                       { return *(*uint64)(a.p) }
func (a address) float32() float32                   { return *(*float32)(a.p) }
func (a address) float64() float64                   { return *(*float64)(a.p) }
func (a address) string() string                     { return *(*string)(a.p) }
func (a address) time() *time.Time                   { return (*time.Time)(a.p) }
func (a address) name() *name                        { return (*name)(a.p) }

func (a address) slice() (first address, n int) {
	s := *(*[]byte)(a.p) // every slice has this header
	return address{unsafe.Pointer(unsafe.SliceData(s))}, len(s)
}

func valueAt[T any](a address) *T { return (*T)(a.p) }
