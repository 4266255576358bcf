package localfs

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// The hidden siblings of an output NAME are ".NAME.junban-" and a role.
const (
	marker    = ".junban-"
	roleClaim = "claim"

	// While an attempt runs, the earlier output has one of these three names,
	// which says what a success does with it.
	roleOld   = "old"   // Junban cannot say that it made these bytes, so they are kept
	roleOurs  = "ours"  // it made them, so they are deleted
	roleOther = "other" // it made this directory for other field values: what the new one lacks is kept

	// These are numbered.
	roleKept    = "kept"
	roleFailed  = "failed" // what the last attempt wrote, if it failed
	roleScratch = "tmp"    // what is being written
	roleNext    = "next"   // what is about to replace a claim or a ledger
	roleGone    = "gone"   // on Windows, a removed file that someone still has open

	ledgerName = marker + "made"
	notesName  = marker + "attempts"

	// longName leaves room for the rest in the usual limit of 255 bytes.
	longName = 200
)

var ownName = regexp.MustCompile(`(?s)^\.(junban|(.+\.)?junban-(claim|old|ours|other|made\d*|attempts|(kept|failed|tmp|next|gone)\d+))$`)

// isOwn reports whether a directory entry is Junban's, and so no part of the directory's content.
func isOwn(name string) bool {
	return name[0] == '.' && strings.Contains(name, ".junban") && ownName.MatchString(name)
}

func isKept(name string) bool { return isOwn(name) && strings.Contains(name, marker+roleKept) }

// Join is filepath.Join, except that it leaves a ".." that follows a link:
// that is not the directory which holds the link.
func Join(elem ...string) string {
	clean := filepath.Join(elem...)
	if runtime.GOOS == "windows" || !slices.ContainsFunc(elem, func(e string) bool { return strings.Contains(e, "..") }) {
		return clean
	}
	spelt := strings.Join(slices.DeleteFunc(slices.Clone(elem), func(e string) bool { return e == "" }), "/")
	if followParents(spelt) == clean {
		return clean
	}
	return spelt
}

// followParents is filepath.Clean with each ".." taken as the system takes it.
func followParents(path string) string {
	if runtime.GOOS == "windows" || !strings.Contains(path, "..") { // Windows itself cleans a path first
		return filepath.Clean(path)
	}
	at := "."
	if filepath.IsAbs(path) {
		at = "/"
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == ".." && isLink(at) {
			if target, err := filepath.EvalSymlinks(at); err == nil {
				at = target
			}
		}
		at = filepath.Join(at, name)
	}
	return at
}

// split returns the directory of a path as it is spelt, separator included, and its last name.
func split(path string) (dir, name string) {
	for len(path) > 1 && os.IsPathSeparator(path[len(path)-1]) {
		path = path[:len(path)-1]
	}
	dir, name = filepath.Split(path)
	if name == "." || name == ".." {
		if abs, err := filepath.Abs(followParents(path)); err == nil {
			return filepath.Split(abs)
		}
	}
	return dir, name
}

// parentOf takes and returns a directory with forward slashes and one at the end. A root has none.
func parentOf(dir string) (parent, name string) {
	at := strings.LastIndexByte(dir[:len(dir)-1], '/') + 1
	if at <= len(filepath.VolumeName(dir)) {
		return "", ""
	}
	return dir[:at], dir[at : len(dir)-1]
}

// Fold ignores letter case where file systems usually do.
func Fold(name string) string {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return strings.ToLower(name)
	}
	return name
}

func hashedName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// An entry is a name in a directory.
type entry struct{ dir, name string }

func entryAt(path string) entry {
	dir, name := split(path)
	return entry{dir, name}
}

func (e entry) path() string { return e.dir + e.name }

func (e entry) sibling(role string) string {
	if len(e.name) > longName {
		e.name = hashedName(e.name)
	}
	return e.dir + "." + e.name + marker + role
}

// Numbered siblings count up from 1, so that they can be found without listing
// a directory that may hold a million files.
func (e entry) numbered(role string, n int) string { return e.sibling(role + strconv.Itoa(n)) }

func (e entry) count(role string) int {
	n := 0
	for present(e.numbered(role, n+1)) {
		n++
	}
	return n
}

func (e entry) next(role string) string { return e.numbered(role, e.count(role)+1) }

func present(path string) bool {
	_, err := lstat(path)
	return err == nil
}

func isLink(path string) bool {
	m, err := lstat(path)
	return err == nil && m.isLink()
}
