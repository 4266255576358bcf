package identity

import (
	"bytes"
	"hash/maphash"
	"reflect"

	"github.com/junban/junban/internal/column"
)

// A List is the tasks of a Table at one moment. A copy may be read while the
// table grows.
type List struct {
	scheme *Scheme
	tasks  []any
	// A task can change behind a pointer, slice or map once it runs, so its
	// identity is kept apart: a copy of a flat task, the *name of any other.
	keys column.Sparse[address]
	far  *farTasks
}

// Len returns the number of tasks.
func (l *List) Len() int32 { return int32(len(l.tasks)) }

// Task returns the first value that was seen of task i.
func (l *List) Task(i int32) any { return l.tasks[i] }

// TypeName returns the name of task i's type.
func (l *List) TypeName(i int32) string { return l.kind(i).Name }

// ID spells the ID that task i had when it was added.
func (l *List) ID(i int32) string {
	kind := l.kind(i)
	at := l.key(i)
	if kind.flat == nil {
		key := at.name()
		if key.packed.isNil() {
			return key.id
		}
		at = addressOfValue(reflect.New(kind.elem).Elem())
		kind.packed.unpackInto(at, bytes.NewBufferString(key.id))
	}
	n := namer{scheme: l.scheme, text: make([]byte, 0, 64)}
	name, _ := n.name(located{kind, at}) // nothing in a task with a layout can fail
	return name.id
}

func (l *List) kind(i int32) *Kind { return l.scheme.Kind(reflect.TypeOf(l.tasks[i])) }

func (l *List) key(i int32) address {
	if key := l.keys.At(i); !key.isNil() {
		return key
	}
	return unpack(l.tasks[i]).data
}

// A Table numbers tasks by identity, from 0.
type Table struct {
	List
	namer namer
	// Open addressing with linear probing, kept small to stay in a cache: a slot's
	// low bits hold a task's number plus one, and the rest are those of its hash.
	slots  []uint32
	hashes []uint32 // by number, so that growing never touches a task
	used   int
}

// NewTable returns an empty table.
func (s *Scheme) NewTable() Table {
	return Table{List: List{scheme: s, far: new(farTasks)}, namer: namer{scheme: s}}
}

// A probe is a task made ready to be looked up.
type probe struct {
	located
	typ    address
	name   *name // nil for a task that is flat or packed
	packed []byte
	hash   uint32
}

// bigTask is the amount of spelling past which a task's name is remembered.
const bigTask = 1024

func (n *namer) probe(p *probe, task any) (err error) {
	if p.located, err = n.locate(task); err != nil {
		return err
	}
	p.typ = unpack(task).typ
	if flat := p.kind.flat; flat != nil {
		p.hash = uint32(mix(flat.hash(p.kind.salt, p.value), 0) >> 32)
		return nil
	}
	if n.packer.text = n.packer.text[:0]; p.kind.packed != nil && n.packer.pack(p.kind.packed, p.value) {
		p.packed, p.hash = n.packer.text, uint32(mix(maphash.Bytes(seed, n.packer.text), p.kind.salt)>>32)
		return nil
	}
	if p.name = n.spelt[p.located]; p.name == nil {
		name, err := n.name(p.located)
		if err != nil {
			return err
		}
		if p.name = &name; cap(n.text) > bigTask {
			n.text = nil
			n.remember(p.located, p.name)
		}
	}
	p.hash = uint32(maphash.String(seed, p.name.id))
	return nil
}

// Intern returns a task's number, adding the task if it is new.
func (t *Table) Intern(task any) (int32, error) {
	var p probe
	if err := t.namer.probe(&p, task); err != nil {
		return 0, err
	}
	if 2*t.used >= len(t.slots) {
		t.grow(0)
	}
	i, slot := t.search(&p)
	if i >= 0 {
		return i, t.compareHandles(i, &p)
	}
	i = t.Len()
	t.slots[slot] = p.hash&^t.mask() | uint32(i+1)
	t.hashes = column.Append(t.hashes, p.hash)
	t.used++
	t.tasks = column.Append(t.tasks, task)
	copied := p.name == nil && p.kind.pointer && !p.kind.builtin.Unique
	if copied {
		p.value = addressOfValue(addressable(p.value.value(p.kind.elem)))
	}
	switch {
	case p.packed != nil:
		t.keys.Set(i, addressOf(&name{id: string(p.packed), packed: p.value}))
	case p.name != nil:
		t.keys.Set(i, addressOf(p.name))
	case copied:
		t.keys.Set(i, p.value)
	}
	return i, nil
}

