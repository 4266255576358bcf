package cli

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// useHugePages asks for them for the next size bytes of the heap, which then reuses this block's addresses. Faulting in
// small pages takes a quarter of a large flow's load, and Go has no setting for this. The block itself is never touched.
func useHugePages(size int) {
	_ = unix.Madvise(make([]byte, size), unix.MADV_HUGEPAGE) // it is only advice
	runtime.GC()
}
