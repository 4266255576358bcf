package claim

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strconv"
)

// The hidden siblings of an output NAME are ".NAME.junban-" and a role.
const (
	marker      = ".junban-"
	roleClaim   = "claim"
	roleOld     = "old"    // an earlier good output, while an attempt runs
	roleFailed  = "failed" // numbered: what failed attempts wrote
	roleScratch = "tmp"    // numbered: what is being written

	// longName leaves room for the rest in the usual limit of 255 bytes.
	longName = 200
)

// Split returns the directory of a path as it is spelt, separator included, and
// its last name. It does not clean the path, since "link/.." is not ".".
func Split(path string) (dir, name string) {
	for len(path) > 1 && os.IsPathSeparator(path[len(path)-1]) {
		path = path[:len(path)-1]
	}
	dir, name = filepath.Split(path)
	if name == "." || name == ".." {
		if abs, err := filepath.Abs(path); err == nil {
			return filepath.Split(abs)
		}
	}
	return dir, name
}

func siblingName(name, role string) string {
	if len(name) > longName {
		sum := sha256.Sum256([]byte(name))
		name = hex.EncodeToString(sum[:16])
	}
	return "." + name + marker + role
}

// An output is a path, split.
type output struct{ dir, name string }

func outputAt(path string) output {
	dir, name := Split(path)
	return output{dir, name}
}

func (o output) path() string               { return o.dir + o.name }
func (o output) sibling(role string) string { return o.dir + siblingName(o.name, role) }

// Numbered siblings count up from 1, so that they can be found without listing
// a directory that may hold a million files.
func (o output) numbered(role string, n int) string { return o.sibling(role + strconv.Itoa(n)) }

func (o output) count(role string) int {
	n := 0
	for present(o.numbered(role, n+1)) {
		n++
	}
	return n
}

func present(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
