package identity

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// A namer spells the IDs of tasks that belong together, and checks that no
// two different ones among them get one ID.
type namer struct {
	scheme   *Scheme
	kinds    map[address]*Kind
	lastType address
	lastKind *Kind

	packer  packer
	text    []byte
	handles []handle
	shallow bool // spell a task in a field by its type alone

	// Tasks in fields can share one another, so each is spelt once.
	spelt  map[located]*name // nil while it is being spelt
	large  map[located]*name // those that hold many others; these outlive Forget
	held   int               // how many tasks the one being spelt holds, up to manyHeld
	nested map[string][]handle
	open   []located
}

type located struct {
	kind  *Kind
	value address
}

// A name is the key of a task that is not flat.
type name struct {
	id      string
	handles []handle
	held    int
	packed  address // if it is set, id is packed bytes, and this the task, for its handles
}

// manyHeld is how many tasks one must hold, however deep, to be spelt only once
// in a run. Otherwise each Need along a chain would spell the rest of it again.
const manyHeld = 256

// A LoopError reports tasks that hold one another in their fields.
type LoopError struct{ Path []string }

func (e *LoopError) Error() string {
	return e.Path[0] + " holds itself through its fields, so it has no identity"
}

var errNil = errors.New("a task is nil; leave it out of the list")

// ID spells a task's ID.
func (s *Scheme) ID(task any) (string, error) {
	n := namer{scheme: s}
	at, err := n.locate(task)
	if err != nil {
		return "", err
	}
	name, err := n.name(at)
	return name.id, err
}

func (n *namer) locate(task any) (located, error) {
	w := unpack(task)
	if w.typ.isNil() {
		return located{}, errNil
	}
	if w.typ != n.lastType {
		if err := n.meet(task); err != nil {
			return located{}, err
		}
	}
	if n.lastKind.pointer && w.data.isNil() {
		return located{}, fmt.Errorf("a *%s is nil; leave it out of the list", n.lastKind.Name)
	}
	return located{n.lastKind, n.lastKind.contents(w)}, nil
}

// meet makes the task's type the last one seen.
func (n *namer) meet(task any) error {
	typ := unpack(task).typ
	kind := n.kinds[typ]
	if kind == nil {
		if kind = n.scheme.Kind(reflect.TypeOf(task)); kind.err != nil {
			return kind.err
		}
		if n.lastKind != nil { // the map is made only for a second type
			if n.kinds == nil {
				n.kinds = map[address]*Kind{n.lastType: n.lastKind}
			}
			for _, other := range n.kinds {
				if other.Name == kind.Name && other.elem != kind.elem {
					return fmt.Errorf("two types are named %s (in %s and in %s); rename one",
						kind.Name, other.elem.PkgPath(), kind.elem.PkgPath())
				}
			}
			n.kinds[typ] = kind
		}
	}
	n.lastType, n.lastKind = typ, kind
	return nil
}

// name spells a task, leaving the namer's buffers as it found them.
func (n *namer) name(at located) (name, error) {
	if builtin := at.kind.builtin; builtin.ID != nil {
		pointer := at.value.value(at.kind.elem).Addr()
		result := name{id: builtin.ID(pointer.Interface())}
		if builtin.Unique {
			result.handles = []handle{{value: pointer}}
		}
		return result, nil
	}
	return n.capture(func() error {
		n.text = append(append(n.text, at.kind.Name...), '(')
		err := n.arguments(at.value.value(at.kind.elem))
		n.text = append(n.text, ')')
		return err
	})
}

// capture takes what spell writes back out of the buffers.
func (n *namer) capture(spell func() error) (name, error) {
	text, handles := len(n.text), len(n.handles)
	err := spell()
	result := name{id: string(n.text[text:])}
	if len(n.handles) > handles {
		result.handles = slices.Clone(n.handles[handles:])
	}
	n.text, n.handles = n.text[:text], n.handles[:handles]
	if err != nil {
		return name{}, err
	}
	return result, nil
}

// tasksPerStack is how deep tasks nest before the reading moves to a fresh
// goroutine: a chain of a million linked tasks would overflow one stack.
const tasksPerStack = 10_000

// descend calls read for a task that is held this deep.
func descend(depth int, read func()) {
	if depth%tasksPerStack != 0 {
		read()
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		read()
	}()
	<-done
}

// nestedName spells a task that another holds in a field.
func (n *namer) nestedName(at located) (*name, error) {
	known, ok := n.spelt[at]
	if !ok {
		known, ok = n.large[at]
	}
	if ok && known == nil {
		return nil, n.loop(at)
	} else if ok {
		n.held = min(manyHeld, n.held+1+known.held)
		return known, nil
	}
	beside := n.held
	n.held = 0
	n.remember(at, nil)
	n.open = append(n.open, at)
	var result name
	var err error
	descend(len(n.open), func() { result, err = n.name(at) })
	n.open = n.open[:len(n.open)-1]
	if err != nil {
		return nil, err
	}
	result.held, n.held = n.held, min(manyHeld, beside+1+n.held)
	if n.remember(at, &result); result.held == manyHeld {
		if n.large == nil {
			n.large = map[located]*name{}
		}
		n.large[at] = &result
	}
	if len(result.handles) == 0 {
		return &result, nil
	}
	if earlier, ok := n.nested[result.id]; ok {
		return &result, compareHandles(result.id, earlier, result.handles)
	}
	if n.nested == nil {
		n.nested = map[string][]handle{}
	}
	n.nested[result.id] = result.handles
	return &result, nil
}

func (n *namer) remember(at located, result *name) {
	if n.spelt == nil {
		n.spelt = map[located]*name{}
	}
	n.spelt[at] = result
}

func (n *namer) loop(at located) error {
	shallow := namer{scheme: n.scheme, shallow: true}
	var path []string
	for _, member := range n.open[slices.Index(n.open, at):] {
		name, err := shallow.name(member)
		if err != nil {
			return err
		}
		path = append(path, name.id)
	}
	return &LoopError{append(path, path[0])}
}
