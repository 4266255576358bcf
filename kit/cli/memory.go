package cli

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

const (
	heapPerFileByte = 100      // about what a flow's tree and graph take
	minFirstHeap    = 64 << 20 // below it, fresh pages cost as much as collections do
	maxFirstHeap    = 512 << 20
)

var deferredCollection sync.Once

// deferCollection puts off the process's first garbage collection until it could hold a large flow. Nearly all that
// loading allocates is in use until that ends, so Go would trace it anew each time the heap doubled, and free little.
// Call loaded after that. It collects at once if the file was mostly text, or garbage would fill the room that is left.
func deferCollection(file string) (loaded func()) {
	loaded = func() {}
	info, err := os.Stat(file)
	if err != nil || heapPerFileByte*info.Size() < minFirstHeap || os.Getenv("GOGC") != "" || debug.SetMemoryLimit(-1) != math.MaxInt64 {
		return loaded
	}
	deferredCollection.Do(func() {
		size := min(heapPerFileByte*info.Size(), maxFirstHeap)
		useHugePages(int(size))
		limit := debug.SetMemoryLimit(size)
		percent := debug.SetGCPercent(-1)
		runtime.AddCleanup(new(*byte), func(struct{}) { // the first collection frees it
			debug.SetGCPercent(percent)
			debug.SetMemoryLimit(limit)
		}, struct{}{})
		loaded = func() {
			var stats runtime.MemStats
			if runtime.ReadMemStats(&stats); stats.HeapAlloc < uint64(size)/4 {
				runtime.GC()
			}
		}
	})
	return loaded
}
