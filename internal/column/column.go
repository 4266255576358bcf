// Package column holds per-task values in flat slices.
package column

import "reflect"

// Append is append for slices that grow to millions. The built-in grows those
// by a quarter at a time, and so allocates five times their final size.
func Append[T any](s []T, v T) []T {
	if len(s) == cap(s) {
		s = grow(s, len(s)+1)
	}
	return append(s, v)
}

// Extend lengthens s to n with zero values.
func Extend[T any](s []T, n int) []T {
	if n > cap(s) {
		s = grow(s, n)
	}
	return s[:n]
}

// Reserve makes room for n values in all.
func Reserve[S ~[]T, T any](s S, n int) S {
	if n > cap(s) {
		return grow(s, n)
	}
	return s
}

func grow[T any](s []T, n int) []T {
	return append(Make[T](max(n, 2*cap(s), 8))[:0], s...)
}

// Make is make for memory that may be read before it is written. A fresh page
// that is read first faults twice, and the second fault interrupts every core.
func Make[T any](n int) []T {
	s := make([]T, n)
	var zero T
	for i, step := 0, max(1, 4096/int(reflect.TypeFor[T]().Size())); i < n; i += step {
		s[i] = zero
	}
	return s
}

// Sparse is a column that takes no memory until a value is set, so that a
// feature which a run does not use costs it nothing.
type Sparse[T any] []T

// At returns the value at i, or zero if none was set.
func (s Sparse[T]) At(i int32) (v T) {
	if int(i) < len(s) {
		v = s[i]
	}
	return v
}

// Set stores v at i.
func (s *Sparse[T]) Set(i int32, v T) {
	if int(i) >= len(*s) {
		*s = Extend(*s, int(i)+1)
	}
	(*s)[i] = v
}

// Truncate forgets the values from n on.
func (s *Sparse[T]) Truncate(n int32) {
	if int(n) < len(*s) {
		clear((*s)[n:])
		*s = (*s)[:n]
	}
}
