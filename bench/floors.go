package main

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// ledgersChild makes only the calls that outputs in directories of their own need: it reads
// each ledger, and looks at each output and for its claim.
func ledgersChild(args []string) time.Duration {
	n := number(args[0])
	ownDirectories = true
	return timed(func() {
		var group sync.WaitGroup
		for worker := range workers {
			group.Go(func() {
				buffer := make([]byte, 4096)
				for i := worker; i < n; i += workers {
					dir, name := filepath.Split(outputPath(i))
					ledger := must(syscall.Open(dir+".junban-made", syscall.O_RDONLY, 0))
					must(syscall.Read(ledger, buffer))
					check(syscall.Close(ledger))
					must(os.Lstat(dir + name))
					if _, err := os.Lstat(dir + "." + name + ".junban-claim"); !os.IsNotExist(err) {
						panic("an output is unfinished")
					}
				}
			})
		}
		group.Wait()
	})
}

// waitingGoroutines is the least that Need can cost: a goroutine for each task, which starts those that it needs and waits.
func waitingGoroutines() {
	started, done := make([]sync.Once, graph.size), make([]sync.WaitGroup, graph.size)
	var need func(tasks []int)
	need = func(tasks []int) {
		for _, i := range tasks {
			started[i].Do(func() { done[i].Go(func() { need(graph.shape(nil, i, graph.size)) }) })
		}
		for _, i := range tasks {
			done[i].Wait()
		}
	}
	need([]int{0})
}
