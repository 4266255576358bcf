package attempt

import (
	"slices"
	"sync"
)

// inputs is the tasks that an attempt has needed, and its requirements.
type inputs struct {
	mu      sync.Mutex
	needed  []int32
	set     map[int32]bool // made for the first question
	indexed int            // how much of needed is in it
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
		in.set = make(map[int32]bool, len(requirements))
		for _, task := range requirements {
			in.set[task] = true
		}
	}
	for ; in.indexed < len(in.needed); in.indexed++ {
		in.set[in.needed[in.indexed]] = true
	}
	return in.set[i]
}

// NeededTasks lists the tasks that have finished for the attempt's Need.
func (a *Attempt) NeededTasks() []int32 {
	in := a.lockInputs()
	defer in.mu.Unlock()
	return slices.Clip(in.needed)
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
