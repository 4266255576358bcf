//go:build unix

package soak

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/junban/junban"
)

// mine starts the content of each file of the user's own, and the names of those that are no outputs.
const mine = "mine-"

// belongings are the user's own files in a project, none of which may be lost.
type belongings struct {
	dir        string
	files      map[string]string // each one's content, which is unique, to where it was put
	unrecorded map[string]bool   // outputs whose record was lost, so that Junban must keep them
	removed    map[string]bool   // outputs of items that have been taken out of a list, which it sets aside
	kept       tree              // what it has kept so far
	planted    int
}

func newBelongings(dir string) belongings {
	return belongings{dir: dir, files: map[string]string{}, unrecorded: map[string]bool{}, removed: map[string]bool{}, kept: tree{}}
}

func (b *belongings) plant(name string) error {
	b.planted++
	content := fmt.Sprint(mine, b.planted, "\n")
	b.files[content] = strings.TrimPrefix(name, "out")
	return os.WriteFile(filepath.Join(b.dir, name), []byte(content), 0o666)
}

func isFinishedDir(path string) bool {
	finished, _ := junban.Dir(path).Exists(context.Background())
	return finished
}

// plantSome puts a file among the outputs, or into a finished directory.
func (t *trial) plantSome() error {
	dirs := []string{"out"}
	for i := range t.Nodes {
		for _, output := range t.places(i) {
			if isFinishedDir(t.path(output.name)) {
				dirs = append(dirs, output.name)
			}
		}
	}
	return t.plant(filepath.Join(dirs[t.random.IntN(len(dirs))], fmt.Sprint(mine, t.planted)))
}

// remove deletes an output or a ledger, as its owner may.
func (t *trial) remove(name string) error {
	maps.DeleteFunc(t.files, func(_, at string) bool { return strings.HasPrefix("out"+at+"/", name+"/") })
	for i := range t.Nodes {
		for _, output := range t.places(i) {
			if name == filepath.Join(filepath.Dir(output.name), ledger) {
				t.unrecorded[strings.TrimPrefix(output.name, "out")] = true
			}
		}
	}
	return os.RemoveAll(t.path(name))
}

// keptName matches the start of a path in a kept output, with that output's directory and name.
var keptName = regexp.MustCompile(`^(.*/)\.([^/]+)\.junban-kept\d+`)

// account checks that the user's files are all there, and that nothing else has been
// kept without cause. It takes both out of the tree.
func (b *belongings) account(files tree) (err error) {
	for name, content := range b.kept {
		if files[name] != content {
			err = errors.Join(err, fmt.Errorf("lost: out%s, which had been kept", name))
		}
	}
	lost, hasCause := maps.Clone(b.files), map[string]bool{}
	for name, content := range files {
		if keptName.ReplaceAllString(name, "$1$2") == b.files[content] && name != "" {
			delete(lost, content)
			hasCause[keptName.FindString(name)] = true
			if strings.HasPrefix(filepath.Base(name), mine) && !keptName.MatchString(name) {
				delete(files, name)
			}
		}
	}
	for _, name := range lost {
		err = errors.Join(err, fmt.Errorf("lost: the user's out%s", name))
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		root := keptName.FindString(name)
		if _, known := b.kept[name]; name == root && root != "" && !known {
			output := keptName.ReplaceAllString(name, "$1$2")
			if !hasCause[root] && !b.unrecorded[output] && !b.removed[output] {
				err = errors.Join(err, fmt.Errorf("kept without cause: out%s", name))
			}
			delete(b.unrecorded, output)
		}
		if root != "" {
			b.kept[name] = files[name]
			delete(files, name)
		}
	}
	return err
}
