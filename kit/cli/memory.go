package cli

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

const (
	heapPerFileByte = 100 // about what a flow's tree and graph take
	minFirstHeap    = 64 << 20
	maxFirstHeap    = 512 << 20
)

var deferredCollection sync.Once

// deferCollection puts off the process's first garbage collection until it could hold the flow in file. Nearly all that
// loading allocates is in use until that ends, so Go would trace it anew each time the heap doubled, and free little.
func deferCollection(file string) {
	info, err := os.Stat(file)
	if err != nil || os.Getenv("GOGC") != "" || debug.SetMemoryLimit(-1) != math.MaxInt64 {
		return
	}
	deferredCollection.Do(func() {
		size := min(max(heapPerFileByte*info.Size(), minFirstHeap), maxFirstHeap)
		if size > minFirstHeap {
			useHugePages(int(size))
		}
		limit := debug.SetMemoryLimit(size)
		percent := debug.SetGCPercent(-1)
		runtime.AddCleanup(new(*byte), func(struct{}) { // the first collection frees it
			debug.SetGCPercent(percent)
			debug.SetMemoryLimit(limit)
		}, struct{}{})
	})
}
