package claim

import (
	"io/fs"
	"os"
	"path/filepath"
)

// A Set is the claims that a caller holds, and so may look past. A nil Set is empty.
type Set struct {
	Outer  *Set // those of the task whose context this one runs on
	byName map[string][]*Claim
	paths  map[string]bool
	first  *Claim
}

// Add puts a claim in the set.
func (s *Set) Add(c *Claim) {
	if s.byName == nil {
		s.byName, s.paths, s.first = map[string][]*Claim{}, map[string]bool{}, c
	}
	s.byName[c.name] = append(s.byName[c.name], c)
	s.paths[filepath.Clean(c.path())] = true
}

// Lock returns one of the set's locked files, or nil. A child process that
// inherits it keeps the lock held if this process is killed.
func (s *Set) Lock() *os.File {
	if s.first == nil {
		return nil
	}
	return s.first.file
}

func (s *Set) has(name string, claim fs.FileInfo) bool {
	for ; s != nil; s = s.Outer {
		for _, c := range s.byName[name] {
			if os.SameFile(c.info, claim) {
				return true
			}
		}
	}
	return false
}

// Holds reports whether the claim on path, however it is spelt, is in the set.
func (s *Set) Holds(path string) bool {
	if s == nil {
		return false
	}
	o := outputAt(path)
	info, err := os.Lstat(o.sibling(roleClaim))
	return err == nil && s.has(o.name, info)
}

// Covers reports whether path is spelt as a claimed output or as lying in one.
func (s *Set) Covers(path string) bool {
	if s == nil {
		return false
	}
	for at, last := filepath.Clean(path), ""; at != last; at, last = filepath.Dir(at), at {
		if s.paths[at] {
			return true
		}
	}
	return s.Outer.Covers(path)
}
