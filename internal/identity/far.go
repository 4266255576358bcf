package identity

import "sync"

// Tasks that are held far down are too many to have Fields by their paths. They share one for each field of each type,
// such as "(Query).Limit", so a renamed type or a new field still gives new Fields and changes no other.

// farTasks keeps their sums, so that a task is read once however many hold it.
type farTasks struct {
	mu    sync.Mutex
	sums  map[located]farSum
	small []located // those that hold few others; as in a namer, only the rest outlive Forget
}

func (f *farTasks) forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, task := range f.small {
		delete(f.sums, task)
	}
	f.small = nil
}

// A farSum is the Fields of a task and of all that it holds.
type farSum struct {
	fields []Field
	held   int // up to manyHeld
}

// A farWalk is how far the reading of one far task has got.
type farWalk struct{ depth, held int }

// addFar adds a far task that lies in the field of this name.
func (h *fieldHasher) addFar(task located, name string) {
	h.add(name, nil) // it is not nil
	var sum farSum
	if h.walk == nil {
		h.far.mu.Lock()
		defer h.far.mu.Unlock()
		sum = h.far.sumLocked(h.scheme, task, 1)
	} else {
		sum, name = h.far.sumLocked(h.scheme, task, h.walk.depth+1), ""
		h.walk.held = min(manyHeld, h.walk.held+1+sum.held)
	}
	for _, f := range sum.fields {
		h.addNumber(join(name, f.Name), f.Hash)
	}
}

func (f *farTasks) sumLocked(scheme *Scheme, task located, depth int) farSum {
	if sum, known := f.sums[task]; known {
		return sum
	} else if f.sums == nil {
		f.sums = map[located]farSum{}
	}
	f.sums[task] = farSum{} // in case it has come to hold itself since it was vetted
	h := fieldHasher{scheme: scheme, far: f, walk: &farWalk{depth: depth}}
	descend(depth, func() {
		h.plain(task.value.value(task.kind.elem), position{name: "(" + task.kind.Name + ")", held: maxHeldDepth})
	})
	sum := farSum{h.fields, h.walk.held}
	if f.sums[task] = sum; sum.held < manyHeld {
		f.small = append(f.small, task)
	}
	return sum
}
