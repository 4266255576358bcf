// Package places finds outputs that overlap, however their paths are spelt.
package places

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A Conflict is an output that overlaps one of another task.
type Conflict struct {
	Other    int32
	Relation string // "is", "lies inside" or "holds"
}

// A Registry records which task makes which place. The zero value is empty.
type Registry struct {
	spelt map[string]route
	roots dir
	named map[string]*dir // for outputs that are not local, by all up to the last slash

	journal bool
	undo    []func()
}

// A route is where a directory's spelling leads, and the links on the way.
type route struct {
	dir   *dir
	links []*dir
}

type dir struct {
	parent   *dir
	name     string
	path     string
	children map[string]route
	outputs  map[string]int32
	users    []int32 // up to two of the tasks that have outputs below
}

// maxLinks stops a loop of links; using the path will report it.
const maxLinks = 40

// Begin starts a change that Rollback can undo.
func (r *Registry) Begin() { r.journal, r.undo = r.spelt != nil || r.named != nil, nil }

// Rollback forgets the outputs added since Begin.
func (r *Registry) Rollback() {
	if !r.journal {
		*r = Registry{}
	}
	for _, undo := range slices.Backward(r.undo) {
		undo()
	}
}

// AddNamed records an output that is known only by its name. A name that ends
// in a slash holds every name that begins with it.
func (r *Registry) AddNamed(task int32, name string) *Conflict {
	directory, base := splitNamed(name)
	if local, ok := r.spelt[directory]; ok {
		if conflict := taken(local.dir.outputs, fold(base), task, "is"); conflict != nil {
			return conflict
		}
	}
	return r.add(task, route{dir: r.namedDir(directory)}, base)
}

// splitNamed leaves a final slash on the base, so "a/" holds "a/b" and "a" does not.
func splitNamed(name string) (directory, base string) {
	at := strings.LastIndexByte(strings.TrimSuffix(name, "/"), '/') + 1
	return name[:at], name[at:]
}

func (r *Registry) namedDir(directory string) *dir {
	d := r.named[directory]
	if d != nil {
		return d
	}
	if d = new(dir); directory != "" {
		above, base := splitNamed(directory)
		d.parent, d.name = r.namedDir(above), base
		d.parent.adopt(base, route{dir: d})
	} else {
		r.named = map[string]*dir{} // the root is always the first
	}
	r.named[directory] = d
	return d
}

// AddLocal records the output that has a name in a directory.
func (r *Registry) AddLocal(task int32, directory, name string) *Conflict {
	if named := r.named[directory]; named != nil {
		if conflict := taken(named.outputs, name, task, "is"); conflict != nil {
			return conflict
		}
	}
	return r.add(task, r.resolve(directory, 0), fold(name))
}

func (r *Registry) add(task int32, to route, name string) *Conflict {
	if child, ok := to.dir.children[name]; ok {
		for _, user := range child.entry().users {
			if user != task {
				return &Conflict{user, "holds"}
			}
		}
	}
	for _, link := range to.links {
		if conflict := r.use(link, task); conflict != nil {
			return conflict
		}
	}
	if conflict := r.use(to.dir, task); conflict != nil {
		return conflict
	}
	return r.own(&to.dir.outputs, name, task)
}

// entry returns the directory entry that a child's route starts with.
func (r route) entry() *dir {
	if len(r.links) > 0 {
		return r.links[0]
	}
	return r.dir
}

func taken(owners map[string]int32, name string, task int32, relation string) *Conflict {
	if other, ok := owners[name]; ok && other != task {
		return &Conflict{other, relation}
	}
	return nil
}

func (r *Registry) own(owners *map[string]int32, name string, task int32) *Conflict {
	if conflict := taken(*owners, name, task, "is"); conflict != nil {
		return conflict
	}
	if *owners == nil {
		*owners = map[string]int32{}
	}
	(*owners)[name] = task
	if r.journal {
		r.undo = append(r.undo, func() { delete(*owners, name) })
	}
	return nil
}

