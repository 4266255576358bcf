package main

import (
	"context"

	"github.com/magefile/mage/mg"

	"github.com/junban/junban"
)

// goroutinePerTask is the engine that one would write in an afternoon.
func goroutinePerTask(root junban.Task) {
	done, slots := map[junban.Task]chan struct{}{}, make(chan struct{}, workers)
	var start func(junban.Task) chan struct{}
	start = func(t junban.Task) chan struct{} {
		if ch, ok := done[t]; ok {
			return ch
		}
		ch := make(chan struct{})
		done[t] = ch
		requirements := t.Requires()
		waits := make([]chan struct{}, len(requirements))
		for i, requirement := range requirements {
			waits[i] = start(requirement)
		}
		go func() {
			for _, wait := range waits {
				<-wait
			}
			slots <- struct{}{}
			check(t.Run(context.Background()))
			<-slots
			close(ch)
		}()
		return ch
	}
	<-start(root)
}

var mageSlots = make(chan struct{}, workers)

func mageTarget(i int) {
	var deps []any
	for _, r := range graph.shape(nil, i, graph.size) {
		deps = append(deps, mg.F(mageTarget, r))
	}
	mg.Deps(deps...)
	mageSlots <- struct{}{}
	<-mageSlots
}
