//go:build unix

package soak

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// A writer is the way in which a node makes its outputs.
type writer int

const (
	plainFile writer = iota
	atomicFile
	stagedFile
	plainDir
	stagedDir
	severalOutputs
	commandFile
	commandDir
	group     // it has no outputs, and stands for its requirements
	remadeDir // it removes and remakes the directory that its output is in
	writers
)

// A node is one task of a random graph. It refers only to earlier nodes.
type node struct {
	Writer     writer
	Requires   []int
	Needs      []int
	Extra      int  // further files that a plainFile node makes
	Undeclared bool // in a flow: its job declares no outputs, so only the journal says that it finished
	Disposable bool

	// Each of these changes what the node makes.
	Source  int // the content of an External that it requires, or 0 for none
	Version int // its Policy.Version, or in a flow a part of its command
	Field   int // a field of its task that is not in its outputs' paths
	Salt    int // hidden from the engine, so that only Force can bring it into the outputs
}

// A project is a graph in a directory. What it makes depends on Nodes and Width alone.
type project struct {
	Dir         string
	Nodes       []node
	Width       int // of each piece that a Go writer writes
	Workers     int
	Flow        bool
	NoSync      bool
	NoClaims    bool
	NoRecords   bool
	LongRecords bool // so that a few rebuilds have a ledger rewritten
	Slow        bool // writers pause between pieces
}

func randomProject(random *rand.Rand, size int, isFlow bool) project {
	p := project{Width: 100, Workers: 1 + random.IntN(5), Flow: isFlow}
	for i := range size {
		n := node{Writer: writer(random.IntN(int(writers)))}
		for _, earlier := range random.Perm(i)[:min(i, random.IntN(4))] {
			if !isFlow && random.IntN(5) == 0 {
				n.Needs = append(n.Needs, earlier)
			} else {
				n.Requires = append(n.Requires, earlier)
			}
		}
		if isFlow && random.IntN(2) == 0 {
			n.Writer, n.Undeclared = commandFile+writer(random.IntN(2)), random.IntN(2) == 0
		}
		if !isFlow && (i == 0 || random.IntN(3) == 0) {
			n.Source = 1
		}
		p.Nodes = append(p.Nodes, n)
	}
	return p
}

func (n node) isCommand() bool { return n.Writer == commandFile || n.Writer == commandDir }

func (p project) path(elem ...string) string { return filepath.Join(p.Dir, filepath.Join(elem...)) }
func (p project) source(i int) string        { return p.path("sources", strconv.Itoa(i)) }
func (p project) salt(i int) string          { return p.path("salts", strconv.Itoa(i)) }

// A place is an output, relative to the project.
type place struct {
	name  string
	isDir bool
}

func (p project) places(i int) []place {
	name := fmt.Sprint("out/", i)
	switch p.Nodes[i].Writer {
	case group:
		return nil
	case plainDir, stagedDir, commandDir:
		return []place{{name, true}}
	case remadeDir:
		return []place{{name + ".home/file", false}}
	case severalOutputs:
		return []place{{name, false}, {name + ".d", true}, {fmt.Sprint("out/more/", i), false}}
	}
	files := []place{{name, false}}
	for extra := range p.Nodes[i].Extra {
		files = append(files, place{fmt.Sprint(name, ".", extra), false})
	}
	return files
}

// inputs lists the files and directories that node i reads.
func (p project) inputs(i int) (paths []string) {
	n := p.Nodes[i]
	if n.Source != 0 {
		paths = append(paths, p.source(i))
	}
	for _, earlier := range slices.Concat(n.Requires, n.Needs) {
		if p.Nodes[earlier].Writer == group {
			paths = append(paths, p.inputs(earlier)...)
		}
		for _, output := range p.places(earlier) {
			paths = append(paths, p.path(output.name))
		}
	}
	return paths
}

func (p project) where(keep func(i int) bool) (nodes []int) {
	for i := range p.Nodes {
		if keep(i) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

func (p project) requiredBy(i int) []int {
	return p.where(func(later int) bool { return slices.Contains(p.Nodes[later].Requires, i) })
}

func (p project) isNeeded(i int) bool {
	return slices.ContainsFunc(p.Nodes, func(n node) bool { return slices.Contains(n.Needs, i) })
}

func (p project) anyDisposable() bool {
	return slices.ContainsFunc(p.Nodes, func(n node) bool { return n.Disposable })
}

func (p project) isRoot(i int) bool { return len(p.requiredBy(i)) == 0 && !p.isNeeded(i) }

// isKnown reports whether a run has node i from its start, and not only if a task calls Need.
func (p project) isKnown(i int) bool {
	return p.isRoot(i) || slices.ContainsFunc(p.requiredBy(i), p.isKnown)
}

// isFoundTwice reports whether a run has node i only by way of Need, and can come to it from more than one task.
func (p project) isFoundTwice(i int) bool {
	parents := p.where(func(later int) bool {
		return slices.Contains(p.Nodes[later].Needs, i) || slices.Contains(p.Nodes[later].Requires, i)
	})
	return !p.isKnown(i) && len(parents) > 1
}

// isOnlyRequired reports whether all that is made from node i can be found without records.
func (p project) isOnlyRequired(i int) bool {
	return !p.isNeeded(i) && !slices.ContainsFunc(p.requiredBy(i), func(later int) bool { return !p.isOnlyRequired(later) })
}

// save writes the files that the graph starts from.
func (p project) save() error {
	err := errors.Join(os.MkdirAll(p.path("sources"), 0o777), os.MkdirAll(p.path("salts"), 0o777))
	for i, n := range p.Nodes {
		if n.Source != 0 {
			err = errors.Join(err, os.WriteFile(p.source(i), fmt.Appendln(nil, n.Source), 0o666))
		}
		if n.isCommand() {
			err = errors.Join(err, os.WriteFile(p.salt(i), fmt.Appendln(nil, n.Salt), 0o666))
		}
	}
	if p.Flow {
		err = errors.Join(err, p.saveFlow())
	}
	return err
}
