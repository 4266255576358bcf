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
	"time"
)

const (
	ledger        = ".junban-made"
	ledgerScratch = "." + ledger + ".junban-next1" // a killed rewrite leaves it for the next
)

// A tree is all that is at or under a path, hidden or not, but for the ledgers: each file's content, and each directory as "/".
type tree map[string]string

func readTree(root string) (tree, error) {
	files := tree{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if name := filepath.Base(path); name == ledger || name == ledgerScratch {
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

func (t tree) isPartOf(whole tree) bool {
	for name, content := range t {
		if whole[name] != content {
			return false
		}
	}
	return true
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
	p.Slow, p.NoSync = false, true
	if err := (order{project: p}).runHere(); err != nil {
		return nil, fmt.Errorf("the clean run: %w", err)
	}
	return p.outputs()
}

// dropDisposed takes out of a clean run's outputs those that are disposable and are not in files, and counts them.
func (p project) dropDisposed(clean, files tree) (dropped int) {
	for _, i := range p.where(func(i int) bool { return p.Nodes[i].Disposable && !p.isRoot(i) }) {
		for _, output := range p.places(i) {
			if len(files.of(output)) == 0 {
				dropped++
				for name := range clean.of(output) {
					delete(clean, name)
				}
			}
		}
	}
	return dropped
}

// checkIdle makes sure that another run writes no output.
func (p project) checkIdle() error {
	times := func() map[string]time.Time {
		written := map[string]time.Time{}
		for i := range p.Nodes {
			for _, output := range p.places(i) {
				if info, err := os.Stat(p.path(output.name)); err == nil {
					written[output.name] = info.ModTime()
				}
			}
		}
		return written
	}
	before := times()
	if err := (order{project: p}).runHere(); err != nil {
		return fmt.Errorf("the second run failed: %w", err)
	}
	for name, written := range times() {
		if !written.Equal(before[name]) {
			return fmt.Errorf("the second run made %s again", name)
		}
	}
	return nil
}

// ledgerHeader returns bytes that are new each time that the main ledger is made or rewritten.
func (p project) ledgerHeader() string {
	const size = 24
	data, _ := os.ReadFile(p.path("out", ledger))
	return string(data[:min(len(data), size)])
}

// dropEmptyClaims takes out the claims that mean nothing, where no run may come by to sweep them: a resume
// that skips a job does not look at its Go task.
func (p project) dropEmptyClaims(files tree) {
	for _, i := range p.where(func(i int) bool { return !p.isKnown(i) || p.Flow && !p.Nodes[i].isCommand() }) {
		for _, output := range p.places(i) {
			dir, name := filepath.Split(strings.TrimPrefix(output.name, "out"))
			if claim := dir + "." + name + ".junban-claim"; files[claim] == "" {
				delete(files, claim)
			}
		}
	}
}
