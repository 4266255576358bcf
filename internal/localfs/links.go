package localfs

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Links follows the links in directories' paths, and remembers what it has read.
// Paths are absolute, with forward slashes and one at the end.
type Links struct {
	known map[step]*resolved
	round int
}

// Renew makes it list directories afresh, since a task may have made links there. What it has
// resolved stays where it was, so that one place never has two paths.
func (l *Links) Renew() { l.round++ }

type step struct {
	from *resolved
	name string
}

type resolved struct {
	path    string
	parent  *resolved
	missing bool
	subdirs *subdirs // once one has been asked for
	round   int      // of that
	// For a link: where it leads, and the paths of it and of further links on the way.
	target *resolved
	via    []string
}

// Resolve returns where a directory is, and then each link on the way there.
// What does not exist yet is taken to become a plain directory.
func (l *Links) Resolve(dir string) []string {
	if l.known == nil {
		l.known = map[step]*resolved{}
	}
	end, links := l.follow(nil, dir, 0)
	return append([]string{end.path}, links...)
}

func (l *Links) follow(at *resolved, dir string, hops int) (_ *resolved, links []string) {
	rest := dir
	if volume := filepath.VolumeName(dir); volume != "" || strings.HasPrefix(dir, "/") {
		root := step{name: dir[:len(volume)+1]}
		if l.known[root] == nil {
			l.known[root] = &resolved{path: root.name}
		}
		at, rest = l.known[root], dir[len(root.name):]
	}
	for rest != "" && !at.missing {
		var name string
		switch name, rest, _ = strings.Cut(rest, "/"); {
		case name == ".." && at.parent != nil:
			at = at.parent
		case name != "" && name != "." && name != "..":
			if at = l.child(at, name, dir[:len(dir)-len(rest)], hops); at.target != nil {
				at, links = at.target, append(links, at.via...)
			}
		}
	}
	if rest != "" {
		at = &resolved{path: path.Join(at.path, rest) + "/", missing: true}
	}
	return at, links
}

// child takes the path as it was spelt up to there, which it shares if that is the real one.
func (l *Links) child(parent *resolved, name, spelt string, hops int) *resolved {
	const maxHops = 40 // this stops a loop; using the path will report it
	child := l.known[step{parent, name}]
	if child != nil {
		return child
	}
	child = &resolved{path: spelt, parent: parent}
	if len(spelt) != len(parent.path)+len(name)+1 || !strings.HasPrefix(spelt, parent.path) {
		child.path = parent.path + name + "/"
	}
	if parent.subdirs == nil || parent.round != l.round {
		parent.subdirs, parent.round = new(subdirs), l.round
	}
	if !parent.subdirs.allPlain(parent.path) {
		target, err := os.Readlink(child.path[:len(child.path)-1])
		if child.missing = errors.Is(err, fs.ErrNotExist); err == nil && hops < maxHops {
			child.target, child.via = l.follow(parent, filepath.ToSlash(target)+"/", hops+1)
			child.via = slices.Insert(child.via, 0, child.path)
		}
	}
	l.known[step{parent, name}] = child
	return child
}
