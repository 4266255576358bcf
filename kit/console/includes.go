package console

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/junban/junban/kit/flow"
)

// identity gives one name to the paths that lead to a file, even to one that is yet to be made. It is in lower case, as
// some file systems ignore case.
func (l *flowDir) identity(path string) string {
	const maxLinks = 40
	for range maxLinks {
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			path = filepath.Join(dir, filepath.Base(path))
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = target
	}
	return strings.ToLower(norm.NFC.String(path))
}

// includesOf returns the identities of the files that d includes, directly or not. Those of a flow with problems count
// too, since saving one of them may be what mends it.
func (l *flowDir) includesOf(d *document) (files []string) {
	if d.graph != nil {
		for _, file := range d.graph.Files[1:] {
			files = append(files, l.identity(file))
		}
		return files
	}
	seen := map[string]bool{}
	var visit func(f *flow.Flow, name string)
	visit = func(f *flow.Flow, name string) {
		dirs := []string{filepath.Dir(name)}
		if target, err := l.resolve(name); err == nil && filepath.Dir(target) != dirs[0] {
			dirs = append(dirs, filepath.Dir(target))
		}
		for _, job := range f.Jobs {
			for _, dir := range dirs {
				if job.Flow == "" {
					break
				}
				included := filepath.Join(dir, job.Flow)
				id := l.identity(l.path(included))
				if seen[id] {
					continue
				}
				files, seen[id] = append(files, id), true
				if source, err := l.readInRoot(included); err == nil {
					if inner, _ := flow.Parse(included, source); inner != nil {
						visit(inner, included)
					}
				}
			}
		}
	}
	visit(d.parsed, d.File)
	return files
}

// includers returns the flows that include each file, by its identity.
func includers(listings []*listing) map[string][]*listing {
	by := map[string][]*listing{}
	for _, l := range listings {
		for _, file := range l.includes {
			by[file] = append(by[file], l)
		}
	}
	return by
}