// Reserve makes room for n tasks more.
func (t *Table) Reserve(n int) {
	t.tasks, t.hashes = column.Reserve(t.tasks, len(t.tasks)+n), column.Reserve(t.hashes, len(t.hashes)+n)
	if 2*(t.used+n) > len(t.slots) {
		t.grow(2 * (t.used + n))
	}
}

// Find returns a task's number. It is safe to call from many goroutines while
// nothing is added.
func (t *Table) Find(task any) (int32, bool) { return t.find(task, false) }

// FindSame is Find, but only for a task that Intern would not refuse.
func (t *Table) FindSame(task any) (int32, bool) { return t.find(task, true) }

func (t *Table) find(task any, same bool) (int32, bool) {
	n := namer{scheme: t.scheme}
	var p probe
	if n.probe(&p, task) != nil || len(t.slots) == 0 {
		return 0, false
	}
	i, _ := t.search(&p)
	return i, i >= 0 && (!same || t.compareHandles(i, &p) == nil)
}

// search returns the task's number, or -1 and the free slot for it.
func (t *Table) search(p *probe) (i int32, free uint32) {
	mask := t.mask()
	for at := p.hash & mask; ; at = (at + 1) & mask {
		slot := t.slots[at]
		if slot == 0 {
			return -1, at
		}
		if i := int32(slot&mask) - 1; (slot^p.hash)&^mask == 0 && i < t.Len() && t.equal(i, p) {
			return i, 0
		}
	}
}

func (t *Table) equal(i int32, p *probe) bool {
	if unpack(t.tasks[i]).typ != p.typ && t.kind(i).elem != p.kind.elem {
		return false
	}
	if p.kind.flat != nil {
		return p.kind.flat.equal(t.key(i), p.value)
	} else if key := t.key(i).name(); key.packed.isNil() {
		return p.name != nil && key.id == p.name.id
	}
	return t.key(i).name().id == string(p.packed)
}

func (t *Table) compareHandles(i int32, p *probe) error {
	if p.kind.scratch != nil && unpack(t.tasks[i]).data != p.value {
		if field := p.kind.emptyScratch(p.value); field != "" {
			return twinError(t.ID(i), field)
		}
	}
	switch {
	case p.name != nil:
		return compareHandles(p.name.id, t.key(i).name().handles, p.name.handles)
	case p.packed != nil:
		if field := p.kind.packed.differingHandle(t.key(i).name().packed, p.value); field != "" {
			return handleError(t.ID(i), field)
		}
	case p.kind.builtin.Unique:
		if t.key(i) != p.value {
			return handleError(t.ID(i), "")
		}
	case len(p.kind.flat.handles) > 0:
		if field := p.kind.flat.differingHandle(t.key(i), p.value); field != "" {
			return handleError(t.ID(i), field)
		}
	}
	return nil
}

// cachedSlots is the size up to which a table grows fourfold: while it fits in
// a cache, rehashing costs more than the spare room.
const cachedSlots = 1 << 18

func (t *Table) grow(atLeast int) {
	size := 2 * len(t.slots)
	if size < cachedSlots {
		size = max(16, 2*size)
	}
	for size < atLeast {
		size *= 2
	}
	t.slots, t.used = column.Make[uint32](size), len(t.hashes)
	mask := t.mask()
	for i, hash := range t.hashes {
		at := hash & mask
		for t.slots[at] != 0 {
			at = (at + 1) & mask
		}
		t.slots[at] = hash&^mask | uint32(i+1)
	}
}

func (t *Table) mask() uint32 { return uint32(len(t.slots) - 1) }

// Truncate removes the tasks from n on. Their slots stay, and do no harm: a
// slot is believed only when the task that it names is equal.
func (t *Table) Truncate(n int32) {
	clear(t.tasks[n:])
	t.tasks, t.hashes = t.tasks[:n], t.hashes[:n]
	t.keys.Truncate(n)
}

// Forget drops what the table remembers by address. Call it before the
// program gets a chance to change a task.
func (t *Table) Forget() {
	t.namer.spelt = nil
	t.far.forget()
}
