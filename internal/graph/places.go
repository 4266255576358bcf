package graph

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/junban/junban/internal/column"
	"github.com/junban/junban/internal/localfs"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// places records which task makes which place, however its path is spelt. A place
// is known by a hash of its names in turn, so that a deep path costs no more than its length.
type places struct {
	owners owners
	users  map[key]pair          // the tasks that have outputs below a directory
	local  column.Sparse[*route] // by DirNumber
	named  map[string]*route
	spelt  map[string]*route // local directories as they were written, which a name may be too; those in local join with the first name
	keys   []key             // scratch space
	links  localfs.Links

	before  int // how many owners there were at begin
	journal bool
	undo    []func()
}

// reserved is the owner of a place that no task may hold.
const reserved = -2

type key uint64

var seed = maphash.MakeSeed()

func (k key) child(name string) key {
	return (k<<29|k>>35)*0x9e3779b97f4a7c15 + key(maphash.String(seed, name))
}

type owners struct {
	list  []owner
	index column.Index
}

type owner struct {
	key
	task int32
}

func (o *owners) reserve(n int) {
	o.list = column.Reserve(o.list, len(o.list)+n)
	o.index.Reserve(n)
}

func (o *owners) of(k key) (task int32, ok bool) {
	if at := o.index.Find(uint64(k), func(at int32) bool { return o.list[at].key == k }); at >= 0 {
		return o.list[at].task, true
	}
	return 0, false
}

func (o *owners) add(k key, task int32) {
	o.index.Set(uint64(k), int32(len(o.list)), func(int32) bool { return false })
	o.list = column.Append(o.list, owner{k, task})
}

// A pair holds up to two tasks, each plus one. No output can be at or above a directory that two use.
type pair [2]int32

func (p pair) with(task int32) pair {
	if p[0] == 0 {
		p[0] = task + 1
	} else if p[1] == 0 && p[0] != task+1 {
		p[1] = task + 1
	}
	return p
}

// A route is where a directory leads.
type route struct {
	key   key
	paths []string // the directory, and each link on the way to it; all end in a slash
	spelt string
	local bool
	users pair
	free  int // how many owners there were when none had a directory on it, or a place in it
}

// keysOf returns the key of each directory down to the end of a path. They last until the next call.
func (p *places) keysOf(path string, local bool) []key {
	var k key
	p.keys = p.keys[:0]
	for name := range strings.SplitAfterSeq(path, "/") {
		if name == "" {
			break
		} else if local { // "a" holds "a/b" only among files; a name must end in a slash to hold others
			name = localfs.Fold(name[:len(name)-1])
		}
		k = k.child(name)
		p.keys = append(p.keys, k)
	}
	return p.keys
}

func (p *places) newRoute(spelt string, local bool, paths ...string) *route {
	r := &route{paths: paths, spelt: spelt, local: local}
	if keys := p.keysOf(paths[0], local); len(keys) > 0 {
		r.key = keys[len(keys)-1]
	}
	return r
}

func (p *places) noteSpelling(r *route) {
	if p.spelt == nil {
		p.spelt = map[string]*route{}
	}
	p.spelt[r.spelt] = r
}

// locate returns a place's directory and its key.
func (p *places) locate(place output.Place) (*route, key) {
	if place.Kind != record.Named {
		r := p.localRoute(place)
		return r, r.key.child(localfs.Fold(place.Name))
	} else if p.named == nil {
		p.named = map[string]*route{}
		for _, r := range p.local {
			if r != nil {
				p.noteSpelling(r)
			}
		}
	}
	dir, name := splitName(place.Name)
	if p.named[dir] == nil {
		p.named[dir] = p.newRoute(dir, false, dir)
	}
	return p.named[dir], p.named[dir].key.child(name)
}

