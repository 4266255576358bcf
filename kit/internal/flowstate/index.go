package flowstate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const (
	indexFile    = "junban-directories.json"
	indexVersion = 1
)

// An index says where, in a state directory that the user named, each directory of flows has its state.
//
// Directories go by the path that they were reached by, so that state follows a link from one release to the next.
type index struct {
	Version int               `json:"version"`
	Places  map[string]string `json:"directories"`
}

func readIndex(state string) (index, error) {
	known, path := index{Places: map[string]string{}}, filepath.Join(state, indexFile)
	err := ReadJSON(path, indexVersion, &known)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return index{indexVersion, map[string]string{}}, nil
	case errors.Is(err, ErrDamaged), err == nil && known.Places == nil:
		return known, fmt.Errorf("%s is damaged; mend or delete it", path)
	}
	return known, err
}

func (x index) placeFor(d Dir) string {
	if place, ok := x.Places[d.Named]; ok {
		return place
	}
	if wanted, err := os.Stat(d.Real); err == nil {
		for _, name := range slices.Sorted(maps.Keys(x.Places)) {
			if other, err := os.Stat(name); err == nil && os.SameFile(wanted, other) {
				return x.Places[name]
			}
		}
	}
	if len(x.Places) == 0 && wasMovedHere(d.State) {
		return "."
	}
	readable, sum := []rune(filepath.Base(d.Named)), sha256.Sum256([]byte(d.Named))
	return filepath.Base(fmt.Sprintf("%s-%x", string(readable[:min(len(readable), 40)]), sum[:8]))
}

// wasMovedHere reports whether state is a .junban under another name.
func wasMovedHere(state string) bool {
	ignored, _ := os.ReadFile(filepath.Join(state, ".gitignore"))
	runs, _ := fs.Glob(os.DirFS(state), "flows/*/lock")
	_, err := os.Stat(filepath.Join(state, "history", "history.db"))
	return string(ignored) == ignoreAll && (len(runs) > 0 || err == nil)
}

func register(d Dir) error {
	place, err := filepath.Rel(d.State, d.path)
	if err != nil {
		return err
	}
	// A release that was found through a link is not listed itself, so it gives the state up when the link moves on.
	isSettled := func(x index) bool {
		_, listed := x.Places[d.Named]
		return listed || d.Named == d.Real && slices.Contains(slices.Collect(maps.Values(x.Places)), place)
	}
	if known, err := readIndex(d.State); err != nil || isSettled(known) {
		return err
	}
	lock := NewLock(filepath.Join(d.State, indexFile+".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	known, err := readIndex(d.State)
	if err != nil || isSettled(known) {
		return err
	}
	known.Places[d.Named] = place
	return WriteJSON(filepath.Join(d.State, indexFile), known)
}

// Directories lists the directories of flows that keep their state in state, each under one of its names.
func Directories(state string) (dirs []string, err error) {
	known, err := readIndex(state)
	listed := map[string]bool{}
	for _, dir := range slices.Sorted(maps.Keys(known.Places)) {
		if place := known.Places[dir]; !listed[place] {
			listed[place], dirs = true, append(dirs, dir)
		}
	}
	return dirs, err
}