// use notes that a task has an output below d. It stops at a directory that two
// tasks use already: no output can ever be at or above that.
func (r *Registry) use(d *dir, task int32) *Conflict {
	for ; d.parent != nil && len(d.users) < 2 && !slices.Contains(d.users, task); d = d.parent {
		if conflict := taken(d.parent.outputs, d.name, task, "lies inside"); conflict != nil {
			return conflict
		}
		d.users = append(d.users, task)
		if used := d; r.journal {
			r.undo = append(r.undo, func() { used.users = used.users[:len(used.users)-1] })
		}
	}
	return nil
}

// resolve follows a spelling as the operating system would. What does not
// exist yet is taken to become a plain directory.
func (r *Registry) resolve(spelling string, links int) route {
	result, ok := r.spelt[spelling]
	if ok {
		return result
	}
	parent, name := filepath.Split(strings.TrimRightFunc(spelling, isSeparator))
	// Windows itself cleans a path before it follows links.
	abs := spelling
	if spelling == "" || runtime.GOOS == "windows" {
		abs, _ = filepath.Abs(spelling)
		abs = strings.TrimSuffix(abs, string(filepath.Separator)) + string(filepath.Separator)
	}
	switch {
	case abs != spelling:
		result = r.resolve(abs, links)
	case name == "":
		result = r.root(filepath.VolumeName(spelling) + string(filepath.Separator))
	case name == ".":
		result = r.resolve(parent, links)
	case name == "..":
		if result = r.resolve(parent, links); result.dir.parent != nil {
			result = route{dir: result.dir.parent}
		}
	default:
		above := r.resolve(parent, links)
		result = r.child(above.dir, name, links)
		result.links = slices.Concat(above.links, result.links)
	}
	if r.spelt == nil {
		r.spelt = map[string]route{}
	}
	r.spelt[spelling] = result
	return result
}

func isSeparator(r rune) bool { return r == '/' || r == filepath.Separator }

func (r *Registry) root(path string) route {
	if _, ok := r.roots.children[fold(path)]; !ok {
		r.roots.adopt(fold(path), route{dir: &dir{path: path}})
	}
	return r.roots.children[fold(path)]
}

func (r *Registry) child(parent *dir, name string, links int) route {
	if known, ok := parent.children[fold(name)]; ok {
		return known
	}
	d := &dir{parent: parent, name: fold(name), path: parent.path + name + string(filepath.Separator)}
	result := route{dir: d}
	if target, err := os.Readlink(parent.path + name); err == nil && links < maxLinks {
		if !filepath.IsAbs(target) {
			target = parent.path + target
		}
		beyond := r.resolve(target+string(filepath.Separator), links+1)
		result = route{beyond.dir, append([]*dir{d}, beyond.links...)}
	}
	parent.adopt(d.name, result)
	return result
}

func (d *dir) adopt(name string, child route) {
	if d.children == nil {
		d.children = map[string]route{}
	}
	d.children[name] = child
}

// fold ignores letter case where file systems usually do.
func fold(name string) string {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return strings.ToLower(name)
	}
	return name
}

// LocalMaker returns the task that makes a place, or a directory around it.
func (r *Registry) LocalMaker(directory, name string) (int32, bool) {
	return maker(r.resolve(directory, 0), fold(name))
}

// NamedMaker is LocalMaker for a place that is known only by its name.
func (r *Registry) NamedMaker(name string) (int32, bool) {
	directory, base := splitNamed(name)
	return maker(route{dir: r.namedDir(directory)}, base)
}

func maker(to route, name string) (int32, bool) {
	task, ok := to.dir.outputs[name]
	for _, d := range append([]*dir{to.dir}, to.links...) {
		for ; !ok && d.parent != nil; d = d.parent {
			task, ok = d.parent.outputs[d.name]
		}
	}
	return task, ok
}