func (p *places) localRoute(place output.Place) *route {
	r := p.local.At(place.DirNumber)
	if r == nil {
		if r = p.newRoute(place.Spelt, true, p.links.Resolve(place.Dir)...); place.DirNumber != 0 {
			p.local.Set(place.DirNumber, r)
		}
		if p.named != nil || place.DirNumber == 0 {
			p.noteSpelling(r)
		}
	}
	return r
}

func splitName(name string) (dir, base string) {
	at := strings.LastIndexByte(strings.TrimSuffix(name, "/"), '/') + 1
	return name[:at], name[at:]
}

// A conflict is an output that overlaps one of another task.
type conflict struct {
	other    int32
	relation string // "is", "lies inside" or "holds"
}

func (p *places) add(task int32, place output.Place) *conflict {
	if place.Linked != "" {
		dir, name := splitName(place.Linked)
		if c := p.add(task, output.Place{Dir: dir, Name: name, Spelt: dir}); c != nil {
			return c
		}
	}
	r, k := p.locate(place)
	if other, ok := p.namesake(place); ok && other != task {
		return &conflict{other, "is"}
	}
	for _, user := range p.users[k] {
		if user != 0 && user != task+1 {
			return &conflict{user - 1, "holds"}
		}
	}
	if c := p.use(r, task); c != nil {
		return c
	}
	if other, taken := p.owners.of(k); taken && other != task {
		return &conflict{other, "is"}
	} else if !taken {
		p.owners.add(k, task)
	}
	return nil
}

// namesake returns the owner of an output of the other sort that is written the same.
func (p *places) namesake(place output.Place) (task int32, ok bool) {
	r, name := p.named[place.Spelt], place.Name
	if place.Kind == record.Named {
		var dir string
		dir, name = splitName(place.Name)
		r, name = p.spelt[dir], localfs.Fold(name)
	}
	if r != nil {
		task, ok = p.owners.of(r.key.child(name))
	}
	return task, ok
}

// use notes that a task has an output below each directory on a route.
func (p *places) use(r *route, task int32) *conflict {
	before := r.users
	if r.users = before.with(task); r.users == before {
		return nil
	} else if p.journal {
		p.undo = append(p.undo, func() { r.users = before })
	}
	if p.users == nil {
		p.users = map[key]pair{}
	}
	for _, path := range r.paths {
		for _, k := range slices.Backward(p.keysOf(path, r.local)) {
			if other, taken := p.owners.of(k); taken && other != task {
				return &conflict{other, "lies inside"}
			}
			users := p.users[k]
			if users.with(task) == users { // and so it is with those above
				break
			} else if p.users[k] = users.with(task); p.journal {
				p.undo = append(p.undo, func() { p.users[k] = users })
			}
		}
	}
	return nil
}

func (p *places) maker(place output.Place) (task int32, ok bool) {
	if len(p.owners.list) == 0 {
		return 0, false
	} else if r := p.local.At(place.DirNumber); r != nil && r.free == len(p.owners.list) {
		return 0, false
	}
	r, k := p.locate(place)
	if task, ok = p.owners.of(k); ok {
		return task, true
	}
	for _, path := range r.paths {
		for _, k := range p.keysOf(path, r.local) {
			if task, ok = p.owners.of(k); ok {
				return task, true
			}
		}
	}
	if p.users[r.key] == (pair{}) {
		r.free = len(p.owners.list)
	}
	return 0, false
}

func (p *places) holdsOutputs(place output.Place) bool {
	_, k := p.locate(place)
	return p.users[k] != pair{}
}

// begin starts a change that rollback can undo.
func (p *places) begin() {
	p.undo, p.before = nil, len(p.owners.list)
	p.journal = p.before > 0
	p.links.Renew()
}

func (p *places) rollback() {
	if !p.journal {
		*p = places{}
	}
	for _, undo := range slices.Backward(p.undo) {
		undo()
	}
	for at := p.before; at < len(p.owners.list); at++ {
		p.owners.list[at].key = 0
	}
}
