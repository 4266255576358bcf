package attempt

import (
	"slices"
	"sync"
)

// inputs is the tasks that an attempt has needed, and its requirements.
type inputs struct {
	mu     sync.Mutex
	needed []int32        // since the last question
	set    map[int32]bool // made for the first
}

// HasInput reports whether a task is among the attempt's requirements, or has finished for its Need.
func (a *Attempt) HasInput(i int32) bool {
	const few = 64
	requirements := a.Host.Nodes().Edges.Of(a.Node)
	if len(requirements) <= few && slices.Contains(requirements, i) {
		return true
	}
	in := a.lockInputs()
	defer in.mu.Unlock()
	if in.set == nil {
		in.set, in.needed = make(map[int32]bool, len(requirements)), append(in.needed, requirements...)
	}
	for _, task := range in.needed {
		in.set[task] = true
	}
	in.needed = in.needed[:0]
	return in.set[i]
}

func (a *Attempt) addInputs(tasks []int32) {
	in := a.lockInputs()
	defer in.mu.Unlock()
	in.needed = append(in.needed, tasks...)
}

func (a *Attempt) lockInputs() *inputs {
	if a.inputs.Load() == nil {
		a.inputs.CompareAndSwap(nil, new(inputs))
	}
	in := a.inputs.Load()
	in.mu.Lock()
	return in
}
