//go:build unix

package soak

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const ledger = ".junban-made"

// A tree is all that is at or under a path, hidden or not, but for the ledgers: each file's content, and each directory as "/".
type tree map[string]string

func readTree(root string) (tree, error) {
	files := tree{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if filepath.Base(path) == ledger {
			return err
		}
		content := []byte("/")
		if err == nil && !entry.IsDir() {
			content, err = os.ReadFile(path)
		}
		files[strings.TrimPrefix(path, root)] = string(content)
		return err
	})
	return files, err
}

// outputs reads all that the project has made.
func (p project) outputs() (tree, error) {
	if err := os.MkdirAll(p.path("out"), 0o777); err != nil {
		return nil, err
	}
	return readTree(p.path("out"))
}

// of returns the part of a project's outputs that is at one place.
func (t tree) of(output place) tree {
	prefix := strings.TrimPrefix(output.name, "out") + "/"
	part := maps.Clone(t)
	maps.DeleteFunc(part, func(name, _ string) bool { return !strings.HasPrefix(name+"/", prefix) })
	return part
}

var errWrongBytes = errors.New("wrong bytes")

// compare returns the first few ways in which t differs from what a clean run makes.
func (t tree) compare(clean tree) error {
	var differences []error
	all := maps.Clone(clean)
	maps.Copy(all, t)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		got, present := t[name]
		switch want, wanted := clean[name]; {
		case !present:
			differences = append(differences, fmt.Errorf("missing: out%s", name))
		case !wanted:
			differences = append(differences, fmt.Errorf("debris: out%s, of %d bytes", name, len(got)))
		case got != want:
			differences = append(differences, fmt.Errorf("%w in out%s: %.80q, not %.80q", errWrongBytes, name, strings.Fields(got), strings.Fields(want)))
		}
	}
	return errors.Join(differences[:min(len(differences), 8)]...)
}

// cleanRun runs the project undisturbed in an empty directory.
func (p project) cleanRun() (_ tree, err error) {
	if p.Dir, err = os.MkdirTemp("", "junban-clean-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(p.Dir)
	p.Slow, p.NoSync, p.Fingerprints = false, true, false
	if err := (order{project: p}).runHere(); err != nil {
		return nil, fmt.Errorf("the clean run: %w", err)
	}
	return p.outputs()
}
